"""When a reading or a day's volume is too far from its past to be chance, however often one looks."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, ndtri

from tonewatch.core.compiled import Array
from tonewatch.model.analysis.checks import forecast_readings
from tonewatch.model.inference.posterior import Posterior
from tonewatch.model.panel import Panel

MIN_WINDOWS, MIN_ARTICLES = 8, 15
MIN_DAYS, BASELINE_DAYS = 14, 56
# Of each kind, for a topic with no real movement.
FALSE_MOVES_A_YEAR, FALSE_SPIKES_A_YEAR = 0.2, 0.03


class Surprise(NamedTuple):
    found: float
    expected: float


def critical_z(window_days: float, articles: float) -> float:
    """The level that a running mean's z crosses at the allowed rate, if watched from `MIN_ARTICLES` to `articles`.

    Looks between hours would hardly add to it: the crossing rate is that of continuous watching.
    """
    z = np.arange(2, 8, 0.01)
    crossing = np.exp(-z * z / 2) / math.sqrt(2 * math.pi) * (z * math.log(max(1, articles / MIN_ARTICLES)) + 2 / z)
    return float(z[np.argmax(crossing * 365.25 / window_days <= FALSE_MOVES_A_YEAR)])


def credible_move(past: Posterior, position: int, panel: Panel, topic: int, window_days: float) -> Surprise | None:
    """Whether `panel`'s last reading is beyond what `past`, fitted to the windows before it, expects."""
    y, n = panel.y[:, topic].copy(), panel.n[:, topic].copy()
    if n[-1] < MIN_ARTICLES or np.count_nonzero(n[:-1]) < MIN_WINDOWS:
        return None
    usual = float(np.median(n[:-1][n[:-1] > 0][-MIN_WINDOWS:]))
    bar, draws = critical_z(window_days, max(usual, n[-1])), past.topic(position)
    # Part of a window swings more than the whole, and the adjustments have errors of their own.
    extra = np.mean(draws.sigma_eta**2) * max(0.0, usual / n[-1] - 1)
    if panel.errors is not None:
        extra += np.mean((panel.errors[-1, topic] - panel.errors[-1 - MIN_WINDOWS : -1, topic].mean(axis=0)) ** 2)
    n[-1] = 1 / (1 / n[-1] + extra / np.mean(draws.sigma**2))
    ahead = forecast_readings(past, position, y, n, np.array([len(y) - 1]))
    return Surprise(float(y[-1]), float(ahead.mean[0])) if abs(ndtri(ahead.quantile[0])) >= bar else None


def volume_spike(earlier: Array, today: float) -> Surprise | None:
    """Whether today's count so far is already too many for a whole day. It only grows, so looking often is free.

    `earlier` counts the days up to yesterday, with NaN for an outage.
    """
    days = earlier[-BASELINE_DAYS:]
    weekday, seen = (np.arange(-len(days), 0) % 7)[np.isfinite(days)], days[np.isfinite(days)]
    if len(seen) < MIN_DAYS:
        return None
    repeats = np.bincount(weekday, minlength=7)
    usual = (np.bincount(weekday, seen, 7) + 0.25 * seen.mean() + 0.5) / (repeats + 0.25)
    # Negative binomial, with as much spread beyond Poisson's as the baseline shows.
    excess = ((seen - usual[weekday]) ** 2 * len(seen) / (len(seen) - 7) - usual[weekday]).sum()
    dispersion = max(0.01, excess / (usual[weekday] ** 2).sum())
    # The last week stands in for a level that has been rising.
    expected = usual[0] * max(1.0, seen[-7:].sum() / usual[weekday[-7:]].sum())
    variance = (expected + dispersion * expected**2) * (1 + 1 / (repeats[0] + 0.25))
    chance = betainc(max(today, 1), expected**2 / (variance - expected), 1 - expected / variance)
    spike = today >= max(5, 2 * expected) and chance <= FALSE_SPIKES_A_YEAR / 365.25
    return Surprise(today, float(expected)) if spike else None
