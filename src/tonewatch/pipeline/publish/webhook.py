"""Sending each alert to the user's webhook, once."""

import asyncio
import json
import warnings
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http import HTTPStatus

import aiohttp
import polars as pl
from yarl import URL

from tonewatch.collect.download import proxy_for, retry_after, system_certificates
from tonewatch.collect.loop import run_to_end
from tonewatch.core.errors import TonewatchWarning
from tonewatch.pipeline.publish.chat import Json, message_for
from tonewatch.store.alerts import listed_alerts, mark_sent
from tonewatch.store.database import Database
from tonewatch.store.locks import job_lock
from tonewatch.tables.write import to_json

TIMEOUT = 10
# An alert that could not be delivered for this long is no longer news.
SHELF_LIFE = timedelta(days=3)


def deliver(database: Database, url: str) -> int:
    """Post the alerts that are waiting, the oldest first, and count those that arrived."""
    if not database.writable:  # nothing could record that an alert was sent
        return 0
    with closing(job_lock(database.location, "webhook")) as lock:
        if not lock.hold():  # another process is sending them
            return 0
        sent = 0
        for alert in _waiting(database):
            try:
                status = run_to_end(_post(url, alert))
            except (OSError, aiohttp.ClientError, ValueError) as error:
                # Never the error's own text, which may quote the secret address.
                _warn(type(error).__name__)
                break
            if 200 <= status < 300:
                with database.transaction(write=True) as connection:
                    mark_sent(connection, alert["key"])
                sent += 1
                continue
            _warn(f"HTTP {status}")
            if status == HTTPStatus.TOO_MANY_REQUESTS:  # any other refusal may be about this alert alone
                break
        return sent


def _waiting(database: Database) -> list[Json]:
    with database.transaction() as connection:
        alerts = listed_alerts(connection)
    waiting = alerts.filter(pl.col("sent").is_null(), pl.col("raised") > datetime.now(UTC) - SHELF_LIFE)
    return list(json.loads(to_json(waiting.drop("sent").reverse())))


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


def _warn(cause: str) -> None:
    warnings.warn(f"The webhook failed ({cause}); the alert will be tried again.", TonewatchWarning, stacklevel=4)
