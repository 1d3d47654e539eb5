"""Moves along the curved ridge that appears when the data can hardly tell a restless state from noise."""

import math

from numpy.random import Generator

from tonewatch.core.compiled import Array, inner
from tonewatch.model.inference.kernels.target import (
    LOG_N,
    SPREAD,
    SPREAD_SD,
    Target,
    Triple,
    copy,
    location_and_spread,
    log_prior_of_point,
)


@inner
def _damping(logit_theta: float) -> float:
    """-log(1 - theta^2) / 2: from sigma_eta to the state's long-run spread."""
    odds = math.exp(logit_theta)
    return 0.5 * math.log(1.0 + odds * odds / (1.0 + 2.0 * odds))


@inner
def _draw_slide(rng: Generator) -> Triple:
    """Steps of many sizes, since a ridge may be short or may join two modes."""
    size = 2.0 * math.exp(-2.5 * rng.random() ** 2)
    on_autocorrelation = rng.random() < 0.5
    return (
        size * rng.standard_normal(),
        0.0 if on_autocorrelation else 0.5 * size * rng.standard_normal(),
        1.0 * on_autocorrelation,
    )


@inner
def _slide(u: Triple, log_n: float, step: Triple) -> Triple:
    """The change in u that trades noise for signal while the variance of y stays as it is.

    It is a chain of shears, so it keeps volume, and the opposite step undoes it.
    """
    damping = _damping(u[0])
    signal_to_noise = math.exp(2.0 * (u[1] + damping - u[2]) + log_n)
    noise_change = 0.5 * math.log((1.0 + signal_to_noise) / (1.0 + signal_to_noise * math.exp(2.0 * step[0])))
    signal_change = noise_change + step[0]
    theta_change = step[1] - 2.0 * step[2] * signal_change  # roughly keeps the first autocorrelation too
    return theta_change, signal_change + damping - _damping(u[0] + theta_change), noise_change


@inner
def _log_prior_of_topic(state: Array, location: Triple, spread: Triple) -> float:
    """Without the spreads' own factor."""
    total = 0.0
    for k in range(3):
        if spread[k] > 0:
            total -= 0.5 * ((state[k] - location[k]) / spread[k]) ** 2
    return total


@inner
def _shift(state: Array, proposed: Array, change: Triple) -> None:
    copy(state, proposed)
    for k in range(3):
        proposed[k] += change[k]


@inner
def propose_topic_slides(
    target: Target, point: Array, topics: Array, proposed: Array, log_ratios: Array, rng: Generator
) -> None:
    location, spread = location_and_spread(point, target.shared)
    for j in range(len(topics)):
        u = topics[j, 0], topics[j, 1], topics[j, 2]
        _shift(topics[j], proposed[j], _slide(u, target.topics[j, LOG_N], _draw_slide(rng)))
        log_ratios[j] = _log_prior_of_topic(proposed[j], location, spread) - _log_prior_of_topic(
            topics[j], location, spread
        )


@inner
def _mean_and_squares(table: Array, column: int) -> tuple[float, float]:
    total = squares = 0.0
    for j in range(len(table)):
        total += table[j, column]
    for j in range(len(table)):
        squares += (table[j, column] - total / len(table)) ** 2
    return total / len(table), squares


@inner
def _log_prior(target: Target, point: Array, topics: Array) -> float:
    location, spread = location_and_spread(point, target.shared)
    total = log_prior_of_point(target, point)
    for j in range(len(topics)):
        total += _log_prior_of_topic(topics[j], location, spread)
    for k in range(target.shared, 3):
        total -= len(topics) * point[3 + k]
    return total


@inner
def propose_joint_slide(target: Target, point: Array, topics: Array, proposed: Array, rng: Generator) -> float:
    """Slide all topics by one step, and move `point` in place as their mean and spread move."""
    log_ratio, step = -_log_prior(target, point, topics), _draw_slide(rng)
    # A shared value must stay shared, so then all topics take the average topic's change.
    mean_log_sigma = _mean_and_squares(topics, 2)[0]
    change = 0.0, 0.0, 0.0
    for j in range(len(topics)):
        if j == 0 or not target.shared:
            u = topics[j, 0], topics[j, 1], mean_log_sigma if target.shared else topics[j, 2]
            change = _slide(u, target.log_n if target.shared else target.topics[j, LOG_N], step)
        _shift(topics[j], proposed[j], change)
    for k in range(3):
        (mean, squares), (new_mean, new_squares) = _mean_and_squares(topics, k), _mean_and_squares(proposed, k)
        point[k] += new_mean - mean
        if k >= target.shared:
            prior_squares = 0.5 * math.exp(2.0 * target.priors[k, SPREAD]) / target.priors[k, SPREAD_SD] ** 2
            point[3 + k] += 0.5 * math.log((new_squares + prior_squares) / (squares + prior_squares))
    return log_ratio + _log_prior(target, point, proposed)
