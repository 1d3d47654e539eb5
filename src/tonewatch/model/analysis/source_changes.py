"""Outages and changes of source, found in who published when."""

from datetime import date
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from tonewatch.core.compiled import Array
from tonewatch.model.adjust.levels import crossed, ratio
from tonewatch.model.adjust.sums import Sums
from tonewatch.model.readings import Readings

# A change needs an outlet with this share of the news, and a gap that would have held this many articles.
_LARGE_SHARE = 0.05
_MISSED = 12
_SPAN_DAYS = 28
_MOST_OUTLETS = 200
_SCHEMA = {"window": pl.Date, "kind": pl.String, "outlet": pl.String, "text": pl.String}


class SourceChange(NamedTuple):
    window: date
    kind: str
    outlet: str | None
    text: str


def source_changes(readings: Readings, all_news: Sums | None = None) -> pl.DataFrame:
    """`window, kind, outlet, text`. The kinds are outage, silent, joins, stops, grows and shrinks.

    A query's matches say nothing of the sources, so its changes are sought in `all_news`.
    """
    found: list[SourceChange] = []
    if readings.basis and readings.step:
        sums = all_news or readings.basis.sums
        articles = sums.articles
        windows = readings.windows["window"]
        if all_news:
            windows = readings.step.grid(articles.select(pl.min("window")).item(), windows[-1])
            articles = articles.filter(pl.col("window") <= windows[-1])
        found += _outages(articles, windows)
        if readings.basis.has_outlets:
            keys, counts, totals = _large_outlets(articles, windows)
            spellings = sums.outlet_names()
            names = [spellings[key] for key in keys]
            found += _silences(names, counts, totals, windows, readings.step.days)
            found += _changes_of_share(names, counts, totals, windows, readings.step.days)
        found = [change for change in found if change.window >= readings.windows["window"][0]]
    return pl.DataFrame(found, _SCHEMA, orient="row").sort("window", "text")


def _is_gap(counts: Array, lag: int) -> np.ndarray:
    """Where next to nothing came, though plenty did `lag` steps before and after."""
    usual = np.zeros_like(counts)
    usual[lag:-lag] = np.minimum(counts[: -2 * lag], counts[2 * lag :])
    return np.asarray((usual >= _MISSED) & (counts <= 0.05 * usual))


def _outages(articles: pl.DataFrame, windows: pl.Series) -> list[SourceChange]:
    day = articles["day"].cast(pl.Int32).to_numpy()
    counts = np.bincount(day - day.min(), articles["articles"].to_numpy()).astype(float)
    is_outage = _is_gap(counts, 7) | _is_gap(counts, _SPAN_DAYS)  # the second finds outages of over a week
    days = pl.Series(np.flatnonzero(is_outage) + day.min()).cast(pl.Date)
    days_by_window = windows.gather(windows.search_sorted(days, "right") - 1).value_counts()
    return [
        SourceChange(window, "outage", None, f"no news on {count} {'days' if count > 1 else 'day'}")
        for window, count in days_by_window.rows()
    ]


def _large_outlets(articles: pl.DataFrame, windows: pl.Series) -> tuple[pl.Series, Array, Array]:
    """The outlets that are large in some window, their articles (windows, outlets), and everyone's (windows, 1)."""
    size = pl.col("articles")
    sizes = articles.group_by("window", "outlet_key").agg(size.sum())
    large = sizes.filter(size >= _LARGE_SHARE * size.sum().over("window"), size > 1)
    keys = large["outlet_key"].value_counts().sort("count", "outlet_key", descending=True)["outlet_key"]
    keys = keys.head(_MOST_OUTLETS)
    outlet = sizes["outlet_key"].replace_strict(keys, range(len(keys)), default=len(keys), return_dtype=pl.Int64)
    window = windows.search_sorted(sizes["window"]).to_numpy().astype(np.int64)
    counts = crossed(window, outlet.to_numpy(), sizes["articles"].to_numpy(), (len(windows), len(keys) + 1))
    return keys, counts[:, :-1], counts.sum(axis=1, keepdims=True)


def _silences(names: list[str], counts: Array, totals: Array, windows: pl.Series, days: float) -> list[SourceChange]:
    share_while_active = ratio(counts.sum(axis=0), (totals * (counts > 0)).sum(axis=0))
    lag = 7 if days == 1 else 1
    is_silent = _is_gap(counts, lag) & (share_while_active >= _LARGE_SHARE) & (totals >= _MISSED)
    return [
        SourceChange(windows[window], "silent", names[outlet], f"{names[outlet]} is silent")
        for window, outlet in np.argwhere(is_silent).tolist()
    ]


def _changes_of_share(
    names: list[str], counts: Array, totals: Array, windows: pl.Series, days: float
) -> list[SourceChange]:
    """Compares the weeks before each window's start with the weeks after it."""
    span = max(2, round(_SPAN_DAYS / days))
    counts_before, counts_after = _either_side(counts, span)
    totals_before, totals_after = _either_side(totals, span)
    before = ratio(counts_before, totals_before)
    after = ratio(counts_after, totals_after)
    pooled = ratio(counts_before + counts_after, totals_before + totals_after)
    size = ratio(totals_before * totals_after, totals_before + totals_after)
    z = ratio(np.abs(after - before) * size**0.5, (pooled * (1 - pooled)) ** 0.5)

    is_stark = (np.abs(after - before) >= _LARGE_SHARE) & (np.maximum(before, after) >= 3 * np.minimum(before, after))
    position = np.arange(len(windows))[:, None]
    has_week_each_side = np.minimum(position, len(windows) - position) * days >= 7
    z = np.where(is_stark & has_week_each_side, z, 0.0)
    around = sliding_window_view(np.pad(z, ((span - 1, span - 1), (0, 0))), 2 * span - 1, axis=0)
    is_peak = (z >= 5) & (z == around.max(axis=-1))

    found = []
    for window, outlet in np.argwhere(is_peak).tolist():
        old = before[window, outlet]
        new = after[window, outlet]
        kind = _kind_of_change(old, new)
        text = f"{names[outlet]} {kind}, from {old:.0%} to {new:.0%} of the news"
        found.append(SourceChange(windows[window], kind, names[outlet], text))
    return found


def _either_side(counts: Array, span: int) -> tuple[Array, Array]:
    """Sums over the `span` windows before each window, and over the `span` from it on."""
    running = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(axis=0)])
    position = np.arange(len(counts))
    before = running[position] - running[(position - span).clip(min=0)]
    after = running[(position + span).clip(max=len(counts))] - running[position]
    return before, after


def _kind_of_change(old: float, new: float) -> str:
    if min(old, new) < 0.002:
        return "joins" if new > old else "stops"
    return "grows" if new > old else "shrinks"
