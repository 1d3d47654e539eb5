"""Parameter draws, and the states that follow from them."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tonewatch.core.compiled import Array, in_threads
from tonewatch.model.inference.diagnostics import mean_and_band
from tonewatch.model.inference.kernels import kalman
from tonewatch.model.panel import Panel

TOPIC_PARAMETERS = ("mu", "theta", "sigma_eta", "sigma")
HYPERPARAMETERS = (
    "mu_theta", "sigma_theta", "mu_log_sigma_eta", "sigma_log_sigma_eta", "mu_log_sigma", "sigma_log_sigma",
)  # fmt: skip
GOOD_RHAT = 1.01
GOOD_ESS = 400


def random_stream(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """An independent stream for each use of a seed, so that any part can be drawn again alone."""
    return np.random.Generator(np.random.SFC64([zlib.crc32(purpose.encode()), index, seed]))


class TopicDraws(NamedTuple):
    """One topic's parameters, with the chains end to end."""

    mu: Array
    theta: Array
    sigma_eta: Array
    sigma: Array

    @property
    def ratio(self) -> Array:
        """The innovation variance in the filter's units."""
        return (self.sigma_eta / self.sigma) ** 2


@dataclass(frozen=True)
class Posterior:
    """Kept draws with their diagnostics. States are not kept: the seed gives them again, topic by topic."""

    panel: Panel
    values: Array  # (quantities, chains, draws): each of TOPIC_PARAMETERS for every topic, then HYPERPARAMETERS
    ess: Array
    rhat: Array
    seed: int
    thin: int
    # Under Student-t noise, the factor on each reading's precision: (topics, chains * draws, windows).
    shocks: Array | None = None

    @property
    def converged(self) -> bool:
        return bool(self.rhat.max() <= GOOD_RHAT and self.ess.min() >= GOOD_ESS)

    @property
    def topic_count(self) -> int:
        return int(self.panel.y.shape[1])

    def topic(self, index: int) -> TopicDraws:
        rows = self.values[index : -len(HYPERPARAMETERS) : self.topic_count]
        return TopicDraws(*(row.ravel() for row in rows))

    def weights(self, index: int) -> Array:
        """One topic's n, (1, windows), or under Student-t noise each draw's own."""
        n = self.panel.n[None, :, index]
        if self.shocks is not None:
            n = n * self.shocks[index]
        return np.array(n, dtype=float, order="C")

    def states(self, index: int, *, exact_readings: bool = False) -> Array:
        """Joint draws of one topic's x, (windows, chains * draws), allowing for errors in the adjustments."""
        draws = self.topic(index)
        windows = len(self.panel.y)
        count = len(draws.mu)
        errors = np.zeros((1, windows)) if exact_readings else self.panel.possible_errors(index)
        # An error's mean over the windows belongs to mu, whose draws were made without it.
        offset = np.average(errors, axis=1, weights=self.panel.n[:, index])
        y = self.panel.y[:, index] + errors - offset[:, None]
        states = np.empty((windows, count))
        rng = random_stream(self.seed, "states", index)
        kalman.sample_states(y, self.weights(index), draws.mu, draws.theta, draws.ratio, draws.sigma, rng, states)
        if len(errors) > 1:
            error_of_draw = np.arange(count) * len(errors) // count
            states += offset[error_of_draw]
        return states

    def state_summary(self) -> Array:
        """(mean, lower, upper) of x, each (topics, windows)."""
        by_topic = in_threads(lambda index: mean_and_band(self.states(index)), range(self.topic_count))
        return np.stack(by_topic, axis=1)
