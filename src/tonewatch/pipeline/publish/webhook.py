"""Sending each alert to the user's webhook, once."""

import asyncio
import json
import uuid
import warnings
from contextlib import closing
from datetime import UTC, datetime
from http import HTTPStatus
from typing import NamedTuple

import aiohttp
import polars as pl
from yarl import URL

from tonewatch.collect.download import proxy_for, retry_after, system_certificates
from tonewatch.collect.loop import run_to_end
from tonewatch.core.errors import TonewatchWarning
from tonewatch.pipeline.publish.chat import Json, message_for
from tonewatch.store.alerts import is_still_news, listed_alerts, record_try
from tonewatch.store.database import Database
from tonewatch.store.locks import job_lock
from tonewatch.tables.write import to_json

TIMEOUT = 10
_FIELDS = ("key", "raised", "kind", "subject", "day", "found", "expected", "text", "headlines")


class _Failure(NamedTuple):
    cause: str  # never an error's own text, which may quote the secret address
    ends_round: bool = False  # another post now would be unwelcome, or as slow


def deliver(database: Database, url: str) -> int:
    """Post the alerts that are waiting, and count those that arrived."""
    if not database.writable:  # nothing could record that an alert was sent
        return 0
    with closing(job_lock(database.location, "webhook")) as lock:
        if not lock.hold():  # another process is sending them
            return 0
        sent = 0
        for alert in _waiting(database):
            failure = _send(url, alert)
            with database.transaction(write=True) as connection:
                record_try(connection, alert["key"], failure.cause if failure else None)
            if failure is None:
                sent += 1
                continue
            message = f"The webhook failed ({failure.cause}); the alert will be tried again."
            warnings.warn(message, TonewatchWarning, stacklevel=3)
            if failure.ends_round:
                break
        return sent


def send_test(url: str) -> str | None:
    """Post a message in an alert's form, and store nothing. Returns why it failed, or None if it arrived."""
    now = datetime.now(UTC)
    alert = dict.fromkeys(_FIELDS) | {
        "key": uuid.uuid4().hex[:16],
        "raised": f"{now:%Y-%m-%dT%H:%M:%SZ}",
        "kind": "test",
        "subject": "webhook",
        "day": str(now.date()),
        "text": "This is a test from Tonewatch. Its alerts will arrive here.",
        "headlines": [],
    }
    failure = _send(url, alert)
    return failure.cause if failure else None


def _waiting(database: Database) -> list[Json]:
    """The oldest first, but those that have failed go to the back, so that none holds up the others."""
    with database.transaction() as connection:
        alerts = listed_alerts(connection)
    waiting = alerts.filter(pl.col("sent").is_null(), is_still_news()).reverse().sort("tried", maintain_order=True)
    rows = json.loads(to_json(waiting.select(_FIELDS)))
    return [alert | {"headlines": json.loads(alert["headlines"])} for alert in rows]


def _send(url: str, alert: Json) -> _Failure | None:
    try:
        status = run_to_end(_post(url, alert))
    except TimeoutError:
        return _Failure(f"no answer in {TIMEOUT} seconds", ends_round=True)
    except (OSError, aiohttp.ClientError, ValueError) as error:
        return _Failure(type(error).__name__)
    if HTTPStatus.OK <= status < HTTPStatus.MULTIPLE_CHOICES:
        return None
    return _Failure(f"HTTP {status}", ends_round=status == HTTPStatus.TOO_MANY_REQUESTS)


async def _post(url: str, alert: Json) -> int:
    """The reply's status. Chat services take about one post a second, so a request to wait a little is obeyed."""
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(TIMEOUT)) as session:

        async def attempt() -> aiohttp.ClientResponse:
            async with session.post(
                URL(url, encoded=url.isascii() and " " not in url),  # a signed address must arrive as written
                json=message_for(url, alert),
                headers={"Idempotency-Key": alert["key"], "User-Agent": "Tonewatch"},
                allow_redirects=False,  # a redirected POST would arrive as an empty GET, and pass for delivered
                proxy=proxy_for(url),
                ssl=system_certificates(),
            ) as response:
                return response

        response = await attempt()
        if response.status == HTTPStatus.TOO_MANY_REQUESTS:
            wait = retry_after(response.headers.get("Retry-After")) or 1
            if wait <= TIMEOUT:
                await asyncio.sleep(wait)
                response = await attempt()
        return response.status
