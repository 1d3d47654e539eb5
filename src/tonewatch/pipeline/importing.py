"""Storing a file's articles and ready-made scores."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl
from sqlalchemy import Connection

from tonewatch.collect.files import Collected, FileOptions
from tonewatch.errors import InputError
from tonewatch.model.method import check_size
from tonewatch.scoring.questions import READY_MADE, READY_MADE_TOPICS
from tonewatch.store import articles, scores
from tonewatch.store.database import Database
from tonewatch.tables.columns import Unreadable, name_key
from tonewatch.tables.write import write_table


@dataclass(frozen=True)
class Imported:
    """What became of a file's rows."""

    source: Path
    added: int
    known: int  # already stored, or repeated within the file
    replaced_scores: int = 0
    unreadable: list[Unreadable] = field(default_factory=list)
    unreadable_file: Path | None = None


def store_file(database: Database, path: Path, collected: Collected, options: FileOptions) -> Imported:
    """All of the file's usable rows or none. The other rows are written out beside the store."""
    rows, unreadable_file = collected.rows, None
    if collected.unreadable:
        unreadable_file = database.path.with_name(f"{database.path.name}.unreadable") / f"{path.name}.csv"
        write_table(pl.DataFrame(collected.unreadable, Unreadable._fields, orient="row"), unreadable_file)
        if rows.is_empty():
            first = collected.unreadable[0]
            raise InputError(f"No row of {path} can be read. Row {first.row}: {first.reason}.")
    distinct = rows.unique("identity", keep="first", maintain_order=True)
    with database.transaction(write=True) as connection:
        source = articles.source_id(connection, "file", path.resolve().as_uri())
        added = articles.add(connection, distinct, source, datetime.now(UTC))
        replaced = _store_ready_made(connection, rows, options.score_column) if options.score_column else 0
    offered = len(distinct if "topic" in rows else rows)
    return Imported(path, added, offered - added, replaced, collected.unreadable, unreadable_file)


def ready_made_settings(collected: Collected, score_column: str) -> dict[str, Any]:
    """The settings under which the index uses what this file brought."""
    settings: dict[str, Any] = {"tone_model": READY_MADE + name_key(score_column)}
    if "topic" in collected.rows:
        settings["topic_model"] = READY_MADE_TOPICS
    elif collected.rows["title"].is_null().all():
        settings["topics"] = {}
    return settings


def _store_ready_made(connection: Connection, rows: pl.DataFrame, score_column: str) -> int:
    rows = rows.join(articles.ids(connection), on="identity", maintain_order="left")
    tables = {scores.Question(READY_MADE + name_key(score_column), "", ""): rows.select("id", value="score")}
    if "topic" in rows:
        check_size(1, rows["topic"].n_unique())
        for (topic,), part in rows.drop_nulls("topic").partition_by("topic", as_dict=True).items():
            tables[scores.Question(READY_MADE_TOPICS, "", topic)] = part.select("id", value="weight")
    return sum(
        scores.overwrite(connection, question, values.drop_nulls().unique("id", keep="first").sort("id"))
        for question, values in tables.items()
    )
