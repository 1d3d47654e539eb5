"""Checks of a fit against its data: the paper's Tables 1 and 2, and forecasts of windows that the fit has not seen."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import logsumexp, ndtr, stdtr

from tonewatch.core.compiled import Array, in_threads
from tonewatch.core.errors import NotEnoughDataError
from tonewatch.model.fit import Fit
from tonewatch.model.inference.kernels import kalman
from tonewatch.model.inference.posterior import Posterior
from tonewatch.model.inference.sampler import sample

MIN_HISTORY = 10
REFITS = 8
FORECAST_DRAWS = 125
# Windows handled at a time, which bounds the temporary (windows, draws) arrays.
_CHUNK = 256


def predictive_checks(fit: Fit) -> pl.DataFrame:
    """Table 2: how well replicates drawn around the smoothed states match the readings that made those states.

    The observation noise is integrated exactly for each draw, where the paper simulates it.
    """
    rows = in_threads(lambda topic: _check_topic(fit.posterior, topic), range(len(fit.topics)))
    return pl.DataFrame(rows).select(pl.Series("topic", fit.topics), pl.all())


def _check_topic(posterior: Posterior, topic: int) -> dict[str, float]:
    y = posterior.panel.y[:, topic]
    n = posterior.panel.n[:, topic]
    states = posterior.states(topic, exact_readings=True)
    sigma = posterior.topic(topic).sigma
    observed = np.flatnonzero(n)

    quantiles = np.empty(len(y))
    beyond_scale = np.empty(len(y))
    for rows in np.array_split(observed, len(observed) // _CHUNK + 1):
        x = states[rows]
        sd = sigma / np.sqrt(n[rows, None])
        quantiles[rows] = ndtr((y[rows, None] - x) / sd).mean(axis=1)
        beyond_scale[rows] = (ndtr((-1 - x) / sd) + ndtr((x - 1) / sd)).mean(axis=1)

    excess = states.sum(axis=0, where=n[:, None] > 0) - y.sum()
    excess_sd = sigma * np.sqrt((1 / n[observed]).sum())
    return _coverage(quantiles[observed]) | {
        "p_mean": ndtr(excess / excess_sd).mean(),
        "p_outside": beyond_scale[observed].mean(),
        "p_outside_max": beyond_scale[observed].max(),
    }


def _coverage(quantiles: Array) -> dict[str, float]:
    """The shares of readings inside their central intervals, given each one's quantile in its prediction."""
    from_centre = np.abs(quantiles - 0.5)
    return {
        "coverage_80": float(np.mean(from_centre <= 0.8 / 2)),
        "coverage_95": float(np.mean(from_centre <= 0.95 / 2)),
    }


def one_step_forecasts(fit: Fit) -> pl.DataFrame:
    """`window, topic, y, mean, sd, quantile, log_density`: each reading against its forecast from earlier windows.

    The first fifth of the windows (at least ten) is history only. The rest is cut into eight blocks, and each
    block's parameters come from a fit to the windows before it.
    """
    length = len(fit.posterior.panel.y)
    history = max(MIN_HISTORY, length // 5)
    edges = np.unique(np.linspace(history, max(history, length), REFITS + 1).round().astype(int))
    blocks = []
    for start, stop in pairwise(edges):
        blocks += _forecast_block(fit, start, stop)
    if not blocks:
        raise NotEnoughDataError(f"Forecast checks need news after the first {MIN_HISTORY} {fit.readings.noun}s.")
    return pl.concat(blocks).sort("window", "topic")


def _forecast_block(fit: Fit, start: int, stop: int) -> list[pl.DataFrame]:
    """A table for each topic that has a past to fit, and news in the block."""
    panel = fit.posterior.panel
    history = panel.first(start)
    known = history.varies()
    if not known.any():
        return []
    past = sample(history.select(known), fit.method.variant, fit.priors, fit.method.seed, FORECAST_DRAWS)
    tables = []
    for position, topic in enumerate(np.flatnonzero(known)):
        y = panel.y[:stop, topic].copy()
        n = panel.n[:stop, topic].copy()
        rows = start + np.flatnonzero(n[start:])
        if len(rows):
            forecasts = forecast_readings(past, position, y, n, rows)
            windows = fit.readings.windows["window"].gather(rows)
            topics = [fit.topics[topic]] * len(rows)
            tables.append(pl.DataFrame({"window": windows, "topic": topics, **forecasts._asdict()}))
    return tables


class Forecasts(NamedTuple):
    y: Array
    mean: Array
    sd: Array
    quantile: Array
    log_density: Array


def forecast_readings(past: Posterior, topic: int, y: Array, n: Array, rows: np.ndarray) -> Forecasts:
    """Each of the `rows` of a series from the readings before it, with the parameters of `past`."""
    draws = past.topic(topic)
    levels, variances = kalman.filter_states(y, n, draws.mu, draws.theta, draws.ratio)
    mean = draws.mu + draws.theta * levels[rows]
    sd = draws.sigma * np.sqrt(draws.theta**2 * variances[rows] + draws.ratio + 1 / n[rows, None])
    z = (y[rows, None] - mean) / sd
    log_density = logsumexp(-0.5 * z**2 - np.log(sd), axis=1) - np.log(len(draws.mu) * np.sqrt(2 * np.pi))
    spread = np.sqrt((sd**2).mean(axis=1) + mean.var(axis=1))
    return Forecasts(y[rows], mean.mean(axis=1), spread, ndtr(z).mean(axis=1), log_density)


def forecast_coverage(forecasts: pl.DataFrame) -> pl.DataFrame:
    """Per topic, the share of readings inside their one-step-ahead 80% and 95% intervals."""
    rows = [
        {"topic": topic, "forecasts": len(table), **_coverage(table["quantile"].to_numpy())}
        for (topic,), table in forecasts.group_by("topic")
    ]
    return pl.DataFrame(rows).sort("topic")


def compare_forecasts(forecasts: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Variants by total one-step-ahead log density, best first.

    The difference from the best has a standard error over windows, because topics share their news.
    """
    by_window = {variant: _log_density_by_window(table) for variant, table in forecasts.items()}
    best = max(by_window.values(), key=np.sum)
    rows = []
    for variant, table in forecasts.items():
        differences = by_window[variant] - best
        errors = (table["y"] - table["mean"]).to_numpy()
        rows.append(
            {
                "variant": variant,
                "log_score": by_window[variant].sum(),
                "difference": differences.sum(),
                "difference_se": np.sqrt(len(best) * np.var(differences, ddof=1)) if len(best) > 1 else None,
                "rmse": np.sqrt((errors**2).mean()),
                **_coverage(table["quantile"].to_numpy()),
            }
        )
    return pl.DataFrame(rows).sort("log_score", descending=True)


def _log_density_by_window(forecasts: pl.DataFrame) -> Array:
    window = forecasts["window"].rank("dense").to_numpy() - 1
    return np.asarray(np.bincount(window, forecasts["log_density"].to_numpy()), float)


def width_regression(heteroscedastic: Fit, homoscedastic: Fit) -> pl.DataFrame:
    """Table 1: least squares of the band's width on 1/sqrt(n), the variant, their product and the topic.

    Windows without news are left out. The first topic is the baseline. `observations` and `adjusted_r2` describe
    the whole regression and repeat in every row.
    """
    n = heteroscedastic.posterior.panel.n
    observed = n > 0
    width = np.concatenate([_band_widths(heteroscedastic)[observed], _band_widths(homoscedastic)[observed]])
    _, topic_of_cell = observed.nonzero()
    thinness = np.tile(n[observed] ** -0.5, 2)
    is_homoscedastic = np.repeat([0.0, 1.0], observed.sum())
    regressors = {
        "1/sqrt(n)": thinness,
        "homoscedastic": is_homoscedastic,
        "homoscedastic x 1/sqrt(n)": is_homoscedastic * thinness,
    }
    found = _regress_by_topic(width, np.column_stack(list(regressors.values())), np.tile(topic_of_cell, 2))
    t = found.estimates / found.errors
    table = {
        "term": ["intercept", *regressors, *(f"topic: {name}" for name in heteroscedastic.topics[1:])],
        "estimate": found.estimates,
        "std_error": found.errors,
        "t": t,
        "p": 2 * stdtr(found.freedom, -np.abs(t)),
    }
    adjusted_r2 = 1 - found.residual_variance / width.var(ddof=1)
    return pl.DataFrame(table).with_columns(observations=len(width), adjusted_r2=adjusted_r2)


def _band_widths(fit: Fit) -> Array:
    return (fit.series["upper"] - fit.series["lower"]).to_numpy().reshape(fit.posterior.panel.n.shape)


class _Regression(NamedTuple):
    estimates: Array  # the intercept, the slopes, then each later topic's difference from the first
    errors: Array
    residual_variance: float
    freedom: int


def _regress_by_topic(y: Array, x: Array, topic: np.ndarray) -> _Regression:
    """Taking out topic means equals a dummy per topic, without the (rows x topics) matrix."""
    counts = np.bincount(topic)
    y_means = np.bincount(topic, y) / counts
    x_means = np.column_stack([np.bincount(topic, column) / counts for column in x.T])
    y_within = y - y_means[topic]
    x_within = x - x_means[topic]
    observations, regressors = x.shape
    freedom = observations - regressors - len(counts)
    if freedom < 1 or np.linalg.matrix_rank(x_within, tol=1e-9 * x.max()) < regressors:
        raise NotEnoughDataError("The band-width regression needs n to vary between windows.")
    inverse = np.linalg.inv(x_within.T @ x_within)
    slopes = inverse @ x_within.T @ y_within
    variance = ((y_within - x_within @ slopes) ** 2).sum() / freedom

    # The first topic's level is the intercept; the others are differences from it.
    y_means[1:] -= y_means[0]
    x_means[1:] -= x_means[0]
    mean_variances = 1 / counts
    mean_variances[1:] += mean_variances[0]
    levels = y_means - x_means @ slopes
    level_variances = mean_variances + np.einsum("ja,ab,jb->j", x_means, inverse, x_means)
    estimates = np.insert(levels, 1, slopes)
    errors = np.sqrt(variance * np.insert(level_variances, 1, np.diag(inverse)))
    return _Regression(estimates, errors, variance, freedom)
