"""Kill import, fetch and score at random moments, and fill the disk; then compare with an undisturbed run.

Usage: PYTHONPATH=tests python benchmarks/kills.py [SMALL_DISK]
SMALL_DISK is an empty folder on a file system of about 100 MB, such as a tmpfs, which this fills.
"""

import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from feed_server import FeedServer, item, rss
from helpers import COMMAND, headlines
from tiny_models import sentiment_bert
from tonewatch import Monitor


def stages(folder, server, rows, model):
    headlines(rows).write_csv(folder / "archive.csv")
    feeds = [
        rss(*(item(f"markets soar {feed} {n}", f"https://goodhope.example/{feed}/{n}") for n in range(rows // 100)))
        for feed in range(60)
    ]
    outlines = "".join(
        '<outline xmlUrl="{}"/>'.format(server.serve(f"/{n}", conditional(body))) for n, body in enumerate(feeds)
    )
    (folder / "feeds.opml").write_text(f"<opml><body>{outlines}</body></opml>")
    return [
        ["add", folder / "archive.csv", folder / "feeds.opml"],
        ["fetch"],
        ["score", "--no-topics", "--tone-model", model],
    ]


def conditional(body):
    """A validator stored ahead of its items would lose them for good."""
    return lambda request: (304, {}, b"") if request.headers["If-None-Match"] else (200, {"ETag": "1"}, body)


def run(stage, store, kill_after=None):
    """The exit status, or None if it was killed."""
    with suppress(subprocess.TimeoutExpired):  # `run` sends SIGKILL
        return subprocess.run(
            [*COMMAND, *map(str, stage), "--db", store], capture_output=True, timeout=kill_after
        ).returncode
    return None


def contents(store):
    with closing(sqlite3.connect(store)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    with Monitor(store) as monitor:
        rows = monitor.export("articles")
    return sorted(rows["published", "outlet", "title", "url"].rows(), key=str), rows["score"].null_count()


def undisturbed(commands, store):
    seconds = []
    for stage in commands:
        start = time.perf_counter()
        assert run(stage, store) == 0
        seconds.append(time.perf_counter() - start)
    return contents(store), seconds


def kill_and_rerun(folder, kills, rows, model):
    """The stores that ended up different. Each suffers up to two kills a stage, in the later part of its running time."""
    rng, different, store_number = random.Random(0), [], 0
    with FeedServer() as server:
        commands = stages(folder, server, rows, model)
        expected, seconds = undisturbed(commands, folder / "calm.db")
        while kills > 0:
            store = folder / f"{(store_number := store_number + 1)}.db"
            for stage, length in zip(commands, seconds, strict=True):
                for _ in range(2):
                    kills -= run(stage, store, rng.uniform(0.3, 0.9) * length) is None
                assert run(stage, store) == 0
            if contents(store) != expected:
                different.append(store)
    return different


def fill_disk(folder, disk, rows, model):
    """Whether every stage failed cleanly on a nearly full disk, and the rerun matched."""
    with FeedServer() as server:
        commands, store, filler = stages(folder, server, rows, model), disk / "full.db", disk / "filler"
        statuses = []
        for stage in commands:
            with suppress(OSError), filler.open("wb", buffering=0) as file:
                while True:
                    file.write(bytes(2**20))
            with filler.open("r+b") as file:
                file.truncate(filler.stat().st_size - 300_000)
            statuses.append(run(stage, store))
            filler.unlink()
            statuses.append(run(stage, store))
        return statuses == [1, 0] * 3 and contents(store) == undisturbed(commands, folder / "roomy.db")[0]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "model").mkdir()
        tiny = sentiment_bert(scratch / "model")
        print("stores that differ after 50 or more kills:", kill_and_rerun(scratch, 50, 40_000, tiny), flush=True)
        if sys.argv[1:]:
            print(
                "a full disk is a clean error, and the rerun matches:",
                fill_disk(scratch, Path(sys.argv[1]), 40_000, tiny),
            )
