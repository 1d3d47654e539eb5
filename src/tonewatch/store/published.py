"""Queries about what has been published: the reference mix, vintages and alerts."""

import hashlib
import io
import time
from datetime import datetime

import polars as pl
from sqlalchemy import Connection, delete, insert, select

from tonewatch.store.frames import insert_rows, instants, read_frame
from tonewatch.store.schema.publishing import reference_mix, vintages


def mix(connection: Connection) -> pl.DataFrame:
    """`topic, outlet, share, since, until`."""
    return (
        read_frame(connection, select(reference_mix)).with_columns(instants("since", "until")).sort("topic", "outlet")
    )


def set_mix(connection: Connection, shares: pl.DataFrame) -> None:
    connection.execute(delete(reference_mix))
    insert_rows(connection, reference_mix, shares.with_columns(pl.col("since", "until").dt.epoch("s")))


def _parquet(frame: pl.DataFrame) -> bytes:
    frame.write_parquet(buffer := io.BytesIO(), statistics=False)
    return buffer.getvalue()


def keep_vintage(
    connection: Connection,
    subject: str,
    as_of: str | None,
    settings: str,
    series: pl.DataFrame,
    parameters: pl.DataFrame,
) -> int:
    """Returns its id, which is that of the subject's last vintage if nothing has changed."""
    digest = hashlib.sha256((settings + series.write_csv()).encode()).hexdigest()
    latest = select(*vintages.c["id", "digest"]).filter_by(subject=subject, as_of=as_of).order_by(vintages.c.id.desc())
    if (last := connection.execute(latest.limit(1)).first()) and last.digest == digest:
        return int(last.id)
    row = {"made": int(time.time()), "subject": subject, "as_of": as_of, "digest": digest, "settings": settings}
    statement = insert(vintages).values(row | {"series": _parquet(series), "parameters": _parquet(parameters)})
    return int(connection.execute(statement.returning(vintages.c.id)).scalar_one())


def listed_vintages(connection: Connection) -> pl.DataFrame:
    query = select(*vintages.c["id", "made", "subject", "as_of", "settings"]).order_by(vintages.c.id)
    return read_frame(connection, query).with_columns(instants("made"))


def vintage_table(connection: Connection, vintage: int, table: str) -> pl.DataFrame:
    return pl.read_parquet(connection.execute(select(vintages.c[table]).filter_by(id=vintage)).scalar_one())


def drop_vintages(connection: Connection, before: datetime) -> int:
    """The newest is always kept, so that no id is ever used twice."""
    newest = select(vintages.c.id).order_by(vintages.c.id.desc()).limit(1).scalar_subquery()
    old = delete(vintages).where(vintages.c.made < int(before.timestamp()), vintages.c.id < newest)
    return connection.execute(old).rowcount
