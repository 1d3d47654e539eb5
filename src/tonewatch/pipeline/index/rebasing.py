"""Naming another base period for the reference mix of outlets."""

from datetime import timedelta

import polars as pl

from tonewatch.core.calendar import Day, parse_day
from tonewatch.core.errors import NotEnoughDataError
from tonewatch.model.adjust.mix import BASE_LENGTH, BasePeriod, reference_mix
from tonewatch.pipeline.index.indexer import Indexer
from tonewatch.pipeline.index.views import View
from tonewatch.pipeline.score.definition import store_definition


def rebase(indexer: Indexer, since: Day | None, until: Day | None) -> pl.DataFrame:
    """`topic, outlet, share, since, until`. Without a start, the period is the last 13 weeks of news before its end."""
    calendar = indexer.method.calendar
    calendar.period(since, until)
    views = [View(), View(overall=True)] if indexer.scorers.topics else [View()]
    indexer.load(views)
    days = indexer.sums(View()).articles["known_day"].sort()
    if since:
        days = days.filter(days >= parse_day(since))
    if until:
        days = days.filter(days <= parse_day(until))
    if days.is_empty():
        raise NotEnoughDataError("The store has no article of that period.")

    # Named days stand as given, so that the definition does not depend on what had been imported by now.
    last = parse_day(until) if until else days[-1]
    period = BasePeriod(parse_day(since) if since else min(last, days[-1]) - BASE_LENGTH + timedelta(1), last)
    mix = pl.concat(reference_mix(indexer.sums(view), period) for view in views).sort("topic", "outlet_key")
    if mix.is_empty():
        raise NotEnoughDataError("No article has been scored yet. Run `tonewatch score`.")
    store_definition(indexer.database, indexer.settings.model_copy(update={"base_period": period}), {"base_period"})
    outlet = pl.col("outlet_key").replace(indexer.sums(View()).outlet_names()).alias("outlet")
    end = calendar.start_of(last + timedelta(1)) - timedelta(seconds=1)
    return mix.select("topic", outlet, "share", since=calendar.start_of(period.first), until=end)
