"""The collapsed posterior, and the state of the chains that explore it.

The states and mu are integrated out. A topic keeps u = (logit theta, log sigma_eta, log sigma), and
u = location + spread * e with e standard normal. A parameter that topics share has a spread of zero.
A `point` is the three locations, then the three log spreads.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from tonewatch.core.compiled import Array, inner
from tonewatch.model.inference.kernels.kalman import LANES, RATIO, THETA, filter_lanes, integrate_mu

# Columns of a topic's state. The first three are u, and z takes three as well.
LOGIT_THETA, LOG_SIGMA_ETA, LOG_SIGMA, LOG_LIKELIHOOD, MU_MEAN, MU_PRECISION, Z = range(7)
LOG_WEIGHT = Z + 3
STATE = LOG_WEIGHT + 1
# A kept draw has the columns before z.
RECORDED = Z
# The length of u, where a point's log spreads begin, and the length of a point.
PARAMETERS = 3
LOG_SPREAD = PARAMETERS
POINT = 2 * PARAMETERS
# Columns of `Target.topics` and of `Target.priors`.
OBSERVED, CENTRE, MEASURED_LOG_SIGMA, MEASURED_PRECISION, LOG_N = range(5)
MEAN, SD, SPREAD, SPREAD_SD = range(4)

Triple = tuple[float, float, float]


class Target(NamedTuple):
    """The posterior to sample. Lane `chain * topics + topic` is lane `% LANES` of block `// LANES`."""

    data: Array  # (blocks, windows, 2 * LANES)
    topics: Array  # (topics, 5)
    priors: Array  # (3, 4)
    shared: int  # how many of the parameters, from the first, have one value for all topics
    log_n: float  # the mean of the topics' own


class Chains(NamedTuple):
    """The moving parts of a group of chains."""

    topics: Array  # (chains, topics, STATE)
    hyper: Array  # (chains, POINT): three means, three log spreads
    log_steps: Array  # (topics + 1,): each topic's move, then the joint move


@inner
def evaluate(target: Target, states: Array, work: Array) -> None:
    """Fill in the likelihood columns of `states` (chains, topics, STATE)."""
    lanes = states.reshape((-1, STATE))
    for block in range(len(target.data)):
        first = block * LANES
        count = min(LANES, len(lanes) - first)
        for lane in range(count):
            row = first + lane
            work[THETA + lane] = 1.0 / (1.0 + math.exp(-lanes[row, LOGIT_THETA]))
            work[RATIO + lane] = math.exp(2.0 * (lanes[row, LOG_SIGMA_ETA] - lanes[row, LOG_SIGMA]))
        filter_lanes(target.data[block], work)
        for lane in range(count):
            row = first + lane
            topic = target.topics[row % len(target.topics)]
            log_sigma = lanes[row, LOG_SIGMA]
            log_likelihood, mean, precision = integrate_mu(work, lane, log_sigma, topic[OBSERVED], topic[CENTRE])
            lanes[row, MU_MEAN] = mean
            lanes[row, MU_PRECISION] = precision
            miss = log_sigma - topic[MEASURED_LOG_SIGMA]
            lanes[row, LOG_LIKELIHOOD] = log_likelihood - 0.5 * topic[MEASURED_PRECISION] * miss * miss


@inner
def copy(source: Array, destination: Array) -> None:
    for i in range(len(destination)):  # slice assignment compiles far slower
        destination[i] = source[i]


@inner
def accepts(log_ratio: float, rng: Generator) -> bool:
    return log_ratio > -rng.standard_exponential()  # false for NaN


@inner
def _spread(point: Array, parameter: int, shared: int) -> float:
    return 0.0 if parameter < shared else math.exp(point[LOG_SPREAD + parameter])


@inner
def location_and_spread(point: Array, shared: int) -> tuple[Triple, Triple]:
    location = point[LOGIT_THETA], point[LOG_SIGMA_ETA], point[LOG_SIGMA]
    spread = (
        _spread(point, LOGIT_THETA, shared),
        _spread(point, LOG_SIGMA_ETA, shared),
        _spread(point, LOG_SIGMA, shared),
    )
    return location, spread


@inner
def log_prior_of_spread(prior: Array, log_spread: float) -> float:
    return -0.5 * float((log_spread - prior[SPREAD]) / prior[SPREAD_SD]) ** 2


@inner
def log_prior_of_point(target: Target, point: Array) -> float:
    """The prior of (location, log spread). A shared value is its own location, with its mean integrated out."""
    total = 0.0
    for k in range(PARAMETERS):
        variance = target.priors[k, SD] ** 2
        if k < target.shared:
            variance += math.exp(2.0 * point[LOG_SPREAD + k])
            total -= 0.5 * math.log(variance)
        total += log_prior_of_spread(target.priors[k], point[LOG_SPREAD + k])
        total -= 0.5 * (point[k] - target.priors[k, MEAN]) ** 2 / variance
    return total
