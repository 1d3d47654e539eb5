"""The numbers that the sampler sees."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from tonewatch.core.compiled import Array

ERROR_DRAWS = 16


@dataclass(frozen=True)
class Panel:
    """Readings on an even grid of windows. Where there is no news, both `y` and `n` are 0."""

    y: Array  # (windows, topics)
    n: Array  # (windows, topics)
    # Articles measure sigma directly, by their spread within windows. A precision of 0 means no measurement.
    measured_log_sigma: Array  # (topics,)
    measured_precision: Array  # (topics,)
    # Draws of the error that the adjustments may have left in y. They hold across windows, so they are not noise.
    errors: NDArray[np.float32] | None = None  # (windows, topics, ERROR_DRAWS)
    # With a quick reader, y is the best guess at a complete reading, and this is the variance of each guess alone.
    doubt: Array | None = None  # (windows, topics)

    @classmethod
    def of(cls, y: Array, n: Array) -> "Panel":
        """Window means alone."""
        topics = y.shape[1]
        return cls(np.where(n > 0, y, 0.0), n, measured_log_sigma=np.zeros(topics), measured_precision=np.zeros(topics))

    @property
    def mean_log_n(self) -> Array:
        """The typical weight of each topic's windows with news."""
        observed = self.n > 0
        log_n = np.log(np.where(observed, self.n, 1.0))
        return np.asarray(log_n.sum(axis=0) / observed.sum(axis=0))

    def with_equal_weights(self) -> "Panel":
        """The homoscedastic reading: sigma is the noise of a whole window, which articles do not measure."""
        return replace(Panel.of(self.y, (self.n > 0).astype(float)), errors=self.errors, doubt=self.doubt)

    def with_doubt_as_noise(self) -> "Panel":
        """For tests of movement, where the quick reader's slips must not pass for news."""
        if self.doubt is None:
            return self
        n = self.n / (1 + self.n * self.doubt / np.exp(2 * self.measured_log_sigma))
        return replace(self, n=n, doubt=None)

    def first(self, windows: int) -> "Panel":
        return self.within(slice(windows))

    def within(self, windows: slice) -> "Panel":
        errors = None if self.errors is None else self.errors[windows]
        doubt = None if self.doubt is None else self.doubt[windows]
        return replace(self, y=self.y[windows], n=self.n[windows], errors=errors, doubt=doubt)

    def select(self, topics: NDArray[np.bool_]) -> "Panel":
        return Panel(
            y=self.y[:, topics],
            n=self.n[:, topics],
            measured_log_sigma=self.measured_log_sigma[topics],
            measured_precision=self.measured_precision[topics],
            errors=None if self.errors is None else self.errors[:, topics],
            doubt=None if self.doubt is None else self.doubt[:, topics],
        )

    def possible_errors(self, topic: int) -> Array:
        """(draws, windows), in opposite pairs so that they move no mean. One row of zeros if there are none."""
        draws = np.zeros((ERROR_DRAWS, len(self.y)))
        if self.errors is not None:
            draws += self.errors[:, topic].T
        if self.doubt is not None:
            normals = np.random.default_rng(0).standard_normal((len(self.y), ERROR_DRAWS)).T
            draws += normals * np.sqrt(self.doubt[:, topic] / (normals**2).mean(axis=0))
        if not draws.any():
            return draws[:1]
        return np.vstack([draws, -draws])

    def error_loadings(self, topic: int) -> Array:
        """(any, windows). Standard normals times these have the covariance of `errors`."""
        if self.errors is None:
            return np.zeros((0, len(self.y)))
        return np.asarray(self.errors[:, topic].T / ERROR_DRAWS**0.5, float)

    def varies(self) -> NDArray[np.bool_]:
        """Which topics have two readings that differ by more than rounding. The rest have no proper posterior."""
        observed = self.n > 0
        highest = self.y.max(axis=0, where=observed, initial=-np.inf)
        lowest = self.y.min(axis=0, where=observed, initial=np.inf)
        return np.asarray(highest - lowest > 1e-12)


def error_draws(loadings: Array, n: Array) -> NDArray[np.float32]:
    """(windows, ERROR_DRAWS) with exactly the covariance of the leading components of `loadings` times normals."""
    weighted = loadings * np.sqrt(n)[:, None]
    ascending = np.linalg.eigh(weighted.T @ weighted).eigenvectors
    leading = np.fliplr(ascending)[:, :ERROR_DRAWS]
    components = loadings @ leading
    # An eigenvector's sign is arbitrary, and rounding must not flip it.
    components *= np.sign(np.cos(np.arange(len(n))) @ components)
    return np.asarray(components @ _EVEN_NORMALS[: components.shape[1]], np.float32)


def _even_normals() -> Array:
    """Rows that are uncorrelated and of unit variance. The first, which counts most, holds the normal's quantiles."""
    rows = np.random.default_rng(0).standard_normal((ERROR_DRAWS, ERROR_DRAWS))
    rows[0] = ndtri(0.5 + (np.arange(ERROR_DRAWS) + 0.5) / (2 * ERROR_DRAWS))
    return np.asarray(np.linalg.qr(rows.T).Q.T * ERROR_DRAWS**0.5)


_EVEN_NORMALS = _even_normals()
