"""Episodes: runs of windows in which tone or attention stood far from its usual level.

A scan compares every short run with the weeks before it. The run must stand out from noise and from the errors of the
adjustments by so much that chance seldom does it anywhere. With enough articles every week would, so it must also be
large beside the topic's ordinary ups and downs.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import ndtri

from tonewatch.core.compiled import Array
from tonewatch.model.adjust.levels import ratio
from tonewatch.model.attention import ARCSINE_SIGMA, Attention
from tonewatch.model.inference.diagnostics import BAND
from tonewatch.model.inference.posterior import Posterior
from tonewatch.model.panel import Panel
from tonewatch.model.readings import Readings

# The chance, for each kind, that a topic in which nothing happens gets an episode anywhere in its history.
FALSE_EPISODE_CHANCE = 0.02
FEWEST_WINDOWS = 8
USUAL_DAYS = 91
# The mean tone of fewer articles is too far from normal for the test.
_FEWEST_ARTICLES = 10
_LONGEST_SCAN_DAYS = 28
# An episode's least size, in standard deviations of the ordinary ups and downs.
_LEAST_SIZE = 2.5
# A run's first and last windows show at least this share of its departure.
_LEAST_PART = 0.25
_MEDIAN_OF_CHI_SQUARED = 0.4549
# In the usual level, no window counts for more than this many standard deviations.
_CLIP = 1.5
_UNUSED = -1
_Z_BAND = float(ndtri(BAND[1]))


class Run(NamedTuple):
    """Positions among the windows. `stop` is exclusive."""

    start: int
    stop: int
    sign: int
    z: float
    surplus: float  # how much smaller its departure could be, and still count


class Contrasts(NamedTuple):
    departure: Array  # from the usual level
    variance: Array
    ordinary_variance: Array


class Episode(NamedTuple):
    kind: str
    first: int
    last: int
    peak: int
    size: float
    lower: float
    upper: float
    usual: float
    z: float


@dataclass(frozen=True)
class Scan:
    """One topic's readings, on a scale where their noise is normal."""

    y: Array
    precision: Array  # 0 in a window without news
    errors: Array  # (windows, draws) of the adjustments' errors
    window_days: float
    ends_unfinished: bool
    least_precision: float = 0.0  # of a run

    @classmethod
    def of(cls, panel: Panel, topic: int, sigma: float, readings: Readings, fewest_articles: int = 0) -> "Scan":
        return cls(
            y=panel.y[:, topic],
            precision=panel.n[:, topic] / sigma**2,
            errors=panel.possible_errors(topic).T,
            window_days=readings.step.days if readings.step else 7,
            ends_unfinished=not readings.windows["complete"][-1],
            least_precision=fewest_articles / sigma**2,
        )

    @cached_property
    def span(self) -> int:
        """How many windows make the usual level."""
        return min(len(self.y), max(FEWEST_WINDOWS, round(USUAL_DAYS / self.window_days)))

    @property
    def _first_with_history(self) -> int:
        return max(FEWEST_WINDOWS, self.span // 2)

    @cached_property
    def _earlier_positions(self) -> NDArray[np.int64]:
        """For each window, a row of the windows that make its usual level, padded with `_UNUSED`.

        They are those of the span before it. The first windows have too little before them, and share the first two
        spans, of which an episode of their own can be no more than half.
        """
        window = np.arange(len(self.y))[:, None]
        positions = np.arange(min(len(self.y), 2 * self.span))
        before = window - 1 - positions
        within_span = np.where((before >= 0) & (positions < self.span), before, _UNUSED)
        return np.where(window >= self._first_with_history, within_span, positions)

    def earlier(self, values: Array) -> Array:
        """For each window, a row of the values that make its usual level, padded with NaN."""
        return np.append(values, np.nan)[self._earlier_positions]

    @cached_property
    def _variance(self) -> Array:
        return np.asarray(1 / np.where(self.precision > 0, self.precision, np.nan))

    @cached_property
    def ordinary_variance(self) -> float:
        """Of a window's true level around its neighbours'. Medians keep the episodes themselves out of it."""
        y = self.y[self.precision > 0]
        variance = self._variance[self.precision > 0]
        reach = min(self.span, len(y)) // 2
        around = sliding_window_view(np.pad(y, reach, constant_values=np.nan), 2 * reach + 1)
        neighbours = np.delete(around, reach, axis=1)
        squares = (y - _row_medians(neighbours)) ** 2
        noise = variance + np.median(variance) * math.pi / (4 * reach)
        return max(0.0, float(np.median(squares / _MEDIAN_OF_CHI_SQUARED - noise)))

    @cached_property
    def usual_weights(self) -> Array:
        """Of `earlier` values. A row sums to 1, unless its windows have no news."""
        weights = np.nan_to_num(self.earlier(1 / (self._variance + self.ordinary_variance)))
        return ratio(weights, weights.sum(axis=1, keepdims=True))

    @cached_property
    def usual(self) -> Array:
        """For each window, a mean of the earlier ones that an episode among them hardly moves. NaN if too few."""
        earlier = self.earlier(np.where(self.precision > 0, self.y, np.nan))
        has_enough = np.isfinite(earlier).sum(axis=1) >= FEWEST_WINDOWS / 2
        median = _row_medians(earlier)[:, None]
        limit = _CLIP * np.sqrt(self.earlier(self._variance) + self.ordinary_variance)
        clipped = np.nan_to_num((earlier - median).clip(-limit, limit))
        return np.where(has_enough, median[:, 0] + (self.usual_weights * clipped).sum(axis=1), np.nan)

    @cached_property
    def usual_variance(self) -> Array:
        return np.asarray(np.nansum(self.usual_weights**2 * self.earlier(self._variance), axis=1))

    def usual_mean(self, values: Array) -> Array:
        return np.asarray(np.nansum(self.usual_weights * self.earlier(values), axis=1))

    @cached_property
    def _usual_errors(self) -> Array:
        columns = zip(self.usual_weights.T, self._earlier_positions.T, strict=True)
        return np.asarray(sum(weights[:, None] * self.errors[positions] for weights, positions in columns))

    @cached_property
    def _contrasts_by_length(self) -> dict[int, Contrasts]:
        return {}

    def contrasts(self, length: int) -> Contrasts:
        if length not in self._contrasts_by_length:
            self._contrasts_by_length[length] = self._contrasts(length)
        return self._contrasts_by_length[length]

    def _contrasts(self, length: int) -> Contrasts:
        """For the run of this length from each window."""
        count = len(self.y) - length + 1
        precision = _run_sums(self.precision, length)
        departure = ratio(_run_sums(self.precision * self.y, length), precision) - self.usual[:count]
        run_errors = ratio(_run_sums(self.precision[:, None] * self.errors, length), precision[:, None])
        adjustment_variance = ((run_errors - self._usual_errors[:count]) ** 2).mean(axis=1)
        is_testable = precision > self.least_precision
        noise = 1 / np.where(is_testable, precision, np.nan)
        variance = noise + self.usual_variance[:count] + adjustment_variance
        ordinary_variance = np.full(count, self.ordinary_variance)
        if self.ends_unfinished:  # part of a window swings more than the whole
            ordinary_variance[-1] *= max(1, noise[-1] / np.nanmedian(self._variance))
        return Contrasts(departure, variance, ordinary_variance)

    def runs(self, signs: tuple[int, ...]) -> list[Run]:
        """The runs that chance does not explain, in order."""
        observed = int((self.precision > 0).sum())
        if observed < FEWEST_WINDOWS:
            return []
        longest = min(_LONGEST_SCAN_DAYS / self.window_days, self.span / 2)
        lengths = [2**power for power in range(1 + int(math.log2(max(1, longest))))]
        # Bonferroni's bound, in which longer runs count for less, since they overlap.
        tests = len(signs) * sum(observed / math.sqrt(length) for length in lengths)
        critical = -ndtri(FALSE_EPISODE_CHANCE / tests)
        candidates = []
        for length in lengths:
            departure, variance, ordinary_variance = self.contrasts(length)
            least = np.maximum(critical * np.sqrt(variance), _LEAST_SIZE * np.sqrt(ordinary_variance))
            z = np.abs(departure) / np.sqrt(variance + ordinary_variance)
            for sign in signs:
                surplus = sign * departure - least
                starts = np.flatnonzero(surplus >= 0).tolist()
                candidates += [Run(start, start + length, sign, z[start], surplus[start]) for start in starts]
        taken = np.zeros(len(self.y), bool)
        found: list[Run] = []
        for run in sorted(candidates, key=lambda run: -run.z):
            if not taken[run.start : run.stop].any() and not self._is_recovery(run, found):
                whole = self._extended(self._trimmed(run), taken)
                taken[whole.start : whole.stop] = True
                found.append(whole)
        return self._joined(sorted(found))

    def _is_recovery(self, run: Run, stronger: list[Run]) -> bool:
        """Whether the run stands out only because an episode in the other direction has dragged the usual level."""
        for other in stronger:
            if other.sign != run.sign and other.start < run.start < other.stop + self.span:
                drag = run.sign * (self.usual[other.start] - self.usual[run.start])
                if drag > run.surplus:
                    return True
        return False

    def standing(self, run: Run) -> Array:
        """How many standard deviations each window lies from the run's usual level, in the run's direction."""
        deviation = run.sign * (self.y - self.usual[run.start])
        return np.asarray(np.nan_to_num(deviation / np.sqrt(self._variance + self.ordinary_variance)))

    def _trimmed(self, run: Run) -> Run:
        """Only a few lengths are tried, so a run may begin or end with a window that has no part in it."""
        deviation = np.where(self.precision > 0, run.sign * (self.y - self.usual[run.start]), 0.0)
        within = slice(run.start, run.stop)
        mean = np.average(deviation[within], weights=self.precision[within])
        taking_part = np.flatnonzero(deviation[within] >= _LEAST_PART * mean) + run.start
        start = int(taking_part[0])
        stop = int(taking_part[-1]) + 1
        # Another start brings another usual level, from which the run must stand out too.
        departure, variance, _ = self.contrasts(stop - start)
        is_still_clear = run.sign * departure[start] >= mean - run.surplus and np.isfinite(variance[start])
        return run._replace(start=start, stop=stop) if is_still_clear else run

    def _extended(self, run: Run, taken: np.ndarray) -> Run:
        """Over the neighbouring windows that are still out of the ordinary."""
        is_out = (self.standing(run) >= _Z_BAND) & ~taken & np.isfinite(self.usual)
        start = run.start
        stop = run.stop
        # A start among the first windows would bring another usual level than the one that the run stands out from.
        earliest = self._first_with_history if start >= self._first_with_history else 0
        while start > earliest and is_out[start - 1] and stop - start < self.span:
            start -= 1
        while stop < len(self.y) and is_out[stop] and stop - start < self.span:
            stop += 1
        return run._replace(start=start, stop=stop)

    def _joined(self, runs: list[Run]) -> list[Run]:
        """Runs in one direction with less than a week between them are one."""
        joined: list[Run] = []
        for run in runs:
            if joined and joined[-1].sign == run.sign and (run.start - joined[-1].stop) * self.window_days < 7:
                joined[-1] = joined[-1]._replace(stop=run.stop, z=max(run.z, joined[-1].z))
            else:
                joined.append(run)
        return joined

    def episode(self, kind: str, run: Run, size: float, variance: float, usual: float) -> Episode:
        peak = run.start + int(self.standing(run)[run.start : run.stop].argmax())
        half_width = _Z_BAND * math.sqrt(variance)
        return Episode(kind, run.start, run.stop - 1, peak, size, size - half_width, size + half_width, usual, run.z)


def _row_medians(values: Array) -> Array:
    """Ignoring NaN, which sorts last. NumPy's own is slow on small arrays."""
    counts = (~np.isnan(values)).sum(axis=1, keepdims=True)
    middle = np.hstack([(counts - 1) // 2, counts // 2])
    return np.asarray(np.take_along_axis(np.sort(values, axis=1), middle, axis=1).mean(axis=1))


def _run_sums(values: Array, length: int) -> Array:
    return np.asarray(sliding_window_view(values, length, axis=0).sum(axis=-1))


def episode_table(readings: Readings, posterior: Posterior) -> pl.DataFrame:
    """Every topic's episodes of both kinds, the earliest first."""
    attention = readings.attention
    attention_panel = attention.panel() if attention else None
    windows = readings.windows["window"]
    rows = []
    for position, topic in enumerate(readings.topics):
        episodes = _tone_episodes(posterior, position, readings)
        if attention and attention_panel:
            episodes += _attention_episodes(attention, attention_panel, position, readings)
        for episode in episodes:
            dates = {"since": windows[episode.first], "until": readings.last_day_of(windows[episode.last])}
            rows.append(episode._asdict() | dates | {"topic": topic, "peak": windows[episode.peak]})
    schema = {"topic": pl.String(), "kind": pl.String(), "since": windows.dtype, "until": windows.dtype}
    schema |= dict.fromkeys(("size", "lower", "upper", "usual"), pl.Float64())
    schema |= {"peak": windows.dtype, "z": pl.Float64()}
    return pl.DataFrame(rows, schema).sort("since", "topic", "kind")


def _tone_episodes(posterior: Posterior, topic: int, readings: Readings) -> list[Episode]:
    """The size is the run's mean tone less the usual."""
    panel = posterior.panel.with_doubt_as_noise()
    sigma = float(posterior.topic(topic).sigma.mean())
    fewest_articles = 0
    if panel.measured_precision[topic]:
        sigma = max(sigma, math.exp(panel.measured_log_sigma[topic]))
        fewest_articles = _FEWEST_ARTICLES
    scan = Scan.of(panel, topic, sigma, readings, fewest_articles)
    episodes = []
    for run in scan.runs(signs=(-1, 1)):
        departure, variance, _ = scan.contrasts(run.stop - run.start)
        usual = float(scan.usual[run.start])
        episodes.append(scan.episode("tone", run, float(departure[run.start]), float(variance[run.start]), usual))
    return episodes


def _attention_episodes(attention: Attention, panel: Panel, topic: int, readings: Readings) -> list[Episode]:
    """Surges alone: a share falls when other news crowds it out, and no story of the topic's is behind that.

    The size is the run's share less the usual. `panel` is the attention's.
    """
    scan = Scan.of(panel, topic, ARCSINE_SIGMA, readings)
    share = np.nan_to_num(attention.share[:, topic])
    episodes = []
    for run in scan.runs(signs=(1,)):
        within = slice(run.start, run.stop)
        weights = attention.articles[within, topic] / attention.articles[within, topic].sum()
        angle = float(scan.usual[run.start])
        # Anscombe's scale adds 3/8 of an article, which would show in a share that is usually nothing.
        usual_articles = float(scan.usual_mean(attention.articles[:, topic])[run.start])
        usual = max(0.0, (math.sin(angle) ** 2 * (usual_articles + 3 / 4) - 3 / 8) / usual_articles)
        variance = float(weights**2 @ np.nan_to_num(attention.variance[within, topic]))
        variance += scan.usual_variance[run.start] * math.sin(2 * angle) ** 2
        episodes.append(scan.episode("attention", run, float(weights @ share[within]) - usual, variance, usual))
    return episodes
