"""Standing differences in tone, between weekdays or between outlets, which are not changes in tone.

Categories are compared only within a group of articles (a week, a window), and their levels are shrunk by how badly
they repeat from group to group: empirical Bayes, with one spread for all topics.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonewatch.core.compiled import Array

Codes = NDArray[np.integer]

# Candidate standard deviations of the levels.
_SPREADS = np.geomspace(0.002, 1.0, 40)
_MIN_FREEDOM = 6  # two full weeks of weekdays


class Levels(NamedTuple):
    """One topic's level for each category. Its error is `factor` times standard normals."""

    mean: Array
    factor: Array


class Expectation(NamedTuple):
    """For categories that are taken to differ until shown otherwise."""

    usual_spread: float
    scale: float  # of the scores, which may be unbounded
    scatter: Array  # for each topic, the variance of a weighted mean times its weight


class Comparison(NamedTuple):
    """Weighted least squares with an effect for each group, in the basis where the estimates are independent."""

    basis: Array
    information: Array
    projection: Array
    residual: float
    freedom: int


def crossed(group: Codes, category: Codes, values: Array, shape: tuple[int, int]) -> Array:
    """Sums of `values`, (groups, categories)."""
    return np.bincount(group * shape[1] + category, values, shape[0] * shape[1]).astype(float).reshape(shape)


def ratio(numerator: Array, denominator: Array) -> Array:
    """Zero where the denominator is."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def compare(mass: Array, total: Array) -> Comparison:
    """From one topic's sums of weights and of weighted scores, (groups, categories)."""
    group_mass = mass.sum(axis=1, keepdims=True)
    deviation = ratio(total, mass) - ratio(total.sum(axis=1, keepdims=True), group_mass)
    information, basis = np.linalg.eigh(np.diag(mass.sum(axis=0)) - mass.T @ ratio(mass, group_mass))
    information = np.where(information > 1e-9 * mass.sum(), information, 0.0)
    projection = basis.T @ (mass * deviation).sum(axis=0) * (information > 0)
    freedom = int((mass > 0).sum() - (group_mass > 0).sum() - (information > 0).sum())
    residual = (mass * deviation**2).sum() - ratio(projection**2, information).sum()
    return Comparison(basis, information, projection, max(0.0, residual), freedom)


def estimate_levels(comparisons: Sequence[Comparison], expectation: Expectation | None = None) -> list[Levels]:
    """For each topic. Without an expectation, there may be no differences at all."""
    basis, information, projection, residual, freedom = map(np.array, zip(*comparisons, strict=True))
    if expectation is None:
        spreads = np.concatenate([[0.0], _SPREADS])
        log_prior = np.zeros(len(spreads))
        noise = np.where(freedom >= _MIN_FREEDOM, residual / freedom.clip(min=1), np.inf)
    else:
        spreads = _SPREADS * expectation.scale
        log_prior = -(np.log(_SPREADS / expectation.usual_spread) ** 2)
        # With few repeats, the articles' own scatter stands in for them.
        noise = (residual + _MIN_FREEDOM * expectation.scatter) / (freedom + _MIN_FREEDOM)
    noise = noise.clip(min=1e-12)[:, None]

    # From here on, arrays are (spreads, topics, categories).
    prior = spreads[:, None, None] ** 2 / noise
    gain = prior / (1 + prior * information)
    log_evidence = (gain * projection**2 / noise - np.log1p(prior * information)).sum(axis=(1, 2))
    best = np.argmax(log_evidence + log_prior)
    errors = spreads[best] / np.sqrt(1 + prior[best] * information)
    return [
        Levels(vectors @ shrunk, vectors * error)
        for vectors, shrunk, error in zip(basis, gain[best] * projection, errors, strict=True)
    ]
