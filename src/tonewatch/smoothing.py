"""The model alone: from a table to a fit, with no store and no language model."""

import warnings
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

import polars as pl

from tonewatch.errors import TonewatchWarning
from tonewatch.model.fit import Fit
from tonewatch.model.method import DEFAULT_DRAWS, THRESHOLD, Method
from tonewatch.model.priors import Preset, Priors, Variant
from tonewatch.model.windows import Readings, from_articles, from_window_table
from tonewatch.tables import inputs
from tonewatch.tables.columns import Table
from tonewatch.tables.dates import DateOrder
from tonewatch.tables.numerals import Scale


def smooth(
    frame: Any,
    variant: Variant = "hierarchical",
    *,
    preset: Preset | None = None,
    seed: int | None = None,
    draws: int | None = None,
    priors: Priors | None = None,
    window: str | None = None,
    timezone: str = "UTC",
    week_start: str = "monday",
    threshold: float = THRESHOLD,
    scale: Scale | None = None,
    date_order: DateOrder | None = None,
) -> Fit:
    """Fit the index to a window table (`window, topic, y, n`) or to scored articles (`published, score`).

    `frame` is a pandas or Polars frame. Articles may add `topic` and `weight`, a row per article and topic, and are
    cut into `window`s (a week by default). `draws` counts the kept draws of each of the eight chains. `scale`
    declares the ends of scores that are not on -1..1, such as (1, 5); results are always on -1..1.
    """
    method = Method(
        variant,
        preset,
        seed or 0,
        DEFAULT_DRAWS if draws is None else draws,
        priors,
        window,
        timezone,
        week_start,
        threshold,
    )
    return fit_table(Table.of_frame(frame), method, scale, date_order)


def fit_table(table: Table, method: Method, scale: Scale | None, date_order: DateOrder | None) -> Fit:
    now, calendar = datetime.now(UTC), method.calendar
    if inputs.is_window_table(table):
        step = calendar.step if method.window else None
        return _fit(from_window_table(inputs.window_table(table, scale, date_order), step, now.date()), method)
    articles = inputs.scored_articles(table, scale, date_order, calendar.timezone, now)
    return fit_articles(articles, calendar.windows(articles["published"], now), articles["topic"].unique(), method)


def fit_articles(articles: pl.DataFrame, windows: pl.DataFrame, topics: Iterable[str], method: Method) -> Fit:
    """Shared with the stored pipeline, so that its exported scores give its series."""
    return _fit(from_articles(articles, windows, sorted(topics), method), method)


def _fit(readings: Readings, method: Method) -> Fit:
    fit = Fit.of(readings, method)
    for note in fit.warnings:
        warnings.warn(note, TonewatchWarning, stacklevel=4)
    return fit
