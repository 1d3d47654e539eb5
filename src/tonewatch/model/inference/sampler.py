"""Warm the chains up, and sample on until the diagnostics are good."""

import numpy as np
from scipy.special import expit

from tonewatch.core.compiled import Array, in_threads
from tonewatch.core.defaults import DRAWS, NOISE, Noise, Variant
from tonewatch.model.inference.chains import CHAINS, GaussianChains, Trace
from tonewatch.model.inference.diagnostics import ess_and_rhat
from tonewatch.model.inference.kernels.target import LOG_SIGMA, LOG_SIGMA_ETA, LOGIT_THETA, POINT, RECORDED
from tonewatch.model.inference.mu import draw_mu
from tonewatch.model.inference.posterior import Posterior, random_stream
from tonewatch.model.inference.student import StudentChains
from tonewatch.model.panel import Panel
from tonewatch.model.priors import Priors, shared_parameters

MAX_THIN = 512
MAX_STUDENT_THIN = 64
# Filter steps per chain after which a fit stops trying to do better: about a minute.
MAX_WORK = 1e10
# Quantities diagnosed at a time, which bounds the temporary arrays.
_CHUNK = 64


def sample(
    panel: Panel, variant: Variant, priors: Priors, seed: int, draws: int = DRAWS, noise: Noise = NOISE
) -> Posterior:
    """Draw the parameters. Exactly `draws` are kept per chain; a longer run is thinned harder."""
    shared = shared_parameters(variant)
    if panel.y.shape[1] == 1:  # pooling changes nothing in the model, and halves the moves
        shared = shared_parameters("pooled")
    if variant == "homoscedastic":
        panel = panel.with_equal_weights()
    gaussian = GaussianChains(panel, shared, priors, seed)
    most_thin = max(8, min(MAX_THIN, int(MAX_WORK / (draws * panel.y.size))))
    thin = gaussian.warm_up(most_thin)

    chains: GaussianChains | StudentChains = gaussian
    if noise == "student":
        chains = StudentChains(gaussian, panel)
        most_thin = min(most_thin, MAX_STUDENT_THIN)
        thin = min(thin, most_thin)

    trace = chains.advance(draws, thin)
    while True:
        posterior = _posterior(panel, trace, seed, thin, noise)
        mixes_well = posterior.converged and posterior.ess.min() >= CHAINS * draws / 2
        if mixes_well or 2 * thin > most_thin:
            return posterior
        thin *= 2
        gaussian.ridge_moves = True
        every_second = trace.select(slice(1, None, 2))
        trace = every_second.followed_by(chains.advance(draws - draws // 2, thin))


def _posterior(panel: Panel, trace: Trace, seed: int, thin: int, noise: Noise) -> Posterior:
    values = _natural_values(trace, random_stream(seed, "mu"))
    chunks = np.array_split(values, max(2, len(values) // _CHUNK))
    ess, rhat = np.hstack(in_threads(ess_and_rhat, chunks))
    shocks = None
    if noise == "student":
        windows, topics = panel.y.shape
        shocks = trace.topics[..., RECORDED:].reshape(-1, topics, windows).swapaxes(0, 1)
    return Posterior(panel, values, ess, rhat, seed, thin, shocks)


def _natural_values(trace: Trace, rng: np.random.Generator) -> Array:
    """Draws in `Posterior.values` order."""
    columns = np.ascontiguousarray(trace.topics[..., :RECORDED].transpose(3, 2, 0, 1))
    mu = draw_mu(columns, rng)
    theta = expit(columns[LOGIT_THETA])
    sigma_eta = np.exp(columns[LOG_SIGMA_ETA])
    sigma = np.exp(columns[LOG_SIGMA])
    means, log_spreads = np.split(trace.hyper.transpose(2, 0, 1), 2)
    mean_then_spread = np.stack([means, np.exp(log_spreads)], axis=1).reshape(POINT, CHAINS, -1)
    return np.concatenate([mu, theta, sigma_eta, sigma, mean_then_spread])
