"""Checks of a fit against its data: the paper's Tables 1 and 2, and forecasts of windows that the fit has not seen."""

from collections.abc import Mapping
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

MIN_HISTORY, REFITS, FORECAST_DRAWS = 10, 8, 125
# Windows handled at a time, which bounds the temporary (windows, draws) arrays.
_CHUNK = 256


def predictive_checks(fit: Fit) -> pl.DataFrame:
    """Table 2: how well replicates drawn around the smoothed states match the readings that made those states.

    The observation noise is integrated exactly for each draw, where the paper simulates it.
    """
    rows = in_threads(lambda topic: _check_topic(fit.posterior, topic), range(len(fit.topics)))
    columns = ["coverage_80", "coverage_95", "p_mean", "p_outside", "p_outside_max"]
    return pl.DataFrame(rows, columns, orient="row").select(pl.Series("topic", fit.topics), pl.all())


def _check_topic(posterior: Posterior, topic: int) -> tuple[float, ...]:
    y, n = posterior.panel.y[:, topic], posterior.panel.n[:, topic]
    states, sigma, observed = (
        posterior.states(topic, exact_readings=True),
        posterior.topic(topic).sigma,
        np.flatnonzero(n),
    )
    position, outside = [], []
    for rows in np.array_split(observed, len(observed) // _CHUNK + 1):
        x, sd = states[rows], sigma / np.sqrt(n[rows, None])
        position.append(ndtr((y[rows, None] - x) / sd).mean(axis=1))
        outside.append((ndtr((-1 - x) / sd) + ndtr((x - 1) / sd)).mean(axis=1))
    positions, p_outside = np.concatenate(position), np.concatenate(outside)
    excess = states.sum(axis=0, where=n[:, None] > 0) - y.sum()
    p_mean = ndtr(excess / (sigma * np.sqrt((1 / n[observed]).sum()))).mean()
    return _coverage(positions, 0.8), _coverage(positions, 0.95), p_mean, p_outside.mean(), p_outside.max()


def _coverage(positions: Array, level: float) -> float:
    """The share of readings inside their central interval, given each one's predictive distribution function."""
    return float(np.mean(np.abs(positions - 0.5) <= level / 2))


def one_step_forecasts(fit: Fit) -> pl.DataFrame:
    """`window, topic, y, mean, sd, quantile, log_density`: each reading against its forecast from earlier windows.

    The first fifth of the windows (at least ten) is history only. The rest is cut into eight blocks, and each
    block's parameters come from a fit to the windows before it.
    """
    panel, method = fit.posterior.panel, fit.method
    length = len(panel.y)
    edges = np.unique(np.linspace(max(MIN_HISTORY, length // 5), max(MIN_HISTORY, length), REFITS + 1).round())
    blocks = []
    for start, stop in zip(edges[:-1].astype(int), edges[1:].astype(int), strict=True):
        known = panel.first(start).varies()
        if not known.any():
            continue
        past = sample(panel.first(start).select(known), method.variant, fit.priors, method.seed, FORECAST_DRAWS)
        for position, topic in enumerate(np.flatnonzero(known)):
            y, n = panel.y[:stop, topic].copy(), panel.n[:stop, topic].copy()
            rows = start + np.flatnonzero(n[start:])
            labels = {"window": fit.readings.windows["window"].gather(rows), "topic": [fit.topics[topic]] * len(rows)}
            if len(rows):
                blocks.append(pl.DataFrame(labels | forecast_readings(past, position, y, n, rows)._asdict()))
    if not blocks:
        raise NotEnoughDataError(f"Forecast checks need news after the first {MIN_HISTORY} {fit.readings.noun}s.")
    return pl.concat(blocks).sort("window", "topic")


class Forecasts(NamedTuple):
    y: Array
    mean: Array
    sd: Array
    quantile: Array
    log_density: Array


def forecast_readings(past: Posterior, topic: int, y: Array, n: Array, rows: np.ndarray) -> Forecasts:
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
        (topic, len(part), *(_coverage(part["quantile"].to_numpy(), level) for level in (0.8, 0.95)))
        for (topic,), part in forecasts.partition_by("topic", as_dict=True).items()
    ]
    return pl.DataFrame(rows, ["topic", "forecasts", "coverage_80", "coverage_95"], orient="row").sort("topic")


def compare_forecasts(forecasts: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Variants by total one-step-ahead log density, best first.

    The difference from the best has a standard error over windows, because topics share their news.
    """
    by_window = {
        variant: np.bincount(table["window"].rank("dense").to_numpy() - 1, table["log_density"].to_numpy())
        for variant, table in forecasts.items()
    }
    best = max(by_window.values(), key=np.sum)
    rows = [
        {
            "variant": variant,
            "log_score": by_window[variant].sum(),
            "difference": (by_window[variant] - best).sum(),
            "difference_se": np.sqrt(len(best) * np.var(by_window[variant] - best, ddof=1)) if len(best) > 1 else None,
            "rmse": np.sqrt(((table["y"] - table["mean"]).to_numpy() ** 2).mean()),
            "coverage_80": _coverage(table["quantile"].to_numpy(), 0.8),
            "coverage_95": _coverage(table["quantile"].to_numpy(), 0.95),
        }
        for variant, table in forecasts.items()
    ]
    return pl.DataFrame(rows).sort("log_score", descending=True)


def width_regression(heteroscedastic: Fit, homoscedastic: Fit) -> pl.DataFrame:
    """Table 1: least squares of the band's width on 1/sqrt(n), the variant, their product and the topic.

    Windows without news are left out. The first topic is the baseline. `observations` and `adjusted_r2` describe
    the whole regression and repeat in every row.
    """
    n = heteroscedastic.posterior.panel.n
    observed = n > 0
    widths = [(fit.series["upper"] - fit.series["lower"]).to_numpy() for fit in (heteroscedastic, homoscedastic)]
    width = np.concatenate([values[observed.ravel()] for values in widths])
    topic, thinness = np.tile(observed.nonzero()[1], 2), np.tile(n[observed] ** -0.5, 2)
    is_homoscedastic = np.arange(len(width)) >= observed.sum()
    table = np.column_stack([thinness, is_homoscedastic, is_homoscedastic * thinness, width])

    # Taking out topic means equals a dummy per topic, without the (rows x topics) matrix.
    counts = np.bincount(topic)
    means = np.column_stack([np.bincount(topic, column) / counts for column in table.T])
    x, y = np.hsplit(table - means[topic], [3])
    freedom = len(width) - 3 - len(counts)
    if freedom < 1 or np.linalg.matrix_rank(x, tol=1e-9 * thinness.max()) < 3:
        raise NotEnoughDataError("The band-width regression needs n to vary between windows.")
    inverse = np.linalg.inv(x.T @ x)
    slopes = (inverse @ x.T @ y)[:, 0]
    variance = ((y[:, 0] - x @ slopes) ** 2).sum() / freedom
    # The first topic's level is the intercept; the others are differences from it.
    contrasts, counted = np.vstack([means[:1], means[1:] - means[0]]), 1 / counts
    counted[1:] += counted[0]
    levels = contrasts[:, 3] - contrasts[:, :3] @ slopes
    level_variances = counted + np.einsum("ja,ab,jb->j", contrasts[:, :3], inverse, contrasts[:, :3])
    estimate = np.concatenate([levels[:1], slopes, levels[1:]])
    error = np.sqrt(variance * np.concatenate([level_variances[:1], np.diag(inverse), level_variances[1:]]))
    terms = ["intercept", "1/sqrt(n)", "homoscedastic", "homoscedastic x 1/sqrt(n)"]
    return pl.DataFrame(
        {
            "term": terms + [f"topic: {name}" for name in heteroscedastic.topics[1:]],
            "estimate": estimate,
            "std_error": error,
            "t": estimate / error,
            "p": 2 * stdtr(freedom, -np.abs(estimate / error)),
        }
    ).with_columns(observations=len(width), adjusted_r2=1 - variance / width.var(ddof=1))
