"""Polling the sources that are due, and storing what they bring."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import polars as pl
from sqlalchemy import Connection

from tonewatch.collect.items import match, normalise
from tonewatch.collect.loop import run_to_end
from tonewatch.collect.outlets import Newsrooms
from tonewatch.collect.sources import Poll, Source
from tonewatch.collect.telegram import poll_channels
from tonewatch.settings import Settings
from tonewatch.store import intake, search, sources
from tonewatch.store.database import Database

# What a poll may change. The rest is the user's, who may be editing it meanwhile.
_POLL_STATE = (
    "feed_url", "etag", "modified", "unchanged_polls", "last_full", "cursor", "last_success", "last_failure",
    "last_error", "failures", "retry_at",
)  # fmt: skip


@dataclass
class Fetched:
    polled: int = 0
    waiting: int = 0  # backing off, or asked to wait
    added: int = 0
    failed: list[Source] = field(default_factory=list)


def fetch(database: Database, active: Sequence[Source], settings: Settings, *, force: bool = False) -> Fetched:
    due = [source for source in active if source.due_at(force=force) <= time.time()]
    fetched = Fetched(polled=len(due), waiting=len(active) - len(due))

    def save(polls: list[Poll]) -> None:
        # One transaction, so that a validator or cursor never gets ahead of the items.
        with database.transaction(write=True) as connection:
            added, _ = store_items(connection, polls, "UTC")
            states = [
                {name: getattr(poll.source, name) for name in _POLL_STATE} | {"source": poll.source.id}
                for poll in polls
            ]
            sources.change(connection, states)
        fetched.added += added
        fetched.failed += [poll.source for poll in polls if poll.failed]

    async def poll_all() -> None:
        if feeds := [source for source in due if source.kind == "feed"]:
            from tonewatch.collect.feeds import poll_feeds

            await poll_feeds(feeds, save, settings.timeout, settings.per_host, settings.user_agent)
        if channels := [source for source in due if source.kind == "telegram"]:
            await poll_channels(channels, save, settings.telegram_account)

    if due:
        database.protect_keys()
        run_to_end(poll_all())
    return fetched


def store_items(connection: Connection, polls: Sequence[Poll], timezone: str) -> tuple[int, int]:
    """Returns how many items were new, and how many were wanted. An edited post replaces its text and its scores."""
    if not any(poll.items for poll in polls):
        return 0, 0
    now = datetime.now(UTC)
    newsrooms = Newsrooms(sources.aliases(connection))
    rows = normalise(polls, newsrooms, timezone, now)
    sightings = sources.sighted(connection, pl.concat([rows["key"], rows["second_key"]]))
    matches = match(rows, sightings, intake.namesakes(connection, rows["text_hash"]))
    added = intake.add(connection, rows[matches.new], now)
    for row, identity in matches.edited:
        article = intake.retitle(connection, identity, rows["title"][row], rows["text_hash"][row])
        search.reindex(connection, article, rows["title"][row])
    sources.record_sightings(connection, matches.sightings)
    sources.record_aliases(connection, newsrooms.learnt)
    return added, len(rows)
