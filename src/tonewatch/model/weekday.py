"""The weekday pattern: weekend news reads differently, which is not a change in tone."""

import numpy as np
from numpy.typing import NDArray

from tonewatch.model.kernels.compiled import Array

# Candidate standard deviations of the weekday effects. The first means that there is no pattern.
_SPREADS = np.concatenate([[0.0], np.geomspace(0.002, 1.0, 40)])
_MIN_FREEDOM = 6  # two full weeks


def weekday_effects(
    day: NDArray[np.integer], topic: NDArray[np.integer], score: Array, weight: Array, topics: int
) -> Array:
    """Each article's weekday effect, which averages zero within its topic. `day` numbers the local days.

    Days are compared only with their own week. Effects are shrunk by how badly they repeat from week to week
    (empirical Bayes, one spread for all topics), so one bad Monday is kept as news.
    """
    weeks, week = np.unique(day // 7, return_inverse=True)
    shape = (topics, len(weeks), 7)
    cell = np.ravel_multi_index((topic, week, day % 7), shape)
    mass, total = (
        np.bincount(cell, values, np.prod(shape)).astype(float).reshape(shape) for values in (weight, weight * score)
    )
    week_mass = mass.sum(axis=2, keepdims=True)
    share = _ratio(mass, week_mass)
    deviation = _ratio(total, mass) - _ratio(total.sum(axis=2, keepdims=True), week_mass)

    # Weighted least squares with an effect for each week, in the basis where the weekdays' estimates are independent.
    information, basis = np.linalg.eigh(mass.sum(axis=1)[:, None] * np.eye(7) - mass.mT @ share)
    information = np.where(information > 1e-9 * mass.sum(axis=(1, 2))[:, None], information, 0.0)
    projection = np.einsum("jwk,jw->jk", basis, (mass * deviation).sum(axis=1))
    freedom = (mass > 0).sum(axis=(1, 2)) - (week_mass > 0).sum(axis=(1, 2)) - (information > 0).sum(axis=1)
    residual = (mass * deviation**2).sum(axis=(1, 2)) - _ratio(projection**2, information).sum(axis=1)
    noise = np.where(freedom >= _MIN_FREEDOM, residual.clip(min=1e-12) / freedom.clip(min=1), np.inf)[:, None]

    prior = _SPREADS[:, None, None] ** 2 / noise
    gain = prior / (1 + prior * information)
    evidence = (gain * projection**2 / noise - np.log1p(prior * information)).sum(axis=(1, 2))
    effects = np.einsum("jwk,jk->jw", basis, gain[evidence.argmax()] * projection)
    effects -= _ratio((effects * mass.sum(axis=1)).sum(axis=1), mass.sum(axis=(1, 2)))[:, None]
    return np.asarray(effects[topic, day % 7])


def _ratio(numerator: Array, denominator: Array) -> Array:
    return numerator / np.where(denominator > 0, denominator, np.inf)
