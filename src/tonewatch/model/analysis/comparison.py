"""An outside series beside the index."""

import numpy as np
import polars as pl

from tonewatch.core.errors import InputError
from tonewatch.model.readings import Readings


def on_windows(outside: pl.DataFrame, readings: Readings) -> pl.DataFrame:
    """`window, outside`: the mean of `date, value` in each window that has any."""
    windows, last_day = readings.windows["window"], readings.last_day
    within = (
        outside.filter(pl.col("date").is_between(windows[0], pl.lit(last_day))) if windows.dtype == pl.Date else None
    )
    if within is None or within.is_empty():
        raise InputError(f"The outside series has no date from {windows[0]} to {last_day}.")
    placed = within.with_columns(windows.gather(windows.search_sorted(within["date"], "right") - 1))
    return placed.group_by("window").agg(outside=pl.col("value").mean()).sort("window")


def tracking(series: pl.DataFrame, outside: pl.DataFrame) -> pl.DataFrame:
    """`topic, windows, correlation, lower, upper, change_correlation` of the smoothed level with the outside series.

    Both are persistent, so the 90% interval counts Bartlett's effective number of windows.
    """
    mean, value = pl.col("mean"), pl.col("outside")
    both = series.join(outside, on="window", maintain_order="left")
    memory = (pl.corr(mean, mean.shift()) * pl.corr(value, value.shift())).clip(0, 0.99)
    table = both.group_by("topic", maintain_order=True).agg(
        windows=pl.len(),
        correlation=pl.corr(mean, value),
        reach=1.645 / (pl.len() * (1 - memory) / (1 + memory) - 3).clip(0.01).sqrt(),
        change_correlation=pl.corr(mean.diff(), value.diff()),
    )
    centre = pl.col("correlation").clip(-1 + np.finfo(float).eps, 1 - np.finfo(float).eps).arctanh()
    ends = {"lower": (centre - pl.col("reach")).tanh(), "upper": (centre + pl.col("reach")).tanh()}
    return table.select(
        "topic", "windows", "correlation", *(end.alias(name) for name, end in ends.items()), "change_correlation"
    ).fill_nan(None)
