"""What was known when: the readings as of any moment, and the real-time series that follows from them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from typing import Protocol

import numpy as np
import polars as pl

from tonewatch.core.calendar import Day, parse_day
from tonewatch.core.compiled import Array
from tonewatch.core.errors import InputError, NotEnoughDataError, TonewatchWarning
from tonewatch.model.adjust.corrections import from_articles
from tonewatch.model.fit import Fit
from tonewatch.model.inference.diagnostics import mean_and_band
from tonewatch.model.method import Method
from tonewatch.model.readings import Readings, from_window_table


class Evidence(Protocol):
    @property
    def method(self) -> Method: ...

    def readings(self, now: datetime, as_of: date | None) -> Readings:
        """From all that is known, or only from what was before the day `as_of` began."""

    def until(self, whole: Readings, windows: int) -> Readings:
        """The first `windows` of `whole`, from what was known when the last of them ended."""


@dataclass(frozen=True)
class WindowTable:
    table: pl.DataFrame
    method: Method

    def readings(self, now: datetime, as_of: date | None) -> Readings:
        step = self.method.calendar.step if self.method.window else None
        if as_of is None:
            return from_window_table(self.table, step, now.date())
        if self.table["window"].dtype != pl.Date:
            raise InputError("An as-of date needs dated windows, and these are numbered.")
        if (begun := self.table.filter(pl.col("window") < as_of)).is_empty():
            raise NotEnoughDataError(f"No window begins before {as_of}.")
        readings = from_window_table(begun, step, as_of)
        # A table's last mean may hold news from after the date.
        return self.until(readings, int(readings.windows["complete"].sum()))

    def until(self, whole: Readings, windows: int) -> Readings:
        return whole.first(windows)


@dataclass(frozen=True)
class Articles:
    """`rows` are scored articles, and `timeline` dates every article, scored or not. Both may say when each was
    `known`, which otherwise is when it was published. `mix_known` is when their `reference_share` was."""

    rows: pl.DataFrame
    timeline: pl.DataFrame
    topics: list[str] | None
    method: Method
    mix_known: datetime | None = None
    # For a query: the number of articles in all, in each of these windows.
    count_all: Callable[[pl.Series], pl.Series] | None = None
    through: datetime | None = None  # for a query: the newest article of all

    def readings(self, now: datetime, as_of: date | None) -> Readings:
        calendar, moment = self.method.calendar, self.method.calendar.start_of(as_of) if as_of else None
        timeline = self.timeline.filter(known_before(self.timeline, moment)) if moment else self.timeline
        if timeline.is_empty():
            raise NotEnoughDataError(f"No article was known before {as_of}.")
        windows = calendar.windows(timeline["published"], min(now, moment or now), self.through)
        if self.count_all:
            windows = windows.with_columns(part=(pl.col("articles") / self.count_all(windows["window"])).fill_nan(None))
        return self._on(windows, moment)

    def until(self, whole: Readings, windows: int) -> Readings:
        grid = whole.windows.head(windows)
        end = self.method.calendar.end_of(grid["window"][-1])
        first = self.timeline.filter(known_before(self.timeline, end)).select(pl.col("published").min())
        if first.item() is None:
            raise NotEnoughDataError("Nothing was known yet.")
        start = first.select(self.method.calendar.window_of(pl.col("published"))).item()
        return self._on(grid.filter(pl.col("window") >= start), end)

    def _on(self, windows: pl.DataFrame, moment: datetime | None) -> Readings:
        rows = self.rows.filter(known_before(self.rows, moment)) if moment else self.rows
        if moment and not (self.mix_known and self.mix_known <= moment):
            rows = rows.drop("reference_share", strict=False)
        if rows.is_empty():
            raise NotEnoughDataError("No article of that time has been scored.")
        return from_articles(rows, windows, sorted(self.topics or rows["topic"].unique()), self.method)


def known_before(rows: pl.DataFrame, moment: datetime) -> pl.Expr:
    times = [pl.col(name) for name in ("published", "known") if name in rows]
    return pl.max_horizontal(times) < moment.astimezone(UTC)


def fit_evidence(evidence: Evidence, now: datetime, as_of: Day | None = None, *, realtime: bool = False) -> Fit:
    day = None if as_of is None else parse_day(as_of)
    fit = replace(Fit.of(evidence.readings(now, day), evidence.method), as_of=day)
    return replace(fit, realtime=_realtime(evidence, fit)) if realtime else fit


def _realtime(evidence: Evidence, fit: Fit) -> Array:
    """(mean, lower, upper) by window and topic: the last level of a whole new fit at the end of each window."""
    count = len(fit.readings.windows)
    summary, unconverged = np.full((3, count, len(fit.topics)), np.nan), 0
    # The last window has nothing later to leave out, unless its news was seen late.
    last_is_known = fit.as_of is not None or not fit.readings.windows["complete"][-1]
    for window in range(1, count):
        try:
            with warnings.catch_warnings(action="ignore", category=TonewatchWarning):  # the whole fit has said it
                whole = window == count - 1 and last_is_known
                then = fit if whole else Fit.of(evidence.until(fit.every_topic, window + 1), evidence.method)
        except NotEnoughDataError:
            continue
        unconverged += not then.converged
        for position, topic in enumerate(then.topics):
            if topic in fit.topics:
                summary[:, window, fit.topics.index(topic)] = mean_and_band(then.posterior.states(position)[-1:])[:, 0]
    if unconverged:
        warnings.warn(f"{unconverged} of the real-time fits did not converge; try more draws.", TonewatchWarning, 4)
    return summary
