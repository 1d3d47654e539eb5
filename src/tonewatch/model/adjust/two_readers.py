"""Correcting the quick reader by the full model's sample, window by window.

In each window the sample measures the quick reader's mean error, without bias but with much noise. That error is
modelled as a standing bias, plus a share of the quick reader's own move (it understates moves), plus a slow drift, plus
what the window's stories have in common. The sizes of the last two are learnt from all the windows, so each window
borrows from the others as far as the data allow. This is Fay and Herriot's model for small areas.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from tonewatch.core.compiled import Array
from tonewatch.model.adjust.levels import ratio
from tonewatch.model.readings import Cells

# Candidate standard deviations, in units of a single article's error, and what is usual before any evidence.
_SIZES = np.geomspace(0.004, 2.0, 14)
_USUAL_STORY = 0.07
_USUAL_DRIFT = 0.02
_STORY_DOUBT = 0.5
_DRIFT_DOUBT = 1.0
_SLOPE_SPREAD = 0.5
_DRIFT_WAVES = 32
# Now and then some windows' stories are of a kind that the quick reader cannot read at all.
_SHOCK_CHANCE = 0.003
_SHOCK_SIZE = 1.0
_SHOCK_LENGTHS = (1, 2, 3, 4, 6, 8, 12)
_MOST_SHOCKS = 12
# The variance of one article's error is shrunk by this many articles towards these.
_PRIOR_ARTICLES = 5
_USUAL_TONE_VARIANCE = 0.1
_USUAL_RELEVANCE_VARIANCE = 0.5


class Measured(NamedTuple):
    """One topic's windows. A weight is what the quick reader expects, and a sampled article counts by its odds."""

    move: Array  # the quick reader's own reading
    unscored: Array  # the weight of the articles that it alone has read
    error: Array  # the sample's total error
    exposure: Array  # the sample's total weight
    exposure_squared: Array  # the same, by squared odds
    error_squared: Array


class Corrected(NamedTuple):
    """What to add for each unit of unscored weight."""

    mean: Array
    variance: Array  # that each window has by itself
    loadings: Array  # times standard normals, the error that windows share


def tone_errors(sums: pl.DataFrame, cells: Cells) -> list[Corrected]:
    """For each topic. `sums` are rows of `Sums.scores` that have the quick reader's columns."""
    total = {name: cells.sum(sums[name].to_numpy()) for name in ("w", "ws", "unscored_w", *_SAMPLE_SUMS)}
    level = ratio(total["ws"], total["w"])
    # A weighted mean is a ratio, so an error in a weight counts by the score's distance from that mean.
    error = total["error_ws"] - level * total["error_w"]
    squares = total["error_ws_ws"] - 2 * level * total["error_ws_w"] + level**2 * total["error_w_w"]
    columns = level, total["unscored_w"], error, total["exposure"], total["exposure_squared"], squares
    return [_pooled(Measured(*topic), _USUAL_TONE_VARIANCE) for topic in np.transpose(columns, (2, 0, 1))]


def relevance_errors(sums: pl.DataFrame, cells: Cells) -> list[Corrected]:
    total = {name: cells.sum(sums[name].to_numpy()) for name in ("relevance", "sampled", "unscored_w", *_SAMPLE_SUMS)}
    log_share = np.log((total["relevance"] + 1) / (total["sampled"] + 1))
    columns = (
        log_share,
        total["unscored_w"],
        total["error_w"],
        total["exposure"],
        total["exposure_squared"],
        total["error_w_w"],
    )
    return [_pooled(Measured(*topic), _USUAL_RELEVANCE_VARIANCE) for topic in np.transpose(columns, (2, 0, 1))]


_SAMPLE_SUMS = ("exposure", "exposure_squared", "error_w", "error_ws", "error_w_w", "error_ws_w", "error_ws_ws")


def _pooled(measured: Measured, usual_variance: float) -> Corrected:
    windows = len(measured.move)
    if not measured.unscored.any():
        return Corrected(np.zeros(windows), np.zeros(windows), np.zeros((windows, 1)))
    articles = ratio(measured.exposure**2, measured.exposure_squared)  # that a plain sample would need to do as well
    observed = measured.error_squared.sum() / (measured.exposure_squared.sum() or np.inf)
    scale = np.sqrt((articles.sum() * observed + _PRIOR_ARTICLES * usual_variance) / (articles.sum() + _PRIOR_ARTICLES))

    # From here on, a single article's error has a variance of 1.
    direct = ratio(measured.error, measured.exposure) / scale
    # One unlikely article stands for very many. Such a window's sample must not pass for a sure one.
    sure_articles = np.minimum(articles, ratio(scale**2 * measured.exposure**2, measured.error_squared))
    standing = np.column_stack([np.ones(windows), _SLOPE_SPREAD * _centred(measured) / scale])
    waves = _waves(windows)
    usual_design = np.hstack([_USUAL_DRIFT * waves, standing])
    fixed = np.hstack([_shocks(usual_design, direct, _precision(sure_articles, _USUAL_STORY**2)), standing])
    story, drift = _likely_sizes(direct, articles, fixed, waves)
    design = np.hstack([drift * waves, fixed])  # the slope comes last, so only the last loading holds it

    own_variance = story**2
    shared, loadings = _regression(design, direct, _precision(articles, own_variance))
    trust = own_variance * _precision(sure_articles, own_variance)  # in the window's own sample
    mean = shared + trust * (direct - shared)
    variance = (1 - trust) * own_variance + ratio(np.ones(windows), measured.unscored)
    loadings *= (1 - trust)[:, None]
    # The slope's error follows the readings themselves. As a shared error, it could explain any movement away.
    variance += loadings[:, -1] ** 2
    return Corrected(scale * mean, scale**2 * variance, scale * loadings[:, :-1])


def _centred(measured: Measured) -> Array:
    """A thin window's reading is mostly the luck of its articles, which the quick reader does not understate."""
    weight = measured.unscored
    deviation = measured.move - np.average(measured.move, weights=weight)
    return np.asarray(deviation * np.sqrt(weight / np.median(weight[weight > 0])).clip(max=1))


def _waves(windows: int) -> Array:
    """Times standard normals, these make a random walk whose variance about its mean is 1."""
    count = np.arange(1, min(windows, _DRIFT_WAVES + 1))
    return np.asarray(np.cos(np.pi * np.outer(np.arange(windows) + 0.5, count) / windows) / count * 12**0.5 / np.pi)


def _precision(articles: Array, own_variance: Array | float) -> Array:
    return np.asarray(articles / (1 + articles * own_variance))


def _regression(design: Array, direct: Array, precision: Array) -> tuple[Array, Array]:
    """The posterior mean of `design` times standard normals, and its loadings."""
    information = design.T @ (design * precision[:, None]) + np.eye(design.shape[1])
    loadings = np.linalg.solve(np.linalg.cholesky(information), design.T).T
    return loadings @ (loadings.T @ (precision * direct)), loadings


def _likely_sizes(direct: Array, articles: Array, fixed: Array, waves: Array) -> tuple[float, float]:
    """The roots of the posterior mean variances of the stories' part and of the drift."""
    log_posterior = np.empty((len(_SIZES), len(_SIZES)))
    columns = np.column_stack([waves, direct])
    for row, story in enumerate(_SIZES):
        precision = _precision(articles, story**2)
        # The fixed terms are integrated out first, and then every size of drift in one eigenbasis.
        information = fixed.T @ (fixed * precision[:, None]) + np.eye(fixed.shape[1])
        across = fixed.T @ (columns * precision[:, None])
        products = columns.T @ (columns * precision[:, None]) - across.T @ np.linalg.solve(information, across)
        values, vectors = np.linalg.eigh(products[:-1, :-1])
        growth = 1 + np.outer(_SIZES**2, values.clip(min=0))
        squares = products[-1, -1] - _SIZES**2 * ((vectors.T @ products[:-1, -1]) ** 2 / growth).sum(axis=1)
        log_determinant = np.log1p(articles * story**2).sum() + np.linalg.slogdet(information).logabsdet
        log_posterior[row] = -(squares + log_determinant + np.log(growth).sum(axis=1)) / 2
    log_posterior -= (np.log(_SIZES / _USUAL_STORY) / _STORY_DOUBT)[:, None] ** 2 / 2
    log_posterior -= (np.log(_SIZES / _USUAL_DRIFT) / _DRIFT_DOUBT) ** 2 / 2
    chances = np.exp(log_posterior - log_posterior.max())
    chances /= chances.sum()
    return float(np.sqrt(chances.sum(axis=1) @ _SIZES**2)), float(np.sqrt(chances.sum(axis=0) @ _SIZES**2))


def _shocks(design: Array, direct: Array, precision: Array) -> Array:
    """A column of the design for each run of windows in which a shock is likelier than not, the likeliest first."""
    window = np.arange(len(direct))
    start, length = (grid.ravel() for grid in np.meshgrid(window, _SHOCK_LENGTHS))
    stop = np.minimum(start + length, len(window))

    def run_sums(values: Array) -> Array:
        totals = np.cumulative_sum(values, axis=0, include_initial=True)
        return np.asarray(totals[stop] - totals[start])

    shocks = np.empty((len(window), 0))
    while shocks.shape[1] < _MOST_SHOCKS:
        shared, loadings = _regression(np.hstack([design, shocks]), direct, precision)
        evidence = run_sums(precision * (direct - shared))
        information = run_sums(precision) - (run_sums(precision[:, None] * loadings) ** 2).sum(axis=1)
        growth = 1 + _SHOCK_SIZE**2 * information
        log_ratio = (_SHOCK_SIZE**2 * evidence**2 / growth - np.log(growth)) / 2
        best = log_ratio.argmax()
        if log_ratio[best] < -np.log(_SHOCK_CHANCE):
            break
        shocks = np.column_stack([shocks, _SHOCK_SIZE * ((start[best] <= window) & (window < stop[best]))])
    return shocks
