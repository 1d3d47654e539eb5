"""Does cost follow what is new? A round on the whole archive against one on a tenth, and a report on ten times as much.

Usage: python benchmarks/rounds.py DATA_FOLDER [rounds|large|vintages]

Scoring an archive with the default model takes days, so the word list gives the tone, and each headline gets eight
made-up relevances. A round then costs what it would with the model's answers stored.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

import tonewatch
from tonewatch.core.calendar import Period
from tonewatch.scoring.questions import PAPER_TOPICS, READY_MADE_TOPICS, Question
from tonewatch.store import articles, scores

DATA = Path(sys.argv[1])
REPEATS = 5
published = pl.col("published")


def archive():
    rows = pl.read_parquet(DATA / "rss_69_weeks_full.parquet").with_columns(published.str.to_datetime(time_zone="UTC"))
    return rows.sort("published")


def command(*arguments):
    """CPU seconds and peak MB of a whole process."""
    words = [sys.executable, "-m", "tonewatch", *map(str, arguments)]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def give_topics(monitor, after=None):
    """About one relevant topic a headline, as the default model finds."""
    rng = np.random.default_rng(0)
    with monitor._database.transaction(write=True) as connection:
        ids = articles.in_period(connection, Period(after))["id"].sort()
        for topic in PAPER_TOPICS:
            relevant = ids.filter(rng.random(len(ids)) < 1 / 8).to_frame()
            values = relevant.with_columns(value=rng.uniform(0.25, 1, len(relevant)))
            scores.overwrite(connection, Question(READY_MADE_TOPICS, "", topic), values)


def built(folder, name, rows):
    rows.write_parquet(folder / f"{name}.parquet")
    with tonewatch.Monitor(folder / f"{name}.db", tone_model="words", topic_model=READY_MADE_TOPICS) as monitor:
        monitor.add(folder / f"{name}.parquet")
        give_topics(monitor)
        monitor.run(out=folder / name)
    return folder / f"{name}.db"


def watch_round(store, out):
    """What `watch` does each hour, in CPU seconds."""
    start = time.process_time()
    with tonewatch.Monitor(store) as monitor:
        monitor.run(out=out, budget="54m")
        monitor.alerts(budget=0)
    return time.process_time() - start


def rounds(folder):
    news = archive()
    end = news["published"][-1] - timedelta(days=10)
    hours = [
        news.filter(published.is_between(end + timedelta(hours=n), end + timedelta(hours=n + 1), "left"))
        for n in range(2 * REPEATS)
    ]
    earlier = news.filter(published < end)
    archives = {
        "whole": earlier,
        "last tenth": earlier.tail(len(earlier) // 10),
        "every tenth": earlier.gather_every(10),
    }
    stores = {name: built(folder, name, rows) for name, rows in archives.items()}
    times = []
    for repeat in range(REPEATS):
        for name, store in stores.items():
            row = {"store": name}
            row["run, nothing new"] = command("run", folder / f"{name}.parquet", "--db", store, "--out", folder / name)[
                0
            ]
            row["watch, nothing new"] = watch_round(store, folder / name)
            for kind, hour in (("run", hours[2 * repeat]), ("watch", hours[2 * repeat + 1])):
                hour.write_parquet(folder / "hour.parquet")
                with tonewatch.Monitor(store) as monitor:
                    monitor.add(folder / "hour.parquet")
                    give_topics(monitor, hour["published"].min())
                if kind == "run":
                    row["run, an hour more"] = command("run", "--db", store, "--out", folder / name)[0]
                else:
                    row["watch, an hour more"] = watch_round(store, folder / name)
            times.append(row)
    print(pl.DataFrame(times).group_by("store", maintain_order=True).median())


def large(folder):
    news = archive()
    for copy in range(10):
        news.with_columns(published - timedelta(weeks=69 * copy)).write_parquet(folder / f"part{copy}.parquet")
    pl.scan_parquet(folder / "part*.parquet").sink_csv(folder / "large.csv")
    store = folder / "large.db"
    for job in (["add", folder / "large.csv"], ["score", "--tone-model", "words"], *[["report", "--out", folder]] * 2):
        print(job[0], "{:.1f} s, {:.0f} MB".format(*command(*job, "--db", store)), flush=True)


def vintages(folder):
    news = archive().gather_every(10)
    last_day = news["published"][-1] - timedelta(days=10)
    store = built(folder, "vintages", news.filter(published < last_day))
    with tonewatch.Monitor(store) as monitor:
        monitor.save_query(tonewatch.Query("Credit Suisse"))
        for hour in range(12):
            since = last_day + timedelta(hours=hour)
            monitor.add(news.filter(published.is_between(since, since + timedelta(hours=1), "left")))
            give_topics(monitor, since)
            monitor.run(out=folder)
        with monitor._database.transaction() as connection:
            size = "length(series) + length(parameters) + coalesce(length(settings), 0)"
            query = f"SELECT subject, previous IS NULL, count(*), avg({size}) FROM vintages GROUP BY 1, 2"
            print("subject, whole, count, bytes each:", *connection.exec_driver_sql(query), sep="\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", tonewatch.TonewatchWarning)
    for part in sys.argv[2:] or ["rounds", "large", "vintages"]:
        with tempfile.TemporaryDirectory() as name:
            globals()[part](Path(name))
