"""Which days have changed. Whatever alters an article or a score says so here, so that later work can skip the rest."""

import polars as pl
from sqlalchemy import ColumnElement, Connection, func, select

from tonewatch.store.frames import insert_rows, read_frame
from tonewatch.store.schema.collecting import articles
from tonewatch.store.schema.publishing import days

SECONDS_A_DAY = 86_400


def newest_version(connection: Connection) -> int:
    return connection.scalar(select(func.max(days.c.version))) or 0


def mark_changed(connection: Connection, published: pl.Series) -> None:
    """For articles that were published at these Unix times."""
    changed = (published // SECONDS_A_DAY).unique().to_frame("day")
    insert_rows(connection, days, changed.with_columns(version=newest_version(connection) + 1), replace=True)


def mark_changed_where(connection: Connection, condition: ColumnElement[bool]) -> None:
    """For the stored articles that meet a condition, so call it before they are moved or deleted."""
    mark_changed(connection, read_frame(connection, select(articles.c.published).where(condition))["published"])
