"""The ranked outlets' intervals as a picture. The page draws its own, which a phone can wrap."""

import polars as pl

from tonewatch.report.charts import BLUE, SOFT_INK, Spec
from tonewatch.web.downloads import Chart

_KEY = (
    "Source: Tonewatch. Tone against the average outlet on the same stories, with 95% intervals. An interval can miss "
    "zero by chance. A filled point marks a difference that allows for many outlets and repeated looks."
)


def outlet_chart(ranked: pl.DataFrame, reach: float, scope: list[str]) -> Chart:
    """`reach` is the end of the scale either way, and `scope` says which news was compared."""
    outlet = {"field": "outlet", "type": "nominal", "sort": None, "title": None, "axis": {"labelLimit": 220}}

    def effect(field: str) -> Spec:
        scale = {"domain": [-reach, reach]}
        return {"field": field, "type": "quantitative", "title": "colder \u2190 \u2192 warmer", "scale": scale}

    zero = {"mark": {"type": "rule", "color": SOFT_INK}, "encoding": {"x": {"datum": 0}}}
    intervals = {
        "mark": {"type": "rule", "color": BLUE, "strokeWidth": 3},
        "encoding": {"y": outlet, "x": effect("lower"), "x2": {"field": "upper"}},
    }
    fill = {"condition": {"test": "datum.differs", "value": BLUE}, "value": "white"}
    points = {
        "mark": {"type": "point", "stroke": BLUE, "size": 70, "opacity": 1},
        "encoding": {"y": outlet, "x": effect("effect"), "fill": fill},
    }
    spec: Spec = {"data": {"name": "rows"}, "background": "white", "width": 560, "layer": [intervals, zero, points]}
    rows = ranked.select("outlet", "effect", "lower", "upper", "differs")
    return Chart("How outlets word the same stories", spec, rows, ranked, [_KEY, *scope])
