"""A store with its settings, and the models that it has pinned: what every stage of the pipeline works on."""

from dataclasses import dataclass, field

import polars as pl
from sqlalchemy import Connection

from tonewatch.core.budget import Budget
from tonewatch.core.errors import NotEnoughDataError
from tonewatch.pipeline.score.plan import Plan, chosen_models
from tonewatch.pipeline.score.sheet import Sheet
from tonewatch.scoring import hub
from tonewatch.scoring.questions import is_ready_made
from tonewatch.settings import Settings
from tonewatch.store import scores, search
from tonewatch.store.database import Database
from tonewatch.store.scores import Pin
from tonewatch.store.search import Query


@dataclass
class Workspace:
    database: Database
    settings: Settings
    # Models that were found, and are pinned once they have loaded and passed their check.
    _found: dict[str, Pin] = field(default_factory=dict)

    def plan(self, connection: Connection) -> Plan:
        return Plan.of(self.settings, self._found | scores.pinned(connection), scores.asked(connection))

    def sheet(self) -> Sheet:
        with self.database.transaction() as connection:
            return Sheet.read(connection, self.plan(connection), self.settings.method.calendar)

    def saved_queries(self) -> list[Query]:
        with self.database.transaction() as connection:
            return search.saved(connection)

    def query(self, query: str | Query) -> Query:
        """A saved query by its name, or else that phrase."""
        if isinstance(query, Query):
            return query
        return {saved.name.casefold(): saved for saved in self.saved_queries()}.get(query.casefold()) or Query(query)

    def of_group(self, rows: pl.DataFrame, group: str | None) -> pl.DataFrame:
        if group is None:
            return rows
        wanted = {name.casefold() for name in self.settings.groups.get(group, ())}
        names = [name for name in rows["outlet"].unique() if name.casefold() in wanted]
        if not names:
            raise NotEnoughDataError(f"No outlet of the group {group!r} has such news.")
        return rows.filter(pl.col("outlet").is_in(names))

    def find_models(self, budget: Budget) -> None:
        """Settle the revisions of the tone and topic models, downloading those that the store has not used yet."""
        with self.database.transaction() as connection:
            pins = self._found | scores.pinned(connection)
        for name in chosen_models(self.settings):
            if name and name not in pins and not is_ready_made(name):
                self.files(name, budget)

    def files(self, name: str, budget: Budget) -> hub.ModelFiles:
        with self.database.transaction() as connection:
            pin = (self._found | scores.pinned(connection)).get(name)
        with budget.paused():
            files = hub.locate(name, pin.revision if pin else None)
        self._found[name] = Pin(name, files.revision, files.kind)
        return files

    def pin(self, name: str) -> None:
        with self.database.transaction(write=True) as connection:
            if name not in scores.pinned(connection):
                scores.pin(connection, self._found[name])
