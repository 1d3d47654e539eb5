"""Queries about alerts."""

import time
from datetime import UTC, datetime, timedelta

import polars as pl
from sqlalchemy import Connection, select, update

from tonewatch.store.frames import insert_rows, instants, read_frame, update_rows
from tonewatch.store.schema.alerting import alerts

# An alert that could not be delivered for this long is no longer news.
SHELF_LIFE = timedelta(days=3)


def raise_alerts(connection: Connection, found: pl.DataFrame) -> None:
    """An event that has had its alert gets no other."""
    insert_rows(connection, alerts, found.with_columns(raised=int(time.time())))


def revise_alerts(connection: Connection, found: pl.DataFrame) -> None:
    """When they were raised and sent stays as it is."""
    revised = found.select("found", "expected", "text", "headlines", alert="key")
    update_rows(connection, alerts, {"key": "alert"}, revised)


def listed_alerts(connection: Connection) -> pl.DataFrame:
    """The newest first. `delivery` is "delivered", "retrying", "failed" or "not sent", and `error` says why.

    `headlines` is a list of `title, outlet, url, story` in JSON, so that the table can be written as CSV.
    `title` and `url` are the first one's.
    """
    rows = read_frame(connection, select(alerts)).with_columns(instants("raised", "sent", "tried"))
    delivery = (
        pl.when(pl.col("sent").is_not_null())
        .then(pl.lit("delivered"))
        .when(pl.col("tried").is_null())
        .then(pl.lit("not sent"))
        .when(is_still_news())
        .then(pl.lit("retrying"))
        .otherwise(pl.lit("failed"))
    )
    return with_first_headline(rows.with_columns(delivery=delivery)).sort("raised", "day", "key", descending=True)


def is_still_news() -> pl.Expr:
    return pl.col("raised") > datetime.now(UTC) - SHELF_LIFE


def with_first_headline(rows: pl.DataFrame) -> pl.DataFrame:
    first = {name: pl.col("headlines").str.json_path_match(f"$[0].{name}") for name in ("title", "url")}
    return rows.with_columns(**first)


def record_try(connection: Connection, key: str, error: str | None) -> None:
    """Without an error, the alert was delivered."""
    now = int(time.time())
    connection.execute(update(alerts).filter_by(key=key).values(tried=now, error=error, sent=None if error else now))
