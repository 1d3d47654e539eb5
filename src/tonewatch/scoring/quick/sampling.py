"""Which articles the full model reads, and with what probability.

This is priority sampling. An article's rank is a random number from 0 to 1, its size grows with the relevance that the
quick reader expects, and a window's articles are read in the order of rank over size. Wherever that stops, an article's
probability is its size times the first priority that was not reached.
"""

import numpy as np
import polars as pl

_RANKS = 2.0**63
# Neyman's allocation would take the root. More than that, since relevant articles also teach the quick reader tone.
_SIZE_POWER = 0.65
# No article is out of reach, however sure the quick reader is.
LEAST_EXPECTED = 0.01


def size_of(expected_weight: pl.Expr) -> pl.Expr:
    return expected_weight.clip(LEAST_EXPECTED, 1) ** _SIZE_POWER


def priority(size: pl.Expr) -> pl.Expr:
    """The lowest come first."""
    return pl.col("rank") / _RANKS / size


def odds_against(scored: pl.Expr, size: pl.Expr) -> pl.Expr:
    """How many unscored articles each one stands for: (1 - p) / p, or 0 if it was scored for another reason.

    A plain random sample, such as the one that first taught the quick reader, counts too.
    """
    rank = priority(pl.lit(1.0))
    by_rank = rank.filter(~scored).min().over("window").fill_null(np.inf)
    by_priority = priority(size).filter(~scored).min().over("window").fill_null(np.inf)
    probability = pl.max_horizontal(by_rank, by_priority * size).clip(upper_bound=1)
    return pl.when(scored & (rank < probability)).then(1 / probability - 1).otherwise(0.0)
