"""Dates that cannot be meant: the placeholders that programs write for no date, and slips far from all other news."""

import time
from datetime import date

import polars as pl

# A run of at most so many articles is a slip, if it is so many days from any other and the largest is ten times it.
MOST_STRAYS = 20
COUNTED_A_DAY = 10 * MOST_STRAYS  # to count further would change no verdict
_FAR = 5 * 365
# A real archive has other news within so many days of a date that programs also use as a placeholder.
_NEAR = 370

_EPOCH = date(1970, 1, 1)
_BEFORE_NEWSPAPERS = (date(1605, 1, 1) - _EPOCH).days
_ZERO_DATES = (
    date(1753, 1, 1),  # SQL Server
    date(1899, 12, 30),  # Excel and Access
    date(1900, 1, 1),
    date(1901, 1, 1),
    date(1901, 12, 13),  # the lowest 32-bit Unix time
    date(1904, 1, 1),  # Excel on a Mac
    date(1960, 1, 1),  # Stata and SAS
    _EPOCH,
)
# A time zone can move each by a day.
_PLACEHOLDERS = [(zero - _EPOCH).days + shift for zero in _ZERO_DATES for shift in (-1, 0, 1)]


def stray_days(counts: pl.DataFrame) -> list[int]:
    """Of `day, articles`, with days in UTC from 1970, the days whose articles belong in no index."""
    day = pl.col("day")
    possible = counts.filter(day >= _BEFORE_NEWSPAPERS).sort("day")
    ordinary = pl.when(~day.is_in(_PLACEHOLDERS)).then(day)
    nearest = pl.min_horizontal(day - ordinary.forward_fill(), ordinary.backward_fill() - day)
    real = possible.filter(nearest <= _NEAR)

    runs = real.with_columns(run=(day.diff() > _FAR).fill_null(False).cum_sum())
    size = pl.col("articles").sum().over("run")
    is_current = day.max().over("run") > time.time() // 86_400 - _NEAR  # a new feed beside an old archive
    kept = runs.filter((size > MOST_STRAYS) | (10 * size > size.max()) | is_current)
    return sorted(set(counts["day"]) - set(kept["day"]))


def day_as_text(day: int) -> str:
    """Python's own dates have no year 0."""
    return str(pl.Series([day]).cast(pl.Date).dt.to_string().item())
