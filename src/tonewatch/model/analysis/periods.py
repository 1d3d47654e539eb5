"""One calendar period beside another, such as this quarter beside the last."""

from datetime import date, timedelta
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtri

from tonewatch.core.calendar import Step
from tonewatch.core.compiled import Array
from tonewatch.core.errors import InputError, NotEnoughDataError
from tonewatch.model.attention import Attention
from tonewatch.model.inference.diagnostics import BAND
from tonewatch.model.readings import Readings

PeriodName = Literal["month", "quarter", "year"]
_MONTHS = {"month": 1, "quarter": 3, "year": 12}


class CalendarPeriod(NamedTuple):
    first: date
    last: date

    @classmethod
    def holding(cls, day: date, name: PeriodName) -> "CalendarPeriod":
        if name not in _MONTHS:
            raise InputError(f"A period is a month, a quarter or a year, not {name!r}.")
        months = _MONTHS[name]
        first = day.replace(month=day.month - (day.month - 1) % months, day=1)
        return cls(first, Step(months, in_months=True).after(first) - timedelta(1))


class AttentionChange(NamedTuple):
    attention_change: float
    attention_lower: float
    attention_upper: float


def window_weights(readings: Readings, period: CalendarPeriod) -> Array:
    """The weights of a mean over the period, in which a window counts by the days that it has there."""
    assert readings.step
    starts = readings.windows["window"]
    ends = starts.dt.offset_by(readings.step.interval)
    within = ends.clip(upper_bound=period.last + timedelta(1)) - starts.clip(lower_bound=period.first)
    days = within.dt.total_days().clip(0).cast(pl.Float64).to_numpy()
    if not days.any():
        raise NotEnoughDataError(
            f"The index runs from {starts[0]} to {readings.last_day}, outside {period.first} to {period.last}."
        )
    return np.asarray(days / days.sum())


def attention_change(attention: Attention | None, topic: int, earlier: Array, later: Array) -> AttentionChange:
    """Between two weighted means of the windows whose attention is known."""
    unknown = AttentionChange(np.nan, np.nan, np.nan)
    if attention is None:
        return unknown
    is_known = np.isfinite(attention.share[:, topic])
    earlier = earlier[is_known]
    later = later[is_known]
    if not (earlier.any() and later.any()):
        return unknown
    contrast = later / later.sum() - earlier / earlier.sum()
    share = attention.share[is_known, topic]
    adjustment_errors = (contrast * share) @ attention.errors[is_known, topic]
    variance = contrast**2 @ attention.variance[is_known, topic] + np.mean(adjustment_errors**2)
    change = float(contrast @ share)
    half_width = float(ndtri(BAND[1]) * np.sqrt(variance))
    return AttentionChange(change, change - half_width, change + half_width)
