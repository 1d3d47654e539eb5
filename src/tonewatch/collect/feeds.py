"""Polling feeds, all at once."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from tonewatch.collect.addresses import host_of
from tonewatch.collect.download import Downloader, Reply, open_downloader
from tonewatch.collect.parsing import NotAFeedError, feed_candidates, parse_feed
from tonewatch.collect.sources import Poll, Source, SourceError
from tonewatch.tables.decoding import decode

NO_FEED = "The page announces no feed, and none is in the usual places"
# Polls are handed over in batches of about this many items, so that storing overlaps waiting.
_BATCH = 4_000


async def poll_feeds(
    sources: Sequence[Source], save: Callable[[list[Poll]], None], timeout: float, per_host: int
) -> None:
    batch: list[Poll] = []
    size = 0
    async with open_downloader(timeout, per_host) as downloader:
        tasks = [asyncio.create_task(_poll(downloader, source)) for source in sources]
        try:
            for finished in asyncio.as_completed(tasks):
                batch.append(await finished)
                size += len(batch[-1].items)
                if size >= _BATCH:
                    await asyncio.to_thread(save, batch)  # a busy store must not run down the other feeds' clocks
                    batch, size = [], 0
        finally:
            for task in tasks:
                task.cancel()
    save(batch)


async def _poll(downloader: Downloader, source: Source) -> Poll:
    try:
        return await _read(downloader, source)
    except Exception as error:  # whatever one publisher sends, the others are still collected
        cause = error if isinstance(error, SourceError) else SourceError(f"{type(error).__name__}: {error}")
        return Poll(source.failed(cause, int(time.time())), [], failed=True)


async def _read(downloader: Downloader, source: Source) -> Poll:
    now, trusted = int(time.time()), host_of(source.location) if source.private else None
    validators = {"If-None-Match": source.etag, "If-Modified-Since": source.modified}
    headers = {name: value for name, value in validators.items() if value and source.trusts_validators(now)}
    reply = await downloader.get(source.feed_url or source.location, headers, trusted)
    if reply.body is None and headers:
        return Poll(replace(source.succeeded(now), unchanged_polls=source.unchanged_polls + 1), [])
    try:
        return _parsed(source, reply, now)
    except NotAFeedError:
        if source.last_success or not reply.body:  # a known feed that serves a page is broken, not moved
            raise

    async def attempt(url: str) -> Poll | None:
        with suppress(SourceError):
            return _parsed(replace(source, feed_url=url), await downloader.get(url, {}, trusted), now)
        return None

    for candidates in feed_candidates(decode(reply.body or b""), reply.url):
        for poll in filter(None, await asyncio.gather(*map(attempt, candidates))):
            return poll
    raise SourceError(NO_FEED)


def _parsed(source: Source, reply: Reply, now: int) -> Poll:
    items = parse_feed(decode(reply.body or b""), reply.url)
    state = replace(source.succeeded(now), etag=reply.etag, modified=reply.modified, unchanged_polls=0, last_full=now)
    return Poll(state, items)
