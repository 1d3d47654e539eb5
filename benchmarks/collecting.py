"""Polling against the `reader` library, and importing against a bare executemany.

Needs the bench extra, and Linux for its many loopback addresses.
Usage: python benchmarks/collecting.py DATA_FOLDER [archive|small|large|feeds]
"""

import asyncio
import logging
import multiprocessing
import sqlite3
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import closing
from email.utils import formatdate
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

import polars as pl

from tonewatch import Monitor

FEEDS, ITEMS, HOSTS, LATENCY = 500, 30, 100, 0.2


def feed_bodies(data):
    rows = (
        pl.read_csv(data / "rss_two_weeks_2023_03.csv.gz")
        .unique("title", keep="first", maintain_order=True)
        .fill_null("")
    )
    for feed, part in enumerate(rows.head(FEEDS * ITEMS).iter_slices(ITEMS)):
        items = "".join(
            f"<item><title>{escape(title)}</title><link>https://outlet{feed}.example/{n}</link><guid>story-{feed}-{n}</guid>"
            f"<pubDate>{formatdate(1.7e9 + 977 * (feed * ITEMS + n), usegmt=True)}</pubDate>"
            f"<description>{escape(summary)}</description></item>"
            for n, (title, summary) in enumerate(part["title", "summary"].rows())
        )
        yield f'<rss version="2.0"><channel><title>Outlet {feed}</title>{items}</channel></rss>'.encode()


def serve(bodies, ports):
    """Every tenth feed is broken: an error, a dropped connection, or junk."""

    async def answer(incoming, outgoing):
        path = (await incoming.readuntil(b"\r\n\r\n")).split()[1][1:]
        await asyncio.sleep(LATENCY)
        feed = int(path) if path.isdigit() else 0
        status, body = (
            (200, bodies[feed]) if feed % 10 else [(500, b""), (0, b""), (200, b"<html>Moved")][feed // 10 % 3]
        )
        if status:
            outgoing.write(
                f"HTTP/1.0 {status} X\r\nContent-Type: application/xml\r\nContent-Length: {len(body)}\r\n\r\n".encode()
                + body
            )
        outgoing.close()

    async def listen():
        servers = [await asyncio.start_server(answer, f"127.0.0.{host + 1}", 0) for host in range(HOSTS)]
        ports.put([server.sockets[0].getsockname() for server in servers])
        await asyncio.sleep(600)

    asyncio.run(listen())


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def feeds(data, folder):
    import reader

    context = multiprocessing.get_context("spawn")
    ports = context.Queue()
    server = context.Process(target=serve, args=(list(feed_bodies(data)), ports), daemon=True)
    server.start()
    addresses = ports.get()
    urls = ["http://{}:{}/{}".format(*addresses[feed % HOSTS], feed) for feed in range(FEEDS)]
    (folder / "feeds.opml").write_text(
        "<opml><body>" + "".join(f'<outline xmlUrl="{url}"/>' for url in urls) + "</body></opml>"
    )
    warnings.simplefilter("ignore")
    logging.disable()
    with Monitor(folder / "feeds.db") as monitor:
        monitor.add(folder / "feeds.opml")
        fetched, ours = timed(monitor.fetch)
    print(
        f"Tonewatch: {ours:.2f} s, {fetched.added:,} of {FEEDS * ITEMS * 9 // 10:,} articles, {len(fetched.failed)} failed"
    )
    for workers in (20, 50, 100, 250):
        with reader.make_reader(str(folder / f"reader{workers}.db"), plugins=[], search_enabled=False) as peer:
            for url in urls:
                peer.add_feed(url)
            _, theirs = timed(lambda peer=peer, workers=workers: peer.update_feeds(workers=workers))
            print(
                f"reader, {workers} workers: {theirs:.2f} s, {peer.get_entry_counts().total:,} entries, ratio {theirs / ours:.1f}",
                flush=True,
            )
    server.terminate()


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU, {self.gigabytes:.2f} GB"


def add_process(store, *files):
    """Of the whole command, started from a small process, since a child's peak memory counts its parent's."""
    launcher = (
        "import os, subprocess, sys; child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL); "
        "_, status, used = os.wait4(child.pid, 0); assert status == 0; print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, "-m", "tonewatch", "add", *files, "--db", store]
    printed, seconds = timed(lambda: subprocess.check_output(command, text=True))
    cpu_seconds, kilobytes = map(float, printed.split())
    return Cost(seconds, cpu_seconds, kilobytes / 1e6)


def bare_insert(filled, store):
    """The same articles, already in memory, into the same table."""
    Monitor(store).close()
    with closing(sqlite3.connect(filled)) as source, closing(sqlite3.connect(store)) as target:
        rows = source.execute("SELECT * FROM articles ORDER BY id").fetchall()
        target.execute("PRAGMA cache_size = -262144")

        def insert():
            with target:
                target.executemany(f"INSERT INTO articles VALUES ({','.join('?' * len(rows[0]))})", rows)

        started = time.process_time()
        _, seconds = timed(insert)
        return seconds, time.process_time() - started


def archive(data, folder):
    file = data / "rss_69_weeks_full.parquet"
    rows = pl.read_parquet(file)
    rows.write_csv(folder / "once.csv")
    costs = {
        "Parquet": add_process(folder / "once.db", file),
        "CSV": add_process(folder / "csv.db", folder / "once.csv"),
    }
    seconds, cpu_seconds = bare_insert(folder / "once.db", folder / "bare.db")
    print(f"{len(rows):,} rows by a bare executemany: {seconds:.2f} s, {cpu_seconds:.2f} s of CPU")
    for name, cost in costs.items():
        print(f"from {name}: {cost}; ratio {cost.seconds / seconds:.2f}, of CPU {cost.cpu_seconds / cpu_seconds:.2f}")
    print(f"the same CSV again: {add_process(folder / 'csv.db', folder / 'once.csv')}")


def small_files(data, folder):
    rows = pl.read_parquet(data / "rss_69_weeks_full.parquet").head(20_000)
    rows.write_csv(folder / "all.csv")
    files = [folder / f"part{number}.csv" for number in range(1_000)]
    for file, part in zip(files, rows.iter_slices(20), strict=True):
        part.write_csv(file)
    one, many = add_process(folder / "one.db", folder / "all.csv"), add_process(folder / "many.db", *files)
    print(f"20,000 rows in one file: {one}\nin 1,000: {many}; ratio of CPU {many.cpu_seconds / one.cpu_seconds:.2f}")


def large(data, folder):
    rows = pl.scan_parquet(data / "rss_69_weeks_full.parquet")
    tenfold = pl.concat(rows.with_columns(pl.col("title") + f" {copy}") for copy in range(10))
    writers = {
        "parquet": tenfold.sink_parquet,
        "csv.gz": lambda file: tenfold.sink_csv(file, compression="gzip"),
        "jsonl": tenfold.sink_ndjson,
    }
    for suffix, write in writers.items():
        write(file := folder / f"ten.{suffix}")
        print(f"ten times the rows as {suffix}: {add_process(store := folder / 'ten.db', file)}", flush=True)
        file.unlink()
        store.unlink()


if __name__ == "__main__":
    parts = {"archive": archive, "small": small_files, "large": large, "feeds": feeds}
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[2:] or parts:
            parts[part](Path(sys.argv[1]), Path(scratch))
