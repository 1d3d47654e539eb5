"""One chart of several series, for a slide or a paper."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from tonewatch.core.errors import InputError
from tonewatch.model.analysis.measures import VALUE_COLUMNS, Measure
from tonewatch.model.fit import Fit
from tonewatch.report import charts, wording
from tonewatch.report.direction import isolated
from tonewatch.report.events import LEADING_EVENTS, numbered_events
from tonewatch.report.figures import PICTURE_SUFFIXES, rescaled_outside, svg_of, window_end, write_picture
from tonewatch.tables.comparison import outside_series
from tonewatch.tables.write import SUFFIXES, write_table

_TITLES = {"tone": "Tone", "attention": "Attention", "product": "Tone times attention"}
_UNITS = {"tone": "tone, \u22121 to +1", "attention": "share of all news", "product": "tone times share of all news"}
_LINE_LENGTH = 135
_RING_SHARE = 0.06  # of the chart's height


def check_chart_path(path: Path) -> None:
    if path.suffix.lower() not in (*PICTURE_SUFFIXES, *SUFFIXES):
        known = ", ".join((*PICTURE_SUFFIXES, *SUFFIXES))
        raise InputError(f"Cannot tell a format from {path.name!r}; end it in one of {known}.")


def write_chart(
    fits: Fit | Sequence[Fit],
    out: str | Path,
    *,
    topics: Sequence[str] = (),
    measure: Measure = "tone",
    standardise: bool = False,
    compare: Any = None,
    title: str | None = None,
    source: str = "",
) -> pl.DataFrame:
    """Draw the series of one or several fits on one chart, with a legend, numbered events and a source line.

    `out` ends in .png, .svg or .pdf, or in a table's suffix for the numbers, which are also returned. `topics` chooses
    among the series, `measure` and `standardise` are as for `Fit.measure`, and `compare` is an outside series.
    """
    path = Path(out)
    check_chart_path(path)
    fits = [fits] if isinstance(fits, Fit) else list(fits)
    names = _chosen(fits, [topics] if isinstance(topics, str) else topics)
    fits = [fit for fit in fits if set(fit.topics) & set(names)]
    rows = pl.concat(fit.measure(measure, standardise=standardise) for fit in fits).filter(pl.col("topic").is_in(names))
    if path.suffix.lower() in SUFFIXES:
        write_table(rows, path)
        return rows
    if len(names) > len(charts.PALETTE):
        raise InputError(
            f"A chart keeps at most {len(charts.PALETTE)} series apart, not {len(names)}. Name the topics."
        )

    readings = fits[0].readings
    drawn = rows
    if measure == "tone" and not standardise:
        drawn = drawn.with_columns(pl.col(VALUE_COLUMNS).clip(*wording.tone_limits(*fits)))
    events = _labelled_events(fits, names, measure)
    drawn = _with_numbers(drawn, events)
    notes = [_event_note(event) for event in events.to_dicts()]
    if compare is not None:
        outside = outside_series(compare)
        longest = max(fits, key=lambda fit: len(fit.windows))
        drawn = rescaled_outside(drawn, longest, outside, "value").with_columns(
            pl.when(pl.col("topic") == names[0]).then("outside_shown")
        )
        notes.append(f"Dotted: {outside['name'][0]}, rescaled to the mean and spread of {isolated(names[0])}.")
    notes.append(_source_line(fits[0], source))

    spec = charts.overlay(
        charts.TimeAxis.of(readings, rows["window"].n_unique()),
        names,
        title=title or f"{_TITLES[measure]} by {readings.noun}",
        unit="standard deviations from the mean" if standardise else _UNITS[measure],
        is_share=measure == "attention" and not standardise,
        notes=[line for note in notes for line in textwrap.wrap(note, _LINE_LENGTH)],
    )
    write_picture(svg_of(spec, drawn.with_columns(end=window_end(readings))), path)
    return rows


def _chosen(fits: Sequence[Fit], topics: Sequence[str]) -> list[str]:
    names = [topic for fit in fits for topic in fit.topics]
    if not names:
        raise InputError("A chart needs at least one fit.")
    if len({fit.readings.step for fit in fits}) > 1:
        raise InputError("The series of one chart need windows of one length.")
    chosen = list(dict.fromkeys(topics or names))
    for name in chosen:
        if name not in names:
            raise InputError(f"There is no topic {name!r}. The index has {', '.join(names)}.")
        if names.count(name) > 1:
            raise InputError(f"Two series are named {name!r}, so a legend could not tell them apart.")
    return chosen


def _labelled_events(fits: Sequence[Fit], names: list[str], measure: Measure) -> pl.DataFrame:
    """The strongest of those that the chart can show, one to a point, numbered in order of time."""
    events = numbered_events(("", fit) for fit in fits)
    first = min(fit.windows[0] for fit in fits)
    last = max(fit.windows[-1] for fit in fits)
    events = events.filter(pl.col("topic").is_in(names), pl.col("peak").is_between(first, last))
    if measure != "product":
        events = events.filter(kind=measure)
    strongest = events.sort("z", descending=True).unique(["topic", "peak"], keep="first", maintain_order=True)
    return strongest.head(LEADING_EVENTS).sort("peak", "topic").with_columns(number=pl.int_range(1, pl.len() + 1))


def _with_numbers(drawn: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """A number that would cover another in its window takes the next `place` to the right."""
    ring = _RING_SHARE * drawn.select(pl.col("upper").max() - pl.col("lower").min()).item()
    labels = events.select("topic", "number", window="peak").join(drawn, on=["topic", "window"]).sort("value", "number")
    labels = labels.with_columns(cluster=(pl.col("value").diff() > ring).fill_null(False).cum_sum().over("window"))
    labels = labels.select("topic", "window", "number", place=pl.int_range(pl.len()).over("window", "cluster"))
    return drawn.join(labels, on=["topic", "window"], how="left", maintain_order="left")


def _event_note(event: dict[str, Any]) -> str:
    note = f"{event['number']}. {isolated(event['topic'])}, {event['when']}"
    if event["title"]:
        note += f": {isolated(event['title'])}"
    return textwrap.shorten(note, _LINE_LENGTH, placeholder=" \u2026")


def _source_line(fit: Fit, source: str) -> str:
    line = f"Source: Tonewatch, from {source}." if source else "Source: Tonewatch."
    if fit.as_of:
        line += f" As of {wording.window_label(fit.as_of)}."
    if fit.realtime is not None:
        line += " Each value is as it seemed at the time."
    return f"{line} Shading is the 90% band."
