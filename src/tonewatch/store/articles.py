"""Queries about articles."""

from datetime import UTC, datetime

import polars as pl
from sqlalchemy import ColumnElement, Connection, Label, func, select, update

from tonewatch.scoring.questions import Part
from tonewatch.store.frames import Query, among, instants, read_frame, read_matching
from tonewatch.store.schema.collecting import articles, sources

TIMELINE = select(
    articles.c.id,
    articles.c.identity.label("rank"),
    *articles.c["published", "outlet", "language", "source_id", "first_seen"],
    articles.c.title.is_not(None).label("titled"),
)


def read_timeline(connection: Connection, query: Query) -> pl.DataFrame:
    """A file's article was `known` when it was published, and any other when it was first seen."""
    files = connection.scalars(select(sources.c.id).filter_by(kind="file")).all()
    seen = pl.when(~pl.col("source_id").is_in(files)).then("first_seen")
    rows = read_frame(connection, query).with_columns(known=pl.max_horizontal("published", seen))
    return rows.drop("source_id", "first_seen").with_columns(instants("published", "known")).sort("id")


def timeline(connection: Connection) -> pl.DataFrame:
    """`id, rank, published, outlet, language, titled, known` for every article, by id."""
    return read_timeline(connection, TIMELINE)


def labels(connection: Connection, wanted: pl.Series | None) -> pl.DataFrame:
    """`article, title, story`. A headline that has not been clustered stands alone."""
    story = func.coalesce(articles.c.story, articles.c.id).label("story")
    return read_matching(
        connection, select(articles.c.id.label("article"), articles.c.title, story), articles.c.id, wanted
    )


def _known_before(moment: datetime | None) -> list[ColumnElement[bool]]:
    if moment is None:
        return []
    from_file = articles.c.source_id.in_(select(sources.c.id).filter_by(kind="file"))
    seconds = int(moment.timestamp())
    return [articles.c.published < seconds, from_file | (articles.c.first_seen < seconds)]


def published_in(since: datetime | None, until: datetime | None) -> list[ColumnElement[bool]]:
    return [
        *([articles.c.published >= int(since.timestamp())] if since else []),
        *([articles.c.published < int(until.timestamp())] if until else []),
    ]


def count(connection: Connection, since: datetime | None, until: datetime | None, as_of: datetime | None = None) -> int:
    query = select(func.count()).select_from(articles).where(*published_in(since, until), *_known_before(as_of))
    return connection.execute(query).scalar_one()


def details(connection: Connection, wanted: pl.Series | None = None) -> pl.DataFrame:
    """`id, published, outlet, title, url, story, first_seen, forwarded` for these articles or for all, by id."""
    query = select(*articles.c["id", "published", "outlet", "title", "url", "story", "first_seen", "forwarded"])
    rows = read_matching(connection, query.order_by(articles.c.id), articles.c.id, wanted)
    return rows.with_columns(instants("published", "first_seen"))


def newest(connection: Connection, as_of: datetime | None = None) -> datetime:
    """The latest time of publication, or the present in an empty store."""
    seconds = connection.scalar(select(func.max(articles.c.published)).where(*_known_before(as_of)))
    return datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)


def text_of(part: Part) -> Label[str]:
    """The title, followed by as much more as is asked for and there."""
    more = {"summary": articles.c.summary, "body": func.coalesce(articles.c.body, articles.c.summary)}.get(part)
    return (
        articles.c.title if more is None else func.coalesce(articles.c.title + ". " + more, articles.c.title)
    ).label("text")


def texts(connection: Connection, wanted: pl.Series, part: Part) -> pl.DataFrame:
    """`id, rank, text`, by id."""
    query = select(articles.c.id, articles.c.identity.label("rank"), text_of(part)).order_by(articles.c.id)
    return read_matching(connection, query, articles.c.id, wanted)


def unexamined(connection: Connection, wanted: pl.Series | None, after: int, most: int) -> pl.DataFrame:
    """`id, outlet, title, summary` of articles whose language is not known yet."""
    query = select(*articles.c["id", "outlet", "title", "summary"]).where(
        articles.c.language.is_(None), articles.c.id > after
    )
    return read_matching(connection, query.order_by(articles.c.id).limit(most), articles.c.id, wanted)


def languages(connection: Connection, wanted: pl.Series) -> pl.DataFrame:
    return read_matching(connection, select(*articles.c["id", "language"]), articles.c.id, wanted)


def set_language(connection: Connection, ids: pl.Series, language: str) -> None:
    connection.execute(update(articles).where(among(connection, articles.c.id, ids)).values(language=language))
