"""The scalar Kalman filter, run over many vector lanes at once.

With z = x - mu the model is  z[0] ~ N(0, q),  z[t] ~ N(theta z[t-1], q),  y[t] - mu ~ N(z[t], r / n[t]).
All variances here are in units of r. A window without news has n = 0, which needs no branch.
"""

import math

import numpy as np
from numpy.random import Generator

from tonewatch.core.compiled import Array, inner, kernel

LANES = 32

# Rows of the filter's workspace. Constant offsets in one flat array let the compiler vectorise across lanes.
THETA, RATIO, VARIANCE, LEVEL, UNIT_LEVEL, SUM_YY, SUM_Y1, SUM_11, DETERMINANT, RESCALINGS = (
    row * LANES for row in range(10)
)
WORKSPACE = 10 * LANES
RESCALE = 1e150
# Draws whose filtered moments stay in the processor's cache together.
_DRAWS_AT_ONCE = 8 * LANES


@inner
def observe(level: float, variance: float, y: float, n: float) -> tuple[float, float, float]:
    """Condition a state on one window: its new level and variance, and the factor by which the variance fell."""
    factor = 1.0 + n * variance
    variance = variance / factor
    return level + variance * n * (y - level), variance, factor


@inner
def filter_lanes(data: Array, work: Array) -> None:
    """Filter `data` (windows, y then n for each lane) with the THETA and RATIO (q / r) rows of `work`.

    The filter is linear, so it runs on y and on a series of ones; the weighted products of the two innovations
    give the likelihood as a quadratic in mu.
    """
    for cell in range(LEVEL, WORKSPACE):
        work[cell] = 0.0
    for lane in range(LANES):
        work[VARIANCE + lane] = work[RATIO + lane]
        work[DETERMINANT + lane] = 1.0
    for t in range(data.shape[0]):
        for lane in range(LANES):
            y = data[t, lane]
            n = data[t, LANES + lane]
            theta = work[THETA + lane]
            variance = work[VARIANCE + lane]
            level = work[LEVEL + lane]
            unit_level = work[UNIT_LEVEL + lane]
            new_level, new_variance, factor = observe(level, variance, y, n)
            new_unit_level, _, _ = observe(unit_level, variance, 1.0, n)
            weight = n / factor
            work[SUM_YY + lane] += weight * (y - level) * (y - level)
            work[SUM_Y1 + lane] += weight * (y - level) * (1.0 - unit_level)
            work[SUM_11 + lane] += weight * (1.0 - unit_level) * (1.0 - unit_level)
            work[LEVEL + lane] = theta * new_level
            work[UNIT_LEVEL + lane] = theta * new_unit_level
            work[VARIANCE + lane] = theta * theta * new_variance + work[RATIO + lane]
            # A running product spares a logarithm per window; rescaling keeps it finite on any length.
            determinant = work[DETERMINANT + lane] * factor
            large = determinant > RESCALE
            work[DETERMINANT + lane] = determinant * (1.0 / RESCALE if large else 1.0)
            work[RESCALINGS + lane] += 1.0 if large else 0.0


@inner
def log_mass_in_bounds(mean: float, precision: float) -> float:
    """log P(-1 < mu < 1) for a normal mu."""
    scale = math.sqrt(precision / 2)
    near = (1.0 - abs(mean)) * scale
    far = (1.0 + abs(mean)) * scale
    if near > 6.0:
        return 0.0
    if near < -25.0:  # erfc underflows
        return -near * near - math.log(-2.0 * near * math.sqrt(math.pi))
    return math.log(0.5 * (math.erfc(-near) - math.erfc(far)))


@inner
def integrate_mu(
    work: Array, lane: int, log_sigma: float, observed: float, centre: float
) -> tuple[float, float, float]:
    """A filtered lane's log likelihood (up to a constant) with mu integrated over -1..1, and mu's mean and precision.

    `observed` counts the windows with news, and `centre` is what was subtracted from y.
    """
    noise_precision = math.exp(-2.0 * log_sigma)
    offset = work[SUM_Y1 + lane] / work[SUM_11 + lane]
    precision = work[SUM_11 + lane] * noise_precision
    squares = (work[SUM_YY + lane] - offset * work[SUM_Y1 + lane]) * noise_precision
    log_determinant = math.log(work[DETERMINANT + lane] * precision) + work[RESCALINGS + lane] * math.log(RESCALE)
    log_likelihood = -0.5 * (log_determinant + squares) - observed * log_sigma
    return log_likelihood + log_mass_in_bounds(centre + offset, precision), centre + offset, precision


@inner
def _filter_draws(y: Array, n: Array, mu: Array, theta: Array, ratio: Array, levels: Array, variances: Array) -> None:
    """Filtered levels of z and their variances, (windows + 1, draws), for one topic. Row 0 is before any data."""
    for lane in range(len(mu)):
        levels[0, lane] = variances[0, lane] = 0.0
    for t in range(len(y)):
        y_now = y[t]
        n_now = n[t]
        for lane in range(len(mu)):
            level = theta[lane] * levels[t, lane]
            variance = theta[lane] * theta[lane] * variances[t, lane] + ratio[lane]
            levels[t + 1, lane], variances[t + 1, lane], _ = observe(level, variance, y_now - mu[lane], n_now)


@kernel
def filter_states(y: Array, n: Array, mu: Array, theta: Array, ratio: Array) -> tuple[Array, Array]:
    """`_filter_draws` for Python callers."""
    levels = np.empty((len(y) + 1, len(mu)))
    variances = np.empty((len(y) + 1, len(mu)))
    _filter_draws(y, n, mu, theta, ratio, levels, variances)
    return levels, variances


@kernel
def sample_states(
    y: Array, n: Array, mu: Array, theta: Array, ratio: Array, sigma: Array, rng: Generator, states: Array
) -> None:
    """Fill `states` (windows, draws) with joint draws of one topic's x, by backward sampling.

    `y` and `n` are (versions, windows), and each spreads its versions over equal runs of draws.
    """
    windows, draws = states.shape
    run = min(_DRAWS_AT_ONCE, math.ceil(draws / max(len(y), len(n))))
    levels = np.empty((windows + 1, run))
    variances = np.empty((windows + 1, run))
    following = np.empty(run)
    for start in range(0, draws, run):
        lanes = slice(start, start + run)
        mus = mu[lanes]
        thetas = theta[lanes]
        ratios = ratio[lanes]
        sigmas = sigma[lanes]
        y_version = y[start * len(y) // draws]
        n_version = n[start * len(n) // draws]
        _filter_draws(y_version, n_version, mus, thetas, ratios, levels, variances)
        for lane in range(run):
            following[lane] = 0.0
        for t in range(windows - 1, -1, -1):
            has_next = 1.0 if t < windows - 1 else 0.0  # a factor, since a branch below would stop the vectorising
            row = states[t][lanes]
            for lane in range(len(mus)):  # a loop of its own, so that the next one is vectorised
                row[lane] = rng.standard_normal()
            for lane in range(len(mus)):
                # The next state is a reading of this one: following / theta, with precision theta^2 / ratio.
                slope = has_next * thetas[lane]
                level = levels[t + 1, lane]
                variance = variances[t + 1, lane]
                share = variance / (slope * slope * variance + ratios[lane])
                level += share * slope * (following[lane] - slope * level)
                following[lane] = level + sigmas[lane] * math.sqrt(share * ratios[lane]) * row[lane]
                row[lane] = mus[lane] + following[lane]
