"""Run the chains: start them, warm them up, and sample on until the diagnostics are good."""

import math
from dataclasses import astuple

import numpy as np
from scipy.special import expit, log_ndtr, ndtri_exp

from tonewatch.core.compiled import Array, in_threads
from tonewatch.model.inference.diagnostics import effective_size, ess_and_rhat
from tonewatch.model.inference.kernels.kalman import LANES, sample_states
from tonewatch.model.inference.kernels.moves import Approximation, straighten
from tonewatch.model.inference.kernels.sweep import advance
from tonewatch.model.inference.kernels.target import (
    LOG_LIKELIHOOD,
    MU_MEAN,
    MU_PRECISION,
    RECORDED,
    SPREAD,
    STATE,
    Chains,
    Target,
)
from tonewatch.model.inference.posterior import Posterior, random_stream
from tonewatch.model.method import DEFAULT_DRAWS, Noise
from tonewatch.model.panel import Panel
from tonewatch.model.priors import Priors, Variant, shared_parameters

# Chains run in fixed groups, one random stream each, so a seed gives one answer at any thread count.
GROUPS, CHAINS_PER_GROUP = 2, 4
CHAINS = GROUPS * CHAINS_PER_GROUP
WARM_UP_STAGES = (30, 30, 60, 100)
PILOT_DRAWS = 100
MAX_THIN, MAX_SHOCK_THIN = 512, 64
STUDENT_FREEDOM = 4
# Filter steps per chain after which a fit stops trying to do better: about a minute.
MAX_WORK = 1e10


def sample(
    panel: Panel, variant: Variant, priors: Priors, seed: int, draws: int = DEFAULT_DRAWS, noise: Noise = "gaussian"
) -> Posterior:
    """Draw the parameters. Exactly `draws` are kept per chain; a longer run is thinned harder."""
    if variant == "homoscedastic":
        panel = panel.with_equal_weights()
    shared = shared_parameters(variant)
    # With one topic, pooling changes nothing in the model and halves the moves.
    run = _Run(panel, shared if panel.y.shape[1] > 1 else shared_parameters("pooled"), priors, seed)
    most_thin = max(8, min(MAX_THIN, int(MAX_WORK / (draws * panel.y.size))))
    thin = run.warm_up(most_thin)
    advance_run = run.advance
    if noise == "student":
        advance_run, most_thin = _Shocks(run, panel).advance, min(most_thin, MAX_SHOCK_THIN)
    topics, hyper = advance_run(draws, thin := min(thin, most_thin))
    while True:
        values = _natural_values(topics[..., :RECORDED], hyper, random_stream(seed, "mu"))
        ess, rhat = np.hstack(in_threads(ess_and_rhat, np.array_split(values, max(2, len(values) // 64))))
        shocks = (
            topics[..., RECORDED:].reshape(CHAINS * draws, panel.y.shape[1], len(panel.y)).swapaxes(0, 1)
            if noise == "student"
            else None
        )
        posterior = Posterior(panel, values, ess, rhat, seed, thin, shocks)
        if (posterior.converged and ess.min() >= CHAINS * draws / 2) or 2 * thin > most_thin:
            return posterior
        thin, run.slides = 2 * thin, True
        later_topics, later_hyper = advance_run(draws - draws // 2, thin)
        topics = np.concatenate([topics[:, 1::2], later_topics], axis=1)
        hyper = np.concatenate([hyper[:, 1::2], later_hyper], axis=1)


class _Run:
    """All chains, and the approximation that shapes their proposals."""

    def __init__(self, panel: Panel, shared: int, priors: Priors, seed: int) -> None:
        self.target = _target(panel, shared, priors)
        self.targets = [self.target] * GROUPS
        self.slides = False  # they double the cost of a sweep, and only hard posteriors need them
        self.rngs = [random_stream(seed, "chains", group) for group in range(GROUPS)]
        guess = _first_guess(panel, priors, shared)
        self.groups = [_start(guess, self.target, rng) for rng in self.rngs]
        # Until warm-up knows better, proposals keep near the first guess.
        quadratics = np.zeros((len(guess), 5, 3))
        quadratics[:, :3], quadratics[:, 3] = np.eye(3), guess
        centre = np.array([[*guess.mean(axis=0), *self.target.priors[:, SPREAD]]])
        straighten(self.target, centre)
        self.approximation = Approximation(quadratics, np.vstack([0.3 * np.eye(6), centre]))

    def advance(self, draws: int, thin: int, adapt_rate: float = 0.0) -> tuple[Array, Array]:
        """Topic draws (chains, draws, topics, RECORDED) and hyperparameter draws (chains, draws, 6)."""
        topics = np.empty((GROUPS, CHAINS_PER_GROUP, draws, len(self.target.topics), RECORDED))
        hyper = np.empty((GROUPS, CHAINS_PER_GROUP, draws, 6))
        in_threads(lambda g: self.advance_group(g, thin, adapt_rate, topics[g], hyper[g]), range(GROUPS))
        return topics.reshape(CHAINS, *topics.shape[2:]), hyper.reshape(CHAINS, draws, 6)

    def advance_group(self, group: int, thin: int, adapt_rate: float, topics: Array, hyper: Array) -> None:
        state = self.targets[group], self.approximation, self.groups[group], self.rngs[group]
        advance(*state, thin, self.slides, adapt_rate, topics, hyper)

    def warm_up(self, most_thin: int) -> int:
        """Tune the proposals; returns how many sweeps apart draws are nearly independent."""
        for sweeps in WARM_UP_STAGES:
            topics, hyper = self.advance(sweeps, 1, adapt_rate=0.1)
            self._approximate(topics[:, sweeps // 3 :], hyper[:, sweeps // 3 :])
        thin, needed = 1, self._pilot(1)
        # A pilot that is short beside the chains' memory has neither learnt the posterior nor measured that memory.
        while needed > max(4, 8 * (thin - 1)) and thin < most_thin:
            self.slides, thin = True, min(most_thin, max(2, needed // 6))
            self._approximate(*self.advance(PILOT_DRAWS, thin, adapt_rate=0.02))
            needed = self._pilot(thin)
        return min(needed, most_thin)

    def _pilot(self, thin: int) -> int:
        topics, hyper = self.advance(PILOT_DRAWS, thin, adapt_rate=0.02 / thin)
        trace = np.concatenate([topics[..., :3].reshape(*hyper.shape[:2], -1), hyper], axis=2).transpose(2, 0, 1)
        ess = effective_size(trace - trace.mean(axis=(1, 2), keepdims=True))
        return math.ceil(float(0.7 * thin * trace[0].size / ess.min()))

    def _approximate(self, topics: Array, hyper: Array) -> None:
        points = hyper.copy()
        points[..., : self.target.shared] = topics[:, :, 0, : self.target.shared]
        points = points.reshape(-1, 6)
        straighten(self.target, points)
        factor = np.linalg.cholesky(np.cov(points.T) + 1e-10 * np.eye(6))
        by_topic = topics.reshape(-1, *topics.shape[2:]).swapaxes(0, 1)
        quadratics = _fit_quadratics(by_topic[..., :3], by_topic[..., LOG_LIKELIHOOD])
        self.approximation = Approximation(quadratics, np.vstack([factor, points.mean(axis=0)]))


class _Shocks:
    """Student-t noise, as Gaussian noise whose precision in each window has a gamma factor.

    A sweep given the factors alternates with drawing mu, the states and then the factors anew.
    """

    def __init__(self, run: _Run, panel: Panel) -> None:
        self.run, self.shape = run, (CHAINS_PER_GROUP, panel.y.shape[1], -1)
        run.targets = [run.target._replace(data=run.target.data.copy()) for _ in range(GROUPS)]
        self.y, self.n = (np.tile(values.T, (CHAINS_PER_GROUP, 1)).copy() for values in (panel.y, panel.n))
        self.factors = np.ones((GROUPS, *self.n.shape))
        run.slides = True
        self.advance(PILOT_DRAWS, 2, adapt_rate=0.05)  # the Gaussian warm-up has yet to hear of the shocks

    def advance(self, draws: int, thin: int, adapt_rate: float = 0.0) -> tuple[Array, Array]:
        """As `_Run.advance`, with each window's factor after the recorded columns."""
        topics = np.empty((GROUPS, CHAINS_PER_GROUP, draws, self.shape[1], RECORDED + self.n.shape[1]))
        hyper = np.empty((GROUPS, CHAINS_PER_GROUP, draws, 6))
        one, one_hyper = np.empty((CHAINS_PER_GROUP, 1, self.shape[1], RECORDED)), np.empty((CHAINS_PER_GROUP, 1, 6))
        for group, draw in np.ndindex(GROUPS, draws):
            for _ in range(thin):
                self.run.advance_group(group, 2, adapt_rate, one, one_hyper)
                topics[group, :, draw, :, RECORDED:] = self.factors[group].reshape(self.shape)
                self._redraw(group)
            topics[group, :, draw, :, :RECORDED], hyper[group, :, draw] = one[:, 0], one_hyper[:, 0]
        return topics.reshape(CHAINS, *topics.shape[2:]), hyper.reshape(CHAINS, draws, 6)

    def _redraw(self, group: int) -> None:
        u, rng = self.run.groups[group].topics.reshape(-1, STATE).T.copy(), self.run.rngs[group]
        mu, sigma = _normal_in_bounds(u[MU_MEAN], u[MU_PRECISION] ** -0.5, rng), np.exp(u[2])
        states, ratio = np.empty(self.n.shape[::-1]), np.exp(2 * (u[1] - u[2]))
        sample_states(self.y, self.n * self.factors[group], mu, expit(u[0]), ratio, sigma, rng, states)
        rate = STUDENT_FREEDOM + self.n * ((self.y - states.T) / sigma[:, None]) ** 2
        self.factors[group] = rng.chisquare(STUDENT_FREEDOM + 1, rate.shape) / rate
        data = self.run.targets[group].data
        data[..., LANES:] = np.resize(self.n * self.factors[group], (len(data), LANES, data.shape[1])).mT


def _target(panel: Panel, shared: int, priors: Priors) -> Target:
    centre = (panel.n * panel.y).sum(axis=0) / panel.n.sum(axis=0)  # centring y spares the sums cancellation
    windows, topics = panel.y.shape
    blocks = math.ceil(CHAINS_PER_GROUP * topics / LANES)
    lanes = (np.arange(blocks * LANES) % topics).reshape(blocks, LANES)
    data = np.empty((blocks, windows, 2 * LANES))
    data[..., :LANES], data[..., LANES:] = (panel.y - centre)[:, lanes].swapaxes(0, 1), panel.n[:, lanes].swapaxes(0, 1)
    prior_rows = np.array(astuple(priors), dtype=float)
    prior_rows[:, SPREAD] = np.log(prior_rows[:, SPREAD])
    observed = (panel.n > 0).sum(axis=0)
    facts = np.column_stack([observed, centre, panel.measured_log_sigma, panel.measured_precision, panel.mean_log_n])
    return Target(data, facts, prior_rows, shared, float(panel.mean_log_n.mean()))


def _first_guess(panel: Panel, priors: Priors, shared: int) -> Array:
    """u for each topic, if the state and the noise each made half of the variation."""
    observed = panel.n > 0
    deviations = np.where(observed, panel.y - panel.y.mean(axis=0, where=observed), 0)
    variance = (deviations**2).sum(axis=0) / observed.sum(axis=0) / 2
    guess = np.column_stack(
        [
            np.full(len(variance), priors.theta.mean),
            np.log(variance * (1 - expit(priors.theta.mean) ** 2)) / 2,
            np.where(panel.measured_precision > 0, panel.measured_log_sigma, (np.log(variance) + panel.mean_log_n) / 2),
        ]
    )
    guess[:, :shared] = guess[:, :shared].mean(axis=0)
    return guess


def _start(guess: Array, target: Target, rng: np.random.Generator) -> Chains:
    """Chains scattered around the guess, so that R-hat can see a failure to mix."""
    topics = np.zeros((CHAINS_PER_GROUP, len(guess), STATE))
    topics[..., :3] = guess + rng.normal(0, 0.4, (CHAINS_PER_GROUP, len(guess), 3))
    topics[..., : target.shared] = topics[:, :1, : target.shared]
    log_spreads = np.tile(target.priors[:, SPREAD], (CHAINS_PER_GROUP, 1))
    hyper = np.hstack([topics[..., :3].mean(axis=1), log_spreads])
    return Chains(topics, hyper, np.full(len(guess) + 1, math.log(0.4)))


def _fit_quadratics(u: Array, log_likelihood: Array) -> Array:
    """Least-squares concave quadratics through each topic's visited points, `u` (topics, points, 3)."""
    centre, scale = u.mean(axis=1, keepdims=True), u.std(axis=1, keepdims=True) + 1e-9
    z = (u - centre) / scale
    rows, columns = np.triu_indices(3)
    terms = np.concatenate([z, z[..., rows] * z[..., columns], np.ones_like(z[..., :1])], axis=2)
    heights = (log_likelihood - log_likelihood.mean(axis=1, keepdims=True))[..., None]
    coefficients = np.linalg.solve(terms.mT @ terms + 1e-6 * np.eye(10), terms.mT @ heights)[..., 0]
    curvature = np.zeros((len(u), 3, 3))
    curvature[:, rows, columns] = -coefficients[:, 3:9]
    values, vectors = np.linalg.eigh(curvature + curvature.mT)
    concave = (vectors * values.clip(min=0)[:, None]) @ vectors.mT
    return np.concatenate([concave / (scale * scale.mT), centre, coefficients[:, None, :3] / scale], axis=1)


def _natural_values(topics: Array, hyper: Array, rng: np.random.Generator) -> Array:
    """Draws in `Posterior.values` order, with mu drawn from its normal conditional cut to -1..1."""
    u = np.ascontiguousarray(topics.transpose(3, 2, 0, 1))
    mu = _normal_in_bounds(u[MU_MEAN], u[MU_PRECISION] ** -0.5, rng)
    means, spreads = hyper.transpose(2, 0, 1)[:3], np.exp(hyper.transpose(2, 0, 1)[3:])
    interleaved = np.stack([means, spreads], axis=1).reshape(6, *hyper.shape[:2])
    return np.concatenate([mu, expit(u[0]), np.exp(u[1]), np.exp(u[2]), interleaved])


def _normal_in_bounds(mean: Array, sd: Array, rng: np.random.Generator) -> Array:
    """Keep the plain draws that land inside; invert the distribution function, in logs, for the rest."""
    values = mean + sd * rng.standard_normal(mean.shape)
    if not (outside := np.abs(values) >= 1).any():
        return values
    side, distance, sd = np.copysign(1, mean[outside]), np.abs(mean[outside]), sd[outside]
    low, high, uniform = log_ndtr((-1 - distance) / sd), log_ndtr((1 - distance) / sd), rng.random(len(sd))
    quantile = ndtri_exp(high + np.log(uniform + (1 - uniform) * np.exp(low - high)))
    values[outside] = (side * (distance + sd * quantile)).clip(-1, 1)
    return values
