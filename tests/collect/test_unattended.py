"""Watchers, kills and full disks."""

import itertools
import resource
import subprocess
import time
from email.utils import formatdate
from pathlib import Path

import pytest

from feed_server import item, rss
from helpers import COMMAND, cli, headlines
from killing import kill_and_rerun
from tonewatch import Monitor

pytestmark = pytest.mark.slow


def wait_for(process, text):
    assert any(text in line for line in itertools.islice(process.stderr, 20))


def test_two_watchers_survive_errors_take_turns_and_stop_on_sigterm(server, tiny_finbert):
    stories = [
        item(f"markets {'soar' if n % 3 else 'plunge'} {n}", date=formatdate(time.time() - n * 20_000))
        for n in range(60)
    ]
    cli("add", server.serve("/feed", rss()))
    command = [
        *COMMAND,
        "watch",
        "--every",
        "12s",
        "--out",
        "out",
        "--no-topics",
        "--tone-model",
        tiny_finbert,
        "--window",
        "2d",
    ]
    Path("out").write_text("in the way")
    server.serve("/feed", rss(*stories[:30]))
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        try:
            wait_for(first, "New articles: 30")
            wait_for(first, "Error:")
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as second:
                try:
                    wait_for(second, "Standing by")
                    Path("out").unlink()
                    server.serve("/feed", rss(*stories))
                    first.terminate()
                    wait_for(second, "Wrote")
                finally:
                    second.terminate()
                    assert second.wait() == 0
        finally:
            first.terminate()
    assert first.returncode == 0
    with Monitor() as monitor:
        assert len(monitor.export("articles")) == 60


def test_kills_lose_nothing_and_store_nothing_twice(tmp_path, tiny_finbert):
    assert kill_and_rerun(tmp_path, kills=6, rows=3_000, model=tiny_finbert) == []


def test_a_write_that_fails_half_way_is_an_error_and_a_rerun_mends_it():
    headlines(100).write_csv("small.csv")
    headlines(20_000, seed=1).write_csv("large.csv")
    cli("add", "small.csv")
    result = cli(
        "add", "large.csv", ok=False, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
    )
    assert "Cannot use the store" in result.stderr
    assert cli("export", "articles").stdout.count("\n") == 101
    assert "20,000 added" in cli("add", "large.csv").stdout
