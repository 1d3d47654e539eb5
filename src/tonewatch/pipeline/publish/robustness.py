"""The referee's table: how far the index depends on its scorer, on each correction and on each large outlet."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

import polars as pl

from tonewatch.api.scoring import score
from tonewatch.core.errors import InputError, NotEnoughDataError, TonewatchWarning
from tonewatch.model.adjust.sums import Sums, is_relevant, sum_scores
from tonewatch.model.evidence import ArticleSums
from tonewatch.model.fit import Fit
from tonewatch.pipeline.index import samples
from tonewatch.pipeline.index.indexer import Indexer
from tonewatch.pipeline.index.views import View

# An outlet is large if it has this share of the articles.
LARGE_SHARE = 0.05
_WORD_LIST = "words"


def robustness(indexer: Indexer, view: View) -> pl.DataFrame:
    """`variant, topic, correlation, attention_correlation, shift, largest_gap`, each against the default.

    Every variant is made in memory from the default's own articles, so nothing is scored by a model or stored.
    """
    if view.realtime:
        raise InputError("The referee's table compares smoothed series, not real-time ones.")
    evidence, matches = indexer.material(view)
    now = datetime.now(UTC)

    def series(variant: ArticleSums) -> pl.DataFrame:
        fit = Fit.of(variant.readings(now, view.as_of_day), variant.method)
        return fit.between(view.since, view.until).series.select("window", "topic", "mean", "attention")

    default = series(evidence)
    tables = [_against(default, default, "").clear()]
    for name, variant in _variants(indexer, view, evidence, matches):
        try:
            tables.append(_against(default, series(variant), name))
        except NotEnoughDataError as error:
            warnings.warn(f"There is no row for {name!r}: {error}", TonewatchWarning, stacklevel=3)
    return pl.concat(tables)


def _against(default: pl.DataFrame, variant: pl.DataFrame, name: str) -> pl.DataFrame:
    gap = pl.col("mean_right") - pl.col("mean")
    both = default.join(variant, on=["window", "topic"], maintain_order="left")
    table = both.group_by("topic", maintain_order=True).agg(
        correlation=pl.corr("mean", "mean_right"),
        attention_correlation=pl.corr("attention", "attention_right"),
        shift=gap.mean(),
        largest_gap=(gap - gap.mean()).abs().max(),
    )
    return table.select(pl.lit(name).alias("variant"), pl.all()).fill_nan(None)


def _variants(
    indexer: Indexer, view: View, evidence: ArticleSums, matches: pl.DataFrame | None
) -> Iterator[tuple[str, ArticleSums]]:
    method = evidence.method
    by_words = []
    with_copies = []
    for rows in _samples(indexer, view) if matches is None else [matches]:
        rows = rows.with_columns(shortcut_error=0.0)
        by_words.append(sum_scores(_scored_by_words(rows, method.threshold), method.threshold))
        with_copies.append(sum_scores(rows.with_columns(copy=False), method.threshold))

    def with_scores(scores: list[pl.DataFrame]) -> ArticleSums:
        return replace(evidence, sums=replace(evidence.sums, scores=pl.concat(scores)))

    if indexer.settings.tone_model != _WORD_LIST:
        yield "the word list", with_scores(by_words)
    if not method.follows_paper:
        if method.fixed_mix:
            yield "without the fixed mix", replace(evidence, method=replace(method, fixed_mix=False))
        if method.merge_copies:
            yield "without merging copies", with_scores(with_copies)
        yield "without any correction", replace(evidence, method=replace(method, preset="paper"))
    names = evidence.sums.outlet_names()
    for outlet in _large_outlets(evidence.sums):
        yield f"without {names[outlet]}", evidence.without(outlet)


def _samples(indexer: Indexer, view: View) -> Iterator[pl.DataFrame]:
    """The index's rows, some windows at a time."""
    calendar = indexer.method.calendar
    selection = view.selection(indexer.settings)
    with indexer.database.transaction() as connection:
        for rows in samples.read_period(connection, calendar.period(None, None), calendar, indexer.scorers):
            yield samples.selected_sample(rows, indexer.scorers, selection, indexer.method)


def _scored_by_words(rows: pl.DataFrame, threshold: float) -> pl.DataFrame:
    is_needed = is_relevant(threshold)
    if "estimated" in rows:
        is_needed |= pl.col("quick_weight") > 0
    titles = rows.select(pl.when(is_needed).then("title")).to_series()
    with warnings.catch_warnings(action="ignore", category=TonewatchWarning):  # of a few in other languages
        tones = score(titles, [], tone_model=_WORD_LIST)["score"]
    rows = rows.with_columns(tones.fill_null(math.nan))
    if "estimated" in rows:  # only the relevances are then estimates
        rows = rows.with_columns(quick_score="score", score_spread=0.0)
    return rows


def _large_outlets(sums: Sums) -> list[str]:
    articles = pl.col("articles")
    sizes = sums.articles.group_by("outlet_key").agg(articles.sum())
    large = sizes.filter(articles >= LARGE_SHARE * articles.sum(), articles < articles.sum())
    return large.sort("articles", "outlet_key", descending=[True, False])["outlet_key"].to_list()
