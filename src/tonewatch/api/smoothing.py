"""The model alone: from a table to a fit, with no store and no language model."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import polars as pl

from tonewatch.core import defaults
from tonewatch.core.calendar import Day, parse_day
from tonewatch.core.defaults import Noise, Preset, Variant
from tonewatch.core.errors import InputError, TonewatchWarning
from tonewatch.core.text import plain
from tonewatch.model.adjust.copies import repeats_another_row
from tonewatch.model.adjust.sums import Sums, count_articles, sum_scores, with_keys
from tonewatch.model.evidence import AtGivenMix, Evidence, WindowTable
from tonewatch.model.fit import Fit
from tonewatch.model.method import Method
from tonewatch.model.priors import Priors
from tonewatch.model.realtime import levels_then, with_realtime
from tonewatch.tables import inputs
from tonewatch.tables.columns import Table
from tonewatch.tables.dates import DateOrder
from tonewatch.tables.numerals import Scale


def smooth(
    frame: Any,
    variant: Variant = defaults.VARIANT,
    *,
    preset: Preset | None = None,
    seed: int | None = None,
    as_of: Day | None = None,
    realtime: bool = False,
    draws: int | None = None,
    priors: Priors | None = None,
    noise: Noise = defaults.NOISE,
    window: str | None = None,
    timezone: str = defaults.TIMEZONE,
    week_start: str = defaults.WEEK_START,
    threshold: float = defaults.THRESHOLD,
    fixed_mix: bool = True,
    merge_copies: bool = True,
    reach: Mapping[str, float] | None = None,
    scale: Scale | None = None,
    date_order: DateOrder | None = None,
) -> Fit:
    """Fit the index to a window table (`window, topic, y, n`) or to scored articles (`published, score`).

    `frame` is a pandas or Polars frame. Articles may add `topic` and `weight`, a row per article and topic, and are
    cut into `window`s (a week by default). With `outlet` the index is tone at a fixed mix of outlets, and with `title`
    too, wire copy counts once. `as_of` uses only what was known before that day began, and `realtime` adds what each
    window's level seemed at its end. `draws` counts the kept draws of each of the eight chains. `scale` declares the
    ends of scores that are not on -1..1, such as (1, 5); results are always on -1..1.
    """
    method = Method(
        variant=variant,
        preset=preset,
        seed=defaults.SEED if seed is None else seed,
        draws=defaults.DRAWS if draws is None else draws,
        priors=priors,
        noise=noise,
        window=window,
        timezone=timezone,
        week_start=week_start,
        threshold=threshold,
        fixed_mix=fixed_mix,
        merge_copies=merge_copies,
        reach=reach,
    )
    return fit_table(Table.of_frame(frame), method, scale, date_order, as_of, realtime=realtime)


def fit_table(
    table: Table, method: Method, scale: Scale | None, order: DateOrder | None, as_of: Day | None, *, realtime: bool
) -> Fit:
    now = datetime.now(UTC)
    day = None if as_of is None else parse_day(as_of)
    evidence: Evidence
    if inputs.is_window_table(table):
        rows = None
        evidence = WindowTable(inputs.window_table(table, scale, order), method)
    else:
        given = inputs.scored_articles(table, scale, order, method.timezone, now)
        if day:  # before copies are sought, since rows without headlines are judged against all the others
            given = with_keys(given, method.calendar).filter(pl.col("known_day") < day).select(given.columns)
        rows = _with_copies(with_keys(given, method.calendar), method)
        evidence = _evidence(rows, method, has_outlets="outlet" in given)
    fit = replace(Fit.of(evidence.readings(now, day), method), as_of=day, articles=rows)
    if realtime:
        windows = range(1, len(fit.readings.windows))
        fit = with_realtime(fit, {window: levels_then(evidence, fit, window) for window in windows})
    warn_of(fit)
    return fit


def _with_copies(rows: pl.DataFrame, method: Method) -> pl.DataFrame:
    if "title" in rows:
        rows = rows.with_columns(title=plain(rows["title"]))
    if not method.merges_copies:
        return rows.with_columns(copy=False)
    if "copy" in rows:
        return rows.with_columns(pl.col("copy").fill_null(False))
    return rows.with_columns(copy=repeats_another_row(rows))


def _evidence(rows: pl.DataFrame, method: Method, *, has_outlets: bool) -> AtGivenMix:
    if method.reach and not has_outlets and not method.follows_paper:
        raise InputError("Weighting by reach needs an outlet column.")
    articles = rows
    if "article" in rows:
        articles = rows.filter(pl.struct("window", "article").is_first_distinct() | pl.col("article").is_null())
    shares = None
    if "reference_share" in rows:
        shares = rows.group_by("topic", "outlet_key").agg(share=pl.col("reference_share").max())
    sums = Sums(count_articles(articles), sum_scores(rows, method.threshold))
    return AtGivenMix(sums, method, has_outlets=has_outlets, shares=shares)


def warn_of(fit: Fit) -> None:
    for note in fit.warnings:
        warnings.warn(note, TonewatchWarning, stacklevel=4)
