"""Which days have changed. Whatever alters an article or a score says so here, so that later work can skip the rest."""

from datetime import date

import polars as pl
from sqlalchemy import ColumnElement, Connection, func, select, update

from tonewatch.core.calendar import Calendar
from tonewatch.store.frames import insert_rows, instants, read_frame
from tonewatch.store.schema.collecting import articles
from tonewatch.store.schema.publishing import days

SECONDS_A_DAY = 86_400
# Earlier dates are a program's zero, and beyond the calendar's reach.
_FIRST_DAY = (date(1000, 1, 1) - date(1970, 1, 1)).days


def newest_version(connection: Connection) -> int:
    return connection.scalar(select(func.max(days.c.version))) or 0


def mark_changed(connection: Connection, published: pl.Series) -> None:
    """For articles that were published at these Unix times."""
    changed = (published // SECONDS_A_DAY).unique().to_frame("day")
    insert_rows(connection, days, changed.with_columns(version=newest_version(connection) + 1), replace=True)


def mark_changed_where(connection: Connection, condition: ColumnElement[bool]) -> None:
    """For the stored articles that meet a condition, so call it before they are moved or deleted."""
    mark_changed(connection, read_frame(connection, select(articles.c.published).where(condition))["published"])


def mark_all_changed(connection: Connection) -> None:
    connection.execute(update(days).values(version=newest_version(connection) + 1))


def window_versions(connection: Connection, calendar: Calendar) -> dict[date, str]:
    """In order, the windows that may hold articles, each with a stamp that changes whenever its contents do."""
    changed = read_frame(connection, select(days).where(days.c.day >= _FIRST_DAY))
    first_second = pl.col("day") * SECONDS_A_DAY
    # A day in UTC can straddle two local windows.
    ends = pl.concat(changed.select("version", end=first_second + offset) for offset in (0, SECONDS_A_DAY - 1))
    windows = ends.with_columns(instants("end")).group_by(calendar.window_of(pl.col("end")))
    return dict(windows.agg(pl.col("version").max().cast(pl.String)).sort("window").rows())
