"""From scored articles or a window table to readings on an even grid."""

import math
from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tonewatch.errors import InputError, NotEnoughDataError
from tonewatch.model.kernels.compiled import Array
from tonewatch.model.method import Method, check_size
from tonewatch.model.panel import Panel
from tonewatch.model.periods import Step
from tonewatch.model.weekday import weekday_effects

# The spread of articles within windows fixes log(sigma) no more tightly than this: they are not quite independent.
_SIGMA_SLACK = 0.1


@dataclass(frozen=True)
class Readings:
    """The paper's raw `y` and `n`, beside the panel that the model sees. Arrays are (windows, topics)."""

    windows: pl.DataFrame  # window, complete, and for articles their count
    step: Step | None  # None where windows are numbered, not dated
    topics: list[str]
    y: Array
    n: Array
    scored_share: Array
    unmatched_share: Array  # of the relevance mass, where a word list gave no tone
    panel: Panel

    @property
    def from_articles(self) -> bool:
        return "articles" in self.windows

    @property
    def last_day(self) -> date | int:
        """The last day of the last window, or that window's number."""
        last: date = self.windows["window"][-1]
        return self.step.after(last) - timedelta(1) if self.step else last

    @property
    def noun(self) -> str:
        return self.step.noun if self.step else "window"

    def fittable(self) -> tuple["Readings", dict[str, str]]:
        """The topics that can be fitted, and why each other one cannot."""
        observed = self.n > 0
        active = int(observed.any(axis=1).sum())
        if active < 2:
            found = f"All the scored news falls in one {self.noun}" if active else "No window has any scored news"
            raise NotEnoughDataError(
                f"{found}, and an index needs at least two. Add or score more articles, or use shorter windows."
            )
        needed = max(2, min(20, math.ceil(active / 3)))
        left_out = {}
        for topic, count, varies, raw_varies in zip(
            self.topics, observed.sum(axis=0), self.panel.varies(), Panel.of(self.y, self.n).varies(), strict=True
        ):
            if count < needed:
                left_out[topic] = f"too sparse: it has news in {count} of {active} {self.noun}s, and needs {needed}"
            elif not (varies and raw_varies):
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
            scored_share=self.scored_share[:, keep],
            unmatched_share=self.unmatched_share[:, keep],
            panel=self.panel.select(keep),
        )
        return kept, left_out


class _Cells:
    """Where each row of a table falls in the (windows, topics) grid."""

    def __init__(self, rows: pl.DataFrame, grid: pl.Series, topics: list[str]) -> None:
        check_size(len(grid), len(topics))
        self.shape = (len(grid), len(topics))
        self.topic = rows["topic"].cast(pl.Enum(topics)).to_physical().to_numpy().astype(np.intp)
        self.index = np.searchsorted(grid.to_numpy(), rows["window"].to_numpy()) * len(topics) + self.topic

    def sum(self, values: Array) -> Array:
        """In row order, unlike a threaded group-by, so that a seed always gives the same digits."""
        return np.bincount(self.index, values, math.prod(self.shape)).astype(float).reshape(self.shape)

    def spread(self, values: Array, missing: float) -> Array:
        grid = np.full(self.shape, missing)
        grid.flat[self.index] = values
        return grid


def from_articles(articles: pl.DataFrame, windows: pl.DataFrame, topics: list[str], method: Method) -> Readings:
    """Section 2.1.2 of the paper, for `published, score, topic, weight` on `Calendar.windows`.

    Unless the preset is the paper's, the model sees tone without its weekday pattern, the effective number
    of articles for `n`, and the articles' own spread as a measurement of sigma.
    """
    instant, calendar = pl.col("published"), method.calendar
    rows = articles.with_columns(calendar.window_of(instant), day=calendar.local_day(instant).cast(pl.Int32))
    cells = _Cells(rows, windows["window"], topics)
    score, weight = rows["score"].to_numpy(), rows["weight"].to_numpy()
    weight = np.where(weight < method.threshold, 0.0, weight)
    whole, matched = cells.sum(weight), ~np.isnan(score)
    score, weight = np.where(matched, score, 0.0), weight * matched
    n = cells.sum(weight)
    unmatched_share = 1 - n / np.where(whole > 0, whole, np.nan)
    mass = np.where(n > 0, n, np.inf)
    y = cells.sum(weight * score) / mass
    panel = Panel.of(y, n)
    if not method.follows_paper:
        score = score - weekday_effects(rows["day"].to_numpy(), cells.topic, score, weight, len(topics))
        adjusted, mean_weight = cells.sum(weight * score) / mass, cells.sum(weight**2) / mass
        n_effective = n / np.where(n > 0, mean_weight, 1.0)
        squares = cells.sum(weight * (score - adjusted.flat[cells.index]) ** 2).sum(axis=0)
        freedom = (n_effective - (n > 0)).sum(axis=0)
        panel = Panel(adjusted, n_effective, *_measure_sigma(squares, (n - mean_weight).sum(axis=0), freedom))
    scored_share = np.ones(n.shape)
    if "scored_share" in rows:
        scored_share = cells.spread(rows["scored_share"].to_numpy(), missing=0.0)
        scored_share[windows["articles"].to_numpy() == 0] = 1.0
    return Readings(windows, calendar.step, topics, y, n, scored_share, unmatched_share, panel)


def _measure_sigma(squares: Array, mass: Array, freedom: Array) -> tuple[Array, Array]:
    """log(sigma) from the weighted squares within windows, and its precision."""
    known = (freedom >= 2) & (squares > 1e-12 * mass)
    variance = np.divide(squares, mass, out=np.ones_like(mass), where=known)
    return np.log(variance) / 2, np.where(known, 1 / (0.5 / freedom.clip(min=1) + _SIGMA_SLACK**2), 0.0)


def from_window_table(table: pl.DataFrame, step: Step | None, today: date) -> Readings:
    """`window, topic, y, n` as it stands, with missing windows filled in. Dated windows settle their own step."""
    labels = table["window"]
    if labels.dtype == pl.Date and (labels == labels.dt.month_end()).all():  # as pandas labels months
        table = table.with_columns(labels.dt.month_start())
    starts = table["window"].unique().sort()
    if starts.dtype == pl.Date:
        step = step or _infer_step(starts)
        grid, finished = step.grid(starts[0], starts[-1]), step.after(starts[-1]) <= today
        if (stray := starts.filter(~starts.is_in(grid.implode()))).len():
            raise InputError(f"Window {stray[0]} is not a whole number of {step.noun}s after {starts[0]}.")
    else:
        check_size(starts[-1] - starts[0] + 1, 1)
        step, grid, finished = None, pl.int_range(starts[0], starts[-1] + 1, eager=True).alias("window"), True
    topics = table["topic"].unique().sort().to_list()
    cells = _Cells(table, grid, topics)
    y, n = (cells.spread(table[column].fill_null(0.0).to_numpy(), missing=0.0) for column in ("y", "n"))
    windows = pl.DataFrame({"window": grid, "complete": (grid < starts[-1]) | finished})
    unknown = np.full(y.shape, np.nan)
    return Readings(windows, step, topics, y, n, unknown, unknown, Panel.of(y, n))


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
