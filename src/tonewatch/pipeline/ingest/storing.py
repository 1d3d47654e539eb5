"""The second half of an import: a batch's rows become articles, claims and scores."""

import json
from datetime import UTC, datetime, timedelta

import polars as pl
from sqlalchemy import Connection

from tonewatch.collect import ratings
from tonewatch.pipeline.ingest.keys import ROW, file_facts, with_claims, with_identities
from tonewatch.pipeline.ingest.matching import move, named_outlet, place
from tonewatch.pipeline.ingest.reading import Batch, Job
from tonewatch.pipeline.ingest.ready_scores import store_scores
from tonewatch.store import activity, imports, intake, removal, sources
from tonewatch.store.days import SECONDS_A_DAY
from tonewatch.tables.columns import Unreadable

STRAY_DATE = "is a placeholder, or lies far from all other news. If it is right, add the file with --keep-dates"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR_1 = (datetime.min.replace(tzinfo=UTC) - _EPOCH).total_seconds()  # Python has no earlier date


def store_batch(connection: Connection, batch: Batch, strays: list[int]) -> None:
    """Its jobs have their records, except those that have failed."""
    aliases = sources.aliases(connection)
    files = file_facts(batch, aliases)
    last_id = intake.newest_id(connection)
    moved = []
    with intake.loading(connection, sum(job.record.articles for job in batch.jobs)):
        for number, load in enumerate(batch.chunks):
            rows = load()
            if batch.scorer:
                rows = ratings.with_items(rows, batch.numbers[number])
            else:
                rows = rows.with_columns(item=pl.lit(None, pl.String), anonymous=False)
            rows = _without_strays(rows, strays, batch.jobs).join(files, on="file", maintain_order="left")
            if rows.is_empty():
                continue
            rows = with_identities(rows, aliases)
            _describe(rows, batch.jobs)
            distinct = _store_articles(connection, rows, last_id, batch.jobs)
            if batch.scorer:
                scored = rows.join(distinct.select(*ROW, "article"), on=ROW, maintain_order="left")
                store_scores(connection, scored, batch)
            moved += distinct.filter("is_moved").select("old_identity", "article").get_columns()
    if len(touched := pl.concat([pl.Series(dtype=pl.Int64), *moved]).unique()):
        removal.settle(connection, touched)


def _without_strays(rows: pl.DataFrame, strays: list[int], jobs: list[Job]) -> pl.DataFrame:
    is_stray = (pl.col("published") // SECONDS_A_DAY).is_in(strays)
    shown = pl.from_epoch("published").dt.to_string("%Y-%m-%d")
    for row in rows.filter(is_stray).select("file", "row", "outlet", "title", "url", date=shown).iter_rows(named=True):
        result = jobs[row.pop("file")].result
        number = row.pop("row")
        reason = f"the date {row['date']} {STRAY_DATE}"
        result.unreadable.append(Unreadable(number, reason, json.dumps(row, ensure_ascii=False)))
    return rows.filter(~is_stray)


def _describe(rows: pl.DataFrame, jobs: list[Job]) -> None:
    seen = rows.group_by("file").agg(
        first=pl.col("published").min(),
        last=pl.col("published").max(),
        outlets=pl.col("outlet").filter(~pl.col("unnamed")).unique(maintain_order=True),
        unnamed=pl.col("unnamed").sum(),
        garbled=pl.col("title").str.contains("\ufffd", literal=True).sum(),
        headline=pl.col("title").first(),
    )
    for file in seen.iter_rows(named=True):
        result = jobs[file["file"]].result
        first = _EPOCH + timedelta(seconds=max(file["first"], _YEAR_1))
        last = _EPOCH + timedelta(seconds=max(file["last"], _YEAR_1))
        result.first = min(first, result.first or first)
        result.last = max(last, result.last or last)
        result.outlets = list(dict.fromkeys(result.outlets + file["outlets"]))
        result.unnamed += file["unnamed"]
        result.garbled += file["garbled"]
        result.headline = result.headline or file["headline"]


def _store_articles(connection: Connection, rows: pl.DataFrame, last_id: int, jobs: list[Job]) -> pl.DataFrame:
    """Returns each source's rows once, with `article`, `is_moved` and `old_identity`."""
    is_first = pl.struct(ROW).is_first_distinct()
    distinct = with_claims(connection, rows.filter(is_first))
    is_claimed = pl.col("old_identity").is_not_null()
    keeps_outlet = pl.col("unnamed") | (named_outlet() == named_outlet("old_"))
    keeps_time = ~pl.col("zone_is_given") | (pl.col("published") == pl.col("old_published"))
    claimed = distinct.filter(is_claimed).with_columns(renamed=~keeps_outlet, redated=~keeps_time)
    is_moved = pl.col("renamed") | pl.col("redated") | (pl.col("key") != pl.col("old_key"))

    parts = [claimed.filter(~is_moved).with_columns(article="old_identity")]
    if len(moving := claimed.filter(is_moved)):
        imports.record_moves(connection, moving)
        parts.append(_moved(connection, moving).with_columns(is_moved=True, is_new=False))
    fresh = place(connection, distinct.filter(~is_claimed), last_id)
    imports.claim(connection, fresh)
    flags = ("is_new", "is_moved", "renamed", "redated")
    empty = pl.DataFrame(schema=dict.fromkeys(flags, pl.Boolean))
    distinct = pl.concat([*parts, fresh, empty], how="diagonal").with_columns(pl.col(flags).fill_null(False))

    # A row that is repeated may bring what its first lacks.
    repeats = rows.filter(~is_first).join(distinct.select(*ROW, "article", "old_identity"), on=ROW)
    _complete(connection, pl.concat([distinct.filter(~pl.col("is_new")), repeats], how="diagonal"))
    _count(distinct if "topic" in rows else rows, distinct, jobs)
    return distinct


def _count(rows: pl.DataFrame, distinct: pl.DataFrame, jobs: list[Job]) -> None:
    for file, count in rows["file"].value_counts().iter_rows():
        jobs[file].result.known += count
    changed = pl.any_horizontal("is_new", "renamed", "redated").sum()
    counts = distinct.group_by("file").agg(pl.col("is_new", "renamed", "redated").sum(), changed=changed)
    for file in counts.iter_rows(named=True):
        result = jobs[file["file"]].result
        result.added += file["is_new"]
        result.renamed += file["renamed"]
        result.redated += file["redated"]
        result.known -= file["changed"]


def _moved(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """A row whose time and outlet stay has only a new key."""
    changes = pl.col("renamed") | pl.col("redated")
    rekeyed = rows.filter(~changes).with_columns(article="old_identity")
    imports.move_claims(connection, rekeyed)
    changed = rows.filter(changes).with_columns(
        *(pl.when("renamed").then(name).otherwise(f"old_{name}").alias(name) for name in ("outlet", "unnamed")),
        published=pl.when("redated").then("published").otherwise("old_published"),
    )
    return pl.concat([rekeyed, move(connection, changed)], how="diagonal")


def _complete(connection: Connection, rows: pl.DataFrame) -> None:
    """For rows whose articles were stored already, so that it does not matter which source came first."""
    if rows.is_empty():
        return
    rows = rows.join(intake.gaps(connection, rows["article"]), on="article", maintain_order="left")
    for name in intake.ADDABLE:
        if name in rows:
            added = rows.filter(f"lacks_{name}").drop_nulls(name).unique("article", keep="first")
            intake.change(connection, added.select("article", name))
            imports.record_additions(connection, added, name)
    first_shown = rows.filter(pl.col("old_identity").is_null(), pl.col("owner") != pl.col("source_id"))
    activity.note(connection, first_shown.unique(["source_id", "article"]))
    # A file's article counts as known from when it was published, and a feed's only from when it was fetched.
    of_feeds = rows.filter(~pl.col("from_file")).unique("article", keep="first")
    imports.claim(connection, of_feeds.select("article", key="article", source_id="owner", import_id=None))
    intake.change(connection, of_feeds.select("article", "source_id"))
