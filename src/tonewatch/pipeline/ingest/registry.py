"""The list of sources: adding, pausing, removing and undoing them, their health, and their outlets' names."""

import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
from sqlalchemy import Connection

from tonewatch.collect.addresses import host_of, is_plainly_local
from tonewatch.collect.credentials import without_password
from tonewatch.collect.identity import MAX_NAME
from tonewatch.collect.options import SourceOptions
from tonewatch.collect.outlets import alias_key
from tonewatch.collect.sources import (
    DAY,
    FREE_FAILURES,
    HOUR,
    LONGEST_RETRY_AFTER,
    Kind,
    Source,
    Status,
    telegram_channel,
)
from tonewatch.core.errors import InputError, TonewatchWarning
from tonewatch.pipeline.ingest import undoing
from tonewatch.pipeline.ingest.results import Undone
from tonewatch.store import activity, intake, removal, sources
from tonewatch.store.database import Database
from tonewatch.store.frames import instants
from tonewatch.tables.strays import COUNTED_A_DAY, stray_days
from tonewatch.tables.write import write_table

DEFAULT_BACKFILL_DAYS = 7
# A source has gone quiet after this many of its usual gaps, and no sooner than a long weekend.
QUIET_GAPS = 6
QUIET_DAYS = 3
# Longer than any wait, and than a daily round that runs late.
UNPOLLED_SECONDS = LONGEST_RETRY_AFTER + 2 * HOUR

_TIMES = ("newest_item", "last_success", "last_failure", "next_try")
_HEALTH = {
    "id": pl.Int64,
    **dict.fromkeys(("kind", "source", "outlet", "health"), pl.String),
    "articles": pl.Int64,
    "items_per_day": pl.Float64,
    **dict.fromkeys(_TIMES, pl.Int64),
    "last_error": pl.String,
    "silent": pl.Boolean,
}


def is_web_address(url: str) -> bool:
    return url.lower().startswith(("http://", "https://")) and bool(host_of(url)) and url.isprintable()


def register(connection: Connection, kind: Kind, location: str, options: SourceOptions) -> int:
    """Adding a known source again resumes it, and changes only the options that are given."""
    changes = _changes(options)
    if kind == "feed" and (options.allow_private or is_plainly_local(host_of(location))):
        changes["private"] = True
    since = int(time.time()) - DEFAULT_BACKFILL_DAYS * DAY if kind == "telegram" else None
    return sources.register(connection, [_row(Source(kind, location, since=since)) | changes], changes)[0]


def register_files(connection: Connection, locations: Sequence[str], options: SourceOptions) -> list[int]:
    changes = _changes(options)
    return sources.register(connection, [_row(Source("file", location)) | changes for location in locations], changes)


def register_list(connection: Connection, name: str, feeds: Mapping[str, str | None], options: SourceOptions) -> int:
    """`feeds` are addresses, each with any outlet. Returns how many are usable."""
    usable = [url for url in feeds if is_web_address(url)]
    for url in feeds.keys() - set(usable):
        warnings.warn(f"{name}: {without_password(url)!r} is not a web address, and is left out.", TonewatchWarning, 2)
    if not options.dry_run:
        for url in usable:
            outlet = options.outlet or (feeds[url] or "")[:MAX_NAME]
            register(connection, "feed", url, replace(options, outlet=outlet))
    return len(usable)


def _changes(options: SourceOptions) -> dict[str, Any]:
    changes: dict[str, Any] = {"status": "active", "failures": 0}
    if options.outlet:
        changes["outlet"] = " ".join(options.outlet.split())
    if options.keywords:
        changes |= {"keywords": list(options.keywords), "last_full": None}
    if options.since:
        changes |= {"since": options.since_seconds, "cursor": 0}
    return changes


def _row(source: Source) -> dict[str, Any]:
    return {name: value for name, value in vars(source).items() if name != "id"}


def stored_day_counts(connection: Connection) -> pl.DataFrame:
    return intake.day_counts(connection, COUNTED_A_DAY)


def unreadable_folder(database: Database) -> Path:
    return database.path.with_name(f"{database.path.name}.unreadable")


@dataclass(frozen=True)
class Registry:
    """A store's sources."""

    _database: Database

    def all(self) -> list[Source]:
        """Every source that has not been removed."""
        with self._database.transaction() as connection:
            return [Source(**row) for row in sources.listed(connection) if row["status"] != "removed"]

    def pollable(self) -> list[Source]:
        return [source for source in self.all() if source.status == "active" and source.kind != "file"]

    def outlets(self) -> list[str]:
        """The outlets of the stored articles."""
        with self._database.transaction() as connection:
            return sorted(intake.outlets(connection), key=str.casefold)

    def set_status(self, names: Sequence[str | int], status: Status) -> list[Source]:
        """Pause, resume or remove sources, by id or address. Their articles stay."""
        known = {name: source for source in self.all() for name in (str(source.id), source.location, source.name)}
        chosen = []
        for name in map(str, names):
            if (source := known.get(telegram_channel(name) or name)) is None:
                raise InputError(f"There is no source {without_password(name)!r}. `tonewatch sources` lists their ids.")
            chosen.append(source)
        with self._database.transaction(write=True) as connection:
            sources.change(connection, [{"source": source.id, "status": status, "failures": 0} for source in chosen])
        return chosen

    def undo(self, source: str | int | Path | None = None) -> Undone:
        """Take back the last import, or the last of one file, folder or zip. What other sources also brought stays."""
        with self._database.transaction(write=True) as connection:
            return undoing.undo(connection, None if source is None else str(source))

    def prune(self) -> tuple[int, Path | None]:
        """Set aside the articles whose date is a placeholder or far from all others. Gives their count and file."""
        with self._database.transaction(write=True) as connection:
            days = [intake.of_day(connection, day) for day in stray_days(stored_day_counts(connection))]
            if not days:
                return 0, None
            strays = pl.concat(days).with_columns(instants("published"))
            file = unreadable_folder(self._database) / f"pruned-{time.strftime('%Y%m%d-%H%M%S')}.csv"
            write_table(strays.drop("identity"), file)
            removal.remove(connection, strays["identity"])
        return len(strays), file

    def rename_outlet(self, old: str, new: str) -> int:
        """Rename an outlet, or merge it into another, for stored and future articles. Returns how many moved.

        An article that both hold is kept once.
        """
        new = " ".join(new.split())
        if not 0 < len(new) <= MAX_NAME:
            raise InputError(f"An outlet needs a name, of at most {MAX_NAME} characters.")
        with self._database.transaction(write=True) as connection:
            outlets = intake.outlets(connection)
            spellings = [name for name in outlets if alias_key(name) == alias_key(old)]
            if not spellings:
                shown = ", ".join(name[:MAX_NAME] for name in outlets[:30])
                raise InputError(f"There is no outlet {old!r}. The store has {shown or 'none'}.")
            aliases = {alias_key(new): new}
            # A file's name is no outlet, so a real one of that name is not to be renamed later.
            if len(old) <= MAX_NAME and sources.has_named(connection, spellings):
                aliases[alias_key(old)] = new
            sources.record_aliases(connection, aliases)
            # The new name's other spellings follow, as they would in a later import.
            others = [name for name in outlets if alias_key(name) == alias_key(new) and name != new]
            moved = sum(_rename(connection, name, new) for name in dict.fromkeys(spellings + others))
            activity.recount(connection)
        return moved

    def opml(self) -> bytes:
        """The feeds, without their passwords."""
        from tonewatch.collect.opml import write_opml

        return write_opml(source for source in self.all() if source.kind == "feed")

    def health(self) -> pl.DataFrame:
        """A row per source. `health` is new, ok, quiet, failing, waiting, paused, unpolled or, for a file, imported."""
        now = int(time.time())
        with self._database.transaction() as connection:
            shown = activity.by_source(connection, now).rows_by_key("source_id", named=True, unique=True)
        nothing = {"articles": 0, "recent": 0, "oldest": now, "newest": None, "outlet": None}
        rows = [_health(source, shown.get(source.id, nothing), now) for source in self.all()]
        return pl.DataFrame(rows, _HEALTH).with_columns(instants(*_TIMES))


def _rename(connection: Connection, old: str, new: str) -> int:
    moving = sources.of_outlet(connection, old)
    if old == new:
        moving = moving.filter("unnamed")
    staying = sources.of_outlet(connection, new).filter(~pl.col("unnamed"))
    same = ["published", "text_hash", "item"]
    turn = pl.int_range(pl.len()).over(same).alias("turn")
    both = moving.with_columns(turn).join(staying.with_columns(turn), on=[*same, "turn"], nulls_equal=True)
    moved = sources.rename_outlet(connection, old, new)
    removal.merge(connection, both.select(old="identity", new="identity_right"))
    return moved


def _health(source: Source, shown: dict[str, Any], now: int) -> dict[str, Any]:
    usual_gap = ((shown["newest"] or now) - shown["oldest"]) / max(1, shown["articles"] - 1)
    silence = now - (shown["newest"] or 0)
    is_quiet = source.last_success is not None and silence > max(QUIET_DAYS * DAY, QUIET_GAPS * usual_gap)
    has_long_failed = source.failures > FREE_FAILURES and now - (source.last_success or 0) > DAY
    state = _state(source, now, is_quiet=is_quiet)
    counted_from = max(shown["oldest"], activity.first_recent_day(now) * DAY)
    return {
        "id": source.id,
        "kind": source.kind,
        "source": source.name,
        "outlet": source.outlet or shown["outlet"],
        "health": state,
        "articles": shown["articles"],
        "items_per_day": None
        if state == "imported"
        else round(shown["recent"] / max(1, (now - counted_from) / DAY), 1),
        "newest_item": shown["newest"],
        "last_success": source.last_success,
        "last_failure": source.last_failure,
        "next_try": source.due_at() if source.due_at() > now else None,
        "last_error": source.last_error,
        "silent": (is_quiet or has_long_failed) and state not in ("imported", "paused"),
    }


def _state(source: Source, now: int, *, is_quiet: bool) -> str:
    if source.kind == "file":
        return "imported"
    if source.status == "paused":
        return "paused"
    # A server that asks for a wait every time is failing.
    if (source.retry_at or 0) > now and source.failures <= FREE_FAILURES:
        return "waiting"
    if source.failures:
        return "failing"
    if source.last_success is None:
        return "new"
    if now - source.last_success > UNPOLLED_SECONDS:
        return "unpolled"
    return "quiet" if is_quiet else "ok"
