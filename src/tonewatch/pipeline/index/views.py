"""Which of a store's series is wanted, and as of when."""

from dataclasses import dataclass

from tonewatch.core.calendar import Day
from tonewatch.core.errors import InputError
from tonewatch.settings import Settings
from tonewatch.store.search import Query


@dataclass(frozen=True, kw_only=True)
class View:
    """By default the topics, from all that is known. A `query` is a saved one's name, any phrase, or a `Query`."""

    as_of: Day | None = None
    realtime: bool = False
    overall: bool = False
    group: str | None = None
    query: str | Query | None = None

    def check(self, settings: Settings) -> None:
        if self.as_of is not None:
            settings.method.calendar.start_of(self.as_of)
        if self.group is not None and self.group not in settings.groups:
            raise InputError(f"There is no group {self.group!r}. Name its outlets under [groups] in tonewatch.toml.")

    @property
    def subject(self) -> str:
        name = self.query.name if isinstance(self.query, Query) else self.query
        what = f"query {name}" if name else "overall" if self.overall else "topics"
        return f"{what}, group {self.group}" if self.group else what

    @property
    def description(self) -> str:
        """What the numbers are the tone of, where that is not the topics of all the news."""
        name = self.query.name if isinstance(self.query, Query) else self.query
        source = f" from the outlets of the group {self.group}" if self.group else ""
        if name:
            return f"The tone of headlines{source} that mention {name}, not tone towards it."
        return f"The tone of all headlines{source}, of any topic." if self.overall else source and f"Headlines{source}."
