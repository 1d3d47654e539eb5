"""The series that have been reported, exactly as they were."""

from dataclasses import dataclass

import polars as pl

from tonewatch.core.calendar import Calendar, Day
from tonewatch.core.errors import InputError
from tonewatch.store import vintages
from tonewatch.store.database import Database


@dataclass(frozen=True)
class Vintages:
    """The series that a store has reported."""

    _database: Database
    _calendar: Calendar

    def all(self) -> pl.DataFrame:
        """`id, made, subject, as_of, settings`, the last as JSON."""
        with self._database.transaction() as connection:
            return vintages.listed(connection)

    def table(self, vintage: int | Day, table: str = "series", subject: str = "topics") -> pl.DataFrame:
        """By id, or the last one of the subject that was reported by the end of a day."""
        if table not in ("series", "parameters"):
            raise InputError("A vintage holds the series and the parameters.")
        if str(vintage).isdecimal():
            chosen = self.all().filter(pl.col("id").cast(pl.String) == str(vintage))
        else:
            period = self._calendar.period(None, str(vintage))
            chosen = self.all().filter(period.holds(pl.col("made")), pl.col("as_of").is_null(), subject=subject)
        if chosen.is_empty():
            raise InputError(f"There is no vintage {vintage} of the {subject}. `tonewatch vintages` lists them.")
        with self._database.transaction() as connection:
            return vintages.table(connection, chosen["id"][-1], table)

    def drop(self, before: Day) -> int:
        """Delete those made before a day, and count them."""
        with self._database.transaction(write=True) as connection:
            return vintages.drop(connection, self._calendar.start_of(before))
