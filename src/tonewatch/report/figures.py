"""The data behind each chart, and charts as pictures."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tonewatch.model.analysis.comparison import on_windows
from tonewatch.model.analysis.study import Study
from tonewatch.model.fit import Fit
from tonewatch.model.readings import Readings
from tonewatch.report import charts, wording
from tonewatch.report.direction import with_runs_isolated
from tonewatch.tables.write import replacing

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
_NOT_XML = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_DENSITY_BINS = 48
_DENSITY_KERNEL = np.array([1, 6, 15, 20, 15, 6, 1]) / 64
_TRACE_CHAINS = 4
_TRACE_DRAWS = 250
_PARAMETERS = {"theta": "persistence", "sigma_eta": "innovation", "sigma": "noise"}


class Figure(NamedTuple):
    name: str
    caption: str
    spec: charts.Spec
    rows: pl.DataFrame | None  # None for `series_rows`, which a page holds only once


def series_rows(
    fit: Fit, outside: pl.DataFrame | None = None, events: pl.DataFrame | None = None, marks: pl.DataFrame | None = None
) -> pl.DataFrame:
    """The series with what only a chart needs: where bars end, where to draw far-off points, and labels.

    `events` are the fit's own rows of `numbered_events`. `marks` stand in place of the fit's.
    """
    rows = wording.shown_series(fit)
    marks = fit.marks if marks is None else marks
    if len(marks):
        texts = pl.Series("text", map(with_runs_isolated, marks["text"]))
        notes = marks.with_columns(texts).group_by("window").agg(source_change=pl.col("text").str.join("; "))
        rows = rows.join(notes, on="window", how="left", maintain_order="left")
    if outside is not None:
        rows = rescaled_outside(rows, fit, outside, "mean")
        rows = rows.with_columns(pl.col("outside_shown").clip(*wording.tone_limits(fit)))
    if events is not None and len(events):
        rows = _with_events(rows, events)
    rows = rows.with_columns(end=window_end(fit.readings), shown=_drawn_reading())
    rows = rows.drop("y_adjusted", "n_effective", "scored_share", "read_share", "coverage_share")
    return rows.with_columns(pl.col(pl.Float64).round_sig_figs(5))


def window_end(readings: Readings) -> pl.Expr:
    return pl.col("window").dt.offset_by(readings.step.interval) if readings.step else pl.col("window") + 1


def _drawn_reading() -> pl.Expr:
    """One reading from a single article would otherwise set the scale and flatten everything else."""
    y = pl.col("y")
    lower_quartile = y.quantile(0.25)
    upper_quartile = y.quantile(0.75)
    reach = 2 * (upper_quartile - lower_quartile)
    floor = pl.min_horizontal(pl.col("lower").min(), lower_quartile - reach).over("topic")
    ceiling = pl.max_horizontal(pl.col("upper").max(), upper_quartile + reach).over("topic")
    return y.clip(floor, ceiling)


def rescaled_outside(rows: pl.DataFrame, fit: Fit, outside: pl.DataFrame, column: str) -> pl.DataFrame:
    """Adds `outside`, and `outside_shown` with the mean and spread of each topic's `column`, whose units it lacks."""
    theirs = pl.col("outside")
    ours = pl.col(column).filter(theirs.is_not_null())
    rescaled = ours.mean() + ours.std() * (theirs - theirs.mean()) / theirs.std()
    rows = rows.join(on_windows(outside, fit.readings), on="window", how="left", maintain_order="left")
    return rows.with_columns(outside_shown=rescaled.over("topic").fill_nan(None))


def _with_events(rows: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Each kind's number stands at its event's peak, and every window of an event tells of it."""
    window = pl.col("window")
    within = rows.select("topic", "window").join(events, on="topic", maintain_order="left_right")
    within = within.filter(window.is_between(pl.col("since"), pl.col("until")))
    columns = {"event": pl.format("{}. {}", "number", pl.coalesce("title", "text")).str.join("; ")}
    for kind in ("tone", "attention"):
        is_kind = pl.col("kind") == kind
        columns[f"in_{kind}_event"] = is_kind.any()
        columns[f"{kind}_event"] = pl.col("number").filter(is_kind & (window == pl.col("peak"))).first()
    labels = within.group_by("topic", "window").agg(**columns)
    return rows.join(labels, on=["topic", "window"], how="left", maintain_order="left")


def index_figure(fit: Fit) -> Figure:
    caption = "Figure 5. Mean tone y (points; triangles lie off the scale) and the smoothed level x with its 90% band."
    axis = charts.TimeAxis.of(fit.readings, len(fit.windows))
    return Figure("figure-5-index", caption, charts.index_by_topic(axis), None)


def to_svg(figure: Figure, fit: Fit) -> str:
    return svg_of(figure.spec, series_rows(fit) if figure.rows is None else figure.rows)


def svg_of(spec: charts.Spec, rows: pl.DataFrame) -> str:
    import vl_convert

    with_rows = _fit_for_xml(spec | {"datasets": {"rows": json.loads(rows.write_json())}})
    return vl_convert.vegalite_to_svg(with_rows, vl_version=charts.VEGA_LITE, allowed_base_urls=[])


def _fit_for_xml(value: Any) -> Any:
    """The renderer aborts the whole process on a character that XML forbids."""
    if isinstance(value, dict):
        return {name: _fit_for_xml(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_fit_for_xml(item) for item in value]
    return _NOT_XML.sub(" ", value) if isinstance(value, str) else value


def write_picture(svg: str, path: Path) -> None:
    """In the format that the suffix names, which is one of PICTURE_SUFFIXES."""
    import vl_convert

    suffix = path.suffix.lower()
    if suffix == ".png":
        picture = vl_convert.svg_to_png(svg, scale=2)
    elif suffix == ".pdf":
        picture = vl_convert.svg_to_pdf(svg)
    else:
        picture = svg.encode()
    with replacing(path) as file:
        file.write(picture)


class Svg(str):
    def _repr_svg_(self) -> str:
        return self


def chart(fit: Fit) -> Svg:
    """Each topic's readings, line and band as SVG text, which a notebook shows as a picture."""
    return Svg(to_svg(index_figure(fit), fit))


def paper_figures(study: Study, shown: Fit | None = None) -> list[Figure]:
    """Figures 1 to 6 of the paper. `shown` is the same fit, if only some of its windows are drawn."""
    fit = shown or study.fit
    key = ": the thick line is pooled, and each topic has a colour" if len(fit.topics) > 1 else ""
    by_topic = study.variant("hierarchical") if fit.method.variant == "pooled" else fit
    densities = [
        Figure(
            f"figure-{number}-{meaning}",
            f"Figure {number}. Posterior density of {name} ({meaning}){key}.",
            charts.density(name),
            _density_rows(by_topic, study.variant("pooled"), name),
        )
        for number, (name, meaning) in enumerate(_PARAMETERS.items(), 2)
    ]
    traces = Figure(
        "figure-6-traces",
        f"Figure 6. Traces of {_TRACE_CHAINS} chains, for the topics with the most and the least news.",
        charts.traces(),
        _trace_rows(fit),
    )
    return [_readings_figure(fit), *densities, index_figure(fit), traces]


def _readings_figure(fit: Fit) -> Figure:
    n = fit.readings.n
    y = fit.readings.y[n > 0]
    axis = charts.TimeAxis.of(fit.readings, len(fit.windows))
    return Figure(
        "figure-1-readings",
        f"Figure 1. Mean tone y (line) and relevance mass n (bars, on one scale; the tallest is {n.max():,.0f}).",
        charts.readings_by_topic(axis, float(y.min()), float(y.max()), float(n.max())),
        None,
    )


def _density_rows(by_topic: Fit, pooled: Fit, parameter: str) -> pl.DataFrame:
    curves: list[tuple[str | None, Any]] = [
        (topic, by_topic.posterior.topic(index)) for index, topic in enumerate(by_topic.topics)
    ]
    if len(curves) > 1:  # one topic's curve would lie under the pooled one
        curves.append((None, pooled.posterior.topic(0)))
    frames = []
    for topic, draws in curves:
        values = getattr(draws, parameter)
        counts, edges = np.histogram(values, _DENSITY_BINS, tuple(np.quantile(values, [0.001, 0.999])), density=True)
        smooth = np.convolve(np.pad(counts, len(_DENSITY_KERNEL) // 2, mode="edge"), _DENSITY_KERNEL, "valid")
        frame = pl.DataFrame({"value": (edges[1:] + edges[:-1]) / 2, "density": smooth})
        frames.append(frame.with_columns(pl.col("density").round_sig_figs(4), topic=pl.lit(topic, pl.String)))
    return pl.concat(frames)


def _trace_rows(fit: Fit) -> pl.DataFrame:
    """A row per chain, with lists that the chart flattens."""
    mass = fit.readings.n.sum(axis=0)
    chains = fit.posterior.values.shape[1]
    stride = max(1, fit.method.draws // _TRACE_DRAWS)
    rows = [
        (fit.topics[topic], name, chain + 1, list(range(0, len(values), stride)), values[::stride].tolist())
        for topic in dict.fromkeys((int(mass.argmax()), int(mass.argmin())))
        for name, draws in fit.posterior.topic(topic)._asdict().items()
        for chain, values in enumerate(draws.reshape(chains, -1)[:_TRACE_CHAINS])
    ]
    frame = pl.DataFrame(rows, ["topic", "parameter", "chain", "draw", "value"], orient="row")
    return frame.with_columns(pl.col("value").list.eval(pl.element().round_sig_figs(5)))
