"""Which of a store's series is wanted, and as of when."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from tonewatch.core.calendar import Day, parse_day
from tonewatch.core.errors import InputError
from tonewatch.pipeline.index.samples import Selection
from tonewatch.settings import Settings
from tonewatch.store.search import Query


@dataclass(frozen=True, kw_only=True)
class View:
    """By default the topics, from all that is known. A `query` is a saved one's name, any phrase, or a `Query`.

    A `panel` is several such queries, or `True` for all that are saved, as the topics of one fit.
    """

    as_of: Day | None = None
    realtime: bool = False
    overall: bool = False
    group: str | None = None
    query: str | Query | None = None
    panel: Sequence[str | Query] | bool = False
    # The days to show. The fit is the same whatever they are.
    since: Day | None = None
    until: Day | None = None

    def check(self, settings: Settings) -> None:
        calendar = settings.method.calendar
        calendar.period(self.since, self.until)
        if self.as_of is not None:
            calendar.start_of(self.as_of)
        group_outlets(settings, self.group)
        if self.panel is False:
            return
        if self.query or self.overall:
            raise InputError("A panel names its own queries, so it goes without `query` and `overall`.")
        if self.panel is not True and not self.panel_queries:
            raise InputError("A panel is a list of queries, or True for all that are saved.")

    @property
    def panel_queries(self) -> list[str | Query]:
        """Those that are named."""
        return list(self.panel) if isinstance(self.panel, list | tuple) else []

    def selection(self, settings: Settings) -> Selection:
        return Selection(self.overall, group_outlets(settings, self.group))

    @property
    def as_of_day(self) -> date | None:
        return None if self.as_of is None else parse_day(self.as_of)

    @property
    def is_whole_index(self) -> bool:
        return not (self.query or self.panel or self.overall or self.group)

    @property
    def _query_name(self) -> str | None:
        return self.query.name if isinstance(self.query, Query) else self.query

    @property
    def subject(self) -> str:
        """The name under which its vintages are kept."""
        what = "overall" if self.overall else "topics"
        if self.panel:
            what = "panel"
        if self.query:
            what = f"query {self._query_name}"
        return f"{what}, group {self.group}" if self.group else what

    @property
    def description(self) -> str:
        """What the numbers are the tone of, where that is not the topics of all the news."""
        source = f" from the outlets of the group {self.group}" if self.group else ""
        if isinstance(self.query, Query) and self.query.towards:
            return f"Tone towards {self.query.name}, in headlines{source} that mention it."
        if self.query:
            return f"The tone of headlines{source} that mention {self._query_name}, not tone towards it."
        if self.overall:
            return f"The tone of all headlines{source}, of any topic."
        return f"Headlines{source}." if self.group else ""


def group_outlets(settings: Settings, group: str | None) -> tuple[str, ...] | None:
    if group is None:
        return None
    if group not in settings.groups:
        raise InputError(f"There is no group {group!r}. Name its outlets under [groups] in tonewatch.toml.")
    return tuple(sorted({name.lower() for name in settings.groups[group]}))
