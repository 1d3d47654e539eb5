"""Importing a file: a table of articles, a saved feed or a Telegram export."""

import warnings
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl
from sqlalchemy import Connection

from tonewatch.collect import posts
from tonewatch.collect.files import Collected
from tonewatch.collect.options import SourceOptions
from tonewatch.collect.outlets import alias_key
from tonewatch.collect.ready_made import relevances
from tonewatch.collect.sources import Poll, Source, SourceError
from tonewatch.core.errors import InputError, TonewatchWarning
from tonewatch.model.method import check_size
from tonewatch.pipeline.ingest.fetching import store_items
from tonewatch.pipeline.ingest.registry import register
from tonewatch.scoring.questions import READY_MADE, READY_MADE_TOPICS, Question
from tonewatch.settings import Settings
from tonewatch.store import intake, scores, sources
from tonewatch.store.database import Database
from tonewatch.tables.columns import Unreadable
from tonewatch.tables.dates import parse_instants
from tonewatch.tables.write import write_table


@dataclass(frozen=True)
class Added:
    """What became of a source."""

    source: str
    added: int = 0
    known: int = 0  # already stored, or repeated
    filtered: int = 0  # without any of the keywords
    registered: int = 0  # feeds and channels, to be polled
    replaced_scores: int = 0
    unreadable: list[Unreadable] = field(default_factory=list)
    unreadable_file: Path | None = None
    implied_settings: dict[str, Any] = field(default_factory=dict)  # under which the index uses ready-made scores
    error: InputError | None = None  # why nothing was added


def import_table(database: Database, source: str, collected: Collected, options: SourceOptions) -> Added:
    path = Path(source)
    unreadable_file = _write_unreadable(database, path, collected.unreadable)
    if collected.unreadable and collected.rows.is_empty() and not collected.filtered:
        row, reason, _ = collected.unreadable[0]
        raise InputError(f"No row of {path} can be read. Row {row}: {reason}.")
    with database.transaction(write=True) as connection:  # all of the usable rows, or none
        source_id = register(connection, "file", str(path.resolve()), options)
        rows = _meet_earlier_import(connection, collected.rows.with_columns(source_id=source_id), source_id)
        stored = _store_rows(connection, rows, collected.scorer, source)
    return replace(
        stored, filtered=collected.filtered, unreadable=collected.unreadable, unreadable_file=unreadable_file
    )


def import_items(
    database: Database, path: Path, text: str, options: SourceOptions, settings: Settings, *, is_feed: bool
) -> Added:
    """A feed saved as a file, or a Telegram export. Both go the way of live items, so that they meet them."""
    from tonewatch.collect.parsing import parse_feed

    if is_feed:
        try:
            items, unreadable = parse_feed(text, f"file://{path.stem}/"), list[Unreadable]()
        except SourceError as error:
            raise InputError(f"{path} cannot be read as a feed: {error}.") from None
    else:
        warnings.warn(posts.TERMS, TonewatchWarning, stacklevel=4)
        items, unreadable = posts.read_export(text, str(path))
    # Unlike a live item, an old one cannot be dated by when it was first seen.
    dated = parse_instants(
        pl.Series([item.published for item in items], dtype=pl.String), skip_ambiguous=True
    ).is_not_null()
    unreadable += [Unreadable(row + 1, "it has no readable date", str(items[row].title)) for row in (~dated).arg_true()]
    items = [items[row] for row in dated.arg_true()]
    unreadable_file = _write_unreadable(database, path, unreadable)
    with database.transaction(write=True) as connection:
        source = Source("file", str(path.resolve()), outlet=options.outlet, keywords=list(options.keywords))
        source = replace(source, id=register(connection, "file", source.location, options))
        added, wanted = store_items(connection, [Poll(source, items)], "UTC" if is_feed else settings.timezone)
    return Added(
        str(path), added, wanted - added, len(items) - wanted, unreadable=unreadable, unreadable_file=unreadable_file
    )


def _write_unreadable(database: Database, path: Path, unreadable: list[Unreadable]) -> Path | None:
    if not unreadable:
        return None
    file = database.path.with_name(f"{database.path.name}.unreadable") / f"{path.name}.rows.csv"
    write_table(pl.DataFrame(unreadable, Unreadable._fields, orient="row"), file)
    return file


def _meet_earlier_import(connection: Connection, rows: pl.DataFrame, source_id: int) -> pl.DataFrame:
    """The same file with another --timezone corrects its articles' times; with another --outlet, it adds none."""
    earlier = intake.from_source(connection, source_id)
    if earlier.is_empty():
        return rows
    both = rows.select("identity", "published").join(earlier, on="identity", suffix="_old")
    intake.redate(connection, both.filter(pl.col("published") != pl.col("published_old")))
    twins = earlier.unique(["text_hash", "published"], keep="first").rename({"identity": "twin"})
    renamed = (
        pl.col("unnamed") & pl.col("title").is_not_null() & ~pl.col("identity").is_in(earlier["identity"].implode())
    )
    rows = rows.join(twins, on=["text_hash", "published"], how="left", maintain_order="left")
    return rows.with_columns(identity=pl.coalesce(pl.when(renamed).then("twin"), "identity"))


def _store_rows(connection: Connection, rows: pl.DataFrame, scorer: str | None, source: str) -> Added:
    aliases = sources.aliases(connection)
    renamed = {name: aliases.get(alias_key(name), name) for name in rows["outlet"].unique()}
    distinct = rows.filter(pl.col("identity").is_first_distinct())
    added = intake.add(
        connection, distinct.with_columns(pl.col("outlet").replace(renamed), forwarded=False), datetime.now(UTC)
    )
    stored = Added(source, added, len(distinct if "topic" in rows else rows) - added)
    if scorer is None:
        return stored

    rows = rows.join(intake.ids(connection), on="identity", maintain_order="left")
    topics = relevances(rows)
    check_size(1, len(topics))
    tables = {Question(READY_MADE + scorer, "", ""): rows.select("id", value="score")}
    tables |= {Question(READY_MADE_TOPICS, "", topic): values for topic, values in topics.items()}
    replaced = sum(
        scores.overwrite(connection, question, values.drop_nulls().unique("id", keep="first").sort("id"))
        for question, values in tables.items()
    )
    implied: dict[str, Any] = {"tone_model": READY_MADE + scorer}
    if topics:
        implied["topic_model"] = READY_MADE_TOPICS
    elif rows["title"].is_null().all():
        implied["topics"] = {}
    return replace(stored, replaced_scores=replaced, implied_settings=implied)
