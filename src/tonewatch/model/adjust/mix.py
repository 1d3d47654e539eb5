"""The reference mix of outlets, which follows from the articles of a base period and from nothing else."""

from datetime import date, timedelta
from typing import NamedTuple

import polars as pl

from tonewatch.core.defaults import BASE_WEEKS
from tonewatch.model.adjust.sums import Sums

BASE_LENGTH = timedelta(weeks=BASE_WEEKS)
# A few stray early articles are no mix.
_FEWEST_ARTICLES = 100
# An outlet's interest in a topic is shrunk by this many articles, since few of its own may be scored yet.
_SHRINKAGE = 20


class BasePeriod(NamedTuple):
    """The days, both inclusive, on which its articles became known."""

    first: date
    last: date

    def holds(self) -> pl.Expr:
        return pl.col("known_day").is_between(self.first, self.last)


def base_period(sums: Sums, named: BasePeriod | None, as_of: date | None = None) -> BasePeriod:
    """The named period if it had ended by `as_of` and has articles, and otherwise the first weeks."""
    if named and (as_of is None or named.last < as_of) and len(sums.articles.filter(named.holds())):
        return named
    daily = sums.articles.group_by("known_day").agg(pl.col("articles").sum()).sort("known_day")
    first = daily["known_day"][0]
    enough = daily.filter(pl.col("articles").cum_sum() >= pl.col("articles").sum().clip(upper_bound=_FEWEST_ARTICLES))
    return BasePeriod(first, max(first + BASE_LENGTH - timedelta(1), enough["known_day"][0]))


def reference_mix(sums: Sums, period: BasePeriod) -> pl.DataFrame:
    """`topic, outlet_key, share`: each outlet's articles in the period, times its interest in the topic."""
    sizes = sums.articles.filter(period.holds()).group_by("outlet_key").agg(pl.col("articles").sum())
    interest = (
        sums.scores.filter(period.holds())
        .group_by("topic", "outlet_key")
        .agg(_in_order(pl.col("relevance")), pl.col("sampled").sum())
    )
    pairs = sums.scores.select(pl.col("topic").unique()).join(sizes, how="cross")
    rows = pairs.join(interest, on=["topic", "outlet_key"], how="left").fill_null(0).sort("topic", "outlet_key")

    relevance = pl.col("relevance")
    sampled = pl.col("sampled")
    usual_interest = ((_in_order(relevance) + 1) / (sampled.sum() + 1)).over("topic")
    volume = pl.col("articles") * (relevance + _SHRINKAGE * usual_interest) / (sampled + _SHRINKAGE)
    share = pl.col("volume") / _in_order(pl.col("volume")).over("topic")
    return rows.with_columns(volume=volume).select("topic", "outlet_key", share=share)


def _in_order(values: pl.Expr) -> pl.Expr:
    """A sum whose digits do not depend on how threads share the work."""
    return values.sort().cum_sum().last()
