"""Student-t noise, as Gaussian noise whose precision in each window has a gamma factor."""

import numpy as np
from scipy.special import expit

from tonewatch.model.inference.chains import CHAINS, CHAINS_PER_GROUP, GROUPS, PILOT_DRAWS, GaussianChains, Trace
from tonewatch.model.inference.kernels.kalman import LANES, sample_states
from tonewatch.model.inference.kernels.target import LOG_SIGMA, LOG_SIGMA_ETA, LOGIT_THETA, RECORDED, STATE
from tonewatch.model.inference.mu import draw_mu
from tonewatch.model.panel import Panel

STUDENT_FREEDOM = 4


class StudentChains:
    """Sweeps given the factors alternate with drawing mu, the states and then the factors anew."""

    def __init__(self, gaussian: GaussianChains, panel: Panel) -> None:
        self.gaussian = gaussian
        gaussian.ridge_moves = True
        # The factors go into a target's weights, so each group needs its own.
        self.targets = [gaussian.target._replace(data=gaussian.target.data.copy()) for _ in range(GROUPS)]
        # A row for each of a group's chains and topics.
        self.y = np.tile(panel.y.T, (CHAINS_PER_GROUP, 1)).copy()
        self.n = np.tile(panel.n.T, (CHAINS_PER_GROUP, 1)).copy()
        self.factors = np.ones((GROUPS, *self.n.shape))
        self.advance(PILOT_DRAWS, thin=2, adapt_rate=0.05)  # the Gaussian warm-up knew nothing of the factors

    def advance(self, draws: int, thin: int, adapt_rate: float = 0.0) -> Trace:
        """Each window's factor follows the recorded columns."""
        topics = self.gaussian.topic_count
        windows = self.n.shape[1]
        trace = Trace.empty(CHAINS, draws, topics, RECORDED + windows)
        latest = Trace.empty(CHAINS_PER_GROUP, 1, topics)
        for group, draw in np.ndindex(GROUPS, draws):
            kept = trace.of_group(group)
            for _ in range(thin):
                self.gaussian.advance_group(group, self.targets[group], 2, adapt_rate, latest)
                kept.topics[:, draw, :, RECORDED:] = self.factors[group].reshape(CHAINS_PER_GROUP, topics, windows)
                self._redraw_factors(group)
            kept.topics[:, draw, :, :RECORDED] = latest.topics[:, 0]
            kept.hyper[:, draw] = latest.hyper[:, 0]
        return trace

    def _redraw_factors(self, group: int) -> None:
        rng = self.gaussian.rngs[group]
        columns = self.gaussian.groups[group].topics.reshape(-1, STATE).T.copy()
        mu = draw_mu(columns, rng)
        theta = expit(columns[LOGIT_THETA])
        sigma = np.exp(columns[LOG_SIGMA])
        ratio = np.exp(2 * (columns[LOG_SIGMA_ETA] - columns[LOG_SIGMA]))
        states = np.empty(self.n.T.shape)
        sample_states(self.y, self.n * self.factors[group], mu, theta, ratio, sigma, rng, states)

        rate = STUDENT_FREEDOM + self.n * ((self.y - states.T) / sigma[:, None]) ** 2
        self.factors[group] = rng.chisquare(STUDENT_FREEDOM + 1, rate.shape) / rate
        data = self.targets[group].data
        blocks, windows, _ = data.shape
        data[..., LANES:] = np.resize(self.n * self.factors[group], (blocks, LANES, windows)).mT
