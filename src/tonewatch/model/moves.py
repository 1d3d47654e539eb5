"""One sweep of the collapsed sampler, for a group of chains.

The states and mu are integrated out. A topic keeps u = (logit theta, log sigma_eta, log sigma), and
u = location + spread * e with e standard normal. A parameter that topics share has a spread of zero.

Warm-up fits a quadratic to each topic's log likelihood. With the prior, that gives an approximate normal posterior
for e, and z is e in that posterior's standard units. The approximation only shapes proposals: each is accepted or
refused by the exact likelihood. A sweep has three moves:

1. hyperparameters given the topics, which needs no filter;
2. each topic's z given the hyperparameters;
3. the hyperparameters with every z held fixed, which carries each topic along as far as its data allows.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tonewatch.model.compiled import Array, inner, kernel
from tonewatch.model.kalman import LANES, RATIO, THETA, WORKSPACE, filter_lanes, integrate_mu

# Columns of a topic's state, after the three of u.
LOG_LIKELIHOOD, MU_MEAN, MU_PRECISION, Z, LOG_WEIGHT = 3, 4, 5, 6, 9
RECORDED, STATE = 6, 10
# Columns of `Target.topics` and of `Target.priors`.
OBSERVED, CENTRE, MEASURED_LOG_SIGMA, MEASURED_PRECISION = range(4)
MEAN, SD, SPREAD, SPREAD_SD = range(4)
# Proposals are Student-t, since the posterior's tails are heavier than the approximation's.
FREEDOM = 10.0
ACCEPTANCE = 0.35

Triple = tuple[float, float, float]
Factor = tuple[float, float, float, float, float, float, float, float, float]


class Target(NamedTuple):
    """The posterior to sample. Lane `chain * topics + topic` is lane `% LANES` of block `// LANES`."""

    data: Array  # (blocks, windows, 2 * LANES)
    topics: Array  # (topics, 4)
    priors: Array  # (3, 4)
    shared: int


class Approximation(NamedTuple):
    """What warm-up has learnt about the posterior's shape."""

    quadratics: Array  # (topics, 5, 3): three rows of curvature, the centre, the gradient there
    hyper: Array  # (7, 6): the Cholesky factor of the covariance of (location, log spread), then the mean


class Chains(NamedTuple):
    """The moving parts of a group of chains."""

    topics: Array  # (chains, topics, STATE)
    hyper: Array  # (chains, 6): three means, three log spreads
    log_steps: Array  # (topics + 1,): each topic's move, then the joint move


@inner
def _evaluate(target: Target, states: Array, work: Array) -> None:
    """Fill in the likelihood columns of `states` (chains, topics, STATE)."""
    lanes = states.reshape((-1, STATE))
    for block in range(len(target.data)):
        first = block * LANES
        count = min(LANES, len(lanes) - first)
        for lane in range(count):
            work[THETA + lane] = 1.0 / (1.0 + math.exp(-lanes[first + lane, 0]))
            work[RATIO + lane] = math.exp(2.0 * (lanes[first + lane, 1] - lanes[first + lane, 2]))
        filter_lanes(target.data[block], work)
        for lane in range(count):
            row, topic = first + lane, (first + lane) % len(target.topics)
            log_likelihood, lanes[row, MU_MEAN], lanes[row, MU_PRECISION] = integrate_mu(
                work, lane, lanes[row, 2], target.topics[topic, OBSERVED], target.topics[topic, CENTRE]
            )
            miss = lanes[row, 2] - target.topics[topic, MEASURED_LOG_SIGMA]
            lanes[row, LOG_LIKELIHOOD] = log_likelihood - 0.5 * target.topics[topic, MEASURED_PRECISION] * miss * miss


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
def _location_and_spread(point: Array, shared: int) -> tuple[Triple, Triple]:
    return (point[0], point[1], point[2]), (
        math.exp(point[3]) if shared < 1 else 0.0,
        math.exp(point[4]) if shared < 2 else 0.0,
        math.exp(point[5]) if shared < 3 else 0.0,
    )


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
def _accepts(log_ratio: float, rng: Generator) -> bool:
    return log_ratio > -rng.standard_exponential()  # false for NaN


@inner
def _copy(source: Array, destination: Array) -> None:
    for i in range(len(destination)):  # slice assignment compiles far slower
        destination[i] = source[i]


@inner
def _log_prior_of_spread(prior: Array, log_spread: float) -> float:
    return -0.5 * float((log_spread - prior[SPREAD]) / prior[SPREAD_SD]) ** 2


@inner
def _log_prior_of_point(target: Target, point: Array) -> float:
    """The prior of (location, log spread). A shared value is its own location, with its mean integrated out."""
    total = 0.0
    for k in range(3):
        variance = target.priors[k, SD] ** 2
        if k < target.shared:
            variance += math.exp(2.0 * point[3 + k])
            total -= 0.5 * math.log(variance)
        total += _log_prior_of_spread(target.priors[k], point[3 + k])
        total -= 0.5 * (point[k] - target.priors[k, MEAN]) ** 2 / variance
    return total


@inner
def _move_hyperparameters(target: Target, topics: Array, hyper: Array, point: Array, rng: Generator) -> None:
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
        log_ratio = _log_prior_of_spread(prior, hyper[3 + k] + step) - _log_prior_of_spread(prior, hyper[3 + k])
        if _accepts(log_ratio - members * step - 0.5 * squares * within * math.expm1(-2.0 * step), rng):
            hyper[3 + k] += step
        point[k], point[3 + k] = topics[0, k] if k < target.shared else hyper[k], hyper[3 + k]


@inner
def _propose_topics(
    shared: int, quadratics: Array, point: Array, steps: Array, topics: Array, proposed: Array, log_ratios: Array,
    rng: Generator,
) -> None:  # fmt: skip
    location, spread = _location_and_spread(point, shared)
    for j in range(len(topics)):
        factor = _factorise(quadratics, j, location, spread)
        _set_z_from_u(topics[j], factor, location, spread)
        if shared < 3:
            _copy(topics[j], proposed[j])
            log_ratios[j] = _propose(proposed[j], Z + shared, Z + 3, steps[j], rng)
            _set_u_from_z(proposed[j], factor, location, spread)


@inner
def _propose_joint(
    target: Target, approximation: Approximation, point: Array, step: float, topics: Array, proposed: Array,
    rng: Generator,
) -> float:  # fmt: skip
    """Move `point` in place and the topics with it; returns the log ratio so far."""
    shape, log_ratio = approximation.hyper, -_log_prior_of_point(target, point)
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
    location, spread = _location_and_spread(point, target.shared)
    for j in range(len(topics)):
        _copy(topics[j], proposed[j])
        _set_u_from_z(proposed[j], _factorise(approximation.quadratics, j, location, spread), location, spread)
    return log_ratio + _log_prior_of_point(target, point)


@inner
def _gain(proposed: Array, state: Array) -> float:
    return float(proposed[LOG_LIKELIHOOD] + proposed[LOG_WEIGHT] - state[LOG_LIKELIHOOD] - state[LOG_WEIGHT])


@inner
def _adapt(log_steps: Array, move: int, accepted: bool, rate: float) -> None:
    log_steps[move] = min(0.0, log_steps[move] + rate * (accepted - ACCEPTANCE))


@kernel
def advance(
    target: Target, approximation: Approximation, chains: Chains, rng: Generator, thin: int, adapt_rate: float,
    topic_draws: Array, hyper_draws: Array,
) -> None:  # fmt: skip
    """Fill `topic_draws` (chains, draws, topics, RECORDED) and `hyper_draws` (chains, draws, 6)."""
    states, hyper, log_steps = chains
    chain_count, topic_count = states.shape[:2]
    proposed, points, work = np.empty(states.shape), np.empty((chain_count, 6)), np.empty(WORKSPACE)
    log_ratios, steps = np.empty((chain_count, topic_count)), np.empty(topic_count + 1)
    for cell in range(WORKSPACE):
        work[cell] = 0.0
    _evaluate(target, states, work)
    for sweep in range(topic_draws.shape[1] * thin):
        if sweep == 0 or adapt_rate > 0:
            for move in range(len(steps)):
                steps[move] = math.exp(log_steps[move])
        for c in range(chain_count):
            _move_hyperparameters(target, states[c], hyper[c], points[c], rng)
            if sweep % thin == thin - 1:  # only here is the mean of a shared parameter up to date
                _copy(hyper[c], hyper_draws[c, sweep // thin])
                for j in range(topic_count):
                    _copy(states[c, j], topic_draws[c, sweep // thin, j])
            _propose_topics(
                target.shared, approximation.quadratics, points[c], steps, states[c], proposed[c], log_ratios[c], rng
            )
        if target.shared < 3:
            _evaluate(target, proposed, work)
            for c in range(chain_count):
                for j in range(topic_count):
                    accepted = _accepts(log_ratios[c, j] + _gain(proposed[c, j], states[c, j]), rng)
                    _adapt(log_steps, j, accepted, adapt_rate)
                    if accepted:
                        _copy(proposed[c, j], states[c, j])
        for c in range(chain_count):
            log_ratios[c, 0] = _propose_joint(target, approximation, points[c], steps[-1], states[c], proposed[c], rng)
        _evaluate(target, proposed, work)
        for c in range(chain_count):
            for j in range(topic_count):
                log_ratios[c, 0] += _gain(proposed[c, j], states[c, j])
            accepted = _accepts(log_ratios[c, 0], rng)
            _adapt(log_steps, topic_count, accepted, adapt_rate)
            if accepted:
                _copy(points[c], hyper[c])
                for j in range(topic_count):
                    _copy(proposed[c, j], states[c, j])
