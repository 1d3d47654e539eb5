"""When a reading or a day's volume is too far from its past to be chance, however often one looks."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, ndtri

from tonewatch.core.compiled import Array
from tonewatch.model.analysis.checks import forecast_readings
from tonewatch.model.inference.posterior import Posterior
from tonewatch.model.panel import Panel

MIN_WINDOWS = 8
MIN_ARTICLES = 15
MIN_DAYS = 14
BASELINE_DAYS = 56
# Of each kind, for a topic with no real movement.
FALSE_MOVES_A_YEAR = 0.2
FALSE_SPIKES_A_YEAR = 0.03
_DAYS_A_YEAR = 365.25
# A weekday's usual count is drawn towards the mean of all days, which counts as this much of one such day.
_PRIOR_DAYS = 0.25
_SMALLEST_SPIKE = 5


class Anomaly(NamedTuple):
    found: float
    expected: float


def critical_z(window_days: float, articles: float) -> float:
    """The level that a running mean's z crosses at the allowed rate, if watched from `MIN_ARTICLES` to `articles`.

    Looks between hours would hardly add to it: the crossing rate is that of continuous watching.
    """
    z = np.arange(2, 8, 0.01)
    density = np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    log_growth = math.log(max(1, articles / MIN_ARTICLES))
    crossings_a_window = density * (z * log_growth + 2 / z)
    rare_enough = crossings_a_window * _DAYS_A_YEAR / window_days <= FALSE_MOVES_A_YEAR
    return float(z[np.argmax(rare_enough)])


def credible_move(past: Posterior, position: int, panel: Panel, topic: int, window_days: float) -> Anomaly | None:
    """Whether `panel`'s last reading is beyond what `past`, fitted to the windows before it, expects."""
    panel = panel.with_doubt_as_noise()
    y = panel.y[:, topic].copy()
    n = panel.n[:, topic].copy()
    articles = n[-1]
    earlier = n[:-1][n[:-1] > 0]
    if articles < MIN_ARTICLES or len(earlier) < MIN_WINDOWS:
        return None
    usual = float(np.median(earlier[-MIN_WINDOWS:]))
    draws = past.topic(position)

    # Part of a window swings more than the whole, and the adjustments have errors of their own.
    extra_variance = np.mean(draws.sigma_eta**2) * max(0.0, usual / articles - 1)
    if panel.errors is not None:
        recent_errors = panel.errors[-1 - MIN_WINDOWS : -1, topic].mean(axis=0)
        extra_variance += np.mean((panel.errors[-1, topic] - recent_errors) ** 2)
    n[-1] = 1 / (1 / articles + extra_variance / np.mean(draws.sigma**2))

    forecast = forecast_readings(past, position, y, n, rows=np.array([len(y) - 1]))
    z = ndtri(forecast.quantile.item())
    if abs(z) >= critical_z(window_days, max(usual, articles)):
        return Anomaly(found=float(y[-1]), expected=forecast.mean.item())
    return None


def volume_spike(earlier: Array, today: float) -> Anomaly | None:
    """Whether today's count so far is already too many for a whole day. It only grows, so looking often is free.

    `earlier` counts the days up to yesterday, with NaN for an outage.
    """
    days = earlier[-BASELINE_DAYS:]
    collected = np.isfinite(days)
    counts = days[collected]
    if len(counts) < MIN_DAYS:
        return None
    todays_weekday = 0
    weekday = np.arange(-len(days), 0)[collected] % 7
    repeats = np.bincount(weekday, minlength=7) + _PRIOR_DAYS
    totals = np.bincount(weekday, counts, minlength=7)
    usual = (totals + _PRIOR_DAYS * counts.mean() + 0.5) / repeats

    # Negative binomial, with as much spread beyond Poisson's as the baseline shows.
    fitted = usual[weekday]
    squares = (counts - fitted) ** 2 * len(counts) / (len(counts) - 7)
    dispersion = max(0.01, (squares - fitted).sum() / (fitted**2).sum())
    # The last week stands in for a level that has been rising.
    growth = max(1.0, counts[-7:].sum() / fitted[-7:].sum())
    expected = usual[todays_weekday] * growth
    if today < max(_SMALLEST_SPIKE, 2 * expected):
        return None
    variance = (expected + dispersion * expected**2) * (1 + 1 / repeats[todays_weekday])
    chance = betainc(today, expected**2 / (variance - expected), 1 - expected / variance)
    if chance <= FALSE_SPIKES_A_YEAR / _DAYS_A_YEAR:
        return Anomaly(found=today, expected=float(expected))
    return None
