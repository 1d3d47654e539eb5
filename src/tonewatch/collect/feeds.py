"""Polling feeds, all at once."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace

from tonewatch.collect.addresses import host_of
from tonewatch.collect.download import Downloader, Reply, open_downloader
from tonewatch.collect.parsing import NotAFeedError, feed_candidates, parse_feed
from tonewatch.collect.sources import Poll, Source, SourceError

NO_FEED = "The page announces no feed, and none is in the usual places"
# Polls are handed over in batches of about this many items, so that storing overlaps waiting.
_BATCH = 4_000


async def poll_feeds(
    sources: Sequence[Source],
    save: Callable[[list[Poll]], None],
    timeout: float,
    per_host: int,
    user_agent: str | None = None,
) -> None:
    """Parsing and saving have threads of their own, so that they never run down the other feeds' clocks."""
    batch: list[Poll] = []
    size = 0
    with ThreadPoolExecutor(1) as parser:
        async with open_downloader(timeout, per_host, user_agent) as downloader:
            poller = _Poller(downloader, parser)
            tasks = [asyncio.create_task(poller.poll(source)) for source in sources]
            try:
                for finished in asyncio.as_completed(tasks):
                    poll = await finished
                    batch.append(poll)
                    size += len(poll.items)
                    if size >= _BATCH:
                        await asyncio.to_thread(save, batch)
                        batch = []
                        size = 0
            finally:
                for task in tasks:
                    task.cancel()
    save(batch)


@dataclass
class _Poller:
    downloader: Downloader
    parser: Executor

    async def poll(self, source: Source) -> Poll:
        try:
            return await self._read(source)
        except Exception as error:  # whatever one publisher sends, the others are still collected
            cause = error if isinstance(error, SourceError) else SourceError(f"{type(error).__name__}: {error}")
            return Poll(source.failed(cause, int(time.time())), [], failed=True)

    async def _read(self, source: Source) -> Poll:
        now = int(time.time())
        validators = {"If-None-Match": source.etag, "If-Modified-Since": source.modified}
        headers = {name: value for name, value in validators.items() if value and source.trusts_validators(now)}
        reply = await self._get(source, headers)
        if reply.body is None and headers:
            return Poll(replace(source.succeeded(now), unchanged_polls=source.unchanged_polls + 1), [])
        try:
            return await self._parse(source, reply, now)
        except NotAFeedError:
            if source.last_success or not reply.body:  # a known feed that serves a page is broken, not moved
                raise
        for urls in feed_candidates(reply.body, reply.url):
            polls = await asyncio.gather(*(self._try_candidate(replace(source, feed_url=url), now) for url in urls))
            if found := next(filter(None, polls), None):
                return found
        raise SourceError(NO_FEED)

    async def _try_candidate(self, source: Source, now: int) -> Poll | None:
        try:
            return await self._parse(source, await self._get(source, {}), now)
        except SourceError:
            return None

    async def _get(self, source: Source, headers: dict[str, str]) -> Reply:
        trusted_host = host_of(source.location) if source.private else None
        return await self.downloader.get(source.feed_url or source.location, headers, trusted_host)

    async def _parse(self, source: Source, reply: Reply, now: int) -> Poll:
        items = await asyncio.wrap_future(self.parser.submit(parse_feed, reply.body or b"", reply.url, reply.charset))
        state = replace(
            source.succeeded(now), etag=reply.etag, modified=reply.modified, unchanged_polls=0, last_full=now
        )
        return Poll(state, items)
