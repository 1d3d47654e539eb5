"""All that a fit needs to know of any number of articles: sums by day, outlet and topic.

A window's sums depend on its own articles alone, and not on their order, so a store can keep them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import polars as pl

from tonewatch.core.calendar import Calendar

# The one outlet of all articles that name none.
UNNAMED = "unnamed"
# `known_day` is when the articles were first seen, which for a feed can be later than their `day`.
_ARTICLE_KEY = ("window", "day", "known_day", "outlet_key")
_SCORE_KEY = (*_ARTICLE_KEY, "topic")


@dataclass(frozen=True)
class Sums:
    """`articles` counts every article, scored or not, and has the `latest` time and the `outlet`'s spelling.

    `scores` counts the `sampled` rows of each topic, and sums those that pass the threshold: see `_summands`.
    """

    articles: pl.DataFrame
    scores: pl.DataFrame

    @classmethod
    def concat(cls, parts: Sequence["Sums"]) -> "Sums":
        articles = pl.concat((part.articles for part in parts), rechunk=True)
        return cls(articles, pl.concat((part.scores for part in parts), rechunk=True))

    def known_before(self, day: date | None) -> "Sums":
        if day is None:
            return self
        known = pl.col("known_day") < day
        return replace(self, articles=self.articles.filter(known), scores=self.scores.filter(known))

    def outlet_names(self) -> dict[str, str]:
        """Names that differ only in letter case are one outlet, under the first spelling in sorted order."""
        return dict(self.articles.group_by("outlet_key").agg(pl.col("outlet").min()).rows())


def with_keys(rows: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """Rows with `published` gain what sums are grouped by. Without `known`, they were known when published."""
    published = pl.col("published")
    known = pl.max_horizontal(published, "known") if "known" in rows else published
    outlet = pl.col("outlet") if "outlet" in rows else pl.lit(UNNAMED)
    return rows.with_columns(
        calendar.window_of(published),
        day=calendar.local_day(published),
        known=known,
        known_day=calendar.local_day(known),
        outlet=outlet,
        outlet_key=outlet.str.to_lowercase(),
    )


def count_articles(articles: pl.DataFrame, flags: Sequence[str] = ()) -> pl.DataFrame:
    """`Sums.articles`, from a row per article. Each of the `flags` columns is counted too."""
    counts = articles.group_by(_ARTICLE_KEY).agg(
        pl.len().cast(pl.Int64).alias("articles"),
        pl.col("published").max().alias("latest"),
        pl.col("outlet").min(),
        *(pl.col(flag).sum().cast(pl.Int64) for flag in flags),
    )
    return counts.sort(_ARTICLE_KEY)


def is_relevant(threshold: float) -> pl.Expr:
    return (pl.col("weight") >= threshold) & (pl.col("weight") > 0)


def is_counted(threshold: float) -> pl.Expr:
    """Whether a row is in the corrected mean. A NaN score is a headline that a word list did not match."""
    return is_relevant(threshold) & pl.col("score").is_not_nan() & ~pl.col("copy")


def sum_scores(rows: pl.DataFrame, threshold: float) -> pl.DataFrame:
    """`Sums.scores`, from a row per article and topic with `score, weight, copy`."""
    given_share = [pl.col("scored_share").max()] if "scored_share" in rows else []
    sampled = rows.group_by(_SCORE_KEY).agg(pl.len().cast(pl.Int64).alias("sampled"), *given_share)
    if "shortcut_error" not in rows:
        rows = rows.with_columns(shortcut_error=0.0)

    # Added in a fixed order, unlike a threaded group-by, so that the same articles always give the same digits.
    columns = (*_SCORE_KEY, "score", "weight", "copy", "shortcut_error")
    relevant = rows.filter(is_relevant(threshold)).select(columns).sort(columns)
    starts_group = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in _SCORE_KEY)
    starts = relevant.select(starts_group).to_series().arg_true()
    summands = relevant.select(**_summands()).cast(pl.Float64)
    totals = (pl.Series(column.name, np.add.reduceat(column.to_numpy(), starts.to_numpy())) for column in summands)
    summed = relevant.select(_SCORE_KEY)[starts].with_columns(totals)

    joined = sampled.join(summed, on=_SCORE_KEY, how="left").with_columns(pl.col(summands.columns).fill_null(0.0))
    return joined.sort(_SCORE_KEY)


def _summands() -> dict[str, pl.Expr]:
    matched = pl.col("score").is_not_nan()
    counted = matched & ~pl.col("copy")
    relevance = pl.col("weight")
    s = pl.col("score").fill_nan(0.0)
    w = relevance * counted
    return {
        "relevant": relevance.is_not_null(),
        "relevance": relevance,
        "relevance_squared": relevance**2,
        "unmatched": relevance * ~matched,
        # The paper's sums, which count every copy.
        "n": relevance * matched,
        "ny": relevance * s,
        # Of weight w and score s, over the rows that the corrected mean counts.
        "w": w,
        "ws": w * s,
        "wss": w * s * s,
        "ww": w * w,
        "wws": w * w * s,
        "wwss": w * w * s * s,
        "w_error": w * pl.col("shortcut_error"),
    }
