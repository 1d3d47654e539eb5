"""Drawing the long-run mean, which the chains integrate out."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from tonewatch.core.compiled import Array
from tonewatch.model.inference.kernels.target import MU_MEAN, MU_PRECISION


def draw_mu(columns: Array, rng: np.random.Generator) -> Array:
    """From its normal conditional cut to -1..1. The first axis of `columns` runs over those of a topic's state."""
    mean = columns[MU_MEAN]
    sd = columns[MU_PRECISION] ** -0.5
    mu = mean + sd * rng.standard_normal(mean.shape)
    out_of_bounds = np.abs(mu) >= 1
    if out_of_bounds.any():
        mu[out_of_bounds] = _truncated_normal(mean[out_of_bounds], sd[out_of_bounds], rng)
    return np.asarray(mu)


def _truncated_normal(mean: Array, sd: Array, rng: np.random.Generator) -> Array:
    """Inverts the distribution function in logs and in its lower tail, which is exact however far out the mean is."""
    distance = np.abs(mean)
    log_low = log_ndtr((-1 - distance) / sd)
    log_high = log_ndtr((1 - distance) / sd)
    uniform = rng.random(len(sd))
    quantile = ndtri_exp(log_high + np.log(uniform + (1 - uniform) * np.exp(log_low - log_high)))
    return np.asarray(np.copysign(1, mean) * (distance + sd * quantile)).clip(-1, 1)
