"""From scored articles to readings: the paper's raw means, and what the model sees after our corrections."""

import warnings
from collections.abc import Mapping

import numpy as np
import polars as pl

from tonewatch.core.compiled import Array, small_algebra
from tonewatch.core.errors import InputError, TonewatchWarning
from tonewatch.model.adjust.copies import originals
from tonewatch.model.adjust.levels import Codes, Levels, crossed, estimate_levels, ratio
from tonewatch.model.method import Method
from tonewatch.model.panel import Panel, error_draws
from tonewatch.model.readings import Cells, Readings

# The spread of articles within windows fixes log(sigma) no more tightly than this: they are not quite independent.
_SIGMA_SLACK = 0.1
# How far outlets' levels usually lie apart, which matters only where the data cannot say.
_OUTLET_SPREAD = 0.1
# The outlets beyond the largest so many share one level.
MOST_OUTLETS = 250


def from_articles(articles: pl.DataFrame, windows: pl.DataFrame, topics: list[str], method: Method) -> Readings:
    """Section 2.1.2 of the paper, for `published, score, topic, weight` on `Calendar.windows`.

    A NaN score is a headline that a word list did not match. `outlet`, `wording`, `article` and `reference_share`
    feed the corrections, which the paper's preset goes without.
    """
    instant, calendar = pl.col("published"), method.calendar
    every = articles.with_columns(calendar.window_of(instant), day=calendar.local_day(instant).cast(pl.Int32))
    shares = _shares(every, windows, topics, method.threshold)
    rows = every.filter(pl.col("weight") >= method.threshold, pl.col("weight") > 0, pl.col("score").is_not_nan())
    rows = rows.with_columns(raw_score="score")
    cells, weight = Cells(rows, windows["window"], topics), rows["weight"].to_numpy()
    n = cells.sum(weight)
    y = ratio(cells.sum(weight * rows["score"].to_numpy()), n)
    panel = Panel.of(y, n)
    if not method.follows_paper:
        rows = _with_reach(rows.filter(originals(rows)) if method.merge_copies else rows, method.reach)
        cells = Cells(rows, windows["window"], topics)
        with small_algebra():
            rows, panel = _corrected(rows, cells, method)
    shares["effective_outlets"] = _effective_outlets(rows, cells)
    return Readings(windows, calendar.step, topics, y, n, panel, shares, rows)


def _shares(rows: pl.DataFrame, windows: pl.DataFrame, topics: list[str], threshold: float) -> dict[str, Array]:
    cells, weight = Cells(rows, windows["window"], topics), rows["weight"].to_numpy()
    weight = weight * (weight >= threshold)
    mass, scored_share, among = cells.sum(weight), np.ones(cells.shape), cells.sum(np.ones(len(rows)))
    if "scored_share" in rows:  # from a store, which has a row for every scored article and topic
        scored_share = cells.spread(rows["scored_share"].to_numpy(), missing=0.0)
        scored_share[windows["articles"].to_numpy() == 0] = 1.0
    elif "article" in rows:
        among = cells.spread(rows.select(pl.col("article").n_unique().over("window")).to_numpy()[:, 0], 0.0)
        among = among.max(axis=1, keepdims=True)
    else:
        among = among.sum(axis=1, keepdims=True)
    part = windows["part"].to_numpy()[:, None] if "part" in windows else 1.0  # a query's matches, of all the news
    return {
        "scored_share": scored_share,
        "unmatched_share": cells.sum(weight * rows["score"].is_nan().to_numpy()) / np.where(mass > 0, mass, np.nan),
        "coverage_share": np.where(part == 0, 0.0, part * mass / np.where(among > 0, among, np.nan)),
    }


def _with_reach(rows: pl.DataFrame, reach: Mapping[str, float] | None) -> pl.DataFrame:
    """An article counts in proportion to its outlet's reach, in its window and in the reference mix."""
    if not reach or rows.is_empty():
        return rows
    if "outlet" not in rows:
        raise InputError("Weighting by reach needs an outlet column.")
    given, names = {name.casefold(): value for name, value in reach.items()}, rows["outlet"].unique().sort()
    if missing := [name for name in names if name.casefold() not in given]:
        warnings.warn(f"These outlets have no reach, and count as 1: {', '.join(missing[:10])}.", TonewatchWarning, 2)
    factor = pl.col("outlet").replace_strict(names, [float(given.get(name.casefold(), 1)) for name in names])
    return rows.with_columns(pl.col("weight", "^reference_share$") * factor).filter(pl.col("weight") > 0)


def _corrected(rows: pl.DataFrame, cells: Cells, method: Method) -> tuple[pl.DataFrame, Panel]:
    """Tone at the reference mix of outlets and weekdays, with the effective number of articles for `n`."""
    score, weight, day = (rows[name].to_numpy() for name in ("score", "weight", "day"))
    by_topic, errors = cells.rows_by_topic(), []
    if method.fixed_mix and "outlet" in rows and rows["outlet"].n_unique() > 1:
        outlet = _outlet_codes(rows)
        levels = estimate_levels(cells.window, outlet, score, weight, by_topic, _OUTLET_SPREAD)
        score, error = _take_out(levels, outlet, score, weight, _reference_weights(rows), cells)
        errors.append(error)
    levels = estimate_levels(day // 7 - day.min(initial=2**30) // 7, day % 7, score, weight, by_topic)
    score, error = _take_out(levels, day % 7, score, weight, weight, cells)

    mass = cells.sum(weight)
    y, mean_weight = ratio(cells.sum(weight * score), mass), ratio(cells.sum(weight**2), mass)
    n = ratio(mass, mean_weight)
    if "shortcut_error" in rows:
        errors.append(list(ratio(cells.sum(weight * rows["shortcut_error"].to_numpy()), mass).T[..., None]))
    squares = cells.sum(weight * (score - y.flat[cells.index]) ** 2).sum(axis=0)
    sigma = _measure_sigma(squares, (mass - mean_weight).sum(axis=0), (n - (n > 0)).sum(axis=0))
    draws = [error_draws(np.hstack(parts), n[:, j]) for j, parts in enumerate(zip(*errors, error, strict=True))]
    return rows.with_columns(score=score), Panel(y, n, *sigma, np.stack(draws, axis=1))


def _outlet_codes(rows: pl.DataFrame) -> Codes:
    largest = rows["outlet"].value_counts().sort("count", "outlet", descending=[True, False])["outlet"]
    kept = largest.head(MOST_OUTLETS)
    return rows["outlet"].replace_strict(kept, range(len(kept)), default=len(kept), return_dtype=pl.Int64).to_numpy()


def _reference_weights(rows: pl.DataFrame) -> Array:
    """Weights under which each outlet has its reference share. Without one, the mix is the data's own."""
    if "reference_share" not in rows:
        return rows["weight"].to_numpy()
    share = pl.col("reference_share").fill_null(0.0) / pl.len().over("topic", "outlet")
    return rows.select(pl.when(share.max().over("topic") > 0).then(share).otherwise("weight")).to_numpy()[:, 0]


def _take_out(
    levels: list[Levels], category: Codes, score: Array, weight: Array, reference: Array, cells: Cells
) -> tuple[Array, list[Array]]:
    """Scores as if from the reference mix of categories, and each topic's loadings of its windows on the error."""
    score, loadings = score.copy(), []
    for level, rows in zip(levels, cells.rows_by_topic(), strict=True):
        own, count = category[rows], len(level.mean)
        mix = ratio(np.bincount(own, reference[rows], count).astype(float), reference[rows].sum())
        score[rows] += mix @ level.mean - level.mean[own]
        mass = crossed(cells.window[rows], own, weight[rows], (cells.shape[0], count))
        total = mass.sum(axis=1, keepdims=True)
        loadings.append((ratio(mass, total) - mix * (total > 0)) @ level.factor)
    return score, loadings


def _measure_sigma(squares: Array, mass: Array, freedom: Array) -> tuple[Array, Array]:
    """log(sigma) from the weighted squares within windows, and its precision."""
    known = (freedom >= 2) & (squares > 1e-12 * mass)
    variance = np.divide(squares, mass, out=np.ones_like(mass), where=known)
    return np.log(variance) / 2, np.where(known, 1 / (0.5 / freedom.clip(min=1) + _SIGMA_SLACK**2), 0.0)


def _effective_outlets(rows: pl.DataFrame, cells: Cells) -> Array:
    """The number of equal outlets that would be as concentrated as the window's are."""
    if "outlet" not in rows:
        return np.full(cells.shape, np.nan)
    weight, outlet = rows["weight"].to_numpy(), rows["outlet"].rank("dense").to_numpy().astype(np.int64)
    pair = np.unique(cells.index * (outlet.max(initial=0) + 1) + outlet, return_inverse=True)[1]
    return ratio(cells.sum(weight) ** 2, cells.sum(weight * np.bincount(pair, weight)[pair]))
