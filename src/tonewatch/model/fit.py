"""A fitted index."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tonewatch.core.calendar import Day
from tonewatch.core.compiled import Array, in_threads
from tonewatch.core.errors import InputError
from tonewatch.model.analysis import changes
from tonewatch.model.analysis.comparison import on_windows, tracking
from tonewatch.model.analysis.movement import STRONG_EVIDENCE, bayes_factors
from tonewatch.model.inference.diagnostics import mean_and_band
from tonewatch.model.inference.posterior import GOOD_ESS, GOOD_RHAT, HYPERPARAMETERS, TOPIC_PARAMETERS, Posterior
from tonewatch.model.inference.sampler import sample
from tonewatch.model.method import Method
from tonewatch.model.priors import Priors
from tonewatch.model.readings import SHARES, Readings

if TYPE_CHECKING:
    from arviz import InferenceData

Window = Day | int  # any day in it, or its number


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The index and its posterior. `left_out` gives the reason for each topic that could not be fitted."""

    readings: Readings
    method: Method
    priors: Priors  # as applied, after any rescaling to the window's length
    posterior: Posterior
    every_topic: Readings  # with those that are left out
    left_out: dict[str, str] = field(default_factory=dict)
    as_of: date | None = None
    realtime: Array | None = None  # (mean, lower, upper) by window and topic

    @classmethod
    def of(cls, readings: Readings, method: Method) -> "Fit":
        method.check_draws(*readings.n.shape)
        (kept, left_out), priors = readings.fittable(), method.priors_for(articles=readings.from_articles)
        posterior = sample(kept.panel, method.variant, priors, method.seed, method.draws, method.noise)
        return cls(kept, method, priors, posterior, readings, left_out)

    def __repr__(self) -> str:
        shape = f"{len(self.readings.windows)} {self.readings.noun}s x {len(self.topics)} topics"
        return f"<Fit: {self.method.variant}, {shape}, {'converged' if self.converged else 'NOT converged'}>"

    @property
    def topics(self) -> list[str]:
        """The topics that were fitted."""
        return self.readings.topics

    @property
    def converged(self) -> bool:
        """Whether every R-hat is at most 1.01 and every bulk ESS at least 400."""
        return self.posterior.converged

    @property
    def at_fixed_mix(self) -> bool:
        """Whether the index is adjusted for the outlets' levels."""
        articles, method = self.readings.articles, self.method
        return articles is not None and "outlet" in articles and method.fixed_mix and not method.follows_paper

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
            "y_adjusted": np.where(seen.n > 0, seen.y, np.nan),
            "n_effective": seen.n,
        }
        beside = {name: readings.shares.get(name, np.full(has_news.shape, np.nan)) for name in SHARES}
        if self.realtime is not None:
            beside |= zip(("realtime_mean", "realtime_lower", "realtime_upper"), self.realtime, strict=True)
        window, topic = np.divmod(np.arange(readings.n.size), len(self.topics))
        return pl.DataFrame(
            {
                "window": readings.windows["window"].gather(window),
                "topic": pl.Series(self.topics).gather(topic),
                **{name: values.ravel() for name, values in columns.items()},
                "complete": readings.windows["complete"].gather(window),
                **{name: values.ravel() for name, values in beside.items()},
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
        panel, shocks = self.posterior.panel, self.posterior.shocks
        if shocks is not None:  # a reading that was taken for a shock is no evidence of movement
            panel = replace(panel, n=panel.n * shocks.mean(axis=1).T.clip(max=1))
        factors = bayes_factors(panel, self.priors.theta)
        return pl.DataFrame({"topic": self.topics, "bayes_factor": factors, "moved": factors >= STRONG_EVIDENCE})

    def change(self, since: Window | None = None, until: Window | None = None) -> pl.DataFrame:
        """Each topic's move between two windows, by default the last two, and the probability that tone fell.

        Without `moved`, the series as a whole shows no detectable movement, and the model's wiggles are its own.
        """
        earlier, later = self.positions(since, until)
        rows = in_threads(lambda topic: changes.change(self.posterior, topic, earlier, later), range(len(self.topics)))
        windows = self.readings.windows["window"]
        return self._by_topic(
            rows, ["change", "lower", "upper", "p_fell"], since=windows[earlier], until=windows[later]
        )

    def forecast(self) -> pl.DataFrame:
        """Each topic's level in the window after the last, with its 90% band."""
        rows = in_threads(lambda topic: changes.forecast(self.posterior, topic), range(len(self.topics)))
        last, step = self.readings.windows["window"][-1], self.readings.step
        return self._by_topic(
            rows, ["mean", "lower", "upper", "p_falls"], window=step.after(last) if step else last + 1
        )

    def explain(
        self, topic: str, by: str = "outlet", since: Window | None = None, until: Window | None = None
    ) -> pl.DataFrame:
        """A topic's `change`, split by the outlet, story or article of the two windows' news. It sums to the move.

        `earlier` counts a part's articles in the earlier window, where cold news adds to a rise.
        """
        articles, (earlier, later) = self.readings.articles, self.positions(since, until)
        if topic not in self.topics:
            raise InputError(f"There is no topic {topic!r}. The index has {', '.join(self.topics)}.")
        if articles is None or by not in ("outlet", "story", "article") or by not in articles:
            raise InputError(f"A move is split by outlet, story or article, and needs articles that have {by!r}.")
        index, windows = self.topics.index(topic), self.readings.windows["window"].gather([earlier, later])
        pull, start = changes.pulls(self.posterior, index, earlier, later)
        rows = articles.filter(topic=topic).join(
            pl.DataFrame({"window": windows, "pull": pull, "earlier": [True, False]}),
            on="window",
            maintain_order="left",
        )
        return changes.split_move(rows, by, start, changes.change(self.posterior, index, earlier, later)[0])

    def compare(self, outside: pl.DataFrame) -> pl.DataFrame:
        """Each topic's correlation with an outside series of `date, value`, in levels and in changes."""
        return tracking(self.series, on_windows(outside, self.readings))

    def positions(self, since: Window | None, until: Window | None) -> tuple[int, int]:
        """The row numbers, among the windows, of a change's two ends."""
        later = len(self.readings.windows) - 1 if until is None else self.readings.position(until)
        earlier = later - 1 if since is None else self.readings.position(since)
        if not 0 <= earlier < later:
            raise InputError(f"A change runs from one {self.readings.noun} to a later one.")
        return earlier, later

    def _by_topic(self, rows: Sequence[Sequence[float]], columns: list[str], **windows: date | int) -> pl.DataFrame:
        labels = (pl.lit(window).alias(name) for name, window in windows.items())
        table = pl.DataFrame(rows, columns, orient="row")
        return table.select(self.movement["topic"], *labels, pl.all(), self.movement["moved"])

    @cached_property
    def marks(self) -> pl.DataFrame:
        """`window, kind, outlet, text`: outages, and large outlets that came, went, grew or shrank."""
        from tonewatch.model.analysis.source_changes import source_marks

        return source_marks(self.readings)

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
