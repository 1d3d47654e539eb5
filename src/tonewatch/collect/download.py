"""Fetching over HTTP from servers that may be slow, broken or hostile."""

import asyncio
import errno
import socket
import ssl
import sys
import time
import urllib.request
import zlib
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any, NamedTuple

import aiohttp
import truststore
from yarl import URL

import tonewatch
from tonewatch.collect.addresses import is_plainly_local, is_public_ip
from tonewatch.collect.sources import LONGEST_RETRY_AFTER, SourceError

MAX_BYTES = 15 * 2**20
MAX_REDIRECTS = 8
# News sites' security policies and cookies outgrow aiohttp's own limits.
MAX_HEADER_BYTES = 2**16
MAX_HEADERS = 500
CONNECTIONS = 200
USER_AGENT = f"Tonewatch/{tonewatch.__version__} (feed reader)"
_ACCEPT = "application/rss+xml, application/atom+xml, application/feed+json, application/xml;q=0.9, */*;q=0.5"
_REDIRECTS = (301, 302, 303, 307, 308)
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_PRIVATE = "is a private address. If the feed is yours, add that address itself with --allow-private"


class Reply(NamedTuple):
    url: str
    body: bytes | None  # None for "not modified"
    charset: str | None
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

    @cached_property
    def _certificates(self) -> ssl.SSLContext:
        return system_certificates()

    async def get(self, address: str, headers: Mapping[str, str], trusted_host: str | None) -> Reply:
        """Follow redirects by hand, so that each hop is checked. Only `trusted_host` may be a private address."""
        # Some sites redirect until their cookie comes back. It is forgotten after this one reply.
        cookies = aiohttp.CookieJar(unsafe=True, quote_cookie=False)
        try:
            url = URL(address)
            for _ in range(MAX_REDIRECTS + 1):
                if url.scheme not in ("http", "https") or not url.host:
                    raise SourceError(f"Refused {url}: not a web address")
                trusted = url.host.rstrip(".") == trusted_host
                # The clock starts once there is a slot, and covers the whole reply, however it trickles.
                async with self._host_slots[url.host], self._slots, asyncio.timeout(self.timeout):
                    outcome = await self._request(url, headers, cookies, trusted)
                if isinstance(outcome, Reply):
                    return outcome
                url = outcome
        except TimeoutError:
            raise SourceError(f"No whole reply within {self.timeout:g} seconds") from None
        except aiohttp.ClientConnectorCertificateError as error:
            cause = getattr(error.certificate_error, "verify_message", error.certificate_error)
            raise SourceError(f"This computer does not trust the certificate of {error.host}: {cause}") from None
        except aiohttp.ClientConnectorError as error:
            raise SourceError(f"Cannot connect to {error.host}: {error.os_error.strerror or error.os_error}") from None
        except (aiohttp.ClientError, ValueError, zlib.error) as error:
            raise SourceError(f"Bad reply or address: {getattr(error, 'message', None) or error}") from None
        raise SourceError(f"More than {MAX_REDIRECTS} redirects")

    async def _request(
        self, url: URL, headers: Mapping[str, str], cookies: aiohttp.CookieJar, trusted: bool
    ) -> Reply | URL:
        if is_plainly_local(url.host or "") and not trusted:
            raise SourceError(f"Refused: {url.host} {_PRIVATE}")
        if cookie := "; ".join(f"{name}={morsel.coded_value}" for name, morsel in cookies.filter_cookies(url).items()):
            headers = {**headers, "Cookie": cookie}
        proxy = proxy_for(str(url))
        session = self.trusting if trusted or proxy else self.guarded
        certificates = self._certificates if url.scheme == "https" else True
        async with session.get(url, headers=headers, allow_redirects=False, proxy=proxy, ssl=certificates) as response:
            if response.status in _REDIRECTS and "Location" in response.headers:
                cookies.update_cookies(response.cookies, url)
                return url.join(URL(response.headers["Location"]))
            if response.status not in (200, 203, 304):
                raise SourceError(f"HTTP {response.status}", retry_after(response.headers.get("Retry-After")))
            return Reply(
                url=str(url.with_user(None)),
                body=None if response.status == 304 else await _body(response),
                charset=response.charset,
                etag=_sendable(response.headers.get("ETag")),
                modified=_sendable(response.headers.get("Last-Modified")),
            )


@asynccontextmanager
async def open_downloader(timeout: float, per_host: int, user_agent: str | None = None) -> AsyncIterator[Downloader]:
    def session(**options: Any) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, force_close=True, **options),  # idle sockets use up open files
            headers={"User-Agent": user_agent or USER_AGENT, "Accept": _ACCEPT, "Accept-Encoding": "gzip"},
            timeout=aiohttp.ClientTimeout(),  # none: `Downloader.get` keeps the time
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            max_field_size=MAX_HEADER_BYTES,
            max_line_size=MAX_HEADER_BYTES,
            max_headers=MAX_HEADERS,
        )

    async with session(socket_factory=_public_socket) as guarded, session() as trusting:
        yield Downloader(guarded, trusting, timeout, per_host)


def system_certificates() -> ssl.SSLContext:
    """Trusts what the operating system trusts. Python's own OpenSSL has no roots on some Macs."""
    if sys.platform == "linux" and ssl.get_default_verify_paths().cafile:
        return ssl.create_default_context()  # truststore would read the same file again for every connection
    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def proxy_for(address: str) -> str | None:
    url = URL(address)
    host = url.host or ""
    if is_plainly_local(host) or urllib.request.proxy_bypass(host):
        return None
    return urllib.request.getproxies().get(url.scheme)


async def _body(response: aiohttp.ClientResponse) -> bytes:
    received = bytearray()
    async for chunk in response.content.iter_any():
        received += chunk
        _check_size(received)
    if response.headers.get("Content-Encoding", "").lower() not in ("gzip", "x-gzip", "deflate"):
        return bytes(received)
    # Caches append a comment to the compressed stream. zlib leaves it, as browsers do; aiohttp would fail.
    body = zlib.decompressobj(_GZIP_OR_ZLIB).decompress(received, MAX_BYTES + 1)
    _check_size(body)
    return body


def _check_size(body: bytes | bytearray) -> None:
    if len(body) > MAX_BYTES:
        raise SourceError(f"The reply is over {MAX_BYTES // 2**20} MiB")


def _public_socket(target: Any) -> socket.socket:
    """Checks the very address that is about to be used, so a name cannot pass a check and then resolve elsewhere."""
    family, kind, protocol, _, (address, *_) = target
    if not is_public_ip(address):
        raise OSError(errno.EACCES, f"{address} {_PRIVATE}")
    return socket.socket(family, kind, protocol)


def _sendable(value: str | None) -> str | None:
    return value if value and value.isascii() and value.isprintable() else None


def retry_after(value: str | None) -> float | None:
    """Seconds, from a number or an HTTP date."""
    try:
        if value and value.strip().isdigit():
            return min(float(value), LONGEST_RETRY_AFTER)
        moment = parsedate_to_datetime(value or "")
    except ValueError, OverflowError:
        return None
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()
    return min(max(0.0, seconds), LONGEST_RETRY_AFTER)
