"""Queries about sources, what each has shown, and the outlets' names."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from sqlalchemy import Connection, bindparam, case, func, select, union_all, update

from tonewatch.store.days import mark_changed_where
from tonewatch.store.frames import insert, insert_rows, read_frame, read_matching
from tonewatch.store.schema.collecting import articles, outlet_aliases, sightings, sources


def listed(connection: Connection) -> list[dict[str, Any]]:
    return [row._asdict() for row in connection.execute(select(sources).order_by(sources.c.id))]


def register(connection: Connection, values: Mapping[str, Any], changes: Mapping[str, Any]) -> int:
    """Insert a source or, if its location is known, apply `changes` to it. Returns its id."""
    known = update(sources).filter_by(location=values["location"]).values(dict(changes)).returning(sources.c.id)
    new = insert(connection, sources).values(dict(values)).returning(sources.c.id)
    return int(connection.scalar(known) or connection.execute(new).scalar_one())


def change(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Each row is `source`, the id, and the columns to set."""
    if rows:
        connection.execute(update(sources).where(sources.c.id == bindparam("source")), rows)


def activity(connection: Connection, since: int) -> pl.DataFrame:
    """`id, articles, recent, oldest, newest, outlet`, counting what a source showed even if another showed it first."""
    columns = articles.c["identity", "published", "outlet"]
    seen_later = select(sightings.c.source_id, *columns).join_from(sightings, articles).distinct()
    shown = union_all(
        select(articles.c.source_id, *columns), seen_later.where(sightings.c.source_id != articles.c.source_id)
    ).subquery()
    query = select(
        shown.c.source_id.label("id"),
        func.count().label("articles"),
        func.count().filter(shown.c.published >= since).label("recent"),
        func.min(shown.c.published).label("oldest"),
        func.max(shown.c.published).label("newest"),
        case((func.min(shown.c.outlet) == func.max(shown.c.outlet), func.min(shown.c.outlet))).label("outlet"),
    )
    return read_frame(connection, query.group_by(shown.c.source_id))


def sighted(connection: Connection, keys: pl.Series) -> pl.DataFrame:
    columns = sightings.c.key, *articles.c["identity", "published", "text_hash"], *sightings.c["source_id", "guid"]
    return read_matching(connection, select(*columns).join_from(sightings, articles), sightings.c.key, keys)


def record_sightings(connection: Connection, seen: Mapping[tuple[int, int], tuple[int, int | None]]) -> None:
    schema = dict.fromkeys(("key", "source_id", "article", "guid"), pl.Int64)
    rows = pl.DataFrame([key + value for key, value in seen.items()], schema, orient="row")
    insert_rows(connection, sightings, rows, replace=True)


def aliases(connection: Connection) -> dict[str, str]:
    return dict(connection.execute(select(outlet_aliases)).all())


def record_aliases(connection: Connection, names: Mapping[str, str]) -> None:
    insert_rows(
        connection, outlet_aliases, pl.DataFrame({"alias": list(names), "outlet": list(names.values())}), replace=True
    )


def rename_outlet(connection: Connection, old: str, new: str) -> int:
    """Returns how many articles moved."""
    for table in (outlet_aliases, sources):
        connection.execute(update(table).where(table.c.outlet == old).values(outlet=new))
    mark_changed_where(connection, articles.c.outlet == old)
    return connection.execute(update(articles).where(articles.c.outlet == old).values(outlet=new)).rowcount
