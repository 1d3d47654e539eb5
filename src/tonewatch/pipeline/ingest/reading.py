"""The first half of an import: files become checked rows on disk, before the store is locked.

Small files of one layout are interpreted together, since most of the cost is the same for ten rows as for ten thousand.
"""

import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import chain
from typing import IO

import polars as pl

from tonewatch.collect import posts, ratings
from tonewatch.collect.files import column_names, date_cells, read_articles
from tonewatch.collect.identity import mentions
from tonewatch.collect.options import SourceOptions
from tonewatch.collect.ready_made import topics_of
from tonewatch.collect.sources import Item, SourceError
from tonewatch.core.errors import InputError, TonewatchWarning
from tonewatch.model.method import check_size
from tonewatch.pipeline.ingest.results import Added
from tonewatch.scoring.questions import READY_MADE, READY_MADE_TOPICS
from tonewatch.store.days import SECONDS_A_DAY
from tonewatch.store.imports import Import
from tonewatch.tables.blocks import Block, joined, role_keys, rows_a_block
from tonewatch.tables.columns import Table, Unreadable
from tonewatch.tables.dates import order_examples, parse_instants, settle_order
from tonewatch.tables.read import Content, frame_blocks
from tonewatch.tables.spool import Spool, Spooled
from tonewatch.tables.unpacking import File

# A file is refused as soon as so many of its rows are unreadable, if they are also most of them.
MAX_UNREADABLE = 50_000
_LONGEST_CONTENT = 2_000  # of an unreadable row, in characters
_SMALL_FILE = 2**18
_SMALL_FILES_TOGETHER = 2**24
_TELEGRAM_EXPORT = re.compile(r'(?s)\{(?:.{0,2000}?"messages"\s*:\s*\[|\s*"(?:about|personal_information|chats)"\s*:)')
_JSON_FEED = re.compile(r'"version"\s*:\s*"[^"]*jsonfeed\.org')


@dataclass
class Job:
    """One file or frame on its way into the store."""

    origin: File | Table
    location: str
    options: SourceOptions  # with the zone and the outlet that hold for it
    record: Import
    previous: Import | None
    zone_is_given: bool
    result: Added

    items: list[Item] | None = None  # of a saved feed or a Telegram export
    items_zone: str = "UTC"
    feeds: dict[str, str | None] | None = None  # of an OPML list


@dataclass
class Batch:
    """The usable rows of one large file or of several small ones. Their column `file` is a position in `jobs`."""

    jobs: list[Job]
    chunks: list[Spooled] = field(default_factory=list)
    days: list[pl.DataFrame] = field(default_factory=list)  # `file, day, articles`
    scorer: str | None = None
    numbers: list[pl.Series] = field(default_factory=list)  # for each chunk, see `ratings.numbers`
    anonymous_sums: dict[int, int] = field(default_factory=dict)


class Reader:
    def __init__(self, options: SourceOptions, file: IO[bytes]) -> None:
        self._known = role_keys(column_names(options))
        self._spool = Spool(file)
        self._now = datetime.now(UTC)
        self._batches: list[Batch] = []
        self._waiting: dict[object, list[tuple[Job, Block]]] = {}
        self._waiting_bytes = 0

    def read(self, jobs: Iterable[Job]) -> list[Batch]:
        """A job that fails gets its `result.error`."""
        for job in jobs:
            try:
                self._open(job)
            except InputError as error:
                job.result = Added(job.result.source, error=error)
        self._read_waiting()
        return self._batches

    def _open(self, job: Job) -> None:
        if isinstance(job.origin, Table):
            self._read_large(job, frame_blocks(job.origin))
            return
        with job.origin.open() as stream:
            content = Content(job.origin.name, stream, job.options.encoding)
            if _read_if_no_table(job, content):
                return
            job.result.encoding = content.encoding
            blocks = content.blocks(self._known, job.options.sheet)
            first = next(blocks)
            is_small = content.size < _SMALL_FILE and len(first.rows) < rows_a_block(len(first.header)) / 10
            if is_small and not (rest := list(blocks)):
                self._wait(job, first, content.size)
            else:
                self._read_large(job, chain([first], rest if is_small else blocks))

    def _wait(self, job: Job, block: Block, size: int) -> None:
        kind = block.layout, job.options.timezone, job.options.outlet
        # Of two scores for one article, the later file's holds, so files of scores keep their order.
        if job.options.score_column and kind not in self._waiting:
            self._read_waiting()
        self._waiting.setdefault(kind, []).append((job, block))
        self._waiting_bytes += max(size, 20 * len(block.rows) * len(block.header))
        if self._waiting_bytes > _SMALL_FILES_TOGETHER:
            self._read_waiting()

    def _read_waiting(self) -> None:
        for group in self._waiting.values():
            self._read_small(group)
        self._waiting = {}
        self._waiting_bytes = 0

    def _read_small(self, group: list[tuple[Job, Block]]) -> None:
        jobs = [job for job, _ in group]
        try:
            self._read_batch(jobs, [[block for _, block in group]])
        except InputError as error:
            for job in jobs:
                job.result = Added(job.result.source, encoding=job.result.encoding)
            if len(group) == 1:
                jobs[0].result.error = error
            else:  # find the files that are at fault
                self._read_small(group[: len(group) // 2])
                self._read_small(group[len(group) // 2 :])

    def _read_large(self, job: Job, blocks: Iterator[Block]) -> None:
        self._read_waiting()
        self._read_batch([job], ([block] for block in blocks), is_large=True)

    def _read_batch(self, jobs: list[Job], parts: Iterable[list[Block]], *, is_large: bool = False) -> None:
        """Each part is one block of each job."""
        batch = Batch(jobs)
        options = jobs[0].options
        to_number = []
        topics: dict[int, set[str]] = {}
        titled: set[int] = set()
        for blocks in parts:
            for job, block in zip(jobs, blocks, strict=True):
                _note_unreadable(job, block.unreadable)
            if not blocks[0].header:  # JSON without records
                continue
            table, files = joined(jobs[0].result.source, blocks)
            if is_large and not options.date_order and len(order_examples(date_cells(table, options))):
                options = replace(options, date_order=settle_order(self._order_examples(jobs[0])))
            rows = self._usable_rows(batch, table, files, options)
            if batch.scorer:
                rows = ratings.with_anonymity(rows)
                to_number.append(ratings.to_number(rows))
                for file, digest in ratings.anonymous_sums(rows).iter_rows():
                    batch.anonymous_sums[file] = batch.anonymous_sums.get(file, 0) + digest
                for file, names in topics_of(rows).items():
                    topics[file] = topics.get(file, set()) | names
                check_size(1, len({name.casefold() for names in topics.values() for name in names}))
                titled |= set(rows.drop_nulls("title")["file"].unique())
            batch.days.append(_day_counts(rows))
            batch.chunks.append(self._spool.keep(rows))
            if is_large:
                _refuse_if_mostly_unreadable(jobs[0], sum(int(days["articles"].sum()) for days in batch.days))
        if batch.scorer:
            batch.numbers = ratings.numbers(to_number)
            for file, job in enumerate(jobs):
                _imply_settings(job, batch.scorer, topics.get(file, set()), titled=file in titled)
        self._batches.append(batch)

    def _usable_rows(self, batch: Batch, table: Table, files: pl.Series, options: SourceOptions) -> pl.DataFrame:
        collected = read_articles(table, options, self._now)
        if collected.has_bad_numbers and len(batch.jobs) > 1:
            raise InputError("The files may differ in their decimal marks.")
        batch.scorer = collected.scorer
        for position, unreadable in collected.unreadable:
            _note_unreadable(batch.jobs[files[position]], [unreadable])
        for job in batch.jobs:
            job.result.columns = collected.columns
            job.result.timezone = options.timezone
        rows = collected.rows.with_columns(file=files.gather(collected.rows["position"])).drop("position")
        if not options.keywords:
            return rows
        wanted = rows.select(mentions(options.keywords)).to_series()
        for file, count in rows.filter(~wanted)["file"].value_counts().iter_rows():
            batch.jobs[file].result.filtered += count
        return rows.filter(wanted)

    def _order_examples(self, job: Job) -> pl.Series:
        """The date that settles the order of day and month may be the file's last, so this reads it once more."""

        def examples(blocks: Iterator[Block]) -> pl.Series:
            tables = (joined(job.result.source, [block])[0] for block in blocks if block.header)
            return pl.concat(order_examples(date_cells(table, job.options)) for table in tables)

        if isinstance(job.origin, Table):
            return examples(frame_blocks(job.origin))
        with job.origin.open() as stream:
            return examples(
                Content(job.origin.name, stream, job.options.encoding).blocks(self._known, job.options.sheet)
            )


def _note_unreadable(job: Job, rows: list[Unreadable]) -> None:
    job.result.unreadable += (row._replace(content=row.content[:_LONGEST_CONTENT]) for row in rows)


def _refuse_if_mostly_unreadable(job: Job, usable: int) -> None:
    unreadable = job.result.unreadable
    if len(unreadable) > max(MAX_UNREADABLE, usable + job.result.filtered):
        raise InputError(
            f"Over {MAX_UNREADABLE:,} rows of {job.result.source} cannot be read, which is most so far. "
            f"Row {unreadable[0].row}: {unreadable[0].reason}."
        )


def _day_counts(rows: pl.DataFrame) -> pl.DataFrame:
    if "topic" in rows:
        rows = rows.unique(["file", "published", "text_hash", "id", "score"])
    return rows.group_by("file", day=pl.col("published") // SECONDS_A_DAY).agg(articles=pl.len().cast(pl.Int64))


def _imply_settings(job: Job, scorer: str, topics: set[str], *, titled: bool) -> None:
    job.record.topics = sorted(topics)
    job.record.implied_settings = {"tone_model": READY_MADE + scorer}
    if topics:
        job.record.implied_settings["topic_model"] = READY_MADE_TOPICS
    elif not titled:
        job.record.implied_settings["topics"] = {}


def _read_if_no_table(job: Job, content: Content) -> bool:
    """A list of feeds, a saved feed or a Telegram export."""
    opening = content.opening
    is_json = opening.startswith("{")
    is_feed = opening.startswith("<") or (is_json and bool(_JSON_FEED.search(opening + content.ending)))
    if not is_feed and not _TELEGRAM_EXPORT.match(opening):
        return False
    # These formats declare their own encodings.
    data: bytes | str = content.whole()
    if job.options.encoding or (content.encoding or "").lower().startswith("utf-16"):
        data = content.whole().decode(content.encoding or "utf-8", "replace").removeprefix("\ufeff")
    if "<opml" in opening.lower() and not is_json:
        from tonewatch.collect.opml import read_opml

        job.feeds = read_opml(data, content.name)
        return True
    if is_feed:
        items = _feed_items(job, data, opening)
    else:
        warnings.warn(posts.TERMS, TonewatchWarning, stacklevel=2)
        items, job.result.unreadable = posts.read_export(data, content.name)
        job.items_zone = job.options.timezone or "UTC"
    # Unlike a live item, an old one cannot be dated by when it was first seen.
    times = parse_instants(
        pl.Series([item.published for item in items], dtype=pl.String), job.items_zone, skip_ambiguous=True
    )
    dated = times.dt.year().gt(1970).fill_null(False)
    _note_unreadable(
        job, [Unreadable(row + 1, "it has no readable date", str(items[row].title)) for row in (~dated).arg_true()]
    )
    job.items = [items[row] for row in dated.arg_true()]
    if job.items:
        job.result.first, job.result.last = times.filter(dated).sort().gather([0, -1])
        job.result.outlets = (
            [job.options.outlet] if job.options.outlet else list({item.outlet: 0 for item in job.items})
        )
        job.result.headline = job.items[0].title
    return True


def _feed_items(job: Job, data: bytes | str, opening: str) -> list[Item]:
    from tonewatch.collect.parsing import parse_feed

    try:
        return parse_feed(data, f"file://{job.record.label}/")
    except SourceError as error:
        if re.search("<html|<!doctype html", opening, re.IGNORECASE):
            raise InputError(
                f"{job.result.source} is a web page. Export the list of results as Excel or CSV."
            ) from None
        raise InputError(f"{job.result.source} cannot be read as a feed: {error}.") from None
