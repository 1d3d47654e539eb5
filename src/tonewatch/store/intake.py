"""Storing articles, and finding those that are stored already."""

from datetime import datetime

import polars as pl
from sqlalchemy import Connection, bindparam, delete, func, select, update

from tonewatch.store.days import mark_changed, mark_changed_where
from tonewatch.store.frames import among, insert_rows, instants, read_frame, read_matching
from tonewatch.store.schema.collecting import articles
from tonewatch.store.schema.scoring import embeddings, questions, scores

_BULK = 20_000
_STORED = ("identity", "source_id", "published", "text_hash", "outlet", "title", "url", "summary", "forwarded")


def add(connection: Connection, rows: pl.DataFrame, now: datetime) -> int:
    """Store the articles that are new, and count them."""
    stored = rows.select(*_STORED, "^body$").with_columns(
        pl.col("published").dt.epoch("s"), first_seen=int(now.timestamp())
    )
    if stored_before := connection.scalar(select(func.max(articles.c.id))) or 0:
        # PostgreSQL would use up an id for every row that it skips.
        known = read_matching(connection, select(articles.c.identity), articles.c.identity, stored["identity"])
        _add_bodies(connection, stored.join(known, on="identity"))
        stored = stored.join(known, on="identity", how="anti", maintain_order="left")
    # Building an index by sorting is much faster than keeping it up through a large import.
    bulk = len(stored) > max(_BULK, stored_before)
    rebuilt = articles.indexes if bulk else set()
    for index in rebuilt:
        index.drop(connection)
    added = insert_rows(connection, articles, stored)
    for index in rebuilt:
        index.create(connection)
    mark_changed(connection, stored["published"])
    return added


def _add_bodies(connection: Connection, known: pl.DataFrame) -> None:
    """For articles that were stored without theirs."""
    if "body" in known and len(bodies := known.select("body", article="identity").drop_nulls()):
        statement = update(articles).where(articles.c.identity == bindparam("article"), articles.c.body.is_(None))
        connection.execute(statement, bodies.to_dicts())


def namesakes(connection: Connection, text_hashes: pl.Series) -> pl.DataFrame:
    query = select(*articles.c["outlet", "identity", "published", "text_hash"])
    return read_matching(connection, query, articles.c.text_hash, text_hashes)


def from_source(connection: Connection, source_id: int) -> pl.DataFrame:
    query = select(*articles.c["identity", "text_hash", "published"]).filter_by(source_id=source_id)
    return read_frame(connection, query).with_columns(instants("published"))


def redate(connection: Connection, rows: pl.DataFrame) -> None:
    if len(rows):
        statement = update(articles).where(articles.c.identity == bindparam("article"))
        mark_changed_where(connection, among(connection, articles.c.identity, rows["identity"]))
        connection.execute(statement, rows.select(pl.col("published").dt.epoch("s"), article="identity").to_dicts())
        mark_changed(connection, rows["published"].dt.epoch("s"))


def retitle(connection: Connection, identity: int, title: str, text_hash: int) -> int:
    """The old text's scores go with it. Returns the article's id."""
    statement = update(articles).filter_by(identity=identity).values(title=title, text_hash=text_hash, language=None)
    article = connection.execute(statement.returning(articles.c.id)).scalar_one()
    connection.execute(
        delete(scores).where(scores.c.question_id.in_(select(questions.c.id)), scores.c.article_id == article)
    )
    connection.execute(delete(embeddings).filter_by(article_id=article))
    mark_changed_where(connection, articles.c.id == article)
    return int(article)


def ids(connection: Connection) -> pl.DataFrame:
    return read_frame(connection, select(*articles.c["id", "identity"]))


def outlets(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(articles.c.outlet).distinct()))
