"""Every reported series. A vintage is packed against the one before it, so that it takes room only for what changed."""

import hashlib
import io
import time
from compression import zstd
from datetime import datetime
from typing import Any, NamedTuple

import polars as pl
from sqlalchemy import Connection, Row, delete, func, insert, select, update

from tonewatch.store.frames import instants, read_frame
from tonewatch.store.schema.publishing import vintages

# Reading a vintage unpacks all those since the last whole one.
_LONGEST_CHAIN = 200
_PARQUET_MARK = b"PAR1"


class _Contents(NamedTuple):
    settings: str = ""
    series: bytes = b""
    parameters: bytes = b""


def keep(
    connection: Connection,
    subject: str,
    as_of: str | None,
    settings: str,
    series: pl.DataFrame,
    parameters: pl.DataFrame,
) -> int:
    """Returns its id, which is that of the subject's last vintage if nothing has changed."""
    digest = hashlib.sha256((settings + series.write_csv()).encode()).hexdigest()
    earlier = select(*vintages.c["id", "digest"]).filter_by(subject=subject, as_of=as_of)
    last = connection.execute(earlier.order_by(vintages.c.id.desc()).limit(1)).first()
    if last and last.digest == digest:
        return int(last.id)

    row: dict[str, Any] = {"made": int(time.time()), "subject": subject, "as_of": as_of, "digest": digest}
    before = _Contents()
    if last and len(chain := _chain(connection, last.id)) < _LONGEST_CHAIN:
        row["previous"] = last.id
        before = _unpacked(chain)
    row |= _packed(_Contents(settings, _parquet(series), _parquet(parameters)), before)
    connection.execute(insert(vintages).values(row))
    return int(connection.execute(select(func.max(vintages.c.id))).scalar_one())


def listed(connection: Connection) -> pl.DataFrame:
    query = select(*vintages.c["id", "made", "subject", "as_of", "settings"]).order_by(vintages.c.id)
    settings = pl.col("settings").forward_fill().over("subject", "as_of")
    return read_frame(connection, query).with_columns(*instants("made"), settings)


def table(connection: Connection, vintage: int, name: str) -> pl.DataFrame:
    return pl.read_parquet(getattr(_unpacked(_chain(connection, vintage)), name))


def drop(connection: Connection, before: datetime) -> int:
    """The newest is always kept, so that no id is ever used twice."""
    newest = connection.scalar(select(func.max(vintages.c.id))) or 0
    is_old = (vintages.c.made < int(before.timestamp())) & (vintages.c.id < newest)
    old = select(vintages.c.id).where(is_old).correlate(None)
    for orphan in connection.scalars(select(vintages.c.id).where(~is_old, vintages.c.previous.in_(old))).all():
        whole = _packed(_unpacked(_chain(connection, orphan)), _Contents())
        connection.execute(update(vintages).filter_by(id=orphan).values(previous=None, **whole))
    return connection.execute(delete(vintages).where(is_old)).rowcount


def _parquet(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_parquet(buffer, compression="uncompressed", statistics=False)
    return buffer.getvalue()


def _chain(connection: Connection, vintage: int) -> list[Row[Any]]:
    """From the last whole vintage of its subject to this one."""
    own = connection.execute(select(*vintages.c["subject", "as_of"]).filter_by(id=vintage)).one()
    earlier = select(vintages).filter_by(subject=own.subject, as_of=own.as_of).where(vintages.c.id <= vintage)
    whole = earlier.with_only_columns(vintages.c.id).where(vintages.c.previous.is_(None))
    first = connection.scalar(whole.order_by(vintages.c.id.desc()).limit(1))
    return list(connection.execute(earlier.where(vintages.c.id >= first).order_by(vintages.c.id)))


def _packed(contents: _Contents, before: _Contents) -> dict[str, Any]:
    def pack(new: bytes, old: bytes) -> bytes:
        return zstd.compress(new, level=9, zstd_dict=_dictionary(old))

    return {
        "settings": None if contents.settings == before.settings else contents.settings,
        "series": pack(contents.series, before.series),
        "parameters": pack(contents.parameters, before.parameters),
    }


def _unpacked(chain: list[Row[Any]]) -> _Contents:
    def unpack(stored: bytes, old: bytes) -> bytes:
        if stored.startswith(_PARQUET_MARK):  # as in stores of format 0004
            return stored
        return zstd.decompress(stored, zstd_dict=_dictionary(old))

    contents = _Contents()
    for row in chain:
        contents = _Contents(
            row.settings or contents.settings,
            unpack(row.series, contents.series),
            unpack(row.parameters, contents.parameters),
        )
    return contents


def _dictionary(old: bytes) -> zstd.ZstdDict | None:
    return zstd.ZstdDict(old, is_raw=True) if old else None
