"""Sending each alert to the user's webhook, once."""

import json
import urllib.request
import warnings
from datetime import UTC, datetime, timedelta
from http.client import HTTPException
from typing import Any

import polars as pl

from tonewatch.core.errors import TonewatchWarning
from tonewatch.store.alerts import listed_alerts, mark_sent
from tonewatch.store.database import Database
from tonewatch.tables.write import to_json

TIMEOUT = 10
# An alert that could not be delivered for this long is no longer news.
SHELF_LIFE = timedelta(days=3)
# Chat services read these as links and mentions.
_INERT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b"})


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirected POST would arrive as an empty GET, and pass for delivered."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def deliver(database: Database, url: str) -> int:
    """Post the alerts that are waiting, the oldest first, and count them. After a failure the rest wait too."""
    with database.transaction() as connection:
        alerts = listed_alerts(connection)
    waiting = alerts.filter(pl.col("sent").is_null(), pl.col("raised") > datetime.now(UTC) - SHELF_LIFE).reverse()
    sent = 0
    for alert in json.loads(to_json(waiting.drop("sent"))):
        body = json.dumps(alert | {"text": alert["text"].translate(_INERT)}).encode()
        headers = {"Content-Type": "application/json", "Idempotency-Key": alert["key"], "User-Agent": "Tonewatch"}
        try:
            # A failure undoes the mark, and meanwhile the lock keeps another process from sending the same.
            with database.transaction(write=True) as connection:
                if mark_sent(connection, alert["key"]):
                    opener = urllib.request.build_opener(_NoRedirects)
                    opener.open(urllib.request.Request(url, body, headers), timeout=TIMEOUT).close()
                    sent += 1
        except (OSError, HTTPException) as error:
            # Never the error's own text, which may quote the secret address.
            cause = getattr(error, "reason", None) or type(error).__name__
            warnings.warn(f"The webhook failed ({cause}); the alert will be tried again.", TonewatchWarning, 3)
            break
    return sent
