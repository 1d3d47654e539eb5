"""Attention's band against a known truth and against thin samples of real news, the rate of false episodes, and their cost.

Usage: python benchmarks/events.py DATA_FOLDER [ROUNDS]. The real news is scored_69_weeks.parquet, which is model-labelled.
"""

import sys
import tempfile
import time
import warnings
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

import tonewatch
from tonewatch.report.files import rehearse

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from newsrooms import bursty_news

MIDDLE = datetime(2023, 5, 1, tzinfo=UTC)


def fit(rows, **options):
    """Neither attention nor the episodes gain from more draws."""
    with warnings.catch_warnings(action="ignore", category=tonewatch.TonewatchWarning):
        return tonewatch.smooth(rows, draws=50, merge_copies=False, **options)


def holds(series, truth):
    return series.select(truth.is_between(pl.col("attention_lower"), pl.col("attention_upper")).mean()).item()


def simulated_bands(rounds):
    print("Simulated: the share of 90% bands that hold the true share")
    for burst in (0.0, 0.3, 0.6):
        for per_day in (20, 400):
            held = []
            for seed in range(rounds):
                rows, truth = bursty_news(weeks=30, per_day=per_day, burst=burst, seed=seed)
                held.append(holds(fit(rows).series.filter(topic="banks"), pl.lit(pl.Series(truth))))
            print(f"  daily bursts of sd {burst}, {per_day} articles a day: {np.mean(held):.1%}")


def thinned(rows, share, rng):
    is_kept = rng.random(rows["article"].max() + 1) < share
    return rows.filter(is_kept[rows["article"].to_numpy()])


def thin_samples(rows, rounds):
    print("Real: the share of a thin sample's 90% bands that hold the whole file's attention")
    whole = pl.lit(fit(rows).series["attention"])
    rng = np.random.default_rng(0)
    for share in (0.02, 0.1):
        held = [holds(fit(thinned(rows, share, rng)).series, whole) for _ in range(rounds)]
        print(f"  {share:.0%} of the articles: {np.mean(held):.1%}")


def shuffled(rows, rng):
    """Each outlet keeps its times, and so its growth and its outages, but deals them out to other articles."""
    articles = rows.unique("article", maintain_order=True).select("article", "outlet", "published")
    articles = articles.with_columns(draw=rng.random(len(articles)))
    dealt = articles.select("article", pl.col("published").sort_by("draw").over("outlet"))
    return rows.drop("published").join(dealt, on="article", maintain_order="left")


def false_episodes(rows, rounds):
    print("Real, with dates shuffled: the share of topics with any episode")
    rng = np.random.default_rng(1)
    is_late = pl.col("published") >= MIDDLE
    cases = {
        "as it is": lambda rows: fit(rows),
        "the Daily Mail lost half-way": lambda rows: fit(rows.filter(~(is_late & (pl.col("outlet") == "Daily Mail")))),
        "the Journal added half-way": lambda rows: fit(
            rows.filter(is_late | (pl.col("outlet") != "Wall Street Journal"))
        ),
        "a tenth of the articles": lambda rows: fit(thinned(rows, 0.1, rng)),
        "by day": lambda rows: fit(rows, window="day"),
    }
    flagged = dict.fromkeys(cases, 0)
    for _ in range(rounds):
        archive = shuffled(rows, rng)
        for name, fitted in cases.items():
            flagged[name] += fitted(archive).episodes["topic"].n_unique()
    topics = rounds * rows["topic"].n_unique()
    for name, count in flagged.items():
        print(f"  {name}: {count} of {topics} ({count / topics:.1%})")


def cost_of_events(data):
    """Without start-up, which is the same with and without events."""
    print("CPU seconds of a store's report, and of the events within it")
    news = pl.read_parquet(data / "rss_69_weeks_full.parquet")
    keys = ["published", "outlet"]
    titled = pl.read_parquet(data / "scored_69_weeks.parquet").join(news.unique(keys, keep="none"), on=keys)
    rehearse()
    for name, rest in {"the scored articles": [], "among all the headlines": [news]}.items():
        with tempfile.TemporaryDirectory() as folder, tonewatch.Monitor(Path(folder, "news.db")) as monitor:
            monitor.add(titled, tonewatch.SourceOptions(score_column="score"))
            monitor.add_many(rest)
            for turn in ("first", "repeat"):
                fitting, fits = timed(lambda: [monitor.fit(), monitor.fit(overall=True)])
                events, _ = timed(lambda fits=fits: [each.events for each in fits])
                writing, _ = timed(lambda fits=fits: tonewatch.write_report(fits[0], Path(folder, "report")))
                print(
                    f"  {name}, {turn}: {fitting + writing:.2f} and {events:.2f}, or {events / (fitting + writing):+.0%}"
                )


def timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


if __name__ == "__main__":
    real = pl.read_parquet(Path(sys.argv[1]) / "scored_69_weeks.parquet")
    real = real.with_columns(pl.col("published").str.to_datetime(time_zone="UTC"))
    repeats = int(sys.argv[2]) if len(sys.argv) > 2 else 50
    simulated_bands(repeats)
    thin_samples(real, repeats)
    false_episodes(real, repeats)
    cost_of_events(Path(sys.argv[1]))
