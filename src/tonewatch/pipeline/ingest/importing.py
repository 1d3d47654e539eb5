"""Importing files and frames: deciding how each is read, and storing all of a file's usable rows or none."""

import hashlib
import tempfile
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import PurePath

import polars as pl
from sqlalchemy import Connection

from tonewatch.collect.identity import MAX_NAME
from tonewatch.collect.options import SourceOptions
from tonewatch.collect.sources import Item, Poll, Source
from tonewatch.core.errors import InputError, TonewatchWarning
from tonewatch.pipeline.ingest.fetching import store_items
from tonewatch.pipeline.ingest.reading import Batch, Job, Reader
from tonewatch.pipeline.ingest.ready_scores import spell_topics
from tonewatch.pipeline.ingest.registry import register_files, register_list, stored_day_counts, unreadable_folder
from tonewatch.pipeline.ingest.results import Added as Added
from tonewatch.pipeline.ingest.storing import STRAY_DATE, store_batch
from tonewatch.settings import Settings
from tonewatch.store import imports, sources
from tonewatch.store import settings as stored_settings
from tonewatch.store.database import Database
from tonewatch.store.imports import Import
from tonewatch.tables.columns import Table, Unreadable
from tonewatch.tables.strays import day_as_text, stray_days
from tonewatch.tables.unpacking import File
from tonewatch.tables.write import write_table


def import_all(
    database: Database,
    origins: Sequence[File | Table],
    options: SourceOptions,
    settings: Settings,
    given: Collection[str],
) -> list[Added]:
    if options.timezone is None and "timezone" in given:
        options = replace(options, timezone=settings.timezone)
    with database.transaction() as connection:
        jobs = _jobs(connection, origins, options, settings.timezone)
    # A file that is named twice is read once.
    firsts = {job.location: job for job in reversed(jobs)}
    changed = [job for job in jobs if firsts[job.location] is job and not job.result.unchanged]
    if changed:
        with tempfile.TemporaryFile() as spool:
            batches = Reader(options, spool).read(changed)
            if not all(job.result.error for job in changed):
                _store(database, changed, batches, options)
    if not options.dry_run:
        _write_unreadable(database, changed)
    return [_result(job, firsts[job.location], dry_run=options.dry_run) for job in jobs]


def _result(job: Job, first: Job, *, dry_run: bool) -> Added:
    """`first` is the job that read this one's file."""
    if job is not first:
        return Added(job.result.source, known=first.record.articles, unchanged=True, error=first.result.error)
    implied = {} if dry_run or job.result.error else job.record.implied_settings
    return replace(job.result, unreadable=sorted(job.result.unreadable), implied_settings=implied)


def _jobs(
    connection: Connection, origins: Sequence[File | Table], options: SourceOptions, usual_zone: str
) -> list[Job]:
    """A file keeps the zone and the outlet that it was last given."""
    digests = [origin.digest if isinstance(origin, File) else _frame_digest(origin) for origin in origins]
    locations = [
        origin.location if isinstance(origin, File) else f"frame:{digest[:12]}"
        for origin, digest in zip(origins, digests, strict=True)
    ]
    known = sources.at_locations(connection, locations)
    latest = imports.latest(connection, [source["id"] for source in known.values()])
    strays = _still_strays(connection, {day for each in latest.values() for day in each.stray_days})
    variants: dict[tuple[str, str | None], tuple[SourceOptions, str]] = {}
    jobs = []
    for origin, digest, location in zip(origins, digests, locations, strict=True):
        source = known.get(location, {})
        previous = latest.get(source.get("id", 0))
        zone = options.timezone or (previous and previous.timezone) or usual_zone
        outlet = " ".join((options.outlet or "").split()) or (previous and previous.outlet) or source.get("outlet")
        if (zone, outlet) not in variants:
            own = replace(options, timezone=zone, outlet=outlet and outlet[:MAX_NAME], dry_run=False)
            variants[zone, outlet] = own, _digest(repr(replace(own, keywords=list(own.keywords))).encode())
        own, options_digest = variants[zone, outlet]
        name = origin.name if isinstance(origin, File) else origin.source
        record = Import(_label(name), digest, options_digest, zone, own.outlet)
        job = Job(origin, location, own, record, previous, options.timezone is not None, Added(name))
        is_same = previous and (previous.digest, previous.options) == (digest, options_digest)
        if previous and is_same and source["status"] == "active" and set(previous.stray_days) <= strays:
            job.record = previous
            job.result = Added(name, known=previous.articles, unchanged=True)
        jobs.append(job)
    return jobs


def _still_strays(connection: Connection, days: set[int]) -> set[int]:
    """Other news may since have come near a date that was set aside."""
    if not days:
        return days
    set_aside = pl.DataFrame({"day": list(days)}).with_columns(articles=pl.lit(1, pl.Int64))
    return set(stray_days(pl.concat([stored_day_counts(connection), set_aside]).group_by("day").max()))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _frame_digest(table: Table) -> str:
    cells = table.cells.select(~pl.selectors.object())
    rows = cells.hash_rows().to_numpy().tobytes() if cells.width else b""
    return _digest(repr(table.header).encode() + rows)


def _label(name: str) -> str:
    file_name = PurePath(name).name
    return (file_name.partition(".")[0] or file_name)[:MAX_NAME]


def _store(database: Database, jobs: list[Job], batches: list[Batch], options: SourceOptions) -> None:
    with database.transaction(write=True) as connection:
        # A dry run does all the work, so that its counts are true, and takes it back.
        savepoint = connection.begin_nested() if options.dry_run else None
        strays = _set_strays_aside(connection, batches, keep=options.keep_dates)
        _record(connection, [job for job in jobs if not job.result.error and job.feeds is None], options)
        for job in jobs:
            if job.feeds is not None:
                job.result.registered = register_list(connection, job.result.source, job.feeds, options)
            elif job.items is not None:
                _store_items(connection, job, job.items)
        for batch in batches:
            store_batch(connection, batch, strays)
        if any(job.record.topics for job in jobs):
            spell_topics(connection)
        if savepoint:
            savepoint.rollback()


def _set_strays_aside(connection: Connection, batches: list[Batch], *, keep: bool) -> list[int]:
    """Judges the days of all the files and of the store together, and fails the files that are left with no row."""
    counts = [pl.concat(batch.days).group_by("file", "day").sum() if batch.days else None for batch in batches]
    strays: list[int] = []
    if not keep and (incoming := [days.drop("file") for days in counts if days is not None]):
        stored = stored_day_counts(connection)
        # The larger count, not the sum, since the files may be stored already.
        strays = stray_days(pl.concat([stored, pl.concat(incoming).group_by("day").sum()]).group_by("day").max())
        _warn_of_stored(sorted(set(strays) & set(stored["day"])))
    is_stray = pl.col("day").is_in(strays)
    for batch, days in zip(batches, counts, strict=True):
        if days is not None:
            kept = pl.col("articles").filter(~is_stray).sum()
            for file, articles, own in days.group_by("file").agg(kept, pl.col("day").filter(is_stray)).iter_rows():
                batch.jobs[file].record.articles = articles
                batch.jobs[file].record.stray_days = sorted(own)
        for job in batch.jobs:
            _fail_if_no_row(job)
    return strays


def _warn_of_stored(days: list[int]) -> None:
    if days:
        message = (
            f"The store holds news of {day_as_text(days[0])}, a date that is a placeholder or far from all the others. "
            "`tonewatch sources prune` sets it aside."
        )
        warnings.warn(message, TonewatchWarning, stacklevel=2)


def _fail_if_no_row(job: Job) -> None:
    if job.record.articles or job.result.filtered:
        return
    if job.result.unreadable:
        first = min(job.result.unreadable)
        cause = f"Row {first.row}: {first.reason}"
    elif job.record.stray_days:
        cause = f"The date {day_as_text(job.record.stray_days[0])} {STRAY_DATE}"
    else:
        return
    job.result.error = InputError(f"No row of {job.result.source} can be read. {cause}.")


def _record(connection: Connection, jobs: list[Job], options: SourceOptions) -> None:
    if not jobs:
        return
    command = imports.last_command(connection) + 1
    displaced = _own_settings(connection) if any(job.record.implied_settings for job in jobs) else {}
    source_ids = register_files(connection, [job.location for job in jobs], options)
    for job, source_id in zip(jobs, source_ids, strict=True):
        record = job.record
        record.source_id = source_id
        record.command = command
        record.articles += len(job.items or ())
        record.displaced_settings = {name: displaced[name] for name in record.implied_settings if name in displaced}
    imports.record(connection, [job.record for job in jobs])


def _own_settings(connection: Connection) -> dict[str, object]:
    """The stored settings that no import brought."""
    implied = [pair for each in imports.listed(connection) for pair in each.implied_settings.items()]
    return {name: value for name, value in stored_settings.recall(connection).items() if (name, value) not in implied}


def _store_items(connection: Connection, job: Job, items: list[Item]) -> None:
    """A saved feed or a Telegram export goes the way of live items, so that it meets them."""
    keywords = list(job.options.keywords)
    source = Source("file", job.location, job.record.source_id, outlet=job.options.outlet, keywords=keywords)
    job.result.added, wanted = store_items(connection, [Poll(source, items)], job.items_zone)
    job.result.known = wanted - job.result.added
    job.result.filtered = len(items) - wanted


def _write_unreadable(database: Database, jobs: list[Job]) -> None:
    names = Counter[str]()
    for job in jobs:
        if job.result.unreadable:
            name = PurePath(job.result.source).name
            names[name] += 1
            if names[name] > 1:  # of another folder
                name += f".{names[name]}"
            job.result.unreadable_file = unreadable_folder(database) / f"{name}.rows.csv"
            rows = pl.DataFrame(sorted(job.result.unreadable), Unreadable._fields, orient="row")
            write_table(rows, job.result.unreadable_file)
