"""The chains: where they start, and how warm-up tunes their proposals."""

import math
from dataclasses import astuple
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from tonewatch.core.compiled import Array, in_threads
from tonewatch.model.inference.diagnostics import effective_size
from tonewatch.model.inference.kernels import sweep
from tonewatch.model.inference.kernels.kalman import LANES
from tonewatch.model.inference.kernels.moves import QUADRATIC_CENTRE, QUADRATIC_ROWS, Approximation, straighten
from tonewatch.model.inference.kernels.target import (
    LOG_LIKELIHOOD,
    PARAMETERS,
    POINT,
    RECORDED,
    SPREAD,
    STATE,
    Chains,
    Target,
)
from tonewatch.model.inference.posterior import random_stream
from tonewatch.model.panel import Panel
from tonewatch.model.priors import Priors

# Chains run in fixed groups, one random stream each, so a seed gives one answer at any thread count.
GROUPS = 2
CHAINS_PER_GROUP = 4
CHAINS = GROUPS * CHAINS_PER_GROUP
WARM_UP_STAGES = (30, 30, 60, 100)
PILOT_DRAWS = 100


class Trace(NamedTuple):
    """Draws on the sampler's own scale."""

    topics: Array  # (chains, draws, topics, RECORDED), and under Student-t noise a further column for each window
    hyper: Array  # (chains, draws, POINT)

    @classmethod
    def empty(cls, chains: int, draws: int, topics: int, columns: int = RECORDED) -> "Trace":
        return cls(np.empty((chains, draws, topics, columns)), np.empty((chains, draws, POINT)))

    def of_group(self, group: int) -> "Trace":
        chains = slice(group * CHAINS_PER_GROUP, (group + 1) * CHAINS_PER_GROUP)
        return Trace(self.topics[chains], self.hyper[chains])

    def select(self, draws: slice) -> "Trace":
        return Trace(self.topics[:, draws], self.hyper[:, draws])

    def followed_by(self, later: "Trace") -> "Trace":
        return Trace(np.hstack([self.topics, later.topics]), np.hstack([self.hyper, later.hyper]))


class GaussianChains:
    """All chains, and the approximation that shapes their proposals."""

    def __init__(self, panel: Panel, shared: int, priors: Priors, seed: int) -> None:
        self.target = _target(panel, shared, priors)
        self.topic_count = panel.y.shape[1]
        self.ridge_moves = False  # they double the cost of a sweep, and only hard posteriors need them
        self.rngs = [random_stream(seed, "chains", group) for group in range(GROUPS)]
        guess = _first_guess(panel, priors, shared)
        self.groups = [_start(guess, self.target, rng) for rng in self.rngs]
        self.approximation = _near(guess, self.target)

    def advance(self, draws: int, thin: int, adapt_rate: float = 0.0) -> Trace:
        trace = Trace.empty(CHAINS, draws, self.topic_count)

        def fill(group: int) -> None:
            self.advance_group(group, self.target, thin, adapt_rate, trace.of_group(group))

        in_threads(fill, range(GROUPS))
        return trace

    def advance_group(self, group: int, target: Target, thin: int, adapt_rate: float, into: Trace) -> None:
        chains = self.groups[group]
        rng = self.rngs[group]
        sweep.advance(
            target, self.approximation, chains, rng, thin, self.ridge_moves, adapt_rate, into.topics, into.hyper
        )

    def warm_up(self, most_thin: int) -> int:
        """Tune the proposals; returns how many sweeps apart draws are nearly independent."""
        for sweeps in WARM_UP_STAGES:
            stage = self.advance(sweeps, thin=1, adapt_rate=0.1)
            self._learn_from(stage.select(slice(sweeps // 3, None)))
        thin = 1
        needed = self._needed_thin(thin)
        # A pilot that is short beside the chains' memory has neither learnt the posterior nor measured that memory.
        while needed > max(4, 8 * (thin - 1)) and thin < most_thin:
            self.ridge_moves = True
            thin = min(most_thin, max(2, needed // 6))
            self._learn_from(self.advance(PILOT_DRAWS, thin, adapt_rate=0.02))
            needed = self._needed_thin(thin)
        return min(needed, most_thin)

    def _needed_thin(self, thin: int) -> int:
        """By the slowest quantity of a pilot run."""
        pilot = self.advance(PILOT_DRAWS, thin, adapt_rate=0.02 / thin)
        u = pilot.topics[..., :PARAMETERS].reshape(CHAINS, PILOT_DRAWS, -1)
        quantities = np.concatenate([u, pilot.hyper], axis=2).transpose(2, 0, 1)
        ess = effective_size(quantities - quantities.mean(axis=(1, 2), keepdims=True))
        return math.ceil(float(0.7 * thin * (CHAINS * PILOT_DRAWS) / ess.min()))

    def _learn_from(self, trace: Trace) -> None:
        shared = self.target.shared
        points = trace.hyper.copy()
        points[..., :shared] = trace.topics[:, :, 0, :shared]
        points = points.reshape(-1, POINT)
        straighten(self.target, points)
        covariance = np.cov(points.T) + 1e-10 * np.eye(POINT)
        by_topic = trace.topics.reshape(-1, self.topic_count, RECORDED).swapaxes(0, 1)
        self.approximation = Approximation(
            quadratics=_fit_quadratics(by_topic[..., :PARAMETERS], by_topic[..., LOG_LIKELIHOOD]),
            point_mean=points.mean(axis=0),
            point_factor=np.asarray(np.linalg.cholesky(covariance), float),
        )


def _target(panel: Panel, shared: int, priors: Priors) -> Target:
    centre = (panel.n * panel.y).sum(axis=0) / panel.n.sum(axis=0)  # centring y spares the sums cancellation
    windows, topics = panel.y.shape
    blocks = math.ceil(CHAINS_PER_GROUP * topics / LANES)
    topic_of_lane = (np.arange(blocks * LANES) % topics).reshape(blocks, LANES)
    data = np.empty((blocks, windows, 2 * LANES))
    data[..., :LANES] = (panel.y - centre)[:, topic_of_lane].swapaxes(0, 1)
    data[..., LANES:] = panel.n[:, topic_of_lane].swapaxes(0, 1)

    prior_rows = np.array(astuple(priors), dtype=float)
    prior_rows[:, SPREAD] = np.log(prior_rows[:, SPREAD])
    observed = (panel.n > 0).sum(axis=0)
    log_n = panel.mean_log_n
    topic_rows = np.column_stack([observed, centre, panel.measured_log_sigma, panel.measured_precision, log_n])
    return Target(data, topic_rows, prior_rows, shared, float(log_n.mean()))


def _first_guess(panel: Panel, priors: Priors, shared: int) -> Array:
    """u for each topic, if the state and the noise each made half of the variation."""
    observed = panel.n > 0
    deviations = np.where(observed, panel.y - panel.y.mean(axis=0, where=observed), 0)
    variance = (deviations**2).sum(axis=0) / observed.sum(axis=0) / 2
    logit_theta = np.full(len(variance), priors.theta.mean)
    log_sigma_eta = np.log(variance * (1 - expit(priors.theta.mean) ** 2)) / 2
    unmeasured_log_sigma = (np.log(variance) + panel.mean_log_n) / 2
    log_sigma = np.where(panel.measured_precision > 0, panel.measured_log_sigma, unmeasured_log_sigma)
    guess = np.column_stack([logit_theta, log_sigma_eta, log_sigma])
    guess[:, :shared] = guess[:, :shared].mean(axis=0)
    return guess


def _start(guess: Array, target: Target, rng: np.random.Generator) -> Chains:
    """Chains scattered around the guess, so that R-hat can see a failure to mix."""
    topics = np.zeros((CHAINS_PER_GROUP, len(guess), STATE))
    topics[..., :PARAMETERS] = guess + rng.normal(0, 0.4, (CHAINS_PER_GROUP, len(guess), PARAMETERS))
    topics[..., : target.shared] = topics[:, :1, : target.shared]
    means = topics[..., :PARAMETERS].mean(axis=1)
    log_spreads = np.tile(target.priors[:, SPREAD], (CHAINS_PER_GROUP, 1))
    log_steps = np.full(len(guess) + 1, math.log(0.4))
    return Chains(topics, np.hstack([means, log_spreads]), log_steps)


def _near(guess: Array, target: Target) -> Approximation:
    """Until warm-up knows better, proposals keep near the first guess."""
    quadratics = np.zeros((len(guess), QUADRATIC_ROWS, PARAMETERS))
    quadratics[:, :PARAMETERS] = np.eye(PARAMETERS)
    quadratics[:, QUADRATIC_CENTRE] = guess
    point = np.concatenate([guess.mean(axis=0), target.priors[:, SPREAD]])
    straighten(target, point.reshape(1, POINT))
    return Approximation(quadratics, point_mean=point, point_factor=0.3 * np.eye(POINT))


def _fit_quadratics(u: Array, log_likelihood: Array) -> Array:
    """Least-squares concave quadratics through each topic's visited points, `u` (topics, points, PARAMETERS)."""
    centre = u.mean(axis=1, keepdims=True)
    scale = u.std(axis=1, keepdims=True) + 1e-9
    z = (u - centre) / scale
    rows, columns = np.triu_indices(PARAMETERS)
    terms = np.concatenate([z, z[..., rows] * z[..., columns], np.ones_like(z[..., :1])], axis=2)
    heights = (log_likelihood - log_likelihood.mean(axis=1, keepdims=True))[..., None]
    penalty = 1e-6 * np.eye(terms.shape[2])
    coefficients = np.linalg.solve(terms.mT @ terms + penalty, terms.mT @ heights)[..., 0]
    linear, quadratic, _ = np.split(coefficients, [PARAMETERS, -1], axis=1)

    curvature = np.zeros((len(u), PARAMETERS, PARAMETERS))
    curvature[:, rows, columns] = -quadratic
    eigenvalues, eigenvectors = np.linalg.eigh(curvature + curvature.mT)
    concave = (eigenvectors * eigenvalues.clip(min=0)[:, None]) @ eigenvectors.mT
    return np.concatenate([concave / (scale * scale.mT), centre, linear[:, None] / scale], axis=1)
