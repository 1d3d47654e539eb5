"""The bundled word list against VADER: agreement with people's labels, and speed.

Usage: python benchmarks/words.py DATA_FOLDER [speed|tone]
"""

import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import spearmanr
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from tonewatch.core.labels import LABEL_SIGNS
from tonewatch.core.text import plain
from tonewatch.scoring.words.files import load_word_list

WORDS = load_word_list(None)
VADER = SentimentIntensityAnalyzer()
SIGNS = LABEL_SIGNS | {"mixed": None}


def vader(titles):
    return np.array([VADER.polarity_scores(title)["compound"] for title in titles])


def seconds(score, titles):
    start = time.perf_counter()
    score(titles)
    return time.perf_counter() - start


def speed(data):
    titles = plain(pl.read_parquet(data / "rss_69_weeks_full.parquet")["title"]).drop_nulls()
    for count, repeats in ((100, 51), (20_000, 5), (500_000, 1)):
        sample = titles.sample(count, seed=2).to_list()
        # In turns, so that other load on the machine falls on both alike.
        runs = [[seconds(score, sample) for score in (WORDS.tone, vader)] for _ in range(repeats)]
        ours, theirs = count / np.median(runs, axis=0)
        print(f"{count:,} headlines: {ours:,.0f}/s, VADER {theirs:,.0f}/s, ratio {ours / theirs:.1f}", flush=True)


def tone(data):
    finance = pl.read_csv(data / "sentiment_sentfin.csv.gz").with_columns(pl.col("label").replace_strict(SIGNS))
    for name, labelled in (("SEntFiN", finance), ("EmoBank", pl.read_csv(data / "sentiment_emobank_headlines.csv.gz"))):
        # The list was developed on the even rows, so the odd rows are the fair test.
        for half, offset in (("development half", 0), ("unseen half", 1)):
            rows = labelled.gather_every(2, offset).drop_nulls("label")
            titles = plain(rows["title"]).to_list()
            labels = rows["label"].to_numpy()
            tones = WORDS.tone(titles)
            matched = ~np.isnan(tones)
            print(
                f"{name}, {half} ({len(rows):,}): Spearman {spearmanr(np.nan_to_num(tones), labels).statistic:.3f},",
                f"VADER {spearmanr(vader(titles), labels).statistic:.3f}; {1 - matched.mean():.1%} unmatched,",
                f"{spearmanr(tones[matched], labels[matched]).statistic:.3f} on the matched",
            )


if __name__ == "__main__":
    for part in sys.argv[2:] or ["speed", "tone"]:
        {"speed": speed, "tone": tone}[part](Path(sys.argv[1]))
