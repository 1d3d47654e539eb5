"""A series from elsewhere, such as a survey or a market's index, beside Tonewatch's."""

import numpy as np
import polars as pl

from tonewatch.core.errors import InputError
from tonewatch.model.readings import Readings

_Z_90 = 1.645
_NEARLY_ONE = 1 - np.finfo(float).eps


def on_windows(external: pl.DataFrame, readings: Readings) -> pl.DataFrame:
    """`window, outside`: the mean of `date, value` in each window that has any."""
    windows = readings.windows["window"]
    last_day = readings.last_day
    no_overlap = InputError(f"The outside series has no date from {windows[0]} to {last_day}.")
    if windows.dtype != pl.Date:
        raise no_overlap
    within = external.filter(pl.col("date").is_between(windows[0], pl.lit(last_day)))
    if within.is_empty():
        raise no_overlap
    positions = windows.search_sorted(within["date"], "right") - 1
    placed = within.with_columns(windows.gather(positions))
    return placed.group_by("window").agg(outside=pl.col("value").mean()).sort("window")


def tracking(series: pl.DataFrame, external: pl.DataFrame) -> pl.DataFrame:
    """`topic, windows, correlation, lower, upper, change_correlation` of the smoothed level with the outside series.

    Both are persistent, so the 90% interval counts Bartlett's effective number of windows.
    """
    level = pl.col("mean")
    other = pl.col("outside")
    autocorrelation = (pl.corr(level, level.shift()) * pl.corr(other, other.shift())).clip(0, 0.99)
    effective_windows = pl.len() * (1 - autocorrelation) / (1 + autocorrelation)
    correlation = pl.corr(level, other)
    fisher_z = correlation.clip(-_NEARLY_ONE, _NEARLY_ONE).arctanh()
    half_width = _Z_90 / (effective_windows - 3).clip(0.01).sqrt()
    both = series.join(external, on="window", maintain_order="left")
    table = both.group_by("topic", maintain_order=True).agg(
        windows=pl.len(),
        correlation=correlation,
        lower=(fisher_z - half_width).tanh(),
        upper=(fisher_z + half_width).tanh(),
        change_correlation=pl.corr(level.diff(), other.diff()),
    )
    return table.fill_nan(None)
