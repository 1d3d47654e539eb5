"""Queries about sources, what each has shown, and the outlets' names."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from sqlalchemy import Connection, bindparam, func, insert, select, update

from tonewatch.store import activity
from tonewatch.store.days import mark_changed_where
from tonewatch.store.frames import insert_rows, read_frame, read_matching
from tonewatch.store.schema.collecting import articles, claims, imports, moves, outlet_aliases, sightings, sources

_LOCATIONS_A_QUERY = 900


def listed(connection: Connection) -> list[dict[str, Any]]:
    return [row._asdict() for row in connection.execute(select(sources).order_by(sources.c.id))]


def at_locations(connection: Connection, locations: Sequence[str]) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for start in range(0, len(locations), _LOCATIONS_A_QUERY):
        query = select(sources).where(sources.c.location.in_(locations[start : start + _LOCATIONS_A_QUERY]))
        found |= {row.location: row._asdict() for row in connection.execute(query)}
    return found


def register(connection: Connection, rows: Sequence[Mapping[str, Any]], changes: Mapping[str, Any]) -> list[int]:
    """Insert sources or, where a location is known, apply `changes`. Returns their ids."""
    locations = [row["location"] for row in rows]
    known = at_locations(connection, locations)
    change(connection, [{"source": source["id"], **changes} for source in known.values()])
    if new := [row for row in rows if row["location"] not in known]:
        connection.execute(insert(sources), new)
        known = at_locations(connection, locations)
    return [known[location]["id"] for location in locations]


def change(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Each row is `source`, the id, and the columns to set."""
    if rows:
        connection.execute(update(sources).where(sources.c.id == bindparam("source")), rows)


def sighted(connection: Connection, keys: pl.Series) -> pl.DataFrame:
    columns = sightings.c.key, *articles.c["identity", "published", "text_hash"], *sightings.c["source_id", "guid"]
    return read_matching(connection, select(*columns).join_from(sightings, articles), sightings.c.key, keys)


def record_sightings(connection: Connection, seen: Mapping[tuple[int, int], tuple[int, int | None]]) -> None:
    schema = dict.fromkeys(("key", "source_id", "article", "guid"), pl.Int64)
    rows = pl.DataFrame([key + value for key, value in seen.items()], schema, orient="row")
    insert_rows(connection, sightings, rows, replace=True)
    if len(rows):
        _claim_sighted(connection, rows.select("source_id", "article").unique())


def _claim_sighted(connection: Connection, seen: pl.DataFrame) -> None:
    """A saved feed claims all that it shows. A live one owns its own articles for good, and claims only others'."""
    query = select(articles.c.identity.label("article"), articles.c.source_id.label("owner"))
    stored = read_matching(
        connection, query.add_columns(*articles.c["published", "outlet"]), articles.c.identity, seen["article"]
    )
    query = select(imports.c.source_id, func.max(imports.c.id).label("import_id")).group_by(imports.c.source_id)
    latest = read_matching(connection, query, imports.c.source_id, seen["source_id"])
    is_anothers = pl.col("owner") != pl.col("source_id")
    rows = seen.join(stored, on="article").join(latest, on="source_id", how="left").with_columns(key="article")
    rows = rows.filter(is_anothers | pl.col("import_id").is_not_null())
    claimed = read_matching(connection, select(*claims.c["key", "source_id"]), claims.c.key, rows["key"])
    rows = rows.join(claimed, on=["key", "source_id"], how="anti")
    insert_rows(connection, claims, rows.select(claims.c.keys()))
    activity.note(connection, rows.filter(is_anothers))


def aliases(connection: Connection) -> dict[str, str]:
    return dict(connection.execute(select(outlet_aliases)).all())


def record_aliases(connection: Connection, names: Mapping[str, str]) -> None:
    insert_rows(
        connection, outlet_aliases, pl.DataFrame({"alias": list(names), "outlet": list(names.values())}), replace=True
    )


def rename_outlet(connection: Connection, old: str, new: str) -> int:
    """Returns how many articles moved. A file whose name stood in for an outlet has this one from now on."""
    labelled = select(articles.c.source_id).where(articles.c.outlet == old, articles.c.unnamed)
    connection.execute(update(sources).where(sources.c.id.in_(labelled)).values(outlet=new))
    for table in (outlet_aliases, sources):
        connection.execute(update(table).where(table.c.outlet == old).values(outlet=new))
    connection.execute(update(moves).where(moves.c.outlet == old, ~moves.c.unnamed).values(outlet=new))
    moved = (articles.c.outlet == old) & (articles.c.unnamed | (old != new))
    mark_changed_where(connection, moved)
    return connection.execute(update(articles).where(moved).values(outlet=new, unnamed=False)).rowcount


def has_named(connection: Connection, outlets: Sequence[str]) -> bool:
    """Whether any of these is a real outlet, and not only a file's name."""
    query = select(articles.c.id).where(articles.c.outlet.in_(outlets), ~articles.c.unnamed)
    return connection.scalar(query.limit(1)) is not None


def of_outlet(connection: Connection, outlet: str) -> pl.DataFrame:
    query = select(*articles.c["identity", "published", "text_hash", "item", "unnamed"]).filter_by(outlet=outlet)
    return read_frame(connection, query.order_by(articles.c.id))
