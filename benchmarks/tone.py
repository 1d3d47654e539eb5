"""The graded tone against the polar one, on the same headlines.

Usage: python benchmarks/tone.py DATA_FOLDER [labels|direction|stories|crisis|languages|targets]

The graded tone was developed on the even rows of each labelled set, so only odd rows are scored here.
"""

import sys
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import spearmanr

import tonewatch
from tonewatch.core.labels import LABEL_SIGNS

SCALES = ("graded", "polar")
ECONOMY = (
    r"(?i)\b(econom\w*|inflation|recession|interest rates?|fed|banks?|banking|stocks?|markets?|bonds?|investors?"
    r"|gdp|unemployment|mortgages?|dollar|wall street|prices)\b"
)
BANKING_CRISIS = date(2023, 3, 13)


def with_tones(headlines):
    return headlines.with_columns(
        tonewatch.score(headlines["title"], [], tone_scale=scale)["score"].alias(scale) for scale in SCALES
    )


def with_interval(statistic, rows):
    """The statistic of a frame, and its 95% interval from resampling the rows."""
    draws = [statistic(rows.sample(len(rows), with_replacement=True, seed=seed)) for seed in range(500)]
    lower, upper = np.percentile(draws, [2.5, 97.5])
    return f"{statistic(rows):.3f} ({lower:.3f} to {upper:.3f})"


def spearman(rows, column):
    return with_interval(lambda drawn: spearmanr(drawn[column], drawn["label"]).statistic, rows)


def sentfin(data):
    """1,200 rows that neither the statements nor the word list were developed on.

    The word list had the even rows of the file, and the statements the even rows of those that are not mixed.
    """
    rows = pl.read_csv(data / "sentiment_sentfin.csv.gz").with_row_index("in_file")
    rows = rows.filter(pl.col("label") != "mixed").gather_every(2, offset=1).filter(pl.col("in_file") % 2 == 1)
    return rows.with_columns(pl.col("label").replace_strict(LABEL_SIGNS)).sample(1_200, seed=0)


def emobank(data):
    return pl.read_csv(data / "sentiment_emobank_headlines.csv.gz").gather_every(2, offset=1)


def labels(data):
    for name, headlines in (("SEntFiN", sentfin(data)), ("EmoBank", emobank(data))):
        scored = with_tones(headlines)
        for scale in SCALES:
            print(f"{name} ({len(scored):,}), {scale}: Spearman {spearman(scored, scale)}", flush=True)


def russian(data):
    return pl.read_csv(data / "sentiment_fines_russian.csv.gz").gather_every(2, offset=1)


def dutch(data):
    return pl.read_csv(data / "sentiment_dutch_economy.csv.gz").gather_every(2, offset=1).sample(600, seed=0)


def languages(data):
    for name, headlines in (("Russian", russian(data)), ("Dutch", dutch(data))):
        scored = headlines.with_columns(tonewatch.score(headlines["title"], []))
        print(f"{name} ({len(scored):,}): Spearman {spearman(scored, 'score')}", flush=True)


def target_pairs(data):
    """From every other headline: 400 pairs whose headline has targets with different labels, and 200 of the rest."""
    pairs = pl.read_csv(data / "targets_sentfin.csv.gz").with_columns(pl.col("label").replace_strict(LABEL_SIGNS))
    unseen = pairs["title"].unique(maintain_order=True).gather_every(2, offset=1)
    pairs = pairs.filter(pl.col("title").is_in(unseen.implode()))
    differs = pl.col("label").n_unique().over("title") > 1
    return {
        "SEntFiN, targets differ": pairs.filter(differs).sample(400, seed=0),
        "SEntFiN, the rest": pairs.filter(~differs).sample(200, seed=0),
        "People in politics": pl.read_csv(Path(__file__).with_name("political_targets.csv")),
    }


def targets(data):
    for name, pairs in target_pairs(data).items():
        scored = pairs.with_columns(
            towards=tonewatch.score(pairs["title"], [], targets=pairs["target"])["score"],
            plain=tonewatch.score(pairs["title"], [])["score"],
        )
        signed = scored.filter(pl.col("label") != 0)
        for column in ("towards", "plain"):
            right = (signed[column].sign() == signed["label"]).mean()
            print(f"{name} ({len(scored)}), {column}: Spearman {spearman(scored, column)}, signs right {right:.0%}")


def direction(data):
    headlines = pl.read_csv(Path(__file__).with_name("direction_headlines.csv"))
    for half, offset in (("development", 0), ("unseen", 1)):
        scored = with_tones(headlines.gather_every(2, offset))
        for scale in SCALES:
            right = (scored[scale].sign() == scored["label"]).sum()
            print(f"Direction, {half} half, {scale}: {right} of {len(scored)} signs right", flush=True)


def shared_stories(data):
    """Three outlets' headlines for each of 130 stories, which are drawn in proportion to their outlets."""
    clustered = tonewatch.cluster(pl.read_csv(data / "rss_two_weeks_2023_03.csv.gz")["published", "outlet", "title"])
    shuffled = clustered.sample(fraction=1, shuffle=True, seed=0)
    shared = shuffled.unique(["story", "outlet"], keep="first", maintain_order=True).filter(pl.len().over("story") >= 3)
    chosen = shared["story"].unique(maintain_order=True).head(130)
    return shared.filter(pl.col("story").is_in(chosen.implode())).group_by("story", maintain_order=True).head(3)


def stories(data):
    """The stories that an outlet needs for a rank grow with the variance within a story."""
    scored = with_tones(shared_stories(data))
    variances = scored.group_by("story", maintain_order=True).agg(pl.col(SCALES).var())
    for scale in SCALES:
        spread = with_interval(lambda drawn, scale=scale: drawn[scale].mean() ** 0.5, variances)
        print(f"{scale}: spread within a story {spread}, over all {len(scored)} headlines {scored[scale].std():.3f}")
    print("Ratio of variances:", with_interval(lambda drawn: drawn["graded"].mean() / drawn["polar"].mean(), variances))


def economy_headlines(data):
    """250 from the week of the banking crisis and 250 from all other weeks, chosen by keywords."""
    rows = pl.read_parquet(data / "rss_69_weeks_full.parquet").filter(pl.col("title").str.contains(ECONOMY))
    rows = rows.with_columns(
        in_crisis=pl.col("published").str.head(10).str.to_date().dt.truncate("1w") == BANKING_CRISIS
    )
    return pl.concat(rows.filter(in_crisis=in_crisis).sample(250, seed=0) for in_crisis in (True, False))


def crisis(data):
    """Weekly means are the more reliable, the larger a real move is beside the spread of single headlines."""

    def fall(rows, scale):
        usual = rows.filter(~pl.col("in_crisis"))[scale]
        return (usual.mean() - rows.filter("in_crisis")[scale].mean()) / usual.std()

    scored = with_tones(economy_headlines(data))
    for scale in SCALES:
        size = with_interval(lambda drawn, scale=scale: fall(drawn, scale), scored)
        print(f"{scale}: spread {scored[scale].std():.3f}; the crisis week is lower by {size} spreads")
    print("Ratio:", with_interval(lambda drawn: fall(drawn, "graded") / fall(drawn, "polar"), scored))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (labels, direction, stories, crisis, languages, targets)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))
