"""Queries about articles."""

from collections.abc import Sequence
from datetime import UTC, datetime

import polars as pl
from sqlalchemy import Connection, bindparam, delete, func, select, update

from tonewatch.store.database import insert_rows, instants, read_frame, read_matching
from tonewatch.store.schema import articles, embeddings, questions, scores

_BULK = 20_000
_STORED = ("identity", "source_id", "published", "text_hash", "outlet", "title", "url", "summary", "forwarded")


def add(connection: Connection, rows: pl.DataFrame, now: datetime) -> int:
    """Store the articles that are new, and count them."""
    stored = rows.select(_STORED).with_columns(pl.col("published").dt.epoch("s"), first_seen=int(now.timestamp()))
    # Building an index by sorting is much faster than keeping it up through a large import.
    bulk = len(stored) > max(_BULK, connection.scalar(select(func.max(articles.c.id))) or 0)
    rebuilt = articles.indexes if bulk else set()
    for index in rebuilt:
        index.drop(connection)
    added = insert_rows(connection, articles, stored)
    for index in rebuilt:
        index.create(connection)
    return added


def namesakes(connection: Connection, text_hashes: pl.Series) -> pl.DataFrame:
    query = select(*articles.c["outlet", "identity", "published", "text_hash"])
    return read_matching(connection, query, articles.c.text_hash, text_hashes)


def from_source(connection: Connection, source_id: int) -> pl.DataFrame:
    query = select(*articles.c["identity", "text_hash", "published"]).filter_by(source_id=source_id)
    return read_frame(connection, query).with_columns(instants("published"))


def redate(connection: Connection, rows: pl.DataFrame) -> None:
    if len(rows):
        statement = update(articles).where(articles.c.identity == bindparam("article"))
        connection.execute(statement, rows.select(pl.col("published").dt.epoch("s"), article="identity").to_dicts())


def retitle(connection: Connection, identity: int, title: str, text_hash: int) -> None:
    """The old text's scores go with it."""
    statement = update(articles).filter_by(identity=identity).values(title=title, text_hash=text_hash)
    article = connection.execute(statement.returning(articles.c.id)).scalar_one()
    connection.execute(
        delete(scores).where(scores.c.question_id.in_(select(questions.c.id)), scores.c.article_id == article)
    )
    connection.execute(delete(embeddings).filter_by(article_id=article))


def ids(connection: Connection) -> pl.DataFrame:
    return read_frame(connection, select(*articles.c["id", "identity"]))


def timeline(connection: Connection) -> pl.DataFrame:
    """`id, rank, published, outlet, titled` for every article, by id."""
    rank, titled = articles.c.identity.label("rank"), articles.c.title.is_not(None).label("titled")
    query = select(articles.c.id, rank, *articles.c["published", "outlet"], titled).order_by(articles.c.id)
    return read_frame(connection, query).with_columns(instants("published"))


def details(connection: Connection, wanted: pl.Series | None = None) -> pl.DataFrame:
    """`id, published, outlet, title, url, story, first_seen, forwarded` for these articles or for all, by id."""
    query = select(*articles.c["id", "published", "outlet", "title", "url", "story", "first_seen", "forwarded"])
    rows = read_matching(connection, query.order_by(articles.c.id), articles.c.id, wanted)
    return rows.with_columns(instants("published", "first_seen"))


def newest(connection: Connection) -> datetime:
    """The latest time of publication, or the present in an empty store."""
    seconds = connection.scalar(select(func.max(articles.c.published)))
    return datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)


def titles(connection: Connection, wanted: Sequence[int]) -> dict[int, str]:
    return dict(connection.execute(select(*articles.c["id", "title"]).where(articles.c.id.in_(wanted))).all())


def outlets(connection: Connection) -> list[str]:
    return list(connection.scalars(select(articles.c.outlet).distinct().order_by(articles.c.outlet)))
