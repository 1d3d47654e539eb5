"""From counts to attention at the reference mix of outlets and weekdays.

An outlet's relevance in a window is expected to be its articles, times its standing interest in the topic, times the
window's own level. Attention is that level at the interest of the reference mix (indirect standardisation), which
stays defined when an outlet is missing from a window.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tonewatch.core.compiled import Array
from tonewatch.model.adjust.corrections import MOST_OUTLETS
from tonewatch.model.adjust.levels import Codes, crossed, ratio
from tonewatch.model.attention import Attention
from tonewatch.model.method import Method
from tonewatch.model.panel import error_draws

# How far the logarithms of interest usually lie apart, which matters only where the data cannot say.
_OUTLET_SPREAD = 1.0
_WEEKDAY_SPREAD = 0.3
_MOST_STEPS = 50
# A topic whose articles are all equally relevant would otherwise have no noise at all.
_LEAST_NOISE = 0.01


class Counts(NamedTuple):
    """Both tables have `window, day, outlet_key`."""

    examined: pl.DataFrame  # `articles` that could have been relevant; with `topic` if that differs by topic
    found: pl.DataFrame  # `topic, relevance, relevance_squared`
    # `outlet_key, share` of all the news, or with `topic` the share of that topic's. None for the data's own.
    mix: pl.DataFrame | None


class _Rows(NamedTuple):
    """One topic's counts, by position in the grids of windows, days and outlets."""

    window: Codes
    day: Codes
    outlet: Codes
    amount: Array


class _Interest(NamedTuple):
    """Each category's relative interest. The error of its logarithm is `error_factor` times standard normals."""

    relative: Array
    error_factor: Array


class _TopicAttention(NamedTuple):
    share: Array
    articles: Array
    burst_variance: Array
    errors: NDArray[np.float32]


def attention_from_counts(counts: Counts, windows: pl.Series, topics: list[str], method: Method) -> Attention:
    in_grid = pl.col("window").is_between(windows[0], windows[-1])
    examined = counts.examined.filter(in_grid)
    outlets = _largest_outlets(examined) if method.fixed_mix and not method.follows_paper else []
    first_day = windows.cast(pl.Int32)[0]
    positions = {
        "window": pl.lit(windows).search_sorted(pl.col("window")),
        "day": pl.col("day").cast(pl.Int32) - first_day,
        "outlet": _position_among(outlets),
    }
    examined_by_topic = _by_topic(examined.with_columns(**positions), topics)
    found_by_topic = _by_topic(counts.found.filter(in_grid).with_columns(**positions), topics)
    mixes = {} if counts.mix is None else _by_topic(counts.mix.with_columns(outlet=positions["outlet"]), topics)

    shape = len(windows), len(outlets) + 1
    by_topic = [
        _of_topic(examined_by_topic[topic], found_by_topic[topic], mixes.get(topic), shape, method) for topic in topics
    ]
    return Attention(*(np.stack(values, axis=1) for values in zip(*by_topic, strict=True)))


def _largest_outlets(examined: pl.DataFrame) -> list[str]:
    sizes = examined.group_by("outlet_key").agg(pl.col("articles").sum())
    return sizes.sort("articles", "outlet_key", descending=[True, False])["outlet_key"].head(MOST_OUTLETS).to_list()


def _position_among(outlets: list[str]) -> pl.Expr:
    """All other outlets share the last position."""
    return (
        pl.col("outlet_key").cast(pl.Enum(outlets), strict=False).to_physical().cast(pl.Int64).fill_null(len(outlets))
    )


def _by_topic(rows: pl.DataFrame, topics: list[str]) -> dict[str, pl.DataFrame]:
    if "topic" not in rows:
        return dict.fromkeys(topics, rows)
    partitions = rows.partition_by("topic", as_dict=True)
    return {topic: partitions.get((topic,), rows.clear()) for topic in topics}


def _rows(table: pl.DataFrame, amount: str) -> _Rows:
    window, day, outlet = (column.to_numpy().astype(np.intp) for column in table["window", "day", "outlet"])
    return _Rows(window, day, outlet, table[amount].to_numpy().astype(float))


def _of_topic(
    examined_table: pl.DataFrame,
    found_table: pl.DataFrame,
    mix: pl.DataFrame | None,
    shape: tuple[int, int],
    method: Method,
) -> _TopicAttention:
    windows = shape[0]
    examined = _rows(examined_table, "articles")
    found = _rows(found_table, "relevance")
    noise = _noise(examined.amount.sum(), found.amount.sum(), found_table["relevance_squared"].to_numpy().sum())
    if noise is None:
        nothing = np.zeros(windows)
        return _TopicAttention(np.full(windows, np.nan), nothing, nothing, error_draws(nothing[:, None], nothing))

    articles = crossed(examined.window, examined.outlet, examined.amount, shape)
    relevance = crossed(found.window, found.outlet, found.amount, shape)
    interest = _interest(articles, relevance / noise, _OUTLET_SPREAD)
    reference = _reference_mix(articles.sum(axis=0), interest.relative, mix)
    relative_interest = interest.relative / (reference @ interest.relative)

    # A day's exposure is the number of articles at the reference mix that would hold as much of the topic.
    days = 7 * (int(examined.day.max()) // 7 + 1)
    daily_exposure = _totals(examined.day, examined.amount * relative_interest[examined.outlet], days)
    daily_relevance = _totals(found.day, found.amount, days)
    weekly_exposure = daily_exposure.reshape(-1, 7)
    weekly_relevance = daily_relevance.reshape(-1, 7)
    weekday = _interest(weekly_exposure, weekly_relevance / noise, _WEEKDAY_SPREAD).relative
    at_usual_weekdays = weekly_exposure * weekday / np.average(weekday, weights=weekly_exposure.sum(axis=0))
    burstiness = _burstiness(at_usual_weekdays, weekly_relevance, noise)
    if not method.follows_paper:
        daily_exposure = at_usual_weekdays.ravel()

    window_of_day = np.zeros(days, np.intp)
    window_of_day[examined.day] = examined.window
    exposure = _totals(window_of_day, daily_exposure, windows)
    share = relevance.sum(axis=1) / np.where(exposure > 0, exposure, np.nan)
    effective_days = ratio(exposure**2, _totals(window_of_day, daily_exposure**2, windows))

    expected = articles * relative_interest
    window_mix = ratio(expected, expected.sum(axis=1, keepdims=True))
    loadings = (window_mix - reference * relative_interest) * (exposure > 0)[:, None] @ interest.error_factor
    return _TopicAttention(
        share=share.clip(max=1),
        articles=exposure / noise,
        burst_variance=ratio(np.full(windows, burstiness), effective_days),
        errors=error_draws(loadings, exposure),
    )


def _totals(positions: Codes, values: Array, length: int) -> Array:
    return np.bincount(positions, values, length).astype(float)


def _noise(articles: float, relevance: float, relevance_squared: float) -> float | None:
    """The variance of an article's relevance, over that of a yes or no. None where a share would mean nothing."""
    has_weights_over_one = relevance_squared > relevance * (1 + 1e-9)
    if has_weights_over_one or not 0 < relevance < articles:
        return None
    share = relevance / articles
    return max(_LEAST_NOISE, (relevance_squared / relevance - share) / (1 - share))


def _interest(exposure: Array, counts: Array, spread: float) -> _Interest:
    """Poisson regression on (groups, categories) with a level for each group and a normal prior, by Newton's method."""
    totals = counts.sum(axis=1, keepdims=True)
    prior_precision = np.eye(exposure.shape[1]) / spread**2
    log_interest = np.zeros(exposure.shape[1])
    for _ in range(_MOST_STEPS):
        weighted = exposure * np.exp(log_interest)
        composition = ratio(weighted, weighted.sum(axis=1, keepdims=True))
        expected = totals * composition
        precision = np.diag(expected.sum(axis=0)) - expected.T @ composition + prior_precision
        step = np.linalg.solve(precision, (counts - expected).sum(axis=0) - prior_precision @ log_interest)
        longest = np.abs(step).max()
        log_interest += step / max(1.0, longest)  # far from the answer, a whole step can overshoot
        if longest < 1e-6:
            break
    return _Interest(np.exp(log_interest), np.linalg.inv(np.linalg.cholesky(precision)).T)


def _reference_mix(articles: Array, interest: Array, mix: pl.DataFrame | None) -> Array:
    """Each outlet's share of all the news, among the outlets that have any."""
    weights = articles
    if mix is not None:
        mix = mix.filter(pl.col("outlet") < len(articles) - 1).sort("outlet")
        given = _totals(mix["outlet"].to_numpy(), mix["share"].to_numpy(), len(articles)) * (articles > 0)
        if given.any():
            weights = given / interest if "topic" in mix else given
    return np.asarray(weights / weights.sum())


def _burstiness(exposure: Array, relevance: Array, noise: float) -> float:
    """The variance of a day's logit around its week's, beyond what sampling explains. Arrays are (weeks, 7)."""
    week_exposure = exposure.sum(axis=1, keepdims=True)
    share = ratio(relevance.sum(axis=1, keepdims=True), week_exposure).clip(max=1)
    expected = exposure * share
    part_of_week = ratio(exposure, week_exposure)
    squares = ratio((relevance - expected) ** 2, expected).sum()
    from_sampling = (noise * (1 - share) * (1 - part_of_week) * (expected > 0)).sum()
    # A day's residual holds less than its own burst, and a little of the other days'.
    kept = 1 - 2 * part_of_week + (part_of_week**2).sum(axis=1, keepdims=True)
    per_unit_variance = (expected * (1 - share) ** 2 * kept).sum()
    return float(max(0.0, squares - from_sampling) / per_unit_variance) if per_unit_variance > 1e-9 else 0.0
