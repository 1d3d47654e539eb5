"""What the model sees after our corrections: tone at the reference mix of outlets and weekdays."""

import warnings
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from tonewatch.core.compiled import Array
from tonewatch.core.errors import TonewatchWarning
from tonewatch.model.adjust.levels import Codes, Expectation, Levels, compare, crossed, estimate_levels, ratio
from tonewatch.model.adjust.two_readers import Corrected
from tonewatch.model.panel import Panel, error_draws
from tonewatch.model.readings import Cells

# The spread of articles within windows fixes log(sigma) no more tightly than this: they are not quite independent.
_SIGMA_SLACK = 0.1
# How far outlets' levels usually lie apart, which matters only where the data cannot say.
_OUTLET_SPREAD = 0.1
# The outlets beyond the largest so many share one level.
MOST_OUTLETS = 250


class Correction(NamedTuple):
    shift: Array  # to add to the scores in each row of sums
    loadings: list[Array]  # for each topic, how its windows' means depend on the errors of the shifts


def with_reach(sums: pl.DataFrame, reach: Mapping[str, float] | None, names: Mapping[str, str]) -> pl.DataFrame:
    """An article counts in proportion to its outlet's reach, in its window and in the reference mix."""
    if not reach:
        return sums.with_columns(reach=1.0)
    given = {name.lower(): float(value) for name, value in reach.items()}
    if missing := sorted(names[key] for key in sums["outlet_key"].unique() if key not in given):
        warnings.warn(f"These outlets have no reach, and count as 1: {', '.join(missing[:10])}.", TonewatchWarning, 2)
    factor = pl.col("outlet_key").replace_strict(given, default=1.0, return_dtype=pl.Float64)
    return sums.with_columns(
        pl.col("w", "ws", "wss", "w_error", "^unscored_w$") * factor,
        pl.col("ww", "wws", "wwss") * factor**2,
        reach=factor,
    )


def corrected_panel(
    sums: pl.DataFrame, cells: Cells, mix: pl.DataFrame | None, quick_errors: list[Corrected] | None, *, fixed_mix: bool
) -> tuple[Panel, Array]:
    """The panel, and the shift in each row of sums. Without a `mix`, the outlets' is the data's own."""
    w = sums["w"].to_numpy()
    ws = sums["ws"].to_numpy()
    shift = np.zeros(len(sums))
    loadings = []
    doubt = None
    if quick_errors:
        quick, doubt = _quick_reader_correction(sums, cells, quick_errors)
        shift += quick.shift
        loadings.append(quick.loadings)
    if fixed_mix and sums["outlet_key"].n_unique() > 1:
        outlets = _outlet_correction(sums.with_columns(ws=ws + w * shift), cells, mix)
        shift += outlets.shift
        loadings.append(outlets.loadings)
    weekdays = _weekday_correction(sums["day"].cast(pl.Int32).to_numpy(), w, ws + w * shift, cells)
    shift += weekdays.shift
    loadings.append(weekdays.loadings)

    mass = cells.sum(w)
    y = ratio(cells.sum(ws + w * shift), mass)
    mean_weight = ratio(cells.sum(sums["ww"].to_numpy()), mass)
    effective_n = ratio(mass, mean_weight)
    if sums["w_error"].max():
        shortcut_bias = ratio(cells.sum(sums["w_error"].to_numpy()), mass)
        loadings.append(list(shortcut_bias.T[..., None]))

    offset = shift - y.flat[cells.index]
    squares = cells.sum(sums["wss"].to_numpy() + 2 * offset * ws + offset**2 * w).sum(axis=0)
    freedom = (effective_n - (effective_n > 0)).sum(axis=0)
    log_sigma, precision = _measure_sigma(squares, (mass - mean_weight).sum(axis=0), freedom)
    errors = [
        error_draws(np.hstack(topic_loadings), effective_n[:, topic])
        for topic, topic_loadings in enumerate(zip(*loadings, strict=True))
    ]
    return Panel(y, effective_n, log_sigma, precision, np.stack(errors, axis=1), doubt), shift


def _quick_reader_correction(sums: pl.DataFrame, cells: Cells, errors: list[Corrected]) -> tuple[Correction, Array]:
    """With the variance that it leaves in each window's mean alone. Both vanish as the full model scores the rest."""
    w = sums["w"].to_numpy()
    unscored = sums["unscored_w"].to_numpy()
    unscored_share = ratio(cells.sum(unscored), cells.sum(w))
    mean = np.column_stack([topic.mean for topic in errors])
    variance = np.column_stack([topic.variance for topic in errors])
    loadings = [share[:, None] * topic.loadings for share, topic in zip(unscored_share.T, errors, strict=True)]
    return Correction(mean.flat[cells.index] * unscored / w, loadings), unscored_share**2 * variance


def _outlet_correction(sums: pl.DataFrame, cells: Cells, mix: pl.DataFrame | None) -> Correction:
    w = sums["w"].to_numpy()
    ws = sums["ws"].to_numpy()
    outlet = _outlet_codes(sums)
    variance = sums["wss"].to_numpy().sum() / w.sum() - (ws.sum() / w.sum()) ** 2
    expectation = Expectation(_OUTLET_SPREAD, max(1.0, variance) ** 0.5, _scatter(sums, cells))
    levels = _levels(cells.window, outlet, w, ws, cells, expectation)
    return _towards_mix(levels, outlet, w, _reference_weights(sums, mix), cells)


def _weekday_correction(day: Codes, w: Array, ws: Array, cells: Cells) -> Correction:
    week, weekday = np.divmod(day, 7)
    if len(week):
        week -= week.min()
    return _towards_mix(_levels(week, weekday, w, ws, cells), weekday, w, w, cells)


def _levels(
    group: Codes, category: Codes, w: Array, ws: Array, cells: Cells, expectation: Expectation | None = None
) -> list[Levels]:
    shape = int(group.max(initial=0)) + 1, int(category.max(initial=0)) + 1
    comparisons = []
    for rows in cells.rows_by_topic:
        mass = crossed(group[rows], category[rows], w[rows], shape)
        total = crossed(group[rows], category[rows], ws[rows], shape)
        comparisons.append(compare(mass, total))
    return estimate_levels(comparisons, expectation)


def _outlet_codes(sums: pl.DataFrame) -> Codes:
    sizes = sums.group_by("outlet_key").agg(pl.col("relevant").sum())
    largest = sizes.sort("relevant", "outlet_key", descending=[True, False])["outlet_key"].head(MOST_OUTLETS)
    codes = sums["outlet_key"].replace_strict(largest, range(len(largest)), default=len(largest), return_dtype=pl.Int64)
    return codes.to_numpy()


def _scatter(sums: pl.DataFrame, cells: Cells) -> Array:
    w, ws, ww, wws, wwss = (cells.sum(column.to_numpy()).sum(axis=0) for column in sums["w", "ws", "ww", "wws", "wwss"])
    mean = ratio(ws, w)
    return ratio((wwss - 2 * mean * wws + mean**2 * ww).clip(min=0), w)


def _reference_weights(sums: pl.DataFrame, mix: pl.DataFrame | None) -> Array:
    """Weights for the rows under which each outlet has its reference share."""
    if mix is None:
        return sums["w"].to_numpy()
    rows = sums.select("topic", "outlet_key", "w", "reach")
    rows = rows.join(mix, on=["topic", "outlet_key"], how="left", maintain_order="left")
    share = pl.col("share").fill_null(0.0) * pl.col("reach") / pl.len().over("topic", "outlet_key")
    has_mix = pl.col("share").max().over("topic") > 0
    return rows.with_columns(share=share).select(pl.when(has_mix).then("share").otherwise("w")).to_series().to_numpy()


def _towards_mix(levels: list[Levels], category: Codes, w: Array, reference: Array, cells: Cells) -> Correction:
    """Moves each score from its own category's level to the level of the reference mix of categories."""
    shift = np.zeros(len(w))
    loadings = []
    for level, rows in zip(levels, cells.rows_by_topic, strict=True):
        own = category[rows]
        count = len(level.mean)
        mix = ratio(np.bincount(own, reference[rows], count).astype(float), reference[rows].sum())
        shift[rows] = mix @ level.mean - level.mean[own]
        mass = crossed(cells.window[rows], own, w[rows], (cells.shape[0], count))
        total = mass.sum(axis=1, keepdims=True)
        loadings.append((ratio(mass, total) - mix * (total > 0)) @ level.factor)
    return Correction(shift, loadings)


def _measure_sigma(squares: Array, mass: Array, freedom: Array) -> tuple[Array, Array]:
    """log(sigma) from the weighted squares within windows, and its precision."""
    known = (freedom >= 2) & (squares > 1e-12 * mass)
    variance = np.divide(squares, mass, out=np.ones_like(mass), where=known)
    precision = np.where(known, 1 / (0.5 / freedom.clip(min=1) + _SIGMA_SLACK**2), 0.0)
    return np.log(variance) / 2, precision
