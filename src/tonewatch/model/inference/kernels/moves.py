"""The moves of every sweep.

Warm-up fits a quadratic to each topic's log likelihood. With the prior, that gives an approximate normal posterior
for e, and z is e in that posterior's standard units. The approximation only shapes proposals: each is accepted or
refused by the exact likelihood.

1. The hyperparameters given the topics, which needs no filter.
2. Each topic's z given the hyperparameters.
3. The hyperparameters with every z held fixed, which carries each topic along as far as its data allows.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from tonewatch.core.compiled import Array, inner, kernel
from tonewatch.model.inference.kernels.target import (
    LOG_SIGMA,
    LOG_SIGMA_ETA,
    LOG_SPREAD,
    LOG_WEIGHT,
    MEAN,
    PARAMETERS,
    POINT,
    SD,
    SPREAD_SD,
    Target,
    Triple,
    Z,
    accepts,
    copy,
    location_and_spread,
    log_prior_of_point,
    log_prior_of_spread,
)

# Proposals are Student-t, since the posterior's tails are heavier than the approximation's.
FREEDOM = 10.0

# The usual step of a random walk, in standard deviations of its target.
_WALK_STEP = 2.4
# The rows of a quadratic that follow its three of curvature.
QUADRATIC_CENTRE, QUADRATIC_GRADIENT, QUADRATIC_ROWS = range(PARAMETERS, PARAMETERS + 3)

# The lower triangle of the Cholesky factor L of e's approximate precision, row by row, then w = L' times e's mean.
Factor = tuple[float, float, float, float, float, float, float, float, float]


class Approximation(NamedTuple):
    """What warm-up has learnt about the posterior's shape."""

    quadratics: Array  # (topics, QUADRATIC_ROWS, PARAMETERS)
    point_mean: Array  # (POINT,), of the straightened point
    point_factor: Array  # (POINT, POINT), the Cholesky factor of its covariance


@inner
def move_hyperparameters(target: Target, topics: Array, hyper: Array, point: Array, rng: Generator) -> None:
    """Gibbs for one chain's means and Metropolis for its spreads; leaves (location, log spread) in `point`."""
    for k in range(PARAMETERS):
        prior = target.priors[k]
        is_shared = k < target.shared
        members = 1 if is_shared else len(topics)
        log_spread = hyper[LOG_SPREAD + k]
        topic_precision = math.exp(-2.0 * log_spread)

        total = 0.0
        for j in range(members):
            total += topics[j, k]
        prior_precision = 1.0 / prior[SD] ** 2
        precision = members * topic_precision + prior_precision
        mean = (total * topic_precision + prior[MEAN] * prior_precision) / precision
        hyper[k] = mean + rng.standard_normal() / math.sqrt(precision)

        squares = 0.0
        for j in range(members):
            squares += (topics[j, k] - hyper[k]) ** 2
        step = _WALK_STEP * rng.standard_normal() / math.sqrt(2.0 * members + 1.0 / prior[SPREAD_SD] ** 2)
        log_ratio = log_prior_of_spread(prior, log_spread + step) - log_prior_of_spread(prior, log_spread)
        log_ratio -= members * step
        log_ratio -= 0.5 * squares * topic_precision * (math.exp(-2.0 * step) - 1.0)
        if accepts(log_ratio, rng):
            hyper[LOG_SPREAD + k] += step

        point[k] = topics[0, k] if is_shared else hyper[k]
        point[LOG_SPREAD + k] = hyper[LOG_SPREAD + k]


@inner
def _factorise(quadratics: Array, topic: int, location: Triple, spread: Triple) -> Factor:
    """Written out for three dimensions, so that it stays in registers."""
    q = quadratics[topic]
    s0, s1, s2 = spread
    l00 = math.sqrt(1.0 + s0 * s0 * q[0, 0])
    l10 = s1 * s0 * q[1, 0] / l00
    l20 = s2 * s0 * q[2, 0] / l00
    l11 = math.sqrt(1.0 + s1 * s1 * q[1, 1] - l10 * l10)
    l21 = (s2 * s1 * q[2, 1] - l20 * l10) / l11
    l22 = math.sqrt(1.0 + s2 * s2 * q[2, 2] - l20 * l20 - l21 * l21)

    w0 = s0 * _gradient(q, location, 0) / l00
    w1 = (s1 * _gradient(q, location, 1) - l10 * w0) / l11
    w2 = (s2 * _gradient(q, location, 2) - l20 * w0 - l21 * w1) / l22
    return l00, l10, l11, l20, l21, l22, w0, w1, w2


@inner
def _gradient(quadratic: Array, u: Triple, k: int) -> float:
    d0 = u[0] - quadratic[QUADRATIC_CENTRE, 0]
    d1 = u[1] - quadratic[QUADRATIC_CENTRE, 1]
    d2 = u[2] - quadratic[QUADRATIC_CENTRE, 2]
    return float(quadratic[QUADRATIC_GRADIENT, k] - quadratic[k, 0] * d0 - quadratic[k, 1] * d1 - quadratic[k, 2] * d2)


@inner
def _log_weight(factor: Factor, e0: float, e1: float, e2: float) -> float:
    """The prior's log density of z."""
    l00, _, l11, _, _, l22, _, _, _ = factor
    return -0.5 * (e0 * e0 + e1 * e1 + e2 * e2) - math.log(l00 * l11 * l22)


@inner
def _set_u_from_z(state: Array, factor: Factor, location: Triple, spread: Triple) -> None:
    l00, l10, l11, l20, l21, l22, w0, w1, w2 = factor
    e2 = (w2 + state[Z + 2]) / l22
    e1 = (w1 + state[Z + 1] - l21 * e2) / l11
    e0 = (w0 + state[Z] - l10 * e1 - l20 * e2) / l00
    state[0] = location[0] + spread[0] * e0
    state[1] = location[1] + spread[1] * e1
    state[2] = location[2] + spread[2] * e2
    state[LOG_WEIGHT] = _log_weight(factor, e0, e1, e2)


@inner
def _set_z_from_u(state: Array, factor: Factor, location: Triple, spread: Triple) -> None:
    l00, l10, l11, l20, l21, l22, w0, w1, w2 = factor
    e0 = (state[0] - location[0]) / spread[0] if spread[0] > 0 else 0.0
    e1 = (state[1] - location[1]) / spread[1] if spread[1] > 0 else 0.0
    e2 = (state[2] - location[2]) / spread[2] if spread[2] > 0 else 0.0
    state[Z] = l00 * e0 + l10 * e1 + l20 * e2 - w0
    state[Z + 1] = l11 * e1 + l21 * e2 - w1
    state[Z + 2] = l22 * e2 - w2
    state[LOG_WEIGHT] = _log_weight(factor, e0, e1, e2)


@inner
def _propose(values: Array, start: int, stop: int, step: float, rng: Generator) -> float:
    """A Crank-Nicolson step in place, reversible for a standard Student-t; returns the Hastings correction.

    A step of 1 is an independent draw and a small step is a random walk, so one move suits good and poor fits.
    """
    before = FREEDOM
    for i in range(start, stop):
        before += values[i] * values[i]
    shape = 0.5 * (FREEDOM + stop - start)
    kept = math.sqrt(1.0 - step * step)
    scale = step * math.sqrt(0.5 * before / rng.standard_gamma(shape))
    after = FREEDOM
    for i in range(start, stop):
        values[i] = kept * values[i] + scale * rng.standard_normal()
        after += values[i] * values[i]
    return shape * math.log(after / before)


@inner
def propose_topics(
    shared: int, quadratics: Array, point: Array, steps: Array, topics: Array, proposed: Array, log_ratios: Array,
    rng: Generator,
) -> None:  # fmt: skip
    location, spread = location_and_spread(point, shared)
    for j in range(len(topics)):
        factor = _factorise(quadratics, j, location, spread)
        _set_z_from_u(topics[j], factor, location, spread)
        if shared < PARAMETERS:
            copy(topics[j], proposed[j])
            log_ratios[j] = _propose(proposed[j], Z + shared, Z + PARAMETERS, steps[j], rng)
            _set_u_from_z(proposed[j], factor, location, spread)


@inner
def _straighten(target: Target, point: Array) -> None:
    """If topics share both scales, use their log ratio and log total, in which a ridge is nearly straight."""
    if target.shared == PARAMETERS:
        point[LOG_SIGMA_ETA] -= point[LOG_SIGMA]
        point[LOG_SIGMA] += 0.5 * math.log(1.0 + math.exp(2.0 * point[LOG_SIGMA_ETA] + target.log_n))


@inner
def _bend(target: Target, point: Array) -> None:
    """Undo `_straighten`. Both keep volume."""
    if target.shared == PARAMETERS:
        point[LOG_SIGMA] -= 0.5 * math.log(1.0 + math.exp(2.0 * point[LOG_SIGMA_ETA] + target.log_n))
        point[LOG_SIGMA_ETA] += point[LOG_SIGMA]


@kernel
def straighten(target: Target, points: Array) -> None:
    for row in range(len(points)):
        _straighten(target, points[row])


@inner
def _standardise(approximation: Approximation, point: Array) -> None:
    factor = approximation.point_factor
    for i in range(POINT):
        point[i] -= approximation.point_mean[i]
        for k in range(i):
            point[i] -= factor[i, k] * point[k]
        point[i] /= factor[i, i]


@inner
def _unstandardise(approximation: Approximation, point: Array) -> None:
    factor = approximation.point_factor
    for i in range(POINT - 1, -1, -1):
        point[i] = approximation.point_mean[i] + factor[i, i] * point[i]
        for k in range(i):
            point[i] += factor[i, k] * point[k]


@inner
def propose_joint(
    target: Target, approximation: Approximation, point: Array, step: float, topics: Array, proposed: Array,
    rng: Generator,
) -> float:  # fmt: skip
    """Move `point` in place and the topics with it; returns the log ratio so far."""
    log_ratio = -log_prior_of_point(target, point)
    _straighten(target, point)
    _standardise(approximation, point)
    log_ratio += _propose(point, 0, POINT, step, rng)
    _unstandardise(approximation, point)
    _bend(target, point)
    location, spread = location_and_spread(point, target.shared)
    for j in range(len(topics)):
        factor = _factorise(approximation.quadratics, j, location, spread)
        copy(topics[j], proposed[j])
        _set_u_from_z(proposed[j], factor, location, spread)
    return log_ratio + log_prior_of_point(target, point)
