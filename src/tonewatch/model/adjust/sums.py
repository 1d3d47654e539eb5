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
# A smaller estimate of a weight counts as 0, which spares summing most articles for most topics.
LEAST_WEIGHT = 0.01
# `known_day` is when the articles were first seen, which for a feed can be later than their `day`.
_ARTICLE_KEY = ("window", "day", "known_day", "outlet_key")
_SCORE_KEY = (*_ARTICLE_KEY, "topic")


@dataclass(frozen=True)
class Sums:
    """`articles` counts every article, scored or not, and has the `latest` time and the `outlet`'s spelling.

    `scores` counts the `sampled` rows of each topic, and sums those that pass the threshold: see `_summands`.
    A quick reader's estimates stand in for the `estimated` rows among those, and its `_errors` are summed too.
    """

    articles: pl.DataFrame
    scores: pl.DataFrame

    @classmethod
    def concat(cls, parts: Sequence["Sums"]) -> "Sums":
        articles = pl.concat((part.articles for part in parts), rechunk=True)
        scores = pl.concat((part.scores for part in parts), how="diagonal", rechunk=True)
        return cls(articles, scores.fill_null(0) if "estimated" in scores else scores)

    @property
    def has_estimates(self) -> bool:
        return "estimated" in self.scores and bool(self.scores["estimated"].max())

    def scored(self, *by: str) -> pl.DataFrame:
        """`by, scored`: how many rows are the full model's own."""
        estimated = pl.col("estimated") if "estimated" in self.scores else 0
        return self.scores.group_by(by).agg(scored=(pl.col("sampled") - estimated).sum())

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
    """`Sums.scores`, from a row per article and topic with `score, weight, copy`.

    With a quick reader they also have `estimated, odds, quick_score, quick_weight, score_spread, weight_spread`.
    """
    has_two_readers = "estimated" in rows
    counts = [pl.len().cast(pl.Int64).alias("sampled")]
    if "scored_share" in rows:
        counts.append(pl.col("scored_share").max())
    if "shortcut_error" not in rows:
        rows = rows.with_columns(shortcut_error=0.0)
    if has_two_readers:
        counts.append(pl.col("estimated").sum().cast(pl.Int64))
        is_summed = is_relevant(threshold) | (pl.col("estimated") & (pl.col("weight") > 0))
        parts = [
            _totals(rows.filter(is_summed), _summands_with_estimates()),
            _totals(rows.filter(pl.col("odds") > 0), _errors(threshold)),
        ]
    else:
        parts = [_totals(rows.filter(is_relevant(threshold)), _summands())]

    sums = rows.group_by(_SCORE_KEY).agg(counts)
    for part in parts:
        sums = sums.join(part, on=_SCORE_KEY, how="left").with_columns(
            pl.col(part.drop(_SCORE_KEY).columns).fill_null(0.0)
        )
    return sums.sort(_SCORE_KEY)


def _totals(rows: pl.DataFrame, summands: dict[str, pl.Expr]) -> pl.DataFrame:
    """Added in a fixed order, unlike a threaded group-by, so that the same articles always give the same digits."""
    used = sorted({name for summand in summands.values() for name in summand.meta.root_names()})
    columns = list(dict.fromkeys([*_SCORE_KEY, "score", "weight", *used]))
    ordered = rows.select(columns).sort(columns)
    starts_group = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in _SCORE_KEY)
    starts = ordered.select(starts_group).to_series().arg_true()
    values = ordered.select(**summands).cast(pl.Float64)
    totals = (pl.Series(column.name, np.add.reduceat(column.to_numpy(), starts.to_numpy())) for column in values)
    return ordered.select(_SCORE_KEY)[starts].with_columns(totals)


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


def _summands_with_estimates() -> dict[str, pl.Expr]:
    """An estimate is less extreme than the answer would be, so its squares are the expected ones."""
    summands = _summands()
    estimated = pl.col("estimated")
    w = summands["w"]
    s = pl.col("score").fill_nan(0.0)
    ss = s * s + pl.col("score_spread")
    likely_weight = pl.when(estimated).then("weight_spread").otherwise("weight")
    return summands | {
        "relevant": pl.when(estimated).then(pl.col("weight") / likely_weight).otherwise(1.0),
        "relevance_squared": pl.col("weight") * likely_weight,
        "n": summands["n"] * ~estimated,
        "ny": summands["ny"] * ~estimated,
        "wss": w * ss,
        "ww": w * likely_weight,
        "wws": w * likely_weight * s,
        "wwss": w * likely_weight * ss,
        "unscored_w": w * estimated,
    }


def _errors(threshold: float) -> dict[str, pl.Expr]:
    """The full model less the quick reader, where each sampled article stands for its `odds` of unscored ones."""
    odds = pl.col("odds") * (pl.col("score").is_not_nan() & ~pl.col("copy"))
    weight = pl.col("weight") * is_relevant(threshold)
    quick_weight = pl.col("quick_weight")
    error_w = odds * (weight - quick_weight)
    error_ws = odds * (weight * pl.col("score") - quick_weight * pl.col("quick_score")).fill_nan(0.0)
    return {
        "exposure": odds * quick_weight,
        "exposure_squared": odds**2 * quick_weight.clip(LEAST_WEIGHT / 2),
        "error_w": error_w,
        "error_ws": error_ws,
        "error_w_w": error_w**2,
        "error_ws_w": error_ws * error_w,
        "error_ws_ws": error_ws**2,
    }
