"""Reading articles."""

from datetime import UTC, datetime

import polars as pl
from sqlalchemy import ColumnElement, Connection, Label, case, func, select, update

from tonewatch.core.calendar import Period
from tonewatch.core.defaults import TextField
from tonewatch.model.adjust.sums import UNNAMED
from tonewatch.store.days import mark_changed
from tonewatch.store.frames import Query, among, instants, read_frame, read_matching
from tonewatch.store.schema.collecting import articles, sources

_FROM_FILE = articles.c.source_id.in_(select(sources.c.id).filter_by(kind="file"))
# A file's article was known when it was published, and any other when it was first seen.
_KNOWN = case(
    (_FROM_FILE | (articles.c.first_seen < articles.c.published), articles.c.published), else_=articles.c.first_seen
)
# What the index needs of an article.
FOR_INDEX = select(
    articles.c.id,
    articles.c.identity.label("rank"),
    articles.c.published,
    _KNOWN.label("known"),
    case((articles.c.unnamed, UNNAMED), else_=articles.c.outlet).label("outlet"),
    articles.c.language,
    articles.c.title,
)


def published_in(period: Period) -> list[ColumnElement[bool]]:
    conditions = []
    if period.since:
        conditions.append(articles.c.published >= int(period.since.timestamp()))
    if period.until:
        conditions.append(articles.c.published < int(period.until.timestamp()))
    return conditions


def known_before(moment: datetime | None) -> list[ColumnElement[bool]]:
    return [] if moment is None else [int(moment.timestamp()) > _KNOWN]


def read_for_index(connection: Connection, query: Query) -> pl.DataFrame:
    """Of a query that narrows `FOR_INDEX`."""
    return read_frame(connection, query).with_columns(instants("published", "known"))


def in_period(connection: Connection, period: Period) -> pl.DataFrame:
    """`id, rank, published, known, outlet, language, title`."""
    return read_for_index(connection, FOR_INDEX.where(*published_in(period)))


def ids_in(connection: Connection, period: Period) -> pl.Series:
    return read_frame(connection, select(articles.c.id).where(*published_in(period)))["id"]


def by_id(connection: Connection, wanted: pl.Series) -> pl.DataFrame:
    """As `in_period` gives them."""
    return read_for_index(connection, FOR_INDEX.where(among(connection, articles.c.id, wanted))).sort("id")


def count(connection: Connection, period: Period, as_of: datetime | None = None) -> int:
    query = select(func.count()).select_from(articles).where(*published_in(period), *known_before(as_of))
    return connection.execute(query).scalar_one()


def newest(connection: Connection, as_of: datetime | None = None) -> datetime:
    """The latest time of publication, or the present in an empty store."""
    published = select(articles.c.published).where(*published_in(Period(until=as_of)), *known_before(as_of))
    seconds = connection.scalar(published.order_by(articles.c.published.desc()).limit(1))
    return datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)


def links(connection: Connection, wanted: pl.Series) -> pl.DataFrame:
    """`article, url, story`. A headline that has not been clustered stands alone."""
    story = func.coalesce(articles.c.story, articles.c.id).label("story")
    return read_matching(
        connection, select(articles.c.id.label("article"), articles.c.url, story), articles.c.id, wanted
    )


def details(connection: Connection, period: Period, wanted: pl.Series | None = None) -> pl.DataFrame:
    """`id, published, outlet, title, url, story, first_seen, forwarded` for these articles or for all, by id."""
    query = select(*articles.c["id", "published", "outlet", "title", "url", "story", "first_seen", "forwarded"])
    rows = read_matching(connection, query.where(*published_in(period)), articles.c.id, wanted)
    return rows.with_columns(instants("published", "first_seen")).sort("id")


def text_of(field: TextField) -> Label[str]:
    """The title, followed by as much more as is asked for and there."""
    if field == "title":
        return articles.c.title.label("text")
    more = articles.c.summary if field == "summary" else func.coalesce(articles.c.body, articles.c.summary)
    return func.coalesce(articles.c.title + ". " + more, articles.c.title).label("text")


def texts(connection: Connection, wanted: pl.Series, field: TextField) -> pl.DataFrame:
    """`id, rank, text`, by id."""
    query = select(articles.c.id, articles.c.identity.label("rank"), text_of(field)).order_by(articles.c.id)
    return read_matching(connection, query, articles.c.id, wanted)


def unexamined(connection: Connection, period: Period, wanted: pl.Series | None = None) -> pl.DataFrame:
    """`id, published, title, summary` of articles whose language is not known yet."""
    query = select(*articles.c["id", "published", "title", "summary"])
    return read_matching(
        connection, query.where(articles.c.language.is_(None), *published_in(period)), articles.c.id, wanted
    )


def random_titles(connection: Connection, count: int) -> pl.Series:
    """The same ones, in whatever order the articles came."""
    query = select(articles.c.title).where(articles.c.title.is_not(None)).order_by(articles.c.identity).limit(count)
    return read_frame(connection, query)["title"]


def languages(connection: Connection, wanted: pl.Series) -> pl.DataFrame:
    return read_matching(connection, select(*articles.c["id", "language"]), articles.c.id, wanted)


def set_languages(connection: Connection, examined: pl.DataFrame) -> None:
    """From `id, published, language`."""
    for (language,), rows in examined.partition_by("language", as_dict=True).items():
        chosen = among(connection, articles.c.id, rows["id"])
        connection.execute(update(articles).where(chosen).values(language=language))
    mark_changed(connection, examined["published"])
