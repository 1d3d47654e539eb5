"""Every command and public function, on 2,000 headlines and on all 536,464, with word-list tone.

Usage: python benchmarks/interfaces.py DATA_FOLDER. A command's time is that of its whole process.
"""

import contextlib
import shlex
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import polars as pl

import tonewatch

COMMANDS = """
--help; add news.parquet; fetch; score --tone-model words; export stories --out stories.csv; report; run news.parquet;
sources; stories; stories 1000; outlets; audit; changes; changes all; queries add inflation; report --query inflation;
report --realtime; report --as-of 2023-06-01; alerts; vintages; rebase; pin; export articles --out articles.csv;
export scores --out scores.parquet; export series; smooth scores.parquet; paper; copy copy.db
"""


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def timings(rows):
    rows.write_parquet("news.parquet")
    for line in map(str.strip, COMMANDS.split(";")):
        command = [sys.executable, "-m", "tonewatch", *shlex.split(line)]
        yield line, seconds(partial(subprocess.run, command, check=True, capture_output=True))
    with tonewatch.Monitor() as monitor:
        articles, scores, fit = monitor.export("articles"), monitor.export("scores"), monitor.fit()
        calls = {
            "score()": partial(tonewatch.score, rows, tone_model="words"),
            "cluster()": partial(tonewatch.cluster, rows, model="words"),
            "framing()": partial(tonewatch.framing, articles),
            "smooth()": partial(tonewatch.smooth, scores),
            "write_report()": partial(tonewatch.write_report, fit, "out"),
            "chart()": partial(tonewatch.chart, fit),
            "Monitor.fit()": monitor.fit,
            "Monitor.fit(query='inflation')": partial(monitor.fit, query="inflation"),
            "Monitor.fit(query='the')": partial(monitor.fit, query="the"),
        }
        yield from ((name, seconds(call)) for name, call in calls.items())


if __name__ == "__main__":
    warnings.simplefilter("ignore", tonewatch.TonewatchWarning)
    news = pl.read_parquet(Path(sys.argv[1]) / "rss_69_weeks_full.parquet")
    for rows in (news.sample(2_000, seed=0), news):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for name, took in timings(rows):
                print(f"{len(rows):8,} {took:6.2f} s  {name}", flush=True)
