"""The full model in 8 bits against the Transformers pipelines and against `--exact`, in one run.

Usage: python benchmarks/shortcuts.py DATA_FOLDER. 8 bits were developed on headlines from before March 2023.
"""

import math
import shutil
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import torch
from scipy.stats import spearmanr
from transformers import pipeline

import tonewatch
from tonewatch.pipeline.score import two_readers
from tonewatch.pipeline.score.scorers import stored_scorers
from tonewatch.pipeline.score.shortcuts import WORTH_FITTING
from tonewatch.scoring import hub
from tonewatch.scoring.hardware import choose_precision
from tonewatch.scoring.questions import DEFAULT_MODEL, PAPER_TOPIC_MODEL, PAPER_TOPICS, TOPIC_PROMPT
from tonewatch.scoring.scorer import Request
from tonewatch.scoring.speedups import Int8Scorer
from tonewatch.scoring.tone import GRADED, hypotheses_of
from tonewatch.store import shortcuts

DATA, FOLDER = Path(sys.argv[1]), Path(tempfile.mkdtemp())
WEEKS, PER_WEEK = 3, 100
published = pl.col("published")


def rate(work, count):
    start = time.perf_counter()
    work()
    return count / (time.perf_counter() - start)


def peer(model, titles, *, tone, **options):
    """Articles a second. The paper's tone model, FinBERT, is left out, which flatters its pipeline."""
    classify = pipeline("zero-shot-classification", str(hub.locate(model).folder), **options)

    def work(titles):
        classify(titles, list(PAPER_TOPICS.values()), hypothesis_template=TOPIC_PROMPT, multi_label=True)
        if tone:
            classify(titles, hypotheses_of(GRADED.prompt), hypothesis_template="{}")

    work(titles[:2])
    return rate(lambda: work(titles), len(titles))


def add(monitor, rows, name):
    rows.write_parquet(FOLDER / name)
    monitor.add(FOLDER / name)


def weekly(scores):
    weight = pl.col("weight") * (pl.col("weight") >= 0.25)
    return (
        scores.group_by(published.dt.truncate("1w"), "topic")
        .agg(y=(weight * pl.col("score")).sum() / weight.sum())
        .sort("published", "topic")["y"]
    )


def agreement_with_people(scorers, calibration):
    exact = scorers.tone_scorer
    for name in ("sentfin", "emobank_headlines"):
        rows = (
            pl.read_csv(DATA / f"sentiment_{name}.csv.gz")
            .gather_every(2, offset=1)
            .filter(pl.col("label").cast(str) != "mixed")
        )
        rows = rows.sample(min(1_000, len(rows)), seed=0)
        labels = rows["label"].cast(str).replace({"positive": 1, "neutral": 0, "negative": -1}).cast(float)
        quick, full = (
            spearmanr(scorer.answer(Request.of_all(rows["title"].to_list(), [scorers.tone])).values[:, 0], labels)[0]
            for scorer in (Int8Scorer.wrapping(exact, calibration), exact)
        )
        print(f"{name}, {len(rows)} rows: Spearman {quick:.3f}, exact {full:.3f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", tonewatch.TonewatchWarning)
    two_readers.FEW_MINUTES = math.inf  # the full model answers everything
    news = pl.read_parquet(DATA / "rss_69_weeks_full.parquet").with_columns(published.str.to_datetime(time_zone="UTC"))
    news = news.unique("title", keep="first", maintain_order=True).sample(fraction=1, shuffle=True, seed=7)
    day = published.dt.date()
    earlier = news.filter(day.is_between(pl.date(2023, 4, 3), pl.date(2023, 10, 29))).head(WORTH_FITTING)
    later = news.filter(day >= pl.date(2023, 10, 30)).sort(published.dt.truncate("1w"), maintain_order=True)
    later = later.group_by(week=published.dt.truncate("1w"), maintain_order=True).head(PER_WEEK).head(WEEKS * PER_WEEK)

    with tonewatch.Monitor(FOLDER / "quick.db") as monitor:
        add(monitor, earlier, "earlier.parquet")
        print(
            f"the first {len(earlier)}, with loading and fitting: {rate(monitor.score, len(earlier)):.1f} a second",
            flush=True,
        )
        add(monitor, later, "later.parquet")
        ours = rate(monitor.score, len(later))
        quick = monitor.export("scores").filter(published >= later["published"].min())
        print(f"then {ours:.1f} a second", monitor.audit().shortcuts, flush=True)
        with monitor._database.transaction() as connection:
            scorers = stored_scorers(connection, monitor.settings)
            rounding = shortcuts.calibrations(connection).get(scorers.tone)
    titles = later["title"].to_list()
    best = peer(
        DEFAULT_MODEL, titles[:48], tone=True, dtype=choose_precision("auto", torch.device("cpu")), batch_size=32
    )
    papers = peer(PAPER_TOPIC_MODEL, titles[:6], tone=False)
    print(
        f"{ours / best:.1f}x the pipeline at its best ({best:.2f}), {ours / papers:.0f}x the paper's ({papers:.3f})",
        flush=True,
    )

    with tonewatch.Monitor(FOLDER / "exact.db", exact=True) as monitor:
        add(monitor, later, "later.parquet")
        print(f"exact: {rate(monitor.score, len(later)):.1f} a second")
        exact = monitor.export("scores")
    print(f"weekly y: RMS {np.sqrt(((weekly(quick) - weekly(exact)) ** 2).mean()):.4f}")
    if rounding:  # on a processor that gains by 8 bits
        agreement_with_people(scorers, rounding)
    shutil.rmtree(FOLDER)
