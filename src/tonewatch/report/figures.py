"""The data behind each chart."""

import json
from typing import NamedTuple

import numpy as np
import polars as pl

from tonewatch.model.analysis.comparison import on_windows
from tonewatch.model.analysis.study import Study
from tonewatch.model.fit import Fit
from tonewatch.report import charts
from tonewatch.report.wording import VOLUME

_DENSITY_BINS, _TRACE_CHAINS, _TRACE_DRAWS = 48, 4, 250
_PARAMETERS = {"theta": "persistence", "sigma_eta": "innovation", "sigma": "noise"}


class Figure(NamedTuple):
    name: str
    caption: str
    spec: charts.Spec
    rows: pl.DataFrame | None  # None for `series_rows`, which a page holds only once


def series_rows(fit: Fit, outside: pl.DataFrame | None = None) -> pl.DataFrame:
    """The series with what only a chart needs: where bars end, where to draw far-off points, and marks."""
    y, lower, upper, step = pl.col("y"), pl.col("lower"), pl.col("upper"), fit.readings.step
    # One reading from a single article would otherwise set the scale and flatten everything else.
    first, third = y.quantile(0.25), y.quantile(0.75)
    floor = pl.min_horizontal(lower.min(), first - 2 * (third - first)).over("topic")
    ceiling = pl.max_horizontal(upper.max(), third + 2 * (third - first)).over("topic")
    marks = fit.marks.group_by("window").agg(mark=pl.col("text").str.join("; "))
    rows = fit.series.join(marks, on="window", how="left", maintain_order="left") if len(marks) else fit.series
    if outside is not None:
        # Drawn with the line's own mean and spread, since its units are not tone's.
        value, mean = pl.col("outside"), pl.col("mean").filter(pl.col("outside").is_not_null())
        rows = rows.join(on_windows(outside, fit.readings), on="window", how="left", maintain_order="left")
        rows = rows.with_columns(
            outside_shown=(mean.mean() + mean.std() * (value - value.mean()) / value.std()).over("topic").fill_nan(None)
        )
    return rows.with_columns(
        end=pl.col("window").dt.offset_by(step.interval) if step else pl.col("window") + 1,
        shown=y.clip(floor, ceiling),
        volume=VOLUME,
    ).drop("y_adjusted", "n_effective", "scored_share").with_columns(pl.col(pl.Float64).round_sig_figs(5))  # fmt: skip


def index_figure(fit: Fit) -> Figure:
    caption = "Figure 5. Mean tone y (points; triangles lie off the scale) and the smoothed level x with its 90% band."
    return Figure(
        "figure-5-index", caption, charts.index_by_topic(charts.TimeAxis.of(fit.readings, len(fit.windows))), None
    )


def to_svg(figure: Figure, fit: Fit) -> str:
    import vl_convert

    rows = series_rows(fit) if figure.rows is None else figure.rows
    spec = figure.spec | {"datasets": {"rows": json.loads(rows.write_json())}}
    return vl_convert.vegalite_to_svg(spec, vl_version=charts.VEGA_LITE, allowed_base_urls=[])


class Svg(str):
    def _repr_svg_(self) -> str:
        return self


def chart(fit: Fit) -> Svg:
    """Each topic's readings, line and band as SVG text, which a notebook shows as a picture."""
    return Svg(to_svg(index_figure(fit), fit))


def paper_figures(study: Study) -> list[Figure]:
    """Figures 1 to 6 of the paper."""
    fit, y, n = study.fit, study.fit.readings.y, study.fit.readings.n
    axis, own = (
        charts.TimeAxis.of(fit.readings, len(fit.windows)),
        fit if fit.method.variant != "pooled" else study.variant("hierarchical"),
    )
    densities = [
        Figure(
            f"figure-{number}-{meaning}",
            f"Figure {number}. Posterior density of {name} ({meaning}): pooled in black, each topic in colour.",
            charts.density(name),
            _density_rows(own, study.variant("pooled"), name),
        )
        for number, (name, meaning) in enumerate(_PARAMETERS.items(), 2)
    ]
    return [
        Figure(
            "figure-1-readings",
            f"Figure 1. Mean tone y (line) and relevance mass n (bars, on one scale; the tallest is {n.max():,.0f}).",
            charts.readings_by_topic(axis, float(y[n > 0].min()), float(y[n > 0].max()), float(n.max())),
            None,
        ),
        *densities,
        index_figure(fit),
        Figure(
            "figure-6-traces",
            f"Figure 6. Traces of {_TRACE_CHAINS} chains, for the topics with the most and the least news.",
            charts.traces(),
            _trace_rows(fit),
        ),
    ]


def _density_rows(own: Fit, pooled: Fit, parameter: str) -> pl.DataFrame:
    curves = [(topic, own.posterior.topic(index)) for index, topic in enumerate(own.topics)]
    frames = []
    for topic, draws in [*curves, (None, pooled.posterior.topic(0))]:
        values = getattr(draws, parameter)
        counts, edges = np.histogram(values, _DENSITY_BINS, tuple(np.quantile(values, [0.001, 0.999])), density=True)
        smooth = np.convolve(np.pad(counts, 3, mode="edge"), np.array([1, 6, 15, 20, 15, 6, 1]) / 64, "valid")
        frame = pl.DataFrame({"value": (edges[1:] + edges[:-1]) / 2, "density": smooth})
        frames.append(frame.with_columns(pl.col("density").round_sig_figs(4), topic=pl.lit(topic, pl.String)))
    return pl.concat(frames)


def _trace_rows(fit: Fit) -> pl.DataFrame:
    """A row per chain, with lists that the chart flattens."""
    mass, chains = fit.readings.n.sum(axis=0), len(fit.posterior.values[0])
    stride = max(1, fit.method.draws // _TRACE_DRAWS)
    rows = [
        (fit.topics[topic], name, chain + 1, list(range(0, len(values), stride)), values[::stride].tolist())
        for topic in dict.fromkeys((int(mass.argmax()), int(mass.argmin())))
        for name, draws in fit.posterior.topic(topic)._asdict().items()
        for chain, values in enumerate(draws.reshape(chains, -1)[:_TRACE_CHAINS])
    ]
    frame = pl.DataFrame(rows, ["topic", "parameter", "chain", "draw", "value"], orient="row")
    return frame.with_columns(pl.col("value").list.eval(pl.element().round_sig_figs(5)))
