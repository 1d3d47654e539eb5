"""A fitted index."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tonewatch.model.diagnostics import mean_and_band
from tonewatch.model.kernels.compiled import Array
from tonewatch.model.method import Method
from tonewatch.model.movement import STRONG_EVIDENCE, bayes_factors
from tonewatch.model.posterior import GOOD_ESS, GOOD_RHAT, HYPERPARAMETERS, TOPIC_PARAMETERS, Posterior
from tonewatch.model.priors import Priors
from tonewatch.model.sampler import sample
from tonewatch.model.windows import Readings

if TYPE_CHECKING:
    from arviz import InferenceData


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The index and its posterior. `left_out` gives the reason for each topic that could not be fitted."""

    readings: Readings
    method: Method
    priors: Priors  # as applied, after any rescaling to the window's length
    posterior: Posterior
    left_out: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, readings: Readings, method: Method) -> "Fit":
        method.check_draws(*readings.n.shape)
        (kept, left_out), priors = readings.fittable(), method.priors_for(articles=readings.from_articles)
        return cls(
            kept, method, priors, sample(kept.panel, method.variant, priors, method.seed, method.draws), left_out
        )

    def __repr__(self) -> str:
        shape = f"{len(self.readings.windows)} {self.readings.noun}s x {len(self.topics)} topics"
        return f"<Fit: {self.method.variant}, {shape}, {'converged' if self.converged else 'NOT converged'}>"

    @property
    def topics(self) -> list[str]:
        return self.readings.topics

    @property
    def converged(self) -> bool:
        """Whether every R-hat is at most 1.01 and every bulk ESS at least 400."""
        return self.posterior.converged

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before using the numbers."""
        notes = [f"Topic {topic!r} is left out as {reason}." for topic, reason in self.left_out.items()]
        if not self.converged:
            notes.append(
                f"The sampler did not converge: largest R-hat {self.posterior.rhat.max():.3f} (good is {GOOD_RHAT}), "
                f"smallest ESS {self.posterior.ess.min():.0f} (good is {GOOD_ESS}). Do not publish these bands; "
                "try more draws."
            )
        return notes

    @cached_property
    def series(self) -> pl.DataFrame:
        """A row per window and topic: the raw reading, the smoothed level with its 90% band, and what the model saw."""
        readings, seen = self.readings, self.posterior.panel
        mean, lower, upper = self.posterior.state_summary()
        has_news = readings.n > 0
        columns: dict[str, Array] = {
            "y": np.where(has_news, readings.y, np.nan),
            "n": readings.n,
            "mean": mean.T,
            "lower": lower.T,
            "upper": upper.T,
            "y_adjusted": np.where(has_news, seen.y, np.nan),
            "n_effective": seen.n,
        }
        window, topic = np.divmod(np.arange(readings.n.size), len(self.topics))
        return pl.DataFrame(
            {
                "window": readings.windows["window"].gather(window),
                "topic": pl.Series(self.topics).gather(topic),
                **{name: values.ravel() for name, values in columns.items()},
                "complete": readings.windows["complete"].gather(window),
                "scored_share": readings.scored_share.ravel(),
                "unmatched_share": readings.unmatched_share.ravel(),
            },
            nan_to_null=True,
        )

    @cached_property
    def parameters(self) -> pl.DataFrame:
        """A row per parameter and topic, then the hyperparameters, with 90% intervals and diagnostics."""
        draws = self.posterior.values.reshape(len(self.posterior.values), -1)
        mean, lower, upper = mean_and_band(draws.copy())
        return pl.DataFrame(
            {
                "parameter": [name for name in TOPIC_PARAMETERS for _ in self.topics] + list(HYPERPARAMETERS),
                "topic": [*self.topics * len(TOPIC_PARAMETERS), *[None] * len(HYPERPARAMETERS)],
                "mean": mean,
                "sd": draws.std(axis=1, ddof=1),
                "lower": lower,
                "upper": upper,
                "ess": self.posterior.ess,
                "rhat": self.posterior.rhat,
            }
        )

    @cached_property
    def movement(self) -> pl.DataFrame:
        """`topic, bayes_factor, moved`: a topic has detectably moved if that beats a flat line by 10 to 1."""
        factors = bayes_factors(self.posterior.panel, self.priors.theta)
        return pl.DataFrame({"topic": self.topics, "bayes_factor": factors, "moved": factors >= STRONG_EVIDENCE})

    def to_arviz(self, *, states: bool = True) -> "InferenceData":
        """The draws behind both tables. `x` is drawn again from the seed, at 8 bytes a draw, window and topic."""
        import arviz

        values, count = self.posterior.values, len(self.topics)
        draws = {
            name: values[index * count : (index + 1) * count].transpose(1, 2, 0).copy()
            for index, name in enumerate(TOPIC_PARAMETERS)
        } | dict(zip(HYPERPARAMETERS, values[-len(HYPERPARAMETERS) :].copy(), strict=True))
        seen = self.posterior.panel
        if states:
            draws["x"] = np.empty((*values.shape[1:], *seen.y.shape))
            for topic in range(count):
                draws["x"][..., topic] = self.posterior.states(topic).T.reshape(draws["x"].shape[:3])
        return arviz.from_dict(
            posterior=draws,
            observed_data={"y": np.where(seen.n > 0, seen.y, np.nan)},
            constant_data={"n": seen.n},
            coords={"window": self.readings.windows["window"].to_numpy(), "topic": self.topics},
            dims={name: ["topic"] for name in TOPIC_PARAMETERS} | {name: ["window", "topic"] for name in "xyn"},
        )
