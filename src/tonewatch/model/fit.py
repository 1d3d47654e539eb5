"""A fitted index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, get_args

import numpy as np
import polars as pl

from tonewatch.core.calendar import Day, parse_day
from tonewatch.core.compiled import Array, in_threads
from tonewatch.core.errors import InputError
from tonewatch.model.adjust.copies import earliest_first
from tonewatch.model.adjust.sums import is_counted, is_relevant
from tonewatch.model.analysis import changes, periods
from tonewatch.model.analysis.comparison import leads_and_lags, on_windows, tracking
from tonewatch.model.analysis.episodes import episode_table
from tonewatch.model.analysis.measures import VALUE_COLUMNS, Measure, product_summary, standardised
from tonewatch.model.analysis.movement import STRONG_EVIDENCE, bayes_factors
from tonewatch.model.analysis.naming import HeadlineSearch, episode_headlines
from tonewatch.model.inference.diagnostics import mean_and_band
from tonewatch.model.inference.posterior import GOOD_ESS, GOOD_RHAT, HYPERPARAMETERS, TOPIC_PARAMETERS, Posterior
from tonewatch.model.inference.sampler import sample
from tonewatch.model.method import Method
from tonewatch.model.panel import Panel
from tonewatch.model.priors import Priors
from tonewatch.model.readings import SHARES, Readings

if TYPE_CHECKING:
    from xarray import DataTree

Window = Day | int  # any day in it, or its number

ATTENTION_COLUMNS = ("attention", "attention_lower", "attention_upper")
_REALTIME_TONE = ("realtime_mean", "realtime_lower", "realtime_upper")
_REALTIME_ATTENTION = tuple(f"realtime_{name}" for name in ATTENTION_COLUMNS)
REALTIME_COLUMNS = (*_REALTIME_TONE, *_REALTIME_ATTENTION)
EVENT_COLUMNS = ("topic", "kind", "since", "until", "size", "lower", "upper", "story", "title")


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
    realtime: Array | None = None  # REALTIME_COLUMNS by window and topic
    articles: pl.DataFrame | None = None  # the rows of a table of scored articles
    shown: slice | None = None  # the windows that `between` kept

    @classmethod
    def of(cls, readings: Readings, method: Method) -> Self:
        method.check_draws(*readings.n.shape)
        kept, left_out = readings.fittable()
        priors = method.priors_for(articles=readings.from_articles)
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
        basis = self.readings.basis
        return basis is not None and basis.has_outlets and self.method.fixed_mix and not self.method.follows_paper

    @property
    def windows(self) -> pl.Series:
        """The first day, or the number, of each window in `series`."""
        return self.readings.windows["window"][self.shown or slice(None)]

    @property
    def whole(self) -> Self:
        """The same fit, showing all of its windows."""
        return replace(self, shown=None) if self.shown else self

    def between(self, since: Window | None = None, until: Window | None = None) -> Self:
        """The same fit, showing only the windows that overlap these days. No level changes."""
        if since is None and until is None:
            return self
        return replace(self, shown=self.readings.overlapping(since, until))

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
        readings = self.readings
        seen = self.posterior.panel
        mean, lower, upper = self._tone_summary
        has_news = readings.n > 0
        columns: dict[str, Array] = {
            "y": np.where(has_news, readings.y, np.nan),
            "n": readings.n,
            "mean": mean,
            "lower": lower,
            "upper": upper,
            "y_adjusted": np.where(seen.n > 0, seen.y, np.nan),
            "n_effective": seen.n,
        }
        beside = {name: readings.shares.get(name, np.full(has_news.shape, np.nan)) for name in SHARES}
        attention = dict(zip(ATTENTION_COLUMNS, self.attention_summary, strict=True))
        if self.realtime is not None:
            beside |= zip(_REALTIME_TONE, self._realtime_summary("tone"), strict=True)
            attention |= zip(_REALTIME_ATTENTION, self._realtime_summary("attention"), strict=True)
        read = {"read_share": readings.shares.get("read_share", np.full(has_news.shape, np.nan))}
        complete = np.broadcast_to(readings.windows["complete"].to_numpy()[:, None], has_news.shape)
        return self._within_shown(self._long_table(columns | {"complete": complete} | beside | attention | read))

    def _long_table(self, columns: Mapping[str, Array]) -> pl.DataFrame:
        """A row per window and topic, from arrays of that shape."""
        window, topic = np.divmod(np.arange(self.readings.n.size), len(self.topics))
        keys = {"window": self.readings.windows["window"].gather(window), "topic": pl.Series(self.topics).gather(topic)}
        return pl.DataFrame(keys | {name: values.ravel() for name, values in columns.items()}, nan_to_null=True)

    def measure(self, name: Measure = "tone", *, standardise: bool = False) -> pl.DataFrame:
        """`window, topic, value, lower, upper` of "tone", "attention" or their "product", with the 90% band.

        `standardise` gives each topic a mean of 0 and a standard deviation of 1 over all the fitted windows. A fit
        that has real-time values gives those.
        """
        self._check_measure(name)
        summary = self._summary(name) if self.realtime is None else self._realtime_summary(name)
        rows = self._long_table(dict(zip(VALUE_COLUMNS, summary, strict=True)))
        return self._within_shown(standardised(rows) if standardise else rows)

    def _realtime_summary(self, name: Measure) -> Array:
        assert self.realtime is not None
        if name == "product":
            raise InputError("Real time has tone and attention, but not their product.")
        tone, attention = np.split(self.realtime, 2)
        return tone if name == "tone" else attention

    def _summary(self, name: Measure) -> Array:
        if name == "tone":
            return self._tone_summary
        if name == "attention":
            return self.attention_summary
        assert self.readings.attention
        return product_summary(self.posterior, self.readings.attention)

    def _check_measure(self, name: Measure) -> None:
        if name not in get_args(Measure):
            raise InputError(f"The measures are {', '.join(get_args(Measure))}, not {name!r}.")
        if name != "tone" and not self.has_attention:
            raise InputError("This series has no attention, which is a topic's or a query's share of more articles.")

    @cached_property
    def _tone_summary(self) -> Array:
        return self.posterior.state_summary().transpose(0, 2, 1)

    @cached_property
    def attention_summary(self) -> Array:
        """ATTENTION_COLUMNS by window and topic, for all the fitted windows."""
        attention = self.readings.attention
        return attention.summary() if attention else np.full((len(ATTENTION_COLUMNS), *self.readings.n.shape), np.nan)

    @property
    def has_attention(self) -> bool:
        """Whether the series are shares of more news. A window table's are not, nor is the tone of all headlines."""
        return bool(np.isfinite(self.attention_summary).any())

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
        panel = self.posterior.panel
        if self.posterior.shocks is not None:  # a reading that was taken for a shock is no evidence of movement
            panel = replace(panel, n=panel.n * self.posterior.shocks.mean(axis=1).T.clip(max=1))
        return self._movement_of(panel)

    @cached_property
    def attention_movement(self) -> pl.DataFrame:
        """As `movement`, for attention."""
        nothing = np.zeros_like(self.readings.n)
        attention = self.readings.attention
        return self._movement_of(attention.panel() if attention else Panel.of(nothing, nothing))

    def _movement_of(self, panel: Panel) -> pl.DataFrame:
        if self.shown:
            panel = panel.within(self.shown)
        factors = np.ones(len(self.topics))  # readings that never vary are no evidence either way
        if (varies := panel.varies()).any():
            factors[varies] = bayes_factors(panel.select(varies), self.priors.theta)
        return pl.DataFrame({"topic": self.topics, "bayes_factor": factors, "moved": factors >= STRONG_EVIDENCE})

    @cached_property
    def episodes(self) -> pl.DataFrame:
        """`topic, kind, since, until, size, lower, upper, usual, peak, z`: when tone or attention left its usual level.

        `size` is the episode's mean less the `usual` of the weeks before, with a 90% interval. `peak` is the window
        that stands out most, and `z` says by how many standard deviations the episode does.
        """
        is_shown = (pl.col("until") >= self.windows[0]) & (pl.col("since") <= self.windows[-1])
        return episode_table(self.readings, self.posterior).filter(is_shown)

    @cached_property
    def events(self) -> pl.DataFrame:
        """`episodes` with the `story, title, url` of a counted headline that tells what happened, if there are any."""
        searches = [self._headline_search(episode) for episode in self.episodes.iter_rows(named=True)]
        headlines = pl.DataFrame(self._headlines(searches), infer_schema_length=None)
        missing = {"story": pl.Int64(), "title": pl.String(), "url": pl.String()}
        columns = [
            headlines[name]
            if name in headlines
            else pl.repeat(None, len(searches), dtype=dtype, eager=True).alias(name)
            for name, dtype in missing.items()
        ]
        return self.episodes.with_columns(columns).select(*EVENT_COLUMNS, pl.exclude(EVENT_COLUMNS))

    def _headline_search(self, episode: dict[str, Any]) -> HeadlineSearch:
        """The usual window lies a little apart, since a story often breaks just before its episode."""
        readings = self.readings
        windows = readings.windows["window"]
        apart = 7 if readings.step and readings.step.days == 1 else 2
        usual = readings.position(episode["since"]) - apart
        if usual < 0:
            usual = min(readings.position(episode["until"]) + apart, len(windows) - 1)
        direction = int(np.sign(episode["size"])) if episode["kind"] == "tone" else 0
        return HeadlineSearch(episode["topic"], episode["peak"], windows[usual], direction)

    def _headlines(self, searches: Sequence[HeadlineSearch]) -> list[dict[str, Any]]:
        """For each search, what is known of its headline: nothing, where the articles have none."""
        if not searches or self.articles is None or "title" not in self.articles:
            return [{} for _ in searches]
        return episode_headlines(self.articles.filter(is_relevant(self.method.threshold)), searches)

    def change(self, since: Window | None = None, until: Window | None = None) -> pl.DataFrame:
        """Each topic's move between two windows, by default the last two, and the probability that tone fell.

        Without `moved`, the series as a whole shows no detectable movement, and the model's wiggles are its own.
        """
        earlier, later = self.positions(since, until)
        rows = in_threads(lambda topic: changes.change(self.posterior, topic, earlier, later), range(len(self.topics)))
        windows = self.readings.windows["window"]
        return self._by_topic(pl.DataFrame(rows), since=windows[earlier], until=windows[later])

    def change_by_period(
        self, period: periods.PeriodName = "quarter", since: Day | None = None, until: Day | None = None
    ) -> pl.DataFrame:
        """As `change`, between the means of two months, quarters or years, with the change in attention beside it.

        `since` and `until` are days in them. By default they are the last window's period, so far, and the one before.
        """
        if not self.readings.step:
            raise InputError("Periods need dated windows, and these are numbered.")
        later = periods.CalendarPeriod.holding(parse_day(until or self.windows[-1]), period)
        earlier = periods.CalendarPeriod.holding(parse_day(since or later.first - timedelta(1)), period)
        if earlier >= later:
            raise InputError(f"A change runs from one {period} to a later one.")
        before = periods.window_weights(self.readings, earlier)
        after = periods.window_weights(self.readings, later)
        if np.array_equal(before, after):
            raise InputError(f"Both {period}s lie in one window. Use shorter windows.")
        topics = range(len(self.topics))
        tone = in_threads(lambda topic: changes.summarise_move((after - before) @ self.posterior.states(topic)), topics)
        attention = [periods.attention_change(self.readings.attention, topic, before, after) for topic in topics]
        table = self._by_topic(pl.DataFrame(tone), since=earlier.first, until=later.first)
        return table.hstack(pl.DataFrame(attention).fill_nan(None))

    def forecast(self) -> pl.DataFrame:
        """Each topic's level in the window after the last that was fitted, with its 90% band."""
        rows = in_threads(lambda topic: changes.forecast(self.posterior, topic), range(len(self.topics)))
        last = self.readings.windows["window"][-1]
        step = self.readings.step
        return self._by_topic(pl.DataFrame(rows), window=step.after(last) if step else last + 1)

    def explain(
        self, topic: str, by: str = "outlet", since: Window | None = None, until: Window | None = None
    ) -> pl.DataFrame:
        """A topic's `change`, split by the outlet, story or article of the two windows' news. It sums to the move.

        `earlier` counts a part's articles in the earlier window, where cold news adds to a rise.
        """
        ends = self.positions(since, until)
        return self._split(self._counted_articles(ends), topic, by, ends)

    def largest_contributions(self, topics: Sequence[str], counts: Mapping[str, int]) -> dict[str, pl.DataFrame]:
        """For each topic, the first rows of `explain` for its last move, such as `{"story": 3, "outlet": 2}`."""
        if not topics or not self.readings.from_articles:
            return {}
        ends = self.positions(None, None)
        articles = self._counted_articles(ends)
        splits = {by: count for by, count in counts.items() if by in articles and articles[by].n_unique() > 1}
        if "title" not in articles:
            splits.pop("story", None)
        return {
            topic: pl.concat(
                [self._split(articles, topic, by, ends)[:-1].head(count) for by, count in splits.items()],
                how="diagonal",
            )
            for topic in topics
            if splits
        }

    def compare(self, outside: Any, measure: Measure = "tone") -> pl.DataFrame:
        """Each topic's correlation with an outside series, in levels and in changes. It is a frame of `date, value`."""
        self._check_measure(measure)
        values = self._within_shown(self._long_table({"value": self._summary(measure)[0]}))
        return tracking(values, on_windows(outside, self.readings))

    def leads_and_lags(self, outside: Any, measure: Measure = "tone") -> pl.DataFrame:
        """`topic, lead, windows, correlation, distinct`: changes here beside the outside series' `lead` windows later.

        It uses each window's own reading, since the smoothed line knows later news and would seem to lead.
        """
        self._check_measure(measure)
        tone = pl.col("y_adjusted")
        attention = pl.col("attention")
        value = {"tone": tone, "attention": attention, "product": tone * attention}[measure]
        return leads_and_lags(self.series.select("window", "topic", value=value), on_windows(outside, self.readings))

    def positions(self, since: Window | None, until: Window | None) -> tuple[int, int]:
        """The row numbers, among all the fitted windows, of a change's two ends."""
        last_shown = max(1, self.readings.position(self.windows[-1]))
        later = last_shown if until is None else self.readings.position(until)
        earlier = later - 1 if since is None else self.readings.position(since)
        if not 0 <= earlier < later:
            raise InputError(f"A change runs from one {self.readings.noun} to a later one.")
        return earlier, later

    @cached_property
    def marks(self) -> pl.DataFrame:
        """`window, kind, outlet, text`: outages, and large outlets that came, went, grew or shrank."""
        from tonewatch.model.analysis.source_changes import source_changes

        found = source_changes(self.readings)
        return self._within_shown(found) if len(found) else found

    def _within_shown(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(pl.col("window").is_between(self.windows[0], self.windows[-1])) if self.shown else rows

    def _by_topic(self, table: pl.DataFrame, **windows: date | int) -> pl.DataFrame:
        labels = (pl.lit(window).alias(name) for name, window in windows.items())
        return table.select(self.movement["topic"], *labels, pl.all(), self.movement["moved"])

    def _scored_articles(self, windows: pl.Series) -> pl.DataFrame | None:
        """The rows that were summed in these windows, if they can be had."""
        return None if self.articles is None else self.articles.filter(pl.col("window").is_in(windows.implode()))

    def _counted_articles(self, positions: Sequence[int]) -> pl.DataFrame:
        """The rows behind some windows' readings, with the weight and the `adjusted` score that they entered with."""
        rows = self._scored_articles(self.readings.windows["window"].gather(list(positions)))
        basis = self.readings.basis
        if rows is None or basis is None:
            raise InputError("A move can be split only if the index was made from articles.")
        keys = ["day", "outlet_key", "topic"]
        counted = earliest_first(rows.filter(is_counted(self.method.threshold)))
        adjusted = counted.join(basis.adjustments.unique(keys), on=keys, maintain_order="left").with_columns(
            pl.col("weight") * pl.col("reach"),
            adjusted=pl.col("score") + pl.col("shift"),
            outlet=pl.col("outlet_key").replace(basis.sums.outlet_names()),
        )
        return adjusted if basis.has_outlets else adjusted.drop("outlet")

    def _split(self, articles: pl.DataFrame, topic: str, by: str, ends: tuple[int, int]) -> pl.DataFrame:
        if topic not in self.topics:
            raise InputError(f"There is no topic {topic!r}. The index has {', '.join(self.topics)}.")
        if by not in ("outlet", "story", "article") or by not in articles:
            raise InputError(f"A move is split by outlet, story or article, and needs articles that have {by!r}.")
        position = self.topics.index(topic)
        pull, start = changes.pulls(self.posterior, position, *ends)
        windows = self.readings.windows.select("window")[list(ends)]
        windows = windows.with_columns(pull=pull, earlier=pl.Series([True, False]))
        rows = articles.filter(topic=topic).join(windows, on="window", maintain_order="left")
        return changes.split_move(rows, by, start, changes.change(self.posterior, position, *ends).change)

    def to_arviz(self, *, states: bool = True) -> "DataTree":
        """The draws behind both tables. `x` is drawn again from the seed, at 8 bytes a draw, window and topic."""
        import arviz

        values = self.posterior.values
        count = len(self.topics)
        draws = {
            name: values[index * count : (index + 1) * count].transpose(1, 2, 0).copy()
            for index, name in enumerate(TOPIC_PARAMETERS)
        } | dict(zip(HYPERPARAMETERS, values[-len(HYPERPARAMETERS) :].copy(), strict=True))
        seen = self.posterior.panel
        if states:
            draws["x"] = np.empty((*values.shape[1:], *seen.y.shape))
            for topic in range(count):
                draws["x"][..., topic] = self.posterior.states(topic).T.reshape(draws["x"].shape[:3])
        groups = {
            "posterior": draws,
            "observed_data": {"y": np.where(seen.n > 0, seen.y, np.nan)},
            "constant_data": {"n": seen.n},
        }
        tree: DataTree = arviz.from_dict(
            groups,
            coords={"window": self.readings.windows["window"].to_numpy(), "topic": self.topics},
            dims={name: ["topic"] for name in TOPIC_PARAMETERS} | {name: ["window", "topic"] for name in "xyn"},
        )
        return tree
