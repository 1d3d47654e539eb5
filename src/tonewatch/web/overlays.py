"""Topics, tracked names and running stories in one form, so that they can share a chart."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from tonewatch.core.calendar import Step
from tonewatch.model.analysis.measures import VALUE_COLUMNS
from tonewatch.model.fit import Fit
from tonewatch.report import charts, wording
from tonewatch.report.direction import with_runs_isolated
from tonewatch.report.numbers import share
from tonewatch.report.wording import signed
from tonewatch.web.downloads import Chart

_TIP = "tip"
_COLUMNS = ("window", "topic", "measure", *VALUE_COLUMNS)
# Each panel's title, unit and height.
_PANELS = {
    "tone": ("Tone", "\u22121 to +1", 220),
    "attention": ("Attention", "share of all news", 160),
}


def of_fit(fit: Fit) -> pl.DataFrame:
    """`window, topic, measure, value, lower, upper`."""
    measures = wording.compared_measures(fit)
    return pl.concat(fit.measure(name).with_columns(measure=pl.lit(name)) for name in measures).select(_COLUMNS)


def of_story(series: pl.DataFrame, name: str) -> pl.DataFrame:
    """As `of_fit`, from `RunningStory.series`. Its attention is a count, and has no band.

    A tone of too few headlines for a band is left out, since it would look the surest of all.
    """
    tone = series.with_columns(measure=pl.lit("tone"), value="tone").drop_nulls("lower")
    no_band = pl.lit(None, pl.Float64)
    attention = series.with_columns(measure=pl.lit("attention"), value="attention", lower=no_band, upper=no_band)
    return pl.concat([tone, attention]).with_columns(topic=pl.lit(name)).select(_COLUMNS)


def event_notes(events: pl.DataFrame) -> list[str]:
    return [f"{event['number']}. {event['when']}: {event['title'] or event['text']}" for event in events.to_dicts()]


def overlay(
    title: str, rows: pl.DataFrame, step: Step, events: pl.DataFrame | None, notes: Sequence[str], limit: float = 1.0
) -> Chart:
    """A panel for each measure, and a colour for each series. Nothing is drawn beyond `limit` either way."""
    drawn = rows.with_columns(pl.col(VALUE_COLUMNS).clip(-limit, limit))
    tips = _tips(drawn)
    if events is not None:
        labels = events.unique(["topic", "kind", "peak"], keep="first", maintain_order=True).select(
            "topic", "number", measure="kind", window="peak", place=pl.int_range(pl.len()).over("kind", "peak")
        )
        drawn = drawn.join(labels, on=["topic", "measure", "window"], how="left", maintain_order="left")
        notes = [*notes, *event_notes(events)]
    drawn = pl.concat([drawn, tips], how="diagonal").with_columns(end=pl.col("window").dt.offset_by(step.interval))

    axis = charts.TimeAxis(dated=True, windows=len(tips), days=len(tips) * step.days)
    names = rows["topic"].unique(maintain_order=True).to_list()
    measures = [measure for measure in _PANELS if measure in rows["measure"]]
    specs = [_spec(axis, names, measure, is_first=measure == measures[0]) for measure in measures]
    spec = {name: value for name, value in specs[0].items() if name not in ("title", "padding")}
    spec["vconcat"] = [each["vconcat"][0] for each in specs]
    spec["resolve"] = {"scale": {"x": "shared", "color": "independent"}}
    return Chart(title, spec, drawn, rows, notes)


def _tips(rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each window, whose `tip` is what a pointer, a tap or a key shows of all the series."""
    lines: dict[date, dict[str, str]] = {window: {} for window in rows["window"].unique().sort()}
    labels = {}
    for row in rows.to_dicts():
        written = signed if row["measure"] == "tone" else share
        band = "" if row["lower"] is None else f" ({written(row['lower'])} to {written(row['upper'])})"
        label = f"{with_runs_isolated(row['topic'])}, {row['measure']}"
        labels[label] = "none"
        lines[row["window"]][label] = written(row["value"]) + band
    tips = [{"window": window, "tip": {"window": str(window)} | labels | own} for window, own in lines.items()]
    return pl.DataFrame(tips).with_columns(measure=pl.lit(_TIP))


def _spec(axis: charts.TimeAxis, names: list[str], measure: str, *, is_first: bool) -> charts.Spec:
    """`charts.overlay` of one measure, narrow enough for a phone, and answering as a topic's card does."""
    title, unit, height = _PANELS[measure]
    spec = charts.overlay(axis, names, title=title, unit=unit, is_share=measure == "attention", notes=[])
    plot = spec["vconcat"][0]
    plot["height"] = height
    plot["title"]["fontSize"] = 14
    layers = plot["layer"]
    _, line, *_ = layers  # over its band
    colour = line["encoding"]["color"]  # which the band shares
    colour["legend"] = colour["legend"] | {"columns": 2, "labelLimit": 115} if is_first and len(names) > 1 else None
    dots = {"type": "circle", "size": 30 if axis.windows < 40 else 8, "opacity": 1}
    points = {"x": axis.x("middle"), "y": line["encoding"]["y"], "color": colour}
    layers.insert(layers.index(line) + 1, {"mark": dots, "encoding": points})
    for layer in layers:
        layer["transform"] = [_only(measure), *layer.get("transform", [])]
    windows = {
        "name": "over_tone" if is_first else f"over_{measure}",  # report.js moves the keys along over_tone
        "transform": [_only(_TIP)],
        "mark": {"type": "rect", "color": charts.INK, "opacity": 0, "aria": False},
        "encoding": {**axis.whole_span(labelled=True), "tooltip": {"field": "tip"}},
    }
    layers.append(windows)
    return spec


def _only(measure: str) -> charts.Spec:
    return {"filter": {"field": "measure", "equal": measure}}
