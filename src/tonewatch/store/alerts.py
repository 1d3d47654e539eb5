"""Queries about alerts."""

import time

import polars as pl
from sqlalchemy import Connection, select, update

from tonewatch.store.frames import insert_rows, instants, read_frame
from tonewatch.store.schema.alerting import alerts


def raise_alerts(connection: Connection, found: pl.DataFrame) -> None:
    """An event that has had its alert gets no other."""
    insert_rows(connection, alerts, found.with_columns(raised=int(time.time())))


def listed_alerts(connection: Connection) -> pl.DataFrame:
    rows = read_frame(connection, select(alerts)).with_columns(instants("raised", "sent"))
    return rows.sort("raised", "day", "key", descending=True)


def mark_sent(connection: Connection, key: str) -> None:
    connection.execute(update(alerts).filter_by(key=key).values(sent=int(time.time())))
