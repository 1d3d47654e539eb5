"""The model alone: from a table to a fit, with no store and no language model."""

import warnings
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import polars as pl

from tonewatch.core.calendar import Day
from tonewatch.core.errors import TonewatchWarning
from tonewatch.core.text import plain
from tonewatch.model.evidence import Articles, Evidence, WindowTable, fit_evidence
from tonewatch.model.fit import Fit
from tonewatch.model.method import DEFAULT_DRAWS, THRESHOLD, Method, Noise
from tonewatch.model.priors import Preset, Priors, Variant
from tonewatch.stories.vocabulary import wording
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
    as_of: Day | None = None,
    realtime: bool = False,
    draws: int | None = None,
    priors: Priors | None = None,
    noise: Noise = "gaussian",
    window: str | None = None,
    timezone: str = "UTC",
    week_start: str = "monday",
    threshold: float = THRESHOLD,
    fixed_mix: bool = True,
    merge_copies: bool = True,
    reach: Mapping[str, float] | None = None,
    scale: Scale | None = None,
    date_order: DateOrder | None = None,
) -> Fit:
    """Fit the index to a window table (`window, topic, y, n`) or to scored articles (`published, score`).

    `frame` is a pandas or Polars frame. Articles may add `topic` and `weight`, a row per article and topic, and are
    cut into `window`s (a week by default). With `outlet` the index is tone at a fixed mix of outlets, and with `title`
    wire copy counts once. `as_of` uses only what was known before that day began, and `realtime` adds what each
    window's level seemed at its end. `draws` counts the kept draws of each of the eight chains. `scale` declares the
    ends of scores that are not on -1..1, such as (1, 5); results are always on -1..1.
    """
    draws = DEFAULT_DRAWS if draws is None else draws
    method = Method(
        variant, preset, seed or 0, draws, priors, noise, window, timezone, week_start, threshold, fixed_mix,
        merge_copies, reach,
    )  # fmt: skip
    return fit_table(Table.of_frame(frame), method, scale, date_order, as_of, realtime=realtime)


def fit_table(
    table: Table, method: Method, scale: Scale | None, order: DateOrder | None, as_of: Day | None, *, realtime: bool
) -> Fit:
    now = datetime.now(UTC)
    evidence: Evidence
    if inputs.is_window_table(table):
        evidence = WindowTable(inputs.window_table(table, scale, order), method)
    else:
        rows = inputs.scored_articles(table, scale, order, method.timezone, now)
        evidence = Articles(
            with_wording(rows) if "title" in rows else rows, rows.select("published", "^known$"), None, method
        )
    return with_warnings(fit_evidence(evidence, now, as_of, realtime=realtime))


def with_wording(rows: pl.DataFrame) -> pl.DataFrame:
    """`title` gives way to the key by which the model knows copies."""
    titles = rows["title"].unique()
    keys = pl.DataFrame({"title": titles, "plain": plain(titles)}).lazy()
    keys = keys.select("title", wording=pl.when(pl.col("plain").is_not_null()).then(wording(pl.col("plain"))))
    return rows.join(keys.collect(engine="streaming"), on="title", how="left", maintain_order="left").drop("title")


def with_warnings(fit: Fit) -> Fit:
    for note in fit.warnings:
        warnings.warn(note, TonewatchWarning, stacklevel=4)
    return fit
