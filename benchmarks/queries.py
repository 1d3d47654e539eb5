"""What 200 tracked names cost beside one, on all 536,464 headlines, with word-list tone.

Usage: python benchmarks/queries.py DATA_FOLDER [STORE]. A store that exists already is used again.

The figures are CPU seconds, the least of three runs, or of one for a report. Scoring and the full-text index
are done beforehand.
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


def cpu_seconds(work, runs=RUNS):
    """Of this process and its children."""
    took = []
    for _ in range(runs):
        start = sum(os.times()[:4])
        work()
        took.append(sum(os.times()[:4]) - start)
    return min(took)


def command(monitor, *arguments):
    arguments = [sys.executable, "-m", "tonewatch", *arguments, "--db", monitor.path]
    subprocess.run(arguments, check=True, capture_output=True)


def seconds_of_each_way(monitor, folder, names):
    for name in names:
        monitor.save_query(tonewatch.Query(name))
    ways = {
        "`tonewatch panel`": cpu_seconds(partial(command, monitor, "panel", "--out", folder / "panel.csv")),
        "a panel in a running process": cpu_seconds(partial(monitor.export, "series", panel=True)),
        "`tonewatch report`": cpu_seconds(partial(command, monitor, "report", "--out", folder), runs=1),
    }
    for name in names:
        monitor.remove_query(name)
    return ways


def compare(monitor, folder, names):
    print(f"  {monitor.export('series', panel=names)['matches'].sum():,} matches")
    monitor.report(folder)  # the first report of a store does more
    one = seconds_of_each_way(monitor, folder, [names[len(names) // 2]])
    every = seconds_of_each_way(monitor, folder, names)
    for way in one:
        print(f"  {way}: one {one[way]:.2f} s, {len(names)} {every[way]:.2f} s, ratio {every[way] / one[way]:.1f}")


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
            if monitor.queries():
                sys.exit("The store has saved queries, which would be counted too.")
            for label, rank in LISTS.items():
                print(label)
                compare(monitor, Path(folder), names[rank : rank + NAMES])


if __name__ == "__main__":
    warnings.simplefilter("ignore", tonewatch.TonewatchWarning)
    main(*sys.argv[1:])
