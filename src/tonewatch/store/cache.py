"""What has been worked out for each window: sums, real-time levels, and that nothing is left to score."""

import hashlib
import time
from collections.abc import Mapping
from datetime import date

import polars as pl
from sqlalchemy import Connection, delete, func, select

import tonewatch
from tonewatch.store.database import Database
from tonewatch.store.days import SECONDS_A_DAY
from tonewatch.store.frames import insert_rows, read_frame
from tonewatch.store.schema.publishing import cache

# Raise this when the same articles and definition would give other sums or levels.
FORMAT = 2
_KEPT_DAYS = 30


def key_for(*parts: object) -> str:
    """Of everything, besides a window's contents, that the values depend on."""
    return hashlib.sha256(repr((tonewatch.__version__, FORMAT, *parts)).encode()).hexdigest()[:32]


def current(connection: Connection, key: str, stamps: Mapping[date, str]) -> dict[date, bytes]:
    """The values of the windows whose stamps are still these."""
    rows = read_frame(connection, select(*cache.c["window_day", "stamp", "value"]).filter_by(key=key))
    dated = rows.with_columns(pl.col("window_day").cast(pl.Date))
    return {window: value for window, stamp, value in dated.iter_rows() if stamps.get(window) == stamp}


def save(connection: Connection, key: str, stamps: Mapping[date, str], values: Mapping[date, bytes]) -> None:
    now = int(time.time())
    if connection.scalar(select(cache.c.key).filter_by(key=key).limit(1)) is None:
        # A new definition makes room by dropping those that have long been out of use.
        unused = select(cache.c.key).group_by(cache.c.key)
        unused = unused.having(func.max(cache.c.saved) < now - _KEPT_DAYS * SECONDS_A_DAY)
        connection.execute(delete(cache).where(cache.c.key.in_(unused)))
    rows = pl.DataFrame(
        [(key, window, stamps[window], now, value) for window, value in values.items()],
        {"key": pl.String, "window_day": pl.Date, "stamp": pl.String, "saved": pl.Int64, "value": pl.Binary},
        orient="row",
    )
    insert_rows(connection, cache, rows.with_columns(pl.col("window_day").cast(pl.Int64)), replace=True)


def save_if_free(database: Database, key: str, stamps: Mapping[date, str], values: Mapping[date, bytes]) -> None:
    """A look never waits for a writer: the next one can save what it works out."""
    if not values:
        return
    with database.try_write() as writer:
        if writer:
            save(writer, key, stamps, values)
