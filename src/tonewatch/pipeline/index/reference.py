"""The reference mix of outlets: taken once from a base period, stored, and changed only by a rebase."""

from datetime import datetime, timedelta

import polars as pl

from tonewatch.core.calendar import Period
from tonewatch.core.errors import NotEnoughDataError
from tonewatch.pipeline.score.sheet import Sheet
from tonewatch.pipeline.score.workspace import Workspace
from tonewatch.store import published

# The first base period is early, so that real-time results can use it, and long enough to be typical.
BASE_LENGTH, BASE_ARTICLES = timedelta(weeks=13), 5_000
# An outlet's interest in a topic is shrunk by this many articles, since few of its own may be scored yet.
_SHRINKAGE = 20
_SECOND = timedelta(seconds=1)


def reference_mix(workspace: Workspace, sheet: Sheet, rows: pl.DataFrame, as_of: datetime | None) -> pl.DataFrame:
    """The stored mix, completed for any topic of `rows` that it lacks. One from after `as_of` is passed over."""
    with workspace.database.transaction() as connection:
        stored = published.mix(connection)
    if as_of:
        stored = stored.filter(pl.col("until") <= as_of)
    new = rows.filter(~pl.col("topic").is_in(stored["topic"].unique().implode()))
    if new.is_empty():
        return stored
    period = Period(*stored["since", "until"].row(0)) if len(stored) else _first_base(sheet.frame["known"].sort())
    return pl.concat([stored, _shares(sheet, new, period, workspace.settings.threshold)])


def keep_mix(workspace: Workspace, mix: pl.DataFrame) -> None:
    """Store the topics that have no mix yet."""
    with workspace.database.transaction() as connection:
        if set(mix["topic"]) <= set(published.mix(connection)["topic"]):
            return
    with workspace.database.transaction(write=True) as connection:
        stored = published.mix(connection)
        published.set_mix(connection, pl.concat([stored, mix.join(stored, on="topic", how="anti")]))


def rebase(workspace: Workspace, period: Period) -> pl.DataFrame:
    """Without a start, the new base period is the last 13 weeks before its end."""
    sheet = workspace.sheet()
    known = sheet.frame.filter(period.holds(pl.col("known")))["known"].sort()
    if known.is_empty():
        raise NotEnoughDataError("The store has no article of that period.")
    period = Period(period.since or known[-1] - BASE_LENGTH, known[-1] + _SECOND)
    rows = pl.concat([sheet.sample(None), *map(sheet.sample, sheet.plan.topics)])
    if (mix := _shares(sheet, rows, period, workspace.settings.threshold)).is_empty():
        raise NotEnoughDataError("No article has been scored yet. Run `tonewatch score`.")
    with workspace.database.transaction(write=True) as connection:
        published.set_mix(connection, mix)
    return mix


def _first_base(known: pl.Series) -> Period:
    enough = known[min(BASE_ARTICLES, len(known)) - 1]
    return Period(known[0], known.filter(known <= max(enough, known[0] + BASE_LENGTH))[-1] + _SECOND)


def _shares(sheet: Sheet, rows: pl.DataFrame, period: Period, threshold: float) -> pl.DataFrame:
    within, weight = period.holds(pl.col("known")), pl.col("weight") * (pl.col("weight") >= threshold)
    sizes = sheet.frame.filter(within).group_by("outlet").agg(articles=pl.len())
    # Summed in a fixed order, so that the same data always gives the same digits.
    interest = rows.filter(within).group_by("topic", "outlet").agg(mass=weight.sort().cum_sum().last(), scored=pl.len())
    mass, scored = pl.col("mass").fill_null(0), pl.col("scored").fill_null(0)
    usual = ((mass.cum_sum().last() + 1) / (scored.sum() + 1)).over("topic")
    share = pl.col("articles") * (mass + _SHRINKAGE * usual) / (scored + _SHRINKAGE)
    return (
        rows.select(pl.col("topic").unique())
        .join(sizes, how="cross")
        .join(interest, on=["topic", "outlet"], how="left")
        .sort("topic", "outlet")
        .with_columns(share=share)
        .select(
            "topic",
            "outlet",
            pl.col("share") / pl.col("share").cum_sum().last().over("topic"),
            since=period.since,
            until=period.until,
        )
    )
