"""The numbers that the sampler sees."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tonewatch.model.kernels.compiled import Array


@dataclass(frozen=True)
class Panel:
    """Readings on an even grid of windows. Where there is no news, both `y` and `n` are 0."""

    y: Array  # (windows, topics)
    n: Array  # (windows, topics)
    # Articles measure sigma directly, by their spread within windows. A precision of 0 means no measurement.
    measured_log_sigma: Array  # (topics,)
    measured_precision: Array  # (topics,)

    @classmethod
    def of(cls, y: Array, n: Array) -> "Panel":
        """Window means alone."""
        return cls(np.where(n > 0, y, 0.0), n, np.zeros(y.shape[1]), np.zeros(y.shape[1]))

    @property
    def mean_log_n(self) -> Array:
        """The typical weight of each topic's windows with news."""
        return np.asarray(np.log(np.where(self.n > 0, self.n, 1.0)).sum(axis=0) / (self.n > 0).sum(axis=0))

    def with_equal_weights(self) -> "Panel":
        """The homoscedastic reading: sigma is the noise of a whole window, which articles do not measure."""
        return Panel.of(self.y, (self.n > 0).astype(float))

    def first(self, windows: int) -> "Panel":
        return replace(self, y=self.y[:windows], n=self.n[:windows])

    def select(self, topics: NDArray[np.bool_]) -> "Panel":
        return Panel(
            self.y[:, topics], self.n[:, topics], self.measured_log_sigma[topics], self.measured_precision[topics]
        )

    def varies(self) -> NDArray[np.bool_]:
        """Which topics have two readings that differ by more than rounding. The rest have no proper posterior."""
        observed = self.n > 0
        highest = self.y.max(axis=0, where=observed, initial=-np.inf)
        return np.asarray(highest - self.y.min(axis=0, where=observed, initial=np.inf) > 1e-12)
