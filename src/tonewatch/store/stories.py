"""Queries about stories."""

import polars as pl
from sqlalchemy import Connection, bindparam, func, select, update

from tonewatch.core.calendar import Period
from tonewatch.store.articles import published_in
from tonewatch.store.days import SECONDS_A_DAY
from tonewatch.store.frames import Query, instants, read_frame
from tonewatch.store.schema.collecting import articles

_TITLED = articles.c.title.is_not(None)
_WAITING = articles.c.story.is_(None) & _TITLED
_HEADLINES = select(*articles.c["id", "story", "published", "outlet", "title", "url", "forwarded"])


def _read(connection: Connection, query: Query) -> pl.DataFrame:
    return read_frame(connection, query).with_columns(instants("published"))


def waiting_by_day(connection: Connection, period: Period) -> pl.DataFrame:
    """`day, count` of the headlines without a story, in order. A day is given by its first instant in UTC."""
    into_day = (articles.c.published % SECONDS_A_DAY + SECONDS_A_DAY) % SECONDS_A_DAY  # also before 1970
    waiting = select((articles.c.published - into_day).label("day")).where(_WAITING, *published_in(period)).subquery()
    query = select(waiting.c.day, func.count().label("count")).group_by(waiting.c.day).order_by(waiting.c.day)
    return read_frame(connection, query).with_columns(instants("day"))


def in_period(connection: Connection, period: Period) -> pl.DataFrame:
    query = select(*articles.c["id", "story", "published", "outlet", "title"])
    return _read(connection, query.where(_TITLED, *published_in(period)))


def assign(connection: Connection, placed: pl.DataFrame) -> None:
    """Store `id, story`. A headline that has a story keeps it."""
    statement = update(articles).where(articles.c.id == bindparam("article"), articles.c.story.is_(None))
    connection.execute(statement, placed.select("story", article="id").to_dicts())


def forget(connection: Connection) -> None:
    connection.execute(update(articles).values(story=None))


def members(connection: Connection, period: Period, *, outlets: int = 1) -> pl.DataFrame:
    """Every headline of the stories that ran in the period and have several headlines, from at least `outlets`."""
    other = articles.alias()
    running = select(articles.c.story).where(*published_in(period))
    large = select(other.c.story).group_by(other.c.story)
    large = large.having(func.count() > 1, func.count(other.c.outlet.distinct()) >= outlets)
    wanted = large.where(other.c.story.in_(running)) if period.since or period.until else large
    query = _HEADLINES.add_columns(articles.c.identity.label("rank")).where(articles.c.story.in_(wanted))
    return _read(connection, query).sort("id")


def of_story(connection: Connection, story: int) -> pl.DataFrame:
    """A headline's id stands for its story or, until it has one, for itself."""
    article = story if 0 < story < 2**31 else 0
    own = connection.scalar(select(articles.c.story).filter_by(id=article))
    return _read(connection, _HEADLINES.filter_by(story=own) if own else _HEADLINES.filter_by(id=article))
