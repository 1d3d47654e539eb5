"""Standing differences in tone, between weekdays or between outlets, which are not changes in tone.

Categories are compared only within a group of articles (a week, a window), and their levels are shrunk by how badly
they repeat from group to group: empirical Bayes, with one spread for all topics.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonewatch.core.compiled import Array

Codes = NDArray[np.integer]

# Candidate standard deviations of the levels. The first means that there are no differences.
_SPREADS = np.concatenate([[0.0], np.geomspace(0.002, 1.0, 40)])
_MIN_FREEDOM = 6  # two full weeks of weekdays


class Levels(NamedTuple):
    """One topic's level for each category. Its error is `factor` times standard normals."""

    mean: Array
    factor: Array


class _Comparison(NamedTuple):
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
    return numerator / np.where(denominator > 0, denominator, np.inf)


def estimate_levels(
    group: Codes, category: Codes, score: Array, weight: Array, topics: list[Codes], usual_spread: float | None = None
) -> list[Levels]:
    """`topics` holds each topic's rows. With a `usual_spread`, levels are taken to differ until shown otherwise."""
    shape = int(group.max(initial=0)) + 1, int(category.max(initial=0)) + 1
    compared = [
        _compare(*(crossed(group[rows], category[rows], values[rows], shape) for values in (weight, weight * score)))
        for rows in topics
    ]
    basis, information, projection, residual, freedom = map(np.array, zip(*compared, strict=True))
    if usual_spread is None:
        spreads, log_prior = _SPREADS, np.zeros(len(_SPREADS))
        noise = np.where(freedom >= _MIN_FREEDOM, residual / freedom.clip(min=1), np.inf)
    else:
        spreads = _SPREADS[1:] * max(1.0, float(score.std()))  # scores may be on an unbounded scale
        log_prior = -(np.log(_SPREADS[1:] / usual_spread) ** 2)
        # With few repeats, the articles' own scatter stands in for them.
        scatter = np.array([_scatter(score[rows], weight[rows]) for rows in topics])
        noise = (residual + _MIN_FREEDOM * scatter) / (freedom + _MIN_FREEDOM)
    noise = noise.clip(min=1e-12)[:, None]
    prior = spreads[:, None, None] ** 2 / noise
    gain = prior / (1 + prior * information)
    best = np.argmax((gain * projection**2 / noise - np.log1p(prior * information)).sum(axis=(1, 2)) + log_prior)
    errors = spreads[best] / np.sqrt(1 + prior[best] * information)
    return [
        Levels(vectors @ shrunk, vectors * error)
        for vectors, shrunk, error in zip(basis, gain[best] * projection, errors, strict=True)
    ]


def _compare(mass: Array, total: Array) -> _Comparison:
    group_mass = mass.sum(axis=1, keepdims=True)
    deviation = ratio(total, mass) - ratio(total.sum(axis=1, keepdims=True), group_mass)
    information, basis = np.linalg.eigh(np.diag(mass.sum(axis=0)) - mass.T @ ratio(mass, group_mass))
    information = np.where(information > 1e-9 * mass.sum(), information, 0.0)
    projection = basis.T @ (mass * deviation).sum(axis=0) * (information > 0)
    freedom = int((mass > 0).sum() - (group_mass > 0).sum() - (information > 0).sum())
    residual = (mass * deviation**2).sum() - ratio(projection**2, information).sum()
    return _Comparison(basis, information, projection, max(0.0, residual), freedom)


def _scatter(score: Array, weight: Array) -> float:
    """The variance of a weighted mean, times its weight."""
    mass = weight.sum()
    return float(((weight * (score - weight @ score / mass)) ** 2).sum() / mass) if mass else 0.0
