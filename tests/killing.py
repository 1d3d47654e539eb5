"""Killing import, fetch and score at random moments, and comparing the store with an undisturbed run's."""

import random
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

from feed_server import FeedServer, item, rss
from helpers import COMMAND, headlines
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
    rng = random.Random(0)
    different = []
    store_number = 0
    with FeedServer() as server:
        commands = stages(folder, server, rows, model)
        expected, seconds = undisturbed(commands, folder / "calm.db")
        while kills > 0:
            store_number += 1
            store = folder / f"{store_number}.db"
            for stage, length in zip(commands, seconds, strict=True):
                for _ in range(2):
                    if run(stage, store, rng.uniform(0.3, 0.9) * length) is None:
                        kills -= 1
                assert run(stage, store) == 0
            if contents(store) != expected:
                different.append(store)
    return different
