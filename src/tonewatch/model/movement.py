"""Whether a topic moved at all. The fitted line cannot say: its model assumes that the level moves."""

import math

import numpy as np
from scipy.special import expit, logsumexp

from tonewatch.model.kernels import kalman
from tonewatch.model.kernels.compiled import Array
from tonewatch.model.panel import Panel
from tonewatch.model.priors import Hyperprior

STRONG_EVIDENCE = 10.0
# The moving levels that are tried: persistence in prior standard deviations from the prior mean, and the level's
# variance over a typical window's noise variance.
_PERSISTENCE, _SIGNAL = (grid.ravel() for grid in np.meshgrid([-1, 0, 1, 2, 3], np.geomspace(0.05, 20, 6)))


def bayes_factors(panel: Panel, persistence: Hyperprior) -> Array:
    """Each topic's evidence for a moving level against a flat one, with mu and log(sigma) flat in both."""
    theta = expit(persistence.mean + persistence.sd * _PERSISTENCE).clip(max=0.999)
    work = np.zeros(kalman.WORKSPACE)
    moving, flat = slice(len(theta)), -1  # the spare lanes keep a ratio of zero, which is the flat line

    def row(offset: int) -> Array:
        return work[offset : offset + kalman.LANES]

    log_factors = []
    for topic, log_n in enumerate(panel.mean_log_n):
        y, n = panel.y[:, topic], panel.n[:, topic].copy()
        row(kalman.THETA)[moving], row(kalman.RATIO)[moving] = theta, _SIGNAL * (1 - theta**2) / math.exp(log_n)
        kalman.filter_series(y - np.average(y, weights=n), n, work)
        # A measurement of sigma counts as that many more degrees of freedom.
        extra = panel.measured_precision[topic] / 2
        squares = row(kalman.SUM_YY) - row(kalman.SUM_Y1) ** 2 / row(kalman.SUM_11)
        squares += extra * math.exp(2 * panel.measured_log_sigma[topic])
        log_determinant = np.log(row(kalman.DETERMINANT) * row(kalman.SUM_11))
        log_determinant += row(kalman.RESCALINGS) * math.log(kalman.RESCALE)
        evidence = -0.5 * (log_determinant + (np.count_nonzero(n) - 1 + extra) * np.log(squares))
        log_factors.append(logsumexp(evidence[moving]) - math.log(len(theta)) - evidence[flat])
    return np.asarray(np.exp(np.minimum(log_factors, 700)))
