"""A fitted index as the pages need it, and the parameters that choose one."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any, Literal

import polars as pl
from fastapi import Depends, Query

from tonewatch.core.errors import InputError, NotEnoughDataError
from tonewatch.monitor import Monitor
from tonewatch.report import charts, wording
from tonewatch.report.events import no_events, numbered_events, with_leading
from tonewatch.report.figures import series_rows
from tonewatch.web.access import StoreAccess
from tonewatch.web.pages import Name


class Index:
    def __init__(self, monitor: Monitor, **view: Any) -> None:
        self.fit, self.provenance = monitor.preview(**view)
        self.events = numbered_events([("", self.fit)])
        self.rows = series_rows(self.fit, events=self.events)
        self.made = datetime.now(UTC)
        self.groups = list(monitor.settings.groups)
        self.windows = self.fit.windows
        self.change = lru_cache(maxsize=64)(self.fit.change)

    def shown(self, since: str, until: str, *, realtime: bool) -> tuple[dict[str, pl.DataFrame], dict[str, Any]]:
        """The tables and context of the charts for a date range. The fit is the same for every range."""
        fit = self.fit
        try:
            windows = fit.between(since or None, until or None).windows.to_list()
        except NotEnoughDataError as error:  # the days are wrong, and waiting will not help
            raise InputError(str(error)) from None
        within = pl.col("window").is_between(windows[0], windows[-1])
        events = self.events.filter(pl.col("until") >= windows[0], pl.col("since") <= windows[-1])
        tables = {
            "events": with_leading(events),
            "series": fit.series.filter(within),
            "changes": self._changes(windows),
            "marks": fit.marks.filter(within),
        }
        return tables, {
            "index": self,
            "fit": fit,
            "windows": windows,
            "realtime": realtime,
            "headline": wording.headline(fit),
            "no_events": no_events(fit),
            "scoring_status": wording.scoring_status(self.provenance),
            "rows": self.rows.filter(within),
            "latest": {row["topic"]: row for row in self.rows.filter(window=windows[-1]).to_dicts()},
            "card": charts.topic_card(charts.TimeAxis.of(fit.readings, len(windows)), realtime_band=realtime),
        }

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

    def index(self, access: StoreAccess, query: str = "") -> Index:
        view = {"realtime": self.realtime, "overall": self.overall, "group": self.group or None, "query": query or None}
        key = "index", *view.values()
        if query or self.realtime:
            index = access.work(key, lambda monitor, **limit: Index(monitor, **view, **limit), **self.settings)
        else:
            index = access.read(key, lambda monitor: Index(monitor, **view), **self.settings)
        access.notes += wording.cautions(index.fit)
        return index


Chosen = Annotated[Choice, Depends()]
