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
    LOG_WEIGHT,
    MEAN,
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

Factor = tuple[float, float, float, float, float, float, float, float, float]


class Approximation(NamedTuple):
    """What warm-up has learnt about the posterior's shape."""

    quadratics: Array  # (topics, 5, 3): three rows of curvature, the centre, the gradient there
    hyper: Array  # (7, 6): the Cholesky factor of the covariance of the straightened point, then the mean


@inner
def move_hyperparameters(target: Target, topics: Array, hyper: Array, point: Array, rng: Generator) -> None:
    """Gibbs for one chain's means and Metropolis for its spreads; leaves (location, log spread) in `point`."""
    for k in range(3):
        prior, members = target.priors[k], 1 if k < target.shared else len(topics)
        total = squares = 0.0
        for j in range(members):
            total += topics[j, k]
        within, outer = math.exp(-2.0 * hyper[3 + k]), 1.0 / prior[SD] ** 2
        precision = members * within + outer
        hyper[k] = (total * within + prior[MEAN] * outer) / precision + rng.standard_normal() / math.sqrt(precision)
        for j in range(members):
            squares += (topics[j, k] - hyper[k]) ** 2
        step = 2.4 * rng.standard_normal() / math.sqrt(2.0 * members + 1.0 / prior[SPREAD_SD] ** 2)
        log_ratio = log_prior_of_spread(prior, hyper[3 + k] + step) - log_prior_of_spread(prior, hyper[3 + k])
        if accepts(log_ratio - members * step - 0.5 * squares * within * (math.exp(-2.0 * step) - 1.0), rng):
            hyper[3 + k] += step
        point[k], point[3 + k] = topics[0, k] if k < target.shared else hyper[k], hyper[3 + k]


@inner
def _factorise(quadratics: Array, topic: int, location: Triple, spread: Triple) -> Factor:
    """The Cholesky factor L of e's approximate precision, and L' times its mean."""
    q, (s0, s1, s2) = quadratics[topic], spread
    d0, d1, d2 = location[0] - q[3, 0], location[1] - q[3, 1], location[2] - q[3, 2]
    l00 = math.sqrt(1.0 + s0 * s0 * q[0, 0])
    l10, l20 = s1 * s0 * q[1, 0] / l00, s2 * s0 * q[2, 0] / l00
    l11 = math.sqrt(1.0 + s1 * s1 * q[1, 1] - l10 * l10)
    l21 = (s2 * s1 * q[2, 1] - l20 * l10) / l11
    l22 = math.sqrt(1.0 + s2 * s2 * q[2, 2] - l20 * l20 - l21 * l21)
    w0 = s0 * (q[4, 0] - q[0, 0] * d0 - q[0, 1] * d1 - q[0, 2] * d2) / l00
    w1 = (s1 * (q[4, 1] - q[1, 0] * d0 - q[1, 1] * d1 - q[1, 2] * d2) - l10 * w0) / l11
    w2 = (s2 * (q[4, 2] - q[2, 0] * d0 - q[2, 1] * d1 - q[2, 2] * d2) - l20 * w0 - l21 * w1) / l22
    return l00, l10, l11, l20, l21, l22, w0, w1, w2


@inner
def _log_weight(factor: Factor, e0: float, e1: float, e2: float) -> float:
    """The prior's log density of z."""
    return -0.5 * (e0 * e0 + e1 * e1 + e2 * e2) - math.log(factor[0] * factor[2] * factor[5])


@inner
def _set_u_from_z(state: Array, factor: Factor, location: Triple, spread: Triple) -> None:
    l00, l10, l11, l20, l21, l22, w0, w1, w2 = factor
    e2 = (w2 + state[Z + 2]) / l22
    e1 = (w1 + state[Z + 1] - l21 * e2) / l11
    e0 = (w0 + state[Z] - l10 * e1 - l20 * e2) / l00
    state[0], state[1], state[2] = (
        location[0] + spread[0] * e0,
        location[1] + spread[1] * e1,
        location[2] + spread[2] * e2,
    )
    state[LOG_WEIGHT] = _log_weight(factor, e0, e1, e2)


@inner
def _set_z_from_u(state: Array, factor: Factor, location: Triple, spread: Triple) -> None:
    l00, l10, l11, l20, l21, l22, w0, w1, w2 = factor
    e0 = (state[0] - location[0]) / spread[0] if spread[0] > 0 else 0.0
    e1 = (state[1] - location[1]) / spread[1] if spread[1] > 0 else 0.0
    e2 = (state[2] - location[2]) / spread[2] if spread[2] > 0 else 0.0
    state[Z], state[Z + 1], state[Z + 2] = l00 * e0 + l10 * e1 + l20 * e2 - w0, l11 * e1 + l21 * e2 - w1, l22 * e2 - w2
    state[LOG_WEIGHT] = _log_weight(factor, e0, e1, e2)


@inner
def _propose(values: Array, start: int, stop: int, step: float, rng: Generator) -> float:
    """A Crank-Nicolson step in place, reversible for a standard Student-t; returns the Hastings correction.

    A step of 1 is an independent draw and a small step is a random walk, so one move suits good and poor fits.
    """
    before = after = FREEDOM
    for i in range(start, stop):
        before += values[i] * values[i]
    shape = 0.5 * (FREEDOM + stop - start)
    kept, scale = math.sqrt(1.0 - step * step), step * math.sqrt(0.5 * before / rng.standard_gamma(shape))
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
        if shared < 3:
            copy(topics[j], proposed[j])
            log_ratios[j] = _propose(proposed[j], Z + shared, Z + 3, steps[j], rng)
            _set_u_from_z(proposed[j], factor, location, spread)


@inner
def _straighten(target: Target, point: Array) -> None:
    """If topics share both scales, use their log ratio and log total, in which a ridge is nearly straight."""
    if target.shared == 3:
        point[1] -= point[2]
        point[2] += 0.5 * math.log(1.0 + math.exp(2.0 * point[1] + target.log_n))


@inner
def _bend(target: Target, point: Array) -> None:
    """Undo `_straighten`. Both keep volume."""
    if target.shared == 3:
        point[2] -= 0.5 * math.log(1.0 + math.exp(2.0 * point[1] + target.log_n))
        point[1] += point[2]


@kernel
def straighten(target: Target, points: Array) -> None:
    for row in range(len(points)):
        _straighten(target, points[row])


@inner
def propose_joint(
    target: Target, approximation: Approximation, point: Array, step: float, topics: Array, proposed: Array,
    rng: Generator,
) -> float:  # fmt: skip
    """Move `point` in place and the topics with it; returns the log ratio so far."""
    shape, log_ratio = approximation.hyper, -log_prior_of_point(target, point)
    _straighten(target, point)
    for i in range(6):
        point[i] -= shape[6, i]
        for k in range(i):
            point[i] -= shape[i, k] * point[k]
        point[i] /= shape[i, i]
    log_ratio += _propose(point, 0, 6, step, rng)
    for i in range(5, -1, -1):
        point[i] = shape[6, i] + shape[i, i] * point[i]
        for k in range(i):
            point[i] += shape[i, k] * point[k]
    _bend(target, point)
    location, spread = location_and_spread(point, target.shared)
    for j in range(len(topics)):
        copy(topics[j], proposed[j])
        _set_u_from_z(proposed[j], _factorise(approximation.quadratics, j, location, spread), location, spread)
    return log_ratio + log_prior_of_point(target, point)
