"""The headlines behind an alert."""

from datetime import date, timedelta
from typing import Any, NamedTuple

import polars as pl

from tonewatch.core.calendar import Period
from tonewatch.model.adjust.copies import earliest_first
from tonewatch.model.adjust.sums import is_counted, is_relevant
from tonewatch.model.analysis.naming import leading_headlines
from tonewatch.pipeline.index import queries, samples
from tonewatch.pipeline.index.indexer import Indexer
from tonewatch.pipeline.index.views import View
from tonewatch.store import articles, search
from tonewatch.tables.inputs import ALL

_HEADLINES = 3
_LONGEST_TITLE = 300
_USUAL_DAYS = 7


class Watched(NamedTuple):
    """A topic or a saved query."""

    name: str
    is_query: bool

    @property
    def subject(self) -> str:
        return f"query {self.name}" if self.is_query else self.name

    @property
    def news(self) -> str:
        return f"headlines that mention {self.name}" if self.is_query else f"{self.name} news"


class Occasion(NamedTuple):
    """The news that an alert is about: a window's for a move, and a day's for a spike."""

    watched: Watched
    day: date
    direction: int  # the sign of a move in tone, or 0 for a spike


def headlines_of(indexer: Indexer, occasion: Occasion, as_of: date | None) -> list[dict[str, Any]]:
    """`title, outlet, url, story` of those that best tell what is new, against the days before."""
    rows = _articles(indexer, occasion, as_of).drop_nulls("title")
    if as_of:
        rows = rows.filter(pl.col("known_day") < as_of)
    during = earliest_first(rows.filter(pl.col("window" if occasion.direction else "day") == occasion.day))
    usual = rows.filter(pl.col("day") < occasion.day)
    chosen = during[leading_headlines(during, usual, occasion.direction, _HEADLINES)].select(id="article")
    with indexer.database.transaction() as connection:
        details = articles.details(connection, Period(), chosen["id"])
    shown = chosen.join(details, on="id", maintain_order="left").select(
        pl.col("title").str.head(_LONGEST_TITLE), "outlet", "url", story=pl.coalesce("story", "id")
    )
    return shown.to_dicts()


def _articles(indexer: Indexer, occasion: Occasion, as_of: date | None) -> pl.DataFrame:
    """A move is told by the articles that it counts. A spike may be of articles that are not scored yet."""
    method = indexer.method
    watched = occasion.watched
    calendar = method.calendar
    ends = (occasion.day - timedelta(_USUAL_DAYS), occasion.day)
    windows = calendar.step.grid(*(calendar.window_holding(calendar.start_of(day)) for day in ends)).to_list()
    if watched.is_query:
        return _matches(indexer, occasion, as_of).filter(pl.col("window").is_in(windows))

    with indexer.database.transaction() as connection:
        runs = samples.read_windows(connection, windows, calendar, indexer.scorers)
        rows = pl.concat(run for _, run in runs)
    if watched.name == ALL and not occasion.direction:
        return rows.with_columns(weight=1.0)
    sample = samples.selected_sample(rows, indexer.scorers, samples.Selection(), method).filter(topic=watched.name)
    return sample.filter(is_counted(method.threshold) if occasion.direction else is_relevant(method.threshold))


def _matches(indexer: Indexer, occasion: Occasion, as_of: date | None) -> pl.DataFrame:
    with indexer.database.transaction() as connection:
        query = search.named(connection, occasion.watched.name)
    if not occasion.direction and not query.description:
        found = queries.matching(indexer.database, query, indexer.method.calendar)
        return found.rename({"id": "article"}).with_columns(weight=1.0)
    scored = indexer.material(View(query=query, as_of=as_of)).matches
    assert scored is not None
    return scored.filter(is_counted(indexer.method.threshold)) if occasion.direction else scored
