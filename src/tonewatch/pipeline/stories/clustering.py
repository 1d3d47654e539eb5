"""Giving the store's new headlines their stories."""

from collections.abc import Iterator
from datetime import timedelta

import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.core.calendar import Period
from tonewatch.core.progress import ClusteringProgress, OnProgress, Progress
from tonewatch.pipeline.score.encoder import story_model
from tonewatch.pipeline.score.languages import with_models_for_news
from tonewatch.pipeline.stories.embeddings import StoredEmbeddings
from tonewatch.scoring.questions import WORDS
from tonewatch.settings import Settings
from tonewatch.store import stories
from tonewatch.store.database import Database
from tonewatch.stories.clustering import REACH_DAYS, place

# Headlines read at a time, beside the days around them.
_CHUNK = 50_000
_REACH = timedelta(REACH_DAYS)


def forget_stories(database: Database, settings: Settings, budget: Budget) -> None:
    _embeddings(database, settings, budget)  # the old stories stay if there is no model to make new ones
    with database.transaction(write=True) as connection:
        stories.forget(connection)


def cluster_new(
    database: Database, settings: Settings, period: Period, budget: Budget, on_progress: OnProgress
) -> Progress:
    """Place the period's waiting headlines, a committed day at a time. Under a budget, the newest go first."""
    with database.transaction() as connection:
        waiting = stories.waiting_by_day(connection, period)
    progress = ClusteringProgress(0, int(waiting["count"].sum()), None)
    if not progress.total or not database.writable:
        return progress
    on_progress(progress)
    if budget.left <= 0:
        return progress

    embed = _embeddings(database, settings, budget)
    spent = Budget(None)
    for span in _spans(waiting, newest_first=budget.limited):
        assert span.since and span.until
        with database.transaction() as connection:
            headlines = stories.in_period(connection, Period(span.since - _REACH, span.until + _REACH))
        for placed in place(headlines, embed, span.holds(pl.col("published")), newest_first=budget.limited):
            with database.transaction(write=True) as connection:
                stories.assign(connection, placed)
            done = min(progress.total, progress.done + len(placed))
            seconds_each = spent.elapsed / done
            progress = ClusteringProgress(done, progress.total, seconds_each * (progress.total - done))
            on_progress(progress)
            if budget.left <= seconds_each * len(placed):  # the next day would overrun
                return progress
    return progress


def _embeddings(database: Database, settings: Settings, budget: Budget) -> StoredEmbeddings | None:
    name = story_model(with_models_for_news(database, settings))
    return None if name == WORDS else StoredEmbeddings(database, name, settings.runtime, budget)


def _spans(waiting: pl.DataFrame, *, newest_first: bool) -> Iterator[Period]:
    """Runs of whole days, cut at long gaps so that one stray old headline does not bring in all since."""
    day = pl.col("day")
    after_gap = (day.diff() > 2 * _REACH).fill_null(False)
    runs = waiting.group_by(gaps=after_gap.cum_sum(), chunk=pl.col("count").cum_sum() // _CHUNK)
    spans = runs.agg(since=day.min(), until=day.max() + timedelta(1)).sort("since", descending=newest_first)
    for since, until in spans["since", "until"].rows():
        yield Period(since, until)
