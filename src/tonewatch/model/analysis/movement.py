"""Whether a topic moved at all. The fitted line cannot say: its model assumes that the level moves."""

import math
from dataclasses import replace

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
    panel = _unshrunk(panel).with_doubt_as_noise()
    theta = expit(persistence.mean + persistence.sd * _PERSISTENCE).clip(max=0.999)
    log_factors = []
    for topic, log_n in enumerate(panel.mean_log_n):
        ratio = _SIGNAL * (1 - theta**2) / math.exp(log_n)
        # A ratio of zero is the flat line.
        *moving, flat = _log_evidence(panel, topic, np.append(theta, 0.0), np.append(ratio, 0.0))
        log_factors.append(logsumexp(moving) - math.log(len(moving)) - flat)
    return np.asarray(np.exp(np.minimum(log_factors, _LARGEST_EXPONENT)))


def _unshrunk(panel: Panel) -> Panel:
    """A best guess lies nearer the usual level the more it is in doubt. Undone, it is a plain, noisy reading."""
    if panel.doubt is None or panel.errors is None:
        return panel
    usual = np.average(panel.y, axis=0, weights=panel.n)
    # Even a level that never moves has readings that do, and part of that is seen.
    least_seen = 0.5 * np.exp(2 * panel.measured_log_sigma - panel.mean_log_n)
    seen = np.maximum(np.average((panel.y - usual) ** 2, axis=0, weights=panel.n), least_seen)
    stretch = 1 + panel.doubt / seen
    bias = np.einsum("wt,wtd->td", panel.n, panel.errors) / panel.n.sum(axis=0)[:, None]
    errors = ((panel.errors - bias) * stretch[..., None]).astype(np.float32)
    return replace(panel, y=usual + (panel.y - usual) * stretch, errors=errors, doubt=panel.doubt * stretch)


def _log_evidence(panel: Panel, topic: int, theta: Array, ratio: Array) -> Array:
    """For each pair of `theta` and `ratio`. The mean and the errors are regressors, and are integrated out."""
    n = panel.n[:, topic].copy()
    y = panel.y[:, topic] - np.average(panel.y[:, topic], weights=n)
    # A measurement of sigma counts as that many more degrees of freedom.
    measured_freedom = panel.measured_precision[topic] / 2
    measured_variance = math.exp(2 * panel.measured_log_sigma[topic])
    noise_variance = measured_variance if measured_freedom else n @ y**2 / np.count_nonzero(n)
    errors = panel.error_loadings(topic) / math.sqrt(noise_variance)

    products, log_determinant = _whitened_products(np.vstack([y, np.ones(len(y)), errors]), n, theta, ratio)
    information = products[:, 1:, 1:] + np.diag([0.0, *np.ones(len(errors))])
    across = products[:, 1:, :1]
    squares = products[:, 0, 0] - (across * np.linalg.solve(information, across)).sum(axis=(1, 2))
    squares += measured_freedom * measured_variance
    log_determinant += np.linalg.slogdet(information).logabsdet
    freedom = np.count_nonzero(n) - 1 + measured_freedom
    return np.asarray(-0.5 * (log_determinant + freedom * np.log(squares)))


def _whitened_products(series: Array, n: Array, theta: Array, ratio: Array) -> tuple[Array, Array]:
    """For each model, the series' products under its inverse covariance, and that covariance's log determinant."""
    innovations = np.empty((len(theta), *series.shape))
    for row, values in enumerate(series):
        levels, variances = kalman.filter_states(values, n, np.zeros(len(theta)), theta, ratio)
        innovations[:, row] = values - (theta * levels[:-1]).T
    factor = 1 + n * (theta**2 * variances[:-1] + ratio).T
    innovations *= np.sqrt(n / factor)[:, None]
    return innovations @ innovations.swapaxes(1, 2), np.log(factor).sum(axis=1)
