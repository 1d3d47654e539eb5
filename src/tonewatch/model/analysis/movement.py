"""Whether a topic moved at all. The fitted line cannot say: its model assumes that the level moves."""

import math

import numpy as np
from scipy.special import expit, logsumexp

from tonewatch.core.compiled import Array
from tonewatch.model.inference.kernels import kalman
from tonewatch.model.panel import Panel
from tonewatch.model.priors import Hyperprior

STRONG_EVIDENCE = 10.0
# The moving levels that are tried. Persistence is in prior standard deviations from the prior mean, and signal is
# the level's variance over a typical window's noise variance.
_PERSISTENCE = np.tile([-1, 0, 1, 2, 3], 6)
_SIGNAL = np.geomspace(0.05, 20, 6).repeat(5)
_LARGEST_EXPONENT = 700


def bayes_factors(panel: Panel, persistence: Hyperprior) -> Array:
    """Each topic's evidence for a moving level against a flat one, with mu and log(sigma) flat in both.

    Both are averaged over the adjustments' possible errors, so that a change of outlets does not pass for movement.
    """
    theta = expit(persistence.mean + persistence.sd * _PERSISTENCE).clip(max=0.999)
    log_factors = []
    for topic, log_n in enumerate(panel.mean_log_n):
        ratio = _SIGNAL * (1 - theta**2) / math.exp(log_n)
        versions = panel.y[:, topic] + panel.possible_errors(topic)
        evidence = np.array([_log_evidence(panel, topic, y, theta, ratio) for y in versions])
        moving = logsumexp(evidence[:, : len(theta)]) - math.log(len(theta))
        flat = logsumexp(evidence[:, -1])
        log_factors.append(moving - flat)
    return np.asarray(np.exp(np.minimum(log_factors, _LARGEST_EXPONENT)))


def _log_evidence(panel: Panel, topic: int, y: Array, theta: Array, ratio: Array) -> Array:
    """For each lane of the filter. The spare lanes keep a ratio of zero, which is the flat line."""
    work = np.zeros(kalman.WORKSPACE)
    n = panel.n[:, topic].copy()

    def row(offset: int) -> Array:
        return work[offset : offset + kalman.LANES]

    row(kalman.THETA)[: len(theta)] = theta
    row(kalman.RATIO)[: len(ratio)] = ratio
    kalman.filter_series(y - np.average(y, weights=n), n, work)
    # A measurement of sigma counts as that many more degrees of freedom.
    measured_freedom = panel.measured_precision[topic] / 2
    squares = row(kalman.SUM_YY) - row(kalman.SUM_Y1) ** 2 / row(kalman.SUM_11)
    squares += measured_freedom * math.exp(2 * panel.measured_log_sigma[topic])
    log_determinant = np.log(row(kalman.DETERMINANT) * row(kalman.SUM_11))
    log_determinant += row(kalman.RESCALINGS) * math.log(kalman.RESCALE)
    freedom = np.count_nonzero(n) - 1 + measured_freedom
    return np.asarray(-0.5 * (log_determinant + freedom * np.log(squares)))
