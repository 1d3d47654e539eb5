"""The list of sources: adding, pausing, removing, their health, and their outlets' names."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl
from sqlalchemy import Connection

from tonewatch.collect.addresses import host_of, is_plainly_local, without_password
from tonewatch.collect.options import SourceOptions
from tonewatch.collect.outlets import alias_key
from tonewatch.collect.sources import DAY, Kind, Source, Status, telegram_channel
from tonewatch.core.errors import InputError
from tonewatch.store import intake, sources
from tonewatch.store.database import Database
from tonewatch.store.frames import instants

RATE_DAYS, DEFAULT_BACKFILL_DAYS = 14, 7
# A source has gone quiet after this many of its usual gaps, and no sooner than a long weekend.
QUIET_GAPS, QUIET_DAYS = 6, 3


def register(connection: Connection, kind: Kind, location: str, options: SourceOptions) -> int:
    """Adding a known source again resumes it, and changes only the options that are given."""
    changes: dict[str, Any] = {"status": "active", "failures": 0}
    if options.outlet:
        changes["outlet"] = " ".join(options.outlet.split())
    if options.keywords:
        changes |= {"keywords": list(options.keywords), "last_full": None}
    if options.since:
        changes |= {"since": options.since_seconds, "cursor": 0}
    if kind == "feed" and (options.allow_private or is_plainly_local(host_of(location))):
        changes["private"] = True
    since = int(time.time()) - DEFAULT_BACKFILL_DAYS * DAY if kind == "telegram" else None
    values = asdict(Source(kind, location, since=since)) | changes
    del values["id"]
    return sources.register(connection, values, changes)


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

    def rename_outlet(self, old: str, new: str) -> int:
        """Rename an outlet, or merge it into another, for stored and future articles. Returns how many moved."""
        new = " ".join(new.split())
        if not new:
            raise InputError("An outlet needs a name.")
        with self._database.transaction(write=True) as connection:
            outlets = intake.outlets(connection)
            spellings = [name for name in outlets if alias_key(name) == alias_key(old)]
            if not spellings:
                raise InputError(f"There is no outlet {old!r}. The store has {', '.join(outlets[:30]) or 'none'}.")
            sources.record_aliases(connection, {alias_key(old): new, alias_key(new): new})
            return sum(sources.rename_outlet(connection, name, new) for name in spellings if name != new)

    def opml(self) -> bytes:
        """The feeds, without their passwords."""
        from tonewatch.collect.opml import write_opml

        return write_opml(source for source in self.all() if source.kind == "feed")

    def health(self) -> pl.DataFrame:
        """A row per source. `health` is new, ok, quiet, failing, waiting, paused or, for a file, imported."""
        now = int(time.time())
        with self._database.transaction() as connection:
            activity = {
                row["id"]: row for row in sources.activity(connection, now - RATE_DAYS * DAY).iter_rows(named=True)
            }
        rows = [_health(source, activity.get(source.id), now) for source in self.all()]
        times = ("newest_item", "last_success", "last_failure", "next_try")
        schema = {
            "id": pl.Int64,
            **dict.fromkeys(("kind", "source", "outlet", "health"), pl.String),
            "articles": pl.Int64,
            "items_per_day": pl.Float64,
            **dict.fromkeys(times, pl.Int64),
            "last_error": pl.String,
            "silent": pl.Boolean,
        }
        frame = pl.DataFrame(rows, schema, orient="row")
        return frame.with_columns(instants(*times))


def _health(source: Source, activity: dict[str, Any] | None, now: int) -> tuple[object, ...]:
    seen = activity or {"articles": 0, "recent": 0, "oldest": now, "newest": None, "outlet": None}
    usual_gap = ((seen["newest"] or now) - seen["oldest"]) / max(1, seen["articles"] - 1)
    states = {
        "imported": source.kind == "file",
        "paused": source.status == "paused",
        "waiting": (source.retry_at or 0) > now,
        "failing": source.failures > 0,
        "new": source.last_success is None,
        "quiet": now - (seen["newest"] or 0) > max(QUIET_DAYS * DAY, QUIET_GAPS * usual_gap),
    }
    days = min(RATE_DAYS, max(1, (now - seen["oldest"]) / DAY))
    return (
        source.id,
        source.kind,
        source.name,
        source.outlet or seen["outlet"],
        next((state for state, holds in states.items() if holds), "ok"),
        seen["articles"],
        None if source.kind == "file" else round(seen["recent"] / days, 1),
        seen["newest"],
        source.last_success,
        source.last_failure,
        source.due_at() if source.due_at() > now else None,
        source.last_error,
        # Quiet for too long, whether or not its polls succeed; or failing for a day.
        not (states["imported"] or states["paused"])
        and (
            (states["quiet"] and not states["new"]) or (source.failures >= 3 and now - (source.last_success or 0) > DAY)
        ),
    )
