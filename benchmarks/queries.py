"""What 200 tracked names cost beside one, on all 536,464 headlines, with word-list tone.

Usage: python benchmarks/queries.py DATA_FOLDER [STORE]. A store that exists already is used as it is.

The figures are CPU seconds, the least of three runs. Scoring and the full-text index are done beforehand.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import polars as pl

import tonewatch

NAMES = 200
RUNS = 3
# Ranks among the most frequent names.
LISTS = {"the most frequent names": 0, "names from rank 500 on": 500}


def frequent_names(titles):
    """Words that are almost always capitalised, the most frequent first."""
    counts = titles.str.extract_all(r"\w+").explode().value_counts()
    word = pl.col("title")
    common_words = counts.filter(word.str.contains("^[a-z]+$"), pl.col("count") > 5)["title"]
    names = counts.filter(word.str.contains("^[A-Z][a-z]{3,}$"), ~word.str.to_lowercase().is_in(common_words.implode()))
    return names.sort("count", "title", descending=True)["title"].to_list()


def cpu_seconds(work):
    """Of this process and its children."""
    took = []
    for _ in range(RUNS):
        start = sum(os.times()[:4])
        work()
        took.append(sum(os.times()[:4]) - start)
    return min(took)


def command(monitor, folder, names):
    arguments = ["panel", *names, "--db", str(monitor.path), "--out", str(folder / "panel.csv")]
    subprocess.run([sys.executable, "-m", "tonewatch", *arguments], check=True, capture_output=True)


def compare(monitor, folder, names):
    ways = {
        "the whole `panel` command": partial(command, monitor, folder),
        "a panel in a running process": lambda chosen: monitor.export("series", panel=chosen),
    }
    print(f"  {monitor.export('series', panel=names)['matches'].sum():,} matches")
    middling = names[len(names) // 2]
    for way, work in ways.items():
        one = cpu_seconds(partial(work, [middling]))
        every = cpu_seconds(partial(work, names))
        print(f"  {way}: one {one:.2f} s, {len(names)} {every:.2f} s, ratio {every / one:.1f}", flush=True)


def main(data, store=None):
    news = pl.read_parquet(Path(data) / "rss_69_weeks_full.parquet")
    names = frequent_names(news["title"])
    with tempfile.TemporaryDirectory() as folder:
        store = Path(store or Path(folder) / "news.db")
        is_new = not store.exists()
        with tonewatch.Monitor(store, tone_model="words") as monitor:
            if is_new:
                monitor.add(news)
                monitor.score()
            for label, rank in LISTS.items():
                print(label)
                compare(monitor, Path(folder), names[rank : rank + NAMES])


if __name__ == "__main__":
    warnings.simplefilter("ignore", tonewatch.TonewatchWarning)
    main(*sys.argv[1:])
