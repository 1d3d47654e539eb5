"""An archive whose complete reading is known, and what two readers would make of it. The benchmarks use it too."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from tonewatch.core.calendar import Calendar
from tonewatch.model.adjust.sums import Sums, count_articles, sum_scores, with_keys
from tonewatch.model.evidence import ArticleSums
from tonewatch.model.fit import Fit
from tonewatch.model.method import Method
from tonewatch.scoring.quick import sampling

FIRST_MONDAY = 1_704_067_200
WEEK = 7 * 86_400


def archive(seed, weeks=50, per_week=2_000, movement=0.04, stories=0.012, unseen=None):
    """The quick reader sees 60% of a move, and misjudges each week's stories alike. `unseen` is a shift for each week."""
    rng = np.random.default_rng(seed)
    level = np.zeros(weeks)
    for week in range(weeks):
        level[week] = 0.7 * level[week - 1] + rng.normal(0, movement * 0.51**0.5)
    hidden = 0.4 * level + rng.normal(0, stories, weeks) + (0 if unseen is None else unseen)
    week = np.arange(weeks).repeat(per_week)
    chance = rng.beta(0.15, 0.6, len(week))
    quick_score = 0.6 * level[week] + rng.normal(0, 0.26, len(week))
    rows = pl.DataFrame(
        {
            "published": FIRST_MONDAY + week * WEEK + rng.integers(WEEK, size=len(week)),
            "rank": rng.integers(2**63 - 1, size=len(week)),
            "score": quick_score - 0.03 + hidden[week] + rng.normal(0, 0.2, len(week)),
            "weight": (rng.random(len(week)) < chance) * 0.9,
            "quick_score": quick_score,
            "quick_weight": 0.8 * chance,
        }
    )
    dated = rows.with_columns(pl.from_epoch("published").dt.replace_time_zone("UTC"), topic=pl.lit("one"), copy=False)
    return with_keys(dated, Calendar())


def read_by_both(rows, scored_a_week):
    size = sampling.size_of(pl.col("quick_weight"))
    scored = pl.col("scored")
    rows = rows.with_columns(scored=sampling.priority(size).rank().over("window") <= scored_a_week)
    return rows.with_columns(
        estimated=~scored,
        odds=sampling.odds_against(scored, size),
        score=pl.when(scored).then("score").otherwise("quick_score"),
        weight=pl.when(scored).then("weight").otherwise("quick_weight"),
        score_spread=0.04 * ~scored,
        weight_spread=0.9,
    )


def plain_sample(rows, scored_a_week):
    return rows.filter(pl.col("rank").rank().over("window") <= scored_a_week)


def fitted(everything, rows, as_of=None):
    method = Method(draws=200)
    evidence = ArticleSums(Sums(count_articles(everything), sum_scores(rows, 0.25)), method, is_sample=True)
    return Fit.of(evidence.readings(datetime.now(UTC), as_of), method)
