"""Queries about articles."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl
from sqlalchemy import Connection, func, select

from tonewatch.store.database import insert_new, read_frame
from tonewatch.store.schema import articles, sources

_STORED = ("identity", "published", "text_hash", "outlet", "title", "url", "summary")
_PUBLISHED = pl.from_epoch("published").dt.replace_time_zone("UTC")


def source_id(connection: Connection, kind: str, location: str) -> int:
    insert_new(connection, sources, pl.DataFrame({"kind": [kind], "location": [location]}))
    return int(connection.execute(select(sources.c.id).where(sources.c.location == location)).scalar_one())


def add(connection: Connection, rows: pl.DataFrame, source: int, now: datetime) -> int:
    """Store the articles that are new, and count them."""
    stored = rows.select(_STORED).with_columns(
        pl.col("published").dt.epoch("s"), source_id=pl.lit(source), first_seen=pl.lit(int(now.timestamp()))
    )
    return insert_new(connection, articles, stored)


def ids(connection: Connection) -> pl.DataFrame:
    return read_frame(connection, select(*articles.c["id", "identity"]))


def timeline(connection: Connection) -> pl.DataFrame:
    """`id, rank, published, titled` for every article, by id."""
    rank, titled = articles.c.identity.label("rank"), articles.c.title.is_not(None).label("titled")
    query = select(articles.c.id, rank, articles.c.published, titled).order_by(articles.c.id)
    return read_frame(connection, query).with_columns(_PUBLISHED)


def details(connection: Connection) -> pl.DataFrame:
    """`id, published, outlet, title, url` for every article, by id."""
    query = select(*articles.c["id", "published", "outlet", "title", "url"]).order_by(articles.c.id)
    return read_frame(connection, query).with_columns(_PUBLISHED)


def titles(connection: Connection, wanted: Sequence[int]) -> dict[int, str]:
    return dict(connection.execute(select(*articles.c["id", "title"]).where(articles.c.id.in_(wanted))).all())


def outlet_count(connection: Connection) -> int:
    return int(connection.execute(select(func.count(articles.c.outlet.distinct()))).scalar_one())
