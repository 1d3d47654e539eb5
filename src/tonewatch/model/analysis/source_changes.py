"""Outages and changes of source, found in who published when."""

from datetime import date

import numpy as np
import polars as pl
from scipy.ndimage import maximum_filter1d

from tonewatch.model.adjust.levels import crossed, ratio
from tonewatch.model.readings import Readings

# A mark needs an outlet with this share of the news, and a gap that would have held this many articles.
_LARGE_SHARE, _MISSED = 0.05, 12
_SPAN_DAYS = 28

_Mark = tuple[date, str, str | None, str]


def source_marks(readings: Readings) -> pl.DataFrame:
    """`window, kind, outlet, text`. The kinds are outage, silent, joins, stops, grows and shrinks."""
    marks: list[_Mark] = []
    if readings.articles is not None and len(readings.articles) and readings.step:
        rows = readings.articles.unique("article") if "article" in readings.articles else readings.articles
        marks = _outages(rows, readings.windows["window"])
        if "outlet" in rows:
            marks += _outlet_changes(rows, readings.windows["window"], readings.step.days)
    schema = {"window": pl.Date, "kind": pl.String, "outlet": pl.String, "text": pl.String}
    return pl.DataFrame(marks, schema, orient="row").sort("window", "text")


def _missing(counts: np.ndarray, lag: int) -> np.ndarray:
    """Where next to nothing came, though plenty did `lag` steps before and after."""
    usual = np.zeros_like(counts)
    usual[lag:-lag] = np.minimum(counts[: -2 * lag], counts[2 * lag :])
    return np.asarray((usual >= _MISSED) & (counts <= 0.05 * usual))


def _outages(rows: pl.DataFrame, windows: pl.Series) -> list[_Mark]:
    day = rows["day"].to_numpy()
    counts = np.bincount(day - day.min())
    # The second lag finds outages of over a week.
    days = pl.Series(np.flatnonzero(_missing(counts, 7) | _missing(counts, _SPAN_DAYS)) + day.min()).cast(pl.Date)
    lost = windows.gather(windows.search_sorted(days, "right") - 1).value_counts()
    return [(window, "outage", None, f"no news on {count} day{'s' * (count > 1)}") for window, count in lost.rows()]


def _outlet_changes(rows: pl.DataFrame, windows: pl.Series, days: float) -> list[_Mark]:
    # Only an outlet that is large in some window can earn a mark.
    sizes = rows.group_by("window", "outlet").len()
    large_once = sizes.filter(pl.col("len") >= _LARGE_SHARE * pl.col("len").sum().over("window"), pl.col("len") > 1)
    names = large_once["outlet"].value_counts().sort("count", "outlet", descending=True)["outlet"].head(200)
    outlet = rows["outlet"].replace_strict(names, range(len(names)), default=len(names), return_dtype=pl.Int64)
    window = windows.search_sorted(rows["window"]).to_numpy().astype(np.int64)
    counts = crossed(window, outlet.to_numpy(), np.ones(len(rows)), (len(windows), len(names) + 1))
    totals, counts = counts.sum(axis=1, keepdims=True), counts[:, :-1]
    large = ratio(counts.sum(axis=0), (totals * (counts > 0)).sum(axis=0)) >= _LARGE_SHARE
    silent = _missing(counts, 7 if days == 1 else 1) & large & (totals >= _MISSED)
    marks: list[_Mark] = [
        (windows[t], "silent", names[o], f"{names[o]} is silent") for t, o in np.argwhere(silent).tolist()
    ]

    span, edge = max(2, round(_SPAN_DAYS / days)), np.arange(len(windows))
    running = np.vstack([np.zeros(len(names) + 1), np.hstack([counts, totals]).cumsum(axis=0)])
    earlier = running[edge] - running[(edge - span).clip(min=0)]
    later = running[(edge + span).clip(max=len(windows))] - running[edge]
    before, after, pooled = (ratio(side[:, :-1], side[:, -1:]) for side in (earlier, later, earlier + later))
    size = ratio(earlier[:, -1:] * later[:, -1:], (earlier + later)[:, -1:])
    z = ratio(np.abs(after - before) * size**0.5, (pooled * (1 - pooled)) ** 0.5)
    stark = (np.abs(after - before) >= _LARGE_SHARE) & (np.maximum(before, after) >= 3 * np.minimum(before, after))
    whole_weeks = (np.minimum(edge, len(windows) - edge) * days >= 7)[:, None]
    z = z * (stark & whole_weeks)
    for t, o in np.argwhere((z >= 5) & (z == maximum_filter1d(z, 2 * span - 1, axis=0))).tolist():
        rose, from_nothing = int(after[t, o] > before[t, o]), min(before[t, o], after[t, o]) < 0.002
        kind = ("stops", "joins")[rose] if from_nothing else ("shrinks", "grows")[rose]
        text = f"{names[o]} {kind}, from {before[t, o]:.0%} to {after[t, o]:.0%} of the news"
        marks.append((windows[t], kind, names[o], text))
    return marks
