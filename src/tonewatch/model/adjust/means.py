"""From sums to readings: the paper's raw means (its section 2.1.2), the corrected panel, and the shares beside them."""

import numpy as np
import polars as pl

from tonewatch.core.compiled import Array, small_algebra
from tonewatch.model.adjust.corrections import corrected_panel, with_reach
from tonewatch.model.adjust.levels import ratio
from tonewatch.model.adjust.shares import Counts, attention_from_counts
from tonewatch.model.adjust.sums import Sums
from tonewatch.model.adjust.two_readers import relevance_errors, tone_errors
from tonewatch.model.attention import Attention
from tonewatch.model.method import Method
from tonewatch.model.panel import Panel
from tonewatch.model.readings import ArticleBasis, Cells, Readings


def readings_from_sums(
    sums: Sums,
    windows: pl.DataFrame,
    topics: list[str],
    method: Method,
    mix: pl.DataFrame | None = None,
    *,
    is_sample: bool = False,
    has_outlets: bool = True,
    counts: Counts | None = None,
) -> Readings:
    """`windows` is from `Calendar.windows`. In a sample, some of the counted articles may have no scores.

    `counts` are what attention is a share of, if that is more than these articles.
    """
    cells = Cells(sums.scores, windows["window"], topics)
    n = cells.sum(sums.scores["n"].to_numpy())
    y = ratio(cells.sum(sums.scores["ny"].to_numpy()), n)
    shares = _shares(sums.scores, cells, windows, is_sample=is_sample)

    counts = counts or _own_counts(sums, mix, is_sample=is_sample)
    with small_algebra():
        quick_errors = tone_errors(sums.scores, cells) if sums.has_estimates else None
        if sums.has_estimates:
            attention = _corrected_attention(counts, cells, windows["window"], topics, method)
        else:
            attention = attention_from_counts(counts, windows["window"], topics, method)

    reach = None if method.follows_paper else method.reach
    counted = with_reach(sums.scores.filter(pl.col("w") > 0), reach, sums.outlet_names()).filter(pl.col("w") > 0)
    cells = Cells(counted, windows["window"], topics)
    if method.follows_paper:
        panel = Panel.of(y, n)
        shift = np.zeros(len(counted))
    else:
        with small_algebra():
            panel, shift = corrected_panel(counted, cells, mix, quick_errors, fixed_mix=method.fixed_mix)
    if has_outlets:
        shares["effective_outlets"] = _effective_outlets(counted, cells)
    adjustments = counted.select("day", "outlet_key", "topic", "reach", shift=shift)
    basis = ArticleBasis(sums, mix, adjustments, has_outlets)
    return Readings(windows, method.calendar.step, topics, y, n, panel, shares, basis, attention)


def _corrected_attention(
    counts: Counts, cells: Cells, windows: pl.Series, topics: list[str], method: Method
) -> Attention:
    """From counts that hold the quick reader's estimates."""
    errors = relevance_errors(counts.found, cells)
    unscored = counts.found["unscored_w"].to_numpy()
    mean = np.column_stack([topic.mean for topic in errors]).clip(min=-1)
    growth = 1 + ratio(unscored, counts.found["relevance"].to_numpy()) * mean.flat[cells.index]
    found = counts.found.with_columns(pl.col("relevance", "relevance_squared") * pl.Series(growth))
    attention = attention_from_counts(counts._replace(found=found), windows, topics, method)

    unscored_share = ratio(cells.sum(unscored), cells.sum(found["relevance"].to_numpy()))
    variance = unscored_share**2 * np.column_stack([topic.variance for topic in errors])
    loadings = [share[:, None] * topic.loadings for share, topic in zip(unscored_share.T, errors, strict=True)]
    return attention.widened(variance, loadings)


def _own_counts(sums: Sums, mix: pl.DataFrame | None, *, is_sample: bool) -> Counts:
    has_row_for_every_topic = is_sample or "scored_share" in sums.scores
    examined = sums.scores.rename({"sampled": "articles"}) if has_row_for_every_topic else sums.articles
    return Counts(examined, sums.scores, mix)


def _shares(scores: pl.DataFrame, cells: Cells, windows: pl.DataFrame, *, is_sample: bool) -> dict[str, Array]:
    articles = windows["articles"].to_numpy().astype(float)[:, None]
    sampled = cells.sum(scores["sampled"].to_numpy())
    relevance = cells.sum(scores["relevance"].to_numpy())
    if "scored_share" in scores:  # exported from a store, which has a row for every sampled article and topic
        read_share = cells.spread(scores["scored_share"].to_numpy(), missing=0.0)
        examined = sampled
    elif is_sample:
        read_share = ratio(sampled, articles)
        examined = sampled
    else:
        read_share = np.ones(cells.shape)
        examined = articles
    estimated = cells.sum(scores["estimated"].to_numpy()) if "estimated" in scores else np.zeros(cells.shape)
    scored_share = ratio(sampled - estimated, articles) if estimated.any() else read_share
    coverage_share = relevance / np.where(examined > 0, examined, np.nan)
    if "share_of_all" in windows:  # the articles are a query's matches
        share_of_all = windows["share_of_all"].to_numpy()[:, None]
        coverage_share = np.broadcast_to(share_of_all, cells.shape)
    return {
        "scored_share": np.where(articles > 0, scored_share, 1.0),
        "read_share": np.where(articles > 0, read_share, 1.0),
        "unmatched_share": cells.sum(scores["unmatched"].to_numpy()) / np.where(relevance > 0, relevance, np.nan),
        "coverage_share": coverage_share,
    }


def _effective_outlets(counted: pl.DataFrame, cells: Cells) -> Array:
    """The number of equal outlets that would be as concentrated as the window's are."""
    w = counted["w"].to_numpy()
    outlet = counted["outlet_key"].rank("dense").to_numpy().astype(np.int64)
    _, cell_and_outlet = np.unique(cells.index * (outlet.max(initial=0) + 1) + outlet, return_inverse=True)
    outlet_mass = np.bincount(cell_and_outlet, w)[cell_and_outlet]
    return ratio(cells.sum(w) ** 2, cells.sum(w * outlet_mass))
