"""The dashboard's latencies on the archive and on a tenth of it, while `watch` writes; then 20 clients for a minute.

Usage: PYTHONPATH=tests python benchmarks/dashboard.py DATA_FOLDER. Word-list tone, so that every headline is scored.
With a store of the archive in place of the folder, only the first requests are timed, on a copy of that store.
"""

import itertools
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from email.utils import format_datetime
from pathlib import Path
from xml.sax.saxutils import escape

import httpx
import numpy as np
import polars as pl

import tonewatch
from dashboard_server import is_working, serving
from feed_server import FeedServer, item, rss
from helpers import COMMAND

PAGES = [
    "/",
    "/topic",
    "/window?day=2023-03-15",
    "/stories",
    "/story/1000",
    "/follow/1000",
    "/search?q=Silicon+Valley+Bank",
    "/compare?q=Tesla&q=Boeing",
    "/sources",
    "/groups",
    "/alerts",
    "/method",
    "/outlets",
    "/?mode=realtime",
]
LONGEST_WAIT_SECONDS = 60


@contextmanager
def watched(rows, folder):
    """A store of these rows, and a watcher whose feed brings it 20 more headlines every 15 seconds."""
    rows.write_parquet(folder / "news.parquet")
    numbers, when = itertools.count(), format_datetime(rows["published"].str.to_datetime(time_zone="UTC").max())

    def feed(_):
        return rss(*(item(escape(f"{rows['title'][n]} {n}"), date=when) for n in itertools.islice(numbers, 20)))

    with FeedServer() as feeds, tonewatch.Monitor(folder / "news.db", tone_model="words") as monitor:
        monitor.run([folder / "news.parquet", feeds.serve("/feed", feed)], folder / "report")
        before = len(monitor.export("articles"))
        with subprocess.Popen(
            [*COMMAND, "watch", "--db", "news.db", "--every", "15s"], cwd=folder, stderr=subprocess.DEVNULL
        ) as watcher:
            try:
                yield folder / "news.db"
            finally:
                watcher.terminate()
        print(f"{before:,} articles, and the watcher added {len(monitor.export('articles')) - before}")


def timed(client, page):
    start = time.perf_counter()
    return client.get(page).status_code, 1000 * (time.perf_counter() - start)


def first_visit(client, page):
    """Asks again every second, as the page's own script does, until it has filled in."""
    start = time.perf_counter()
    replies = [client.get(page).raise_for_status()]
    while is_working(replies[-1]) and time.perf_counter() - start < LONGEST_WAIT_SECONDS:
        time.sleep(1)
        replies.append(client.get(page).raise_for_status())
    ms = [1000 * reply.elapsed.total_seconds() for reply in replies]
    filled = None if is_working(replies[-1]) else time.perf_counter() - start
    return {"page": page, "first_ms": ms[0], "slowest_ms": max(ms), "filled_in_s": filled}


def first_visits(address):
    with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
        return pl.DataFrame([first_visit(client, page) for page in PAGES])


def visit(address, seconds, pause, first=0):
    """(page, status, milliseconds) for each request of one client."""
    end, results = time.monotonic() + seconds, []
    with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
        for page in itertools.islice(itertools.cycle(PAGES), first, None):
            results.append((page, *timed(client, page)))
            time.sleep(pause)
            if time.monotonic() > end:
                break
    return results


def latencies(rows, *, crowd):
    with tempfile.TemporaryDirectory() as name, watched(rows, Path(name)) as store, serving("--db", store) as address:
        first = first_visits(address)
        times = pl.DataFrame(visit(address, 60, 0.1), ["page", "status", "ms"], orient="row")
        assert (times["status"] == 200).all()
        if crowd:
            with ThreadPoolExecutor(20) as clients:
                _, status, ms = zip(
                    *itertools.chain(*clients.map(lambda n: visit(address, 60, 0, n), range(20))), strict=True
                )
            print(
                f"20 clients: statuses {dict(Counter(status))}; median, 95th and 100th percentile {np.percentile(ms, [50, 95, 100]).round()} ms"
            )
    ms = pl.col("ms")
    return first.join(
        times.group_by("page").agg(median_ms=ms.median(), worst_ms=ms.max()), on="page", maintain_order="left"
    )


def of_archive(folder):
    news = pl.read_parquet(folder / "rss_69_weeks_full.parquet")
    tenth = latencies(news.sample(fraction=0.1, seed=0), crowd=False)
    return latencies(news, crowd=True).join(tenth.select("page", tenth_median_ms="median_ms"), on="page")


def of_store(store):
    with tempfile.TemporaryDirectory() as folder, serving("--db", shutil.copy(store, folder)) as address:
        return first_visits(address)


if __name__ == "__main__":
    given = Path(sys.argv[1])
    with pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=1):
        print(of_archive(given) if given.is_dir() else of_store(given))
