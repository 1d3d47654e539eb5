"""Fetching over HTTP from servers that may be slow, broken or hostile."""

import asyncio
import errno
import socket
import time
import urllib.request
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import aiohttp
from yarl import URL

import tonewatch
from tonewatch.collect.addresses import is_plainly_local, is_public_ip
from tonewatch.collect.sources import LONGEST_RETRY_AFTER, SourceError

MAX_BYTES = 15 * 2**20
MAX_REDIRECTS = 8
CONNECTIONS = 200
_HEADERS = {
    "User-Agent": f"Tonewatch/{tonewatch.__version__} (feed reader)",
    "Accept": "application/rss+xml, application/atom+xml, application/feed+json, application/xml;q=0.9, */*;q=0.5",
}
_PRIVATE = "is a private address. If the feed is yours, add that address itself with --allow-private"


class Reply(NamedTuple):
    url: str
    body: bytes | None  # None for "not modified"
    etag: str | None
    modified: str | None


@dataclass
class Downloader:
    guarded: aiohttp.ClientSession  # connects to public addresses only
    trusting: aiohttp.ClientSession
    timeout: float
    per_host: int

    def __post_init__(self) -> None:
        self._slots = asyncio.Semaphore(CONNECTIONS)
        self._host_slots: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(self.per_host))
        self._proxies = urllib.request.getproxies()

    async def get(self, address: str, headers: Mapping[str, str], trusted_host: str | None) -> Reply:
        """Follow redirects by hand, so that each hop is checked. Only `trusted_host` may be a private address."""
        try:
            url = URL(address)
            for _ in range(MAX_REDIRECTS + 1):
                if url.scheme not in ("http", "https") or not url.host:
                    raise SourceError(f"Refused {url}: not a web address")
                # The clock starts once there is a slot, and covers the whole reply, however it trickles.
                async with self._host_slots[url.host], self._slots, asyncio.timeout(self.timeout):
                    outcome = await self._request(url, headers, url.host.rstrip(".") == trusted_host)
                if isinstance(outcome, Reply):
                    return outcome
                url = outcome
        except TimeoutError:
            raise SourceError(f"No whole reply within {self.timeout:g} seconds") from None
        except aiohttp.ClientConnectorError as error:
            raise SourceError(f"Cannot connect to {error.host}: {error.os_error.strerror or error.os_error}") from None
        except (aiohttp.ClientError, ValueError) as error:
            raise SourceError(f"Bad reply or address: {getattr(error, 'message', None) or error}") from None
        raise SourceError(f"More than {MAX_REDIRECTS} redirects")

    async def _request(self, url: URL, headers: Mapping[str, str], trusted: bool) -> Reply | URL:
        host = url.host or ""
        if is_plainly_local(host) and not trusted:
            raise SourceError(f"Refused: {host} {_PRIVATE}")
        proxy = self._proxies.get(url.scheme)
        if proxy and (is_plainly_local(host) or urllib.request.proxy_bypass(host)):
            proxy = None
        session = self.trusting if trusted or proxy else self.guarded
        async with session.get(url, headers=headers, allow_redirects=False, proxy=proxy) as response:
            if response.status in (301, 302, 303, 307, 308) and "Location" in response.headers:
                return url.join(URL(response.headers["Location"]))
            if response.status not in (200, 203, 304):
                raise SourceError(f"HTTP {response.status}", _retry_after(response.headers.get("Retry-After")))
            body = bytearray()
            async for chunk in response.content.iter_any():  # already decompressed
                body += chunk
                if len(body) > MAX_BYTES:
                    raise SourceError(f"The reply is over {MAX_BYTES // 2**20} MiB")
            etag, modified = (_sendable(response.headers.get(name)) for name in ("ETag", "Last-Modified"))
            return Reply(str(url.with_user(None)), None if response.status == 304 else bytes(body), etag, modified)


@asynccontextmanager
async def open_downloader(timeout: float, per_host: int) -> AsyncIterator[Downloader]:
    def session(**options: Any) -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(limit=0, force_close=True, **options)  # idle sockets would exhaust open files
        no_limit = aiohttp.ClientTimeout()
        return aiohttp.ClientSession(
            connector=connector, headers=_HEADERS, timeout=no_limit, cookie_jar=aiohttp.DummyCookieJar()
        )

    async with session(socket_factory=_public_socket) as guarded, session() as trusting:
        yield Downloader(guarded, trusting, timeout, per_host)


def _public_socket(target: Any) -> socket.socket:
    """Checks the very address that is about to be used, so a name cannot pass a check and then resolve elsewhere."""
    family, kind, protocol, _, (address, *_) = target
    if not is_public_ip(address):
        raise OSError(errno.EACCES, f"{address} {_PRIVATE}")
    return socket.socket(family, kind, protocol)


def _sendable(value: str | None) -> str | None:
    return value if value and value.isascii() and value.isprintable() else None


def _retry_after(value: str | None) -> float | None:
    """Seconds, from a number or an HTTP date."""
    try:
        if value and value.strip().isdigit():
            return min(float(value), LONGEST_RETRY_AFTER)
        moment = parsedate_to_datetime(value or "")
    except (ValueError, OverflowError):
        return None
    return min(max(0.0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()), LONGEST_RETRY_AFTER)
