"""The series that have been reported, exactly as they were."""

from dataclasses import dataclass

import polars as pl

from tonewatch.core.calendar import Day
from tonewatch.core.errors import InputError
from tonewatch.pipeline.score.workspace import Workspace
from tonewatch.store import published


@dataclass(frozen=True)
class Vintages:
    """The series that a store has reported."""

    _workspace: Workspace

    def all(self) -> pl.DataFrame:
        """`id, made, subject, as_of, settings`, the last as JSON."""
        with self._workspace.database.transaction() as connection:
            return published.listed_vintages(connection)

    def table(self, vintage: int | Day, table: str = "series", subject: str = "topics") -> pl.DataFrame:
        """By id, or the last one of the subject that was reported by the end of a day."""
        if table not in ("series", "parameters"):
            raise InputError("A vintage holds the series and the parameters.")
        if str(vintage).isdecimal():
            chosen = self.all().filter(pl.col("id").cast(pl.String) == str(vintage))
        else:
            period = self._workspace.settings.method.calendar.period(None, str(vintage))
            chosen = self.all().filter(period.holds(pl.col("made")), pl.col("as_of").is_null(), subject=subject)
        if chosen.is_empty():
            raise InputError(f"There is no vintage {vintage} of the {subject}. `tonewatch vintages` lists them.")
        with self._workspace.database.transaction() as connection:
            return published.vintage_table(connection, chosen["id"][-1], table)

    def drop(self, before: Day) -> int:
        """Delete those made before a day, and count them."""
        with self._workspace.database.transaction(write=True) as connection:
            return published.drop_vintages(connection, self._workspace.settings.method.calendar.start_of(before))
