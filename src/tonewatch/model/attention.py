"""Attention: a topic's share of all the news in each window. It is not smoothed, so a peak keeps its height."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from tonewatch.core.compiled import Array
from tonewatch.model.inference.diagnostics import BAND
from tonewatch.model.panel import ERROR_DRAWS, Panel, error_draws

# The arcsine of the root of a share of n articles has this standard deviation over sqrt(n), whatever the share.
ARCSINE_SIGMA = 0.5
# That is as well known as the spread of tone within windows.
_SIGMA_PRECISION = 100.0


@dataclass(frozen=True)
class Attention:
    """Arrays are (windows, topics). The share is NaN where no article was examined, or the topic is all the news."""

    share: Array
    articles: Array  # the number of yes-or-no articles that would measure the share as well as those examined do
    burst_variance: Array  # of the share's logit, because stories come in clumps that more articles do not even out
    errors: NDArray[np.float32]  # (windows, topics, ERROR_DRAWS) in log(share), from the adjustment for outlets

    def first(self, windows: int) -> "Attention":
        return self._at(np.s_[:windows])

    def select(self, topics: NDArray[np.bool_]) -> "Attention":
        return self._at(np.s_[:, topics])

    def widened(self, variance: Array, loadings: list[Array]) -> "Attention":
        """By a further error in log(share): a variance for each window and topic, and each topic's shared part."""
        in_logit = variance / (1 - np.nan_to_num(self.share)).clip(min=0.05) ** 2
        errors = [
            error_draws(np.hstack([self.errors[:, topic] / ERROR_DRAWS**0.5, shared]), self.articles[:, topic])
            for topic, shared in enumerate(loadings)
        ]
        return replace(self, burst_variance=self.burst_variance + in_logit, errors=np.stack(errors, axis=1))

    def _at(self, index: Any) -> "Attention":
        return Attention(self.share[index], self.articles[index], self.burst_variance[index], self.errors[index])

    def beta(self) -> tuple[Array, Array]:
        """The parameters of each share's distribution: Jeffreys' posterior at the effective number of articles."""
        adjustment_variance = (self.errors.astype(float) ** 2).mean(axis=2)
        n = self._effective_articles(self.share, self.burst_variance + adjustment_variance)
        return n * self.share + 0.5, n * (1 - self.share) + 0.5

    @cached_property
    def variance(self) -> Array:
        a, b = self.beta()
        return np.asarray(a * b / ((a + b) ** 2 * (a + b + 1)))

    def summary(self) -> Array:
        """(share, lower, upper), with the 90% band."""
        lower, upper = (betaincinv(*self.beta(), probability) for probability in BAND)
        return np.array([self.share, np.minimum(lower, self.share), np.maximum(upper, self.share)])

    def panel(self) -> Panel:
        """On Anscombe's arcsine scale, with the noise that each window would have at its topic's usual share."""
        is_known = np.isfinite(self.share)
        share = np.where(is_known, self.share, 0.0)
        usual = np.nanmedian(np.where(is_known.any(axis=0), self.share, 0.0), axis=0)
        n = self._effective_articles(usual, self.burst_variance) * is_known
        angle = np.arcsin(np.sqrt((share * self.articles + 3 / 8) / (self.articles + 3 / 4)))
        slope = np.tan(angle) / 2  # of the angle in log(share)
        topics = share.shape[1]
        return Panel(
            y=angle * is_known,
            n=n,
            measured_log_sigma=np.full(topics, np.log(ARCSINE_SIGMA)),
            measured_precision=np.full(topics, _SIGMA_PRECISION),
            errors=(self.errors * slope[..., None]).astype(np.float32),
        )

    def _effective_articles(self, share: Array, extra_variance: Array) -> Array:
        return np.asarray(self.articles / (1 + self.articles * extra_variance * share * (1 - share)))
