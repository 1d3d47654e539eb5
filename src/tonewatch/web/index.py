"""A fitted index as the pages need it, and the parameters that choose one."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any, Literal

import polars as pl
from fastapi import Depends, Query

from tonewatch.core.errors import InputError, NotEnoughDataError
from tonewatch.model.fit import Fit
from tonewatch.monitor import Monitor
from tonewatch.pipeline.publish.reporting import source_line
from tonewatch.report import charts, wording
from tonewatch.report.events import no_events, numbered_events, with_leading
from tonewatch.report.figures import series_rows
from tonewatch.web.access import StoreAccess
from tonewatch.web.downloads import Chart
from tonewatch.web.overlays import event_notes
from tonewatch.web.pages import Name, Page
from tonewatch.web.rendering import series_title

_CARD_KEY = "Points are each window's mean, lines are smoothed, and shading is the 90% band. Bars are volume."
_REAL_TIME_KEY = "Dashed lines are each level as it seemed at the time."


class Index:
    def __init__(self, monitor: Monitor, **view: Any) -> None:
        self.fit, self.provenance = monitor.preview(**view)
        self.events = numbered_events([("", self.fit)])
        self.rows = series_rows(self.fit, events=self.events)
        self.made = datetime.now(UTC)
        self.windows = self.fit.windows
        self.change = lru_cache(maxsize=64)(self.fit.change)
        self.source = f"Source: Tonewatch, from {source_line(self.provenance, self.fit)}."

    def check_topic(self, topic: str) -> str:
        """By default the first."""
        if topic in self.fit.left_out:
            raise NotEnoughDataError(f"The topic {topic!r} has no series yet, as {self.fit.left_out[topic]}.")
        if topic and topic not in self.fit.topics:
            raise InputError(f"There is no topic {topic!r}. The index has {', '.join(self.fit.topics)}.")
        return topic or self.fit.topics[0]

    def between(self, since: str, until: str) -> Fit:
        try:
            return self.fit.between(since or None, until or None)
        except NotEnoughDataError as error:  # the days are wrong, and waiting will not help
            raise InputError(str(error)) from None

    def shown(self, since: str, until: str, topic: str | None) -> Page:
        """The charts and tables of a date range, for one topic or for all. The fit is the same for every range."""
        fit = self.fit
        realtime = fit.realtime is not None
        topics = fit.topics if topic is None else [self.check_topic(topic)]
        windows = self.between(since, until).windows.to_list()
        within = pl.col("window").is_between(windows[0], windows[-1])
        is_chosen = pl.col("topic").is_in(topics)
        events = self.events.filter(is_chosen, pl.col("until") >= windows[0], pl.col("since") <= windows[-1])
        rows = self.rows.filter(is_chosen, within)
        card = charts.topic_card(charts.TimeAxis.of(fit.readings, len(windows)), realtime_band=realtime)
        tables = {
            "events": with_leading(events),
            "series": fit.series.filter(is_chosen, within),
            "changes": self._changes(windows).filter(is_chosen),
            "marks": fit.marks.filter(within),
        }
        context = {
            "index": self,
            "fit": fit,
            "shown_topics": topics,
            "windows": windows,
            "realtime": realtime,
            "headline": wording.headline(fit),
            "summaries": {summary.topic: summary for summary in wording.topic_summaries(fit)},
            "no_events": no_events(fit),
            "scoring_status": wording.scoring_status(self.provenance),
            "rows": rows,
            "latest": {row["topic"]: row for row in rows.filter(window=windows[-1]).to_dicts()},
            "card": card,
        }
        return Page(tables, context, {name: self._chart(name, card, rows, tables) for name in topics})

    def _chart(self, topic: str, card: charts.Spec, rows: pl.DataFrame, tables: dict[str, pl.DataFrame]) -> Chart:
        fit = self.fit
        panels = [panel for panel in card["vconcat"] if fit.has_attention or panel.get("name") != "attention"]
        key = _CARD_KEY if fit.realtime is None else f"{_CARD_KEY} {_REAL_TIME_KEY}"
        notes = [self.provenance.subject, f"{self.source} {key}", *event_notes(tables["events"].filter(topic=topic))]
        title = f"{series_title(topic)}: tone{' and attention' if fit.has_attention else ''} by {fit.readings.noun}"
        numbers = tables["series"].filter(topic=topic)
        return Chart(title, card | {"vconcat": panels}, rows.filter(topic=topic), numbers, notes)

    def _changes(self, windows: list[Any]) -> pl.DataFrame:
        """Into the last window shown: from the one before it, and from the first."""
        earlier = self.windows.filter(self.windows < windows[-1]).tail(1).to_list()
        first = windows[:1] if len(windows) > 1 else []
        starts = dict.fromkeys([*earlier, *first])
        if starts:
            moves = pl.concat(self.change(start, windows[-1]) for start in starts)
        else:  # only the first window is shown
            moves = self.change(None, None).clear()
        return moves.with_columns(credible=pl.col("moved") & ((pl.col("lower") > 0) | (pl.col("upper") < 0)))


@dataclass(frozen=True)
class Choice:
    window: Annotated[Literal["", "day", "week", "month"], Query(description="Default: the store's own.")] = ""
    mode: Annotated[Literal["smoothed", "realtime"], Query(description="realtime refits at every window.")] = "smoothed"
    overall: Annotated[bool, Query(description="One series for all headlines, in place of the topics.")] = False
    group: Name = ""

    @property
    def realtime(self) -> bool:
        return self.mode == "realtime"

    @property
    def settings(self) -> dict[str, Any]:
        return {"window": self.window} if self.window else {}

    def view(self, query: str = "") -> dict[str, Any]:
        return {"overall": self.overall, "group": self.group or None, "query": query or None}

    def index(self, access: StoreAccess, query: str = "") -> Index:
        view = self.view(query) | {"realtime": self.realtime}
        key = "index", *view.values()
        if query or self.realtime:
            index = access.work(key, lambda monitor, **limit: Index(monitor, **view, **limit), **self.settings)
        else:
            index = access.read(key, lambda monitor: Index(monitor, **view), **self.settings)
        cautions = [f"{query}: {note}" if query else note for note in wording.cautions(index.fit)]
        access.notes += [note for note in cautions if note not in access.notes]
        return index

    def shown(self, access: StoreAccess, since: str, until: str, query: str = "", topic: str | None = None) -> Page:
        index = self.index(access, query)
        key = "shown", self, query, topic, since, until
        page = access.read(key, lambda _: index.shown(since, until, topic), index.made)
        return Page(dict(page.tables), dict(page.context), page.charts)  # a view adds to it


Chosen = Annotated[Choice, Depends()]
