"""Topic scoring against the Transformers pipeline.

Usage: python benchmarks/scoring.py DATA_FOLDER
"""

import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import torch
import transformers

from tonewatch.scoring import hub
from tonewatch.scoring.naming import scorer_named
from tonewatch.scoring.questions import DEFAULT_MODEL, PAPER_TOPIC_MODEL, PAPER_TOPICS, TOPIC_PROMPT
from tonewatch.scoring.scorer import Request

LABELS = list(PAPER_TOPICS.values())


def timed(score, titles):
    """Relevances, and headlines a second once loaded and warm."""
    score(titles[:2])
    start = time.perf_counter()
    return score(titles), len(titles) / (time.perf_counter() - start)


def pipeline(model, **options):
    classify = transformers.pipeline("zero-shot-classification", str(hub.locate(model).folder), **options)

    def score(titles):
        results = classify(titles, LABELS, multi_label=True, hypothesis_template=TOPIC_PROMPT)
        return np.array([[result["scores"][result["labels"].index(label)] for label in LABELS] for result in results])

    return score


def ours(model):
    """The topic half of `tonewatch.score`, since the pipeline is not asked for tone."""
    scorer = scorer_named(model).located("topics")
    questions = [scorer.topic_question(label) for label in LABELS]
    return lambda titles: scorer.answer(Request.of_all(titles, questions)).values


def speed(data):
    titles = pl.read_csv(data / "rss_two_weeks_2023_03.csv.gz")["title"].sample(200, seed=2).to_list()
    tuned = {"dtype": torch.bfloat16, "batch_size": 32}
    for model, count, peers in ((PAPER_TOPIC_MODEL, 64, ({}, tuned)), (DEFAULT_MODEL, 200, (tuned,))):
        values, rate = timed(ours(model), titles[:count])
        print(f"{model}, {count} headlines\n  Tonewatch: {rate:.2f}/s")
        for options in peers:
            theirs, their_rate = timed(pipeline(model, **options), titles[:count])
            gap = np.abs(values - theirs).mean()
            print(
                f"  pipeline {options or 'at its defaults'}: {their_rate:.2f}/s,",
                f"ratio {rate / their_rate:.1f}, mean gap {gap:.4f}",
                flush=True,
            )


if __name__ == "__main__":
    speed(Path(sys.argv[1]))
