"""Moves along the curved ridge that appears when the data can hardly tell a restless state from noise."""

import math

from numpy.random import Generator

from tonewatch.core.compiled import Array, inner
from tonewatch.model.inference.kernels.target import (
    LOG_N,
    LOG_SIGMA,
    LOG_SIGMA_ETA,
    LOG_SPREAD,
    LOGIT_THETA,
    PARAMETERS,
    SPREAD,
    SPREAD_SD,
    Target,
    Triple,
    copy,
    location_and_spread,
    log_prior_of_point,
)

# The change in the log ratio of the state's spread to the noise's; the change in logit theta; and whether theta
# instead follows so as to keep y's first autocorrelation roughly as it is.
Step = tuple[float, float, bool]


@inner
def _damping(logit_theta: float) -> float:
    """-log(1 - theta^2) / 2: from sigma_eta to the state's long-run spread."""
    odds = math.exp(logit_theta)
    return 0.5 * math.log(1.0 + odds * odds / (1.0 + 2.0 * odds))


@inner
def _draw_step(rng: Generator) -> Step:
    """Steps of many sizes, since a ridge may be short or may join two modes."""
    size = 2.0 * math.exp(-2.5 * rng.random() ** 2)
    keeps_autocorrelation = rng.random() < 0.5
    log_signal_to_noise = size * rng.standard_normal()
    if keeps_autocorrelation:
        return log_signal_to_noise, 0.0, True
    return log_signal_to_noise, 0.5 * size * rng.standard_normal(), False


@inner
def _along_ridge(u: Triple, log_n: float, step: Step) -> Triple:
    """The change in u that trades noise for signal while the variance of y stays as it is.

    It is a chain of shears, so it keeps volume, and the opposite step undoes it.
    """
    logit_theta, log_sigma_eta, log_sigma = u
    ratio_change, theta_change, keeps_autocorrelation = step
    damping = _damping(logit_theta)
    signal_to_noise = math.exp(2.0 * (log_sigma_eta + damping - log_sigma) + log_n)
    noise_change = 0.5 * math.log((1.0 + signal_to_noise) / (1.0 + signal_to_noise * math.exp(2.0 * ratio_change)))
    signal_change = noise_change + ratio_change
    if keeps_autocorrelation:
        theta_change = -2.0 * signal_change
    sigma_eta_change = signal_change + damping - _damping(logit_theta + theta_change)
    return theta_change, sigma_eta_change, noise_change


@inner
def _log_prior_of_topic(state: Array, location: Triple, spread: Triple) -> float:
    """Without the spreads' own factor."""
    total = 0.0
    for k in range(PARAMETERS):
        if spread[k] > 0:
            total -= 0.5 * ((state[k] - location[k]) / spread[k]) ** 2
    return total


@inner
def _shift(state: Array, proposed: Array, change: Triple) -> None:
    copy(state, proposed)
    for k in range(PARAMETERS):
        proposed[k] += change[k]


@inner
def propose_topics_on_ridge(
    target: Target, point: Array, topics: Array, proposed: Array, log_ratios: Array, rng: Generator
) -> None:
    location, spread = location_and_spread(point, target.shared)
    for j in range(len(topics)):
        u = topics[j, LOGIT_THETA], topics[j, LOG_SIGMA_ETA], topics[j, LOG_SIGMA]
        change = _along_ridge(u, target.topics[j, LOG_N], _draw_step(rng))
        _shift(topics[j], proposed[j], change)
        before = _log_prior_of_topic(topics[j], location, spread)
        log_ratios[j] = _log_prior_of_topic(proposed[j], location, spread) - before


@inner
def _mean_and_squares(table: Array, column: int) -> tuple[float, float]:
    total = 0.0
    for j in range(len(table)):
        total += table[j, column]
    mean = total / len(table)
    squares = 0.0
    for j in range(len(table)):
        squares += (table[j, column] - mean) ** 2
    return mean, squares


@inner
def _log_prior(target: Target, point: Array, topics: Array) -> float:
    location, spread = location_and_spread(point, target.shared)
    total = log_prior_of_point(target, point)
    for j in range(len(topics)):
        total += _log_prior_of_topic(topics[j], location, spread)
    for k in range(target.shared, PARAMETERS):
        total -= len(topics) * point[LOG_SPREAD + k]
    return total


@inner
def propose_joint_on_ridge(target: Target, point: Array, topics: Array, proposed: Array, rng: Generator) -> float:
    """Move all topics by one step, and `point` in place as their mean and spread move."""
    log_ratio = -_log_prior(target, point, topics)
    step = _draw_step(rng)
    mean_log_sigma, _ = _mean_and_squares(topics, LOG_SIGMA)
    for j in range(len(topics)):
        # A shared value must stay shared, so then all topics take the average topic's change.
        log_sigma = mean_log_sigma if target.shared else topics[j, LOG_SIGMA]
        log_n = target.log_n if target.shared else target.topics[j, LOG_N]
        if j == 0 or not target.shared:
            change = _along_ridge((topics[j, LOGIT_THETA], topics[j, LOG_SIGMA_ETA], log_sigma), log_n, step)
        _shift(topics[j], proposed[j], change)
    for k in range(PARAMETERS):
        mean, squares = _mean_and_squares(topics, k)
        new_mean, new_squares = _mean_and_squares(proposed, k)
        point[k] += new_mean - mean
        if k >= target.shared:
            prior_squares = 0.5 * math.exp(2.0 * target.priors[k, SPREAD]) / target.priors[k, SPREAD_SD] ** 2
            point[LOG_SPREAD + k] += 0.5 * math.log((new_squares + prior_squares) / (squares + prior_squares))
    return log_ratio + _log_prior(target, point, proposed)
