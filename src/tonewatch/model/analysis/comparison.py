"""A series from elsewhere, such as a survey or a market's index, beside Tonewatch's."""

from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from tonewatch.core.errors import InputError
from tonewatch.model.readings import Readings

LONGEST_LEAD = 4
_Z_90 = 1.645
_NEARLY_ONE = 1 - np.finfo(float).eps


def _dated_values(frame: Any) -> pl.DataFrame:
    """From a Polars or pandas frame. Going through lists spares the latter its need of PyArrow."""
    try:
        dates = pl.Series(list(frame["date"]))
        days = dates.str.to_date() if dates.dtype == pl.String else dates.dt.date()
        values = pl.Series(list(frame["value"]), dtype=pl.Float64, strict=False)
    except LookupError, TypeError, pl.exceptions.PolarsError:
        raise InputError(
            "An outside series is a frame with the columns date, of dates, and value, of numbers."
        ) from None
    return pl.DataFrame({"date": days, "value": values.fill_nan(None)}).drop_nulls()


def on_windows(external: Any, readings: Readings) -> pl.DataFrame:
    """`window, outside`: the mean of `date, value` in each window that has any."""
    windows = readings.windows["window"]
    last_day = readings.last_day
    no_overlap = InputError(f"The outside series has no date from {windows[0]} to {last_day}.")
    if windows.dtype != pl.Date:
        raise no_overlap
    within = _dated_values(external).filter(pl.col("date").is_between(windows[0], pl.lit(last_day)))
    if within.is_empty():
        raise no_overlap
    positions = windows.search_sorted(within["date"], "right") - 1
    placed = within.with_columns(windows.gather(positions))
    return placed.group_by("window").agg(outside=pl.col("value").mean()).sort("window")


def tracking(series: pl.DataFrame, external: pl.DataFrame) -> pl.DataFrame:
    """`topic, windows, correlation, lower, upper, change_correlation` of `value` with the outside series.

    Both are persistent, so the 90% interval counts Bartlett's effective number of windows.
    """
    level = pl.col("value")
    other = pl.col("outside")
    autocorrelation = (pl.corr(level, level.shift()) * pl.corr(other, other.shift())).clip(0, 0.99)
    effective_windows = pl.len() * (1 - autocorrelation) / (1 + autocorrelation)
    correlation = pl.corr(level, other)
    fisher_z = correlation.clip(-_NEARLY_ONE, _NEARLY_ONE).arctanh()
    half_width = _Z_90 / (effective_windows - 3).clip(0.01).sqrt()
    both = series.drop_nulls("value").join(external, on="window", maintain_order="left")
    table = both.group_by("topic", maintain_order=True).agg(
        windows=pl.len(),
        correlation=correlation,
        lower=(fisher_z - half_width).tanh(),
        upper=(fisher_z + half_width).tanh(),
        change_correlation=pl.corr(level.diff(), other.diff()),
    )
    return table.fill_nan(None)


def leads_and_lags(readings: pl.DataFrame, external: pl.DataFrame) -> pl.DataFrame:
    """`topic, lead, windows, correlation, distinct` of changes in `value` with the other's `lead` windows later.

    The values must be unsmoothed, since a smoothed line knows the future and would seem to lead. `distinct` says that
    chance would give so large a correlation, at any lead of any topic, less than once in twenty.
    """
    leads = range(-LONGEST_LEAD, LONGEST_LEAD + 1)
    both = readings.join(external, on="window", how="left", maintain_order="left")
    # A monthly survey has no value in most weeks, so changes run from each of its values to the next.
    tables = []
    for lead in leads:
        paired = both.with_columns(pl.col("outside").shift(-lead).over("topic")).drop_nulls(["value", "outside"])
        ours = pl.col("value").diff()
        theirs = pl.col("outside").diff()
        # Changes of noisy readings alternate in sign, which Bartlett's formula allows for.
        inflation = 1 + 2 * (pl.corr(ours, ours.shift()) * pl.corr(theirs, theirs.shift())).fill_nan(0).clip(0)
        summary = paired.group_by("topic", maintain_order=True).agg(
            windows=pl.len(), correlation=pl.corr(ours, theirs).fill_nan(None), inflation=inflation
        )
        tables.append(summary.with_columns(lead=pl.lit(lead, pl.Int64)))
    freedom = (pl.col("windows").cast(pl.Float64) - 4).clip(0) / pl.col("inflation")
    z = pl.col("correlation").abs().clip(0, _NEARLY_ONE).arctanh() * freedom.sqrt()
    distinct = (z >= -ndtri(0.025 / (len(leads) * readings["topic"].n_unique()))).fill_null(False)
    return pl.concat(tables).select("topic", "lead", "windows", "correlation", distinct=distinct).sort("topic", "lead")
