"""Deleting articles with all that refers to them, and settling those that another source still claims."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl
from sqlalchemy import Column, Connection, Table, delete, select, update

from tonewatch.store import activity, imports, intake
from tonewatch.store.days import mark_changed_where
from tonewatch.store.frames import among, insert_rows, read_frame, read_matching, update_rows
from tonewatch.store.schema import collecting, metadata
from tonewatch.store.schema.collecting import articles, claimed_scores, claims, sightings, sources
from tonewatch.store.schema.publishing import headline_words
from tonewatch.store.schema.scoring import questions, scores

_CHUNK = 100_000
# For so few articles, scanning the tables that refer to them is quicker than indexing those.
_FEW = 3


def settle(connection: Connection, identities: pl.Series) -> int:
    """After claims have changed, each article gets the owner and scores that remain, or goes. Counts those."""
    deleted = 0
    with _references_indexed(connection, identities):
        for chunk in identities.to_frame().iter_slices(_CHUNK):
            unclaimed = _pass_on(connection, chunk.to_series())
            _delete(connection, unclaimed)
            _restore_scores(connection, chunk.to_series())
            deleted += len(unclaimed)
    activity.recount(connection)
    return deleted


def remove(connection: Connection, identities: pl.Series) -> None:
    """Whoever claims them."""
    theirs = among(connection, claims.c.article, identities)
    connection.execute(delete(claimed_scores).where(select(claims.c.key).where(imports.IS_SCORED, theirs).exists()))
    connection.execute(delete(claims).where(theirs))
    with _references_indexed(connection, identities):
        _delete(connection, identities)
    activity.recount(connection)


def merge(connection: Connection, pairs: pl.DataFrame) -> None:
    """The article with the identity `old` is the one with the identity `new`, which takes over all that it has."""
    with _references_indexed(connection, pairs["old"]):
        for chunk in pairs.iter_slices(_CHUNK):
            ids = intake.by_identity(connection, pl.concat([chunk["old"], chunk["new"]]))
            intake.copy_scores(connection, chunk.select(pl.col("old", "new").replace(ids["identity"], ids["id"])))
            of_feeds = intake.gaps(connection, chunk["old"]).filter(~pl.col("from_file"))
            imports.claim(connection, of_feeds.select("article", key="article", source_id="owner", import_id=None))
            for table in (claims, sightings):
                update_rows(connection, table, {"article": "old"}, chunk.select("old", article="new"))
            _delete(connection, chunk["old"])
            _pass_on(connection, chunk["new"])
            _restore_scores(connection, chunk["new"])


def drop_unused_questions(connection: Connection) -> None:
    """The ready-made ones that have no score left."""
    for question_id in imports.ready_made_questions(connection).values():
        if connection.scalar(select(scores.c.article_id).filter_by(question_id=question_id).limit(1)) is None:
            for reference in _references_to(questions):
                connection.execute(delete(reference.table).where(reference == question_id))
            connection.execute(delete(questions).filter_by(id=question_id))


def _references_to(table: Table) -> dict[Column[Any], Column[Any]]:
    keys = (key for other in metadata.sorted_tables for key in other.foreign_keys)
    return {key.parent: key.column for key in keys if key.column.table is table}


@contextmanager
def _references_indexed(connection: Connection, identities: pl.Series) -> Iterator[None]:
    """Without an index, the engine scans each referring table once for every article that is deleted."""
    columns = [claims.c.article, *_references_to(articles)] if len(identities) > _FEW else []
    lacking = [column for column in columns if not column.index and column is not column.table.primary_key.c[0]]
    for number, column in enumerate(lacking):
        connection.exec_driver_sql(f"CREATE INDEX ix_removal_{number} ON {column.table.name} ({column.name})")
    yield
    for number in range(len(lacking)):
        connection.exec_driver_sql(f"DROP INDEX ix_removal_{number}")


def _pass_on(connection: Connection, identities: pl.Series) -> pl.Series:
    """An article belongs to the first file that claims it, or else to a feed. Returns those that belong to nobody."""
    log = collecting.imports
    query = select(*claims.c["article", "source_id", "import_id"], log.c.label)
    query = query.outerjoin_from(claims, log, claims.c.import_id == log.c.id)
    heirs = read_matching(connection, query, claims.c.article, identities)
    heirs = heirs.sort("import_id", "source_id", nulls_last=True).unique("article", keep="first")

    query = select(
        articles.c.identity.label("article"),
        articles.c.source_id.label("owner"),
        *articles.c["outlet", "unnamed"],
        sources.c.kind,
    )
    stored = read_matching(connection, query.join_from(articles, sources), articles.c.identity, identities)
    rows = stored.join(heirs, on="article", how="left")
    from_file = pl.col("kind") == "file"
    passed = rows.filter(pl.col("owner") != pl.col("source_id"), from_file | pl.col("import_id").is_not_null())
    former_feeds = passed.filter(~from_file)
    imports.claim(connection, former_feeds.select("article", key="article", source_id="owner", import_id=None))
    label = pl.coalesce(pl.when("unnamed").then("label"), "outlet")
    intake.change(connection, passed.select("article", "source_id", outlet=label))
    return rows.filter(from_file, pl.col("source_id").is_null())["article"]


def _restore_scores(connection: Connection, identities: pl.Series) -> None:
    if ready_made := list(imports.ready_made_questions(connection).values()):
        these = among(connection, articles.c.identity, identities)
        theirs = scores.c.article_id.in_(select(articles.c.id).where(these))
        connection.execute(delete(scores).where(scores.c.question_id.in_(ready_made), theirs))
        insert_rows(connection, scores, imports.latest_scores(connection, identities))
        mark_changed_where(connection, these)


def _delete(connection: Connection, identities: pl.Series) -> None:
    """Nothing may be left that refers to an id, since SQLite gives it to the next article."""
    query = select(*articles.c["id", "identity", "story"])
    doomed = read_matching(connection, query, articles.c.identity, identities)
    these = among(connection, articles.c.id, doomed["id"])
    mark_changed_where(connection, these)
    for reference, target in _references_to(articles).items():
        connection.execute(delete(reference.table).where(among(connection, reference, doomed[target.name])))
    connection.execute(delete(headline_words).where(among(connection, headline_words.c.rowid, doomed["id"])))
    connection.execute(delete(articles).where(these))

    # A story is named after its first headline.
    query = select(*articles.c["story", "id", "published"]).where(among(connection, articles.c.story, doomed["id"]))
    firsts = read_frame(connection, query).sort("published", "id").unique("story", keep="first")
    for story, first in firsts.select("story", "id").iter_rows():
        connection.execute(update(articles).filter_by(story=story).values(story=first))
    mark_changed_where(connection, among(connection, articles.c.story, firsts["id"]))
