"""Readings on an even grid of windows, and how a window table becomes them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tonewatch.core.calendar import Day, Step, parse_day
from tonewatch.core.compiled import Array
from tonewatch.core.errors import InputError, NotEnoughDataError
from tonewatch.model.adjust.sums import Sums
from tonewatch.model.attention import Attention
from tonewatch.model.method import check_size
from tonewatch.model.panel import Panel

SHARES = ("scored_share", "effective_outlets", "coverage_share", "unmatched_share")


class ArticleBasis(NamedTuple):
    """How readings were made from articles."""

    sums: Sums
    mix: pl.DataFrame | None  # topic, outlet_key, share; None for the data's own
    adjustments: pl.DataFrame  # day, outlet_key, topic, the reach on a weight and the shift in a score
    has_outlets: bool


@dataclass(frozen=True)
class Readings:
    """The paper's raw `y` and `n`, beside the panel that the model sees. Arrays are (windows, topics)."""

    windows: pl.DataFrame  # window, complete, and for articles their count
    step: Step | None  # None where windows are numbered, not dated
    topics: list[str]
    y: Array
    n: Array
    panel: Panel
    shares: Mapping[str, Array]  # those of SHARES that are known
    basis: ArticleBasis | None = None  # None for a window table
    attention: Attention | None = None  # likewise

    @property
    def from_articles(self) -> bool:
        return self.basis is not None

    @property
    def is_estimated(self) -> NDArray[np.bool_]:
        """Where the quick reader stands in for the full model on some of the articles."""
        if "read_share" not in self.shares:
            return np.zeros(self.n.shape, bool)
        return np.asarray(self.shares["read_share"] > self.shares["scored_share"])

    @property
    def has_news(self) -> NDArray[np.bool_]:
        """By either reader. `n` is the full model's alone."""
        return np.asarray((self.n > 0) | (self.panel.n > 0))

    @property
    def last_day(self) -> date | int:
        """The last day of the last window, or that window's number."""
        return self.last_day_of(self.windows["window"][-1])

    def last_day_of(self, window: date) -> date | int:
        return self.step.after(window) - timedelta(1) if self.step else window

    @property
    def noun(self) -> str:
        return self.step.noun if self.step else "window"

    def first(self, count: int) -> "Readings":
        shares = {name: values[:count] for name, values in self.shares.items()}
        return replace(
            self,
            windows=self.windows.head(count),
            y=self.y[:count],
            n=self.n[:count],
            panel=self.panel.first(count),
            shares=shares,
            attention=self.attention.first(count) if self.attention else None,
        )

    def position(self, day: Day | int) -> int:
        """Of the window that holds a day or has a number."""
        wanted = self._parse(day)
        windows = self.windows["window"]
        if not windows[0] <= wanted <= self.last_day:
            raise InputError(f"{day} is outside the index, which runs from {windows[0]} to {self.last_day}.")
        return int((windows <= wanted).sum()) - 1

    def overlapping(self, since: Day | int | None, until: Day | int | None) -> slice:
        """The windows that hold any of these days or numbers. Either end may be open, or beyond the index."""
        first_day = self.windows["window"][0]
        first = first_day if since is None else self._parse(since)
        last = self.last_day if until is None else self._parse(until)
        if since is not None and until is not None and last < first:
            raise InputError(f"The period ends ({until}) before it begins ({since}).")
        if last < first_day or first > self.last_day:
            raise NotEnoughDataError(f"The index runs from {first_day} to {self.last_day}, outside those days.")
        return slice(self.position(max(first, first_day)), self.position(min(last, self.last_day)) + 1)

    def _parse(self, day: Day | int) -> Any:
        """A date, or a number where windows are numbered."""
        if self.step:
            return parse_day(str(day))
        if not str(day).lstrip("-").isdecimal():
            raise InputError(f"{day} is outside the index, whose windows are numbered.")
        return int(str(day))

    def fittable(self) -> tuple["Readings", dict[str, str]]:
        """The topics that can be fitted, and why each other one cannot."""
        observed = self.has_news
        active = int(observed.any(axis=1).sum())
        if active < 2:
            found = f"All the scored news falls in one {self.noun}" if active else "No window has any scored news"
            raise NotEnoughDataError(
                f"{found}, and an index needs at least two. Add or score more articles, or use shorter windows."
            )
        needed = max(2, min(20, math.ceil(active / 3)))
        left_out = {}
        varying = self.panel.varies() & (Panel.of(self.y, self.n).varies() | self.is_estimated.any(axis=0))
        for topic, count, varies in zip(self.topics, observed.sum(axis=0), varying, strict=True):
            if count < needed:
                left_out[topic] = f"too sparse: it has news in {count} of {active} {self.noun}s, and needs {needed}"
            elif not varies:
                left_out[topic] = "constant: its tone never varies, so its noise cannot be estimated"
        keep = np.array([topic not in left_out for topic in self.topics])
        if not keep.any():
            reasons = "; ".join(f"{topic} is {reason}" for topic, reason in list(left_out.items())[:10])
            raise NotEnoughDataError(f"No topic can be fitted. {reasons}.")
        kept = replace(
            self,
            topics=[topic for topic in self.topics if topic not in left_out],
            y=self.y[:, keep],
            n=self.n[:, keep],
            shares={name: values[:, keep] for name, values in self.shares.items()},
            panel=self.panel.select(keep),
            attention=self.attention.select(keep) if self.attention else None,
        )
        return kept, left_out


class Cells:
    """Where each row of a table falls in the (windows, topics) grid."""

    def __init__(self, rows: pl.DataFrame, grid: pl.Series, topics: list[str]) -> None:
        check_size(len(grid), len(topics))
        self.shape = (len(grid), len(topics))
        self.topic = rows["topic"].cast(pl.Enum(topics)).to_physical().to_numpy().astype(np.intp)
        self.window = np.searchsorted(grid.to_numpy(), rows["window"].to_numpy())
        self.index = self.window * len(topics) + self.topic

    @cached_property
    def rows_by_topic(self) -> list[NDArray[np.integer]]:
        ends = np.bincount(self.topic, minlength=self.shape[1]).cumsum()
        return list(np.split(np.argsort(self.topic.astype(np.int16), kind="stable"), ends[:-1]))

    def sum(self, values: Array) -> Array:
        """In row order, unlike a threaded group-by, so that a seed always gives the same digits."""
        return np.bincount(self.index, values, math.prod(self.shape)).astype(float).reshape(self.shape)

    def spread(self, values: Array, missing: float) -> Array:
        grid = np.full(self.shape, missing)
        grid.flat[self.index] = values
        return grid


def from_window_table(table: pl.DataFrame, step: Step | None, today: date) -> Readings:
    """`window, topic, y, n` as it stands, with missing windows filled in. Dated windows settle their own step."""
    labels = table["window"]
    if labels.dtype == pl.Date and (labels == labels.dt.month_end()).all():  # as pandas labels months
        table = table.with_columns(labels.dt.month_start())
    starts = table["window"].unique().sort()
    if starts.dtype == pl.Date:
        step = step or _infer_step(starts)
        grid = step.grid(starts[0], starts[-1])
        finished = step.after(starts[-1]) <= today
        if (stray := starts.filter(~starts.is_in(grid.implode()))).len():
            raise InputError(f"Window {stray[0]} is not a whole number of {step.noun}s after {starts[0]}.")
    else:
        check_size(starts[-1] - starts[0] + 1, 1)
        step = None
        grid = pl.int_range(starts[0], starts[-1] + 1, eager=True).alias("window")
        finished = True
    topics = table["topic"].unique().sort().to_list()
    cells = Cells(table, grid, topics)
    y, n = (cells.spread(table[column].fill_null(0.0).to_numpy(), missing=0.0) for column in ("y", "n"))
    windows = pl.DataFrame({"window": grid, "complete": (grid < starts[-1]) | finished})
    return Readings(windows, step, topics, y, n, Panel.of(y, n), {})


def _infer_step(starts: pl.Series) -> Step:
    if len(starts) == 1:
        raise NotEnoughDataError(f"The table has one window, {starts[0]}, and an index needs at least two.")
    monthly = starts.dt.day().n_unique() == 1
    position = starts.dt.year() * 12 + starts.dt.month() if monthly else starts.cast(pl.Int32)
    gaps: NDArray[np.integer] = np.diff(position.to_numpy())
    count = int(np.gcd.reduce(gaps))
    if count < gaps.min():
        usual = np.bincount(gaps).argmax()
        odd = int(np.argmax(gaps % usual > 0))
        raise InputError(
            f"The windows are not evenly spaced: {starts[odd + 1]} follows {starts[odd]}, but most are {usual} "
            f"{'months' if monthly else 'days'} apart. Mend the date, or give the window's length with --window."
        )
    return Step(count, in_months=monthly)
