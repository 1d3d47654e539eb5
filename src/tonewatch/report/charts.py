"""Vega-Lite specifications. Each reads the data set named "rows", so the page and the figure files share them.

They are plain dictionaries, since importing Altair takes longer than a fit. The tests validate them.
"""

from dataclasses import dataclass
from typing import Any

from tonewatch.model.readings import Readings

Spec = dict[str, Any]

VEGA_LITE = "6.1"
INK, BLUE, GREY, AMBER, GREEN = "#1c2430", "#1f62a8", "#7b8594", "#b45309", "#00795a"
# Okabe and Ito's colours, which stay apart for colour-blind readers.
PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8a800", "#8c8c8c"]
# What a page puts in each colour's place on a dark screen.
DARK = {
    INK: "#e7ebf0", BLUE: "#6db3f7", GREY: "#98a3b3", AMBER: "#f2a94e", GREEN: "#3fcf9f", "black": "#e7ebf0",
    "white": "transparent", "#566070": "#a7b1bf", "#eceff3": "#2a323d", "#c5ccd6": "#485362", "#d3d9e1": "#39434f",
    "#8d99a9": "#74818f", "#b9c2ce": "#485362",
}  # fmt: skip
_PANEL = {"width": 400, "height": 150}
_CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": {"labelColor": "#566070", "titleColor": "#566070", "titleFontWeight": "normal", "gridColor": "#eceff3"},
    "axisX": {"grid": False, "domainColor": "#c5ccd6", "tickColor": "#c5ccd6"},
    "axisY": {"domain": False, "ticks": False, "labelPadding": 6, "minExtent": 38},
    "header": {"labelFontSize": 13, "labelFontWeight": "bold", "labelColor": INK},
    "range": {"category": PALETTE},
}
# The tooltip's lines. Those that a series lacks are left out.
_TIP_LINES = {
    "smoothed tone": ("mean", "+.3f"),
    "real time": ("realtime_mean", "+.3f"),
    "real time, lower": ("realtime_lower", "+.3f"),
    "real time, upper": ("realtime_upper", "+.3f"),
    "raw mean": ("y", "+.3f"),
    "scored volume": ("n", ",.1f"),
    "whole volume": ("volume", ",.0f"),
    "share of coverage": ("coverage_share", ".1%"),
    "effective outlets": ("effective_outlets", ".1f"),
    "no word matched": ("unmatched_share", ".0%"),
    "outside series": ("outside", ".4~g"),
}
_TIP = (
    "merge({'window': datum.label, '90% band': datum.band}, "
    + "".join(
        f"datum.{field} ? {{'{name}': format(datum.{field}, '{style}')}} : {{}}, "
        for name, (field, style) in _TIP_LINES.items()
    )
    + "datum.mark ? {'sources': datum.mark} : {})"
)


@dataclass(frozen=True)
class TimeAxis:
    dated: bool
    windows: int
    days: float

    @classmethod
    def of(cls, readings: Readings, shown: int | None = None) -> "TimeAxis":
        count = shown or len(readings.windows)
        return cls(readings.step is not None, count, count * (readings.step.days if readings.step else 1))

    def x(self, field: str, *, labelled: bool = True) -> Spec:
        if not self.dated:
            axis = {"format": "d", "tickMinStep": 1} if labelled else None
            return {
                "field": field,
                "type": "quantitative",
                "title": None,
                "scale": {"zero": False, "nice": False},
                "axis": axis,
            }
        style = "%-d %b" if self.days < 200 else "%b %Y" if self.days < 3_000 else "%Y"
        ticks = {"format": style, "tickCount": min(7, int(self.days)), "labelOverlap": True, "labelSeparation": 8}
        return {
            "field": field,
            "type": "temporal",
            "title": None,
            "scale": {"type": "utc"},
            "axis": ticks if labelled else None,
        }

    @property
    def transform(self) -> list[Spec]:
        """Marks stand in the middle of their window, above its bar."""
        value = "time(toDate(datum.{}))" if self.dated else "datum.{}"
        start, end = value.format("window"), value.format("end")
        return [
            {"calculate": f"({start} + {end}) / 2", "as": "middle"},
            {"calculate": f"{start} + 0.06 * ({end} - {start})", "as": "left"},
            {"calculate": f"{end} - 0.06 * ({end} - {start})", "as": "right"},
            {"calculate": "'' + datum.window + (datum.complete ? '' : ' (unfinished)')", "as": "label"},
            {"calculate": "format(datum.lower, '+.3f') + ' to ' + format(datum.upper, '+.3f')", "as": "band"},
        ]


def _y(field: str, title: str | None, **options: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **options}


def _chart(body: Spec) -> Spec:
    schema = f"https://vega.github.io/schema/vega-lite/v{VEGA_LITE[0]}.json"
    return {"$schema": schema, "data": {"name": "rows"}, "config": _CONFIG, "background": "white", **body}


def _index_layers(axis: TimeAxis, *, labelled: bool, realtime_band: bool = False) -> list[Spec]:
    band, shade = ("realtime_", AMBER) if realtime_band else ("", BLUE)
    x, tone = axis.x("middle", labelled=labelled), {"scale": {"zero": False}, "axis": {"tickCount": 5}}
    span = {"x": axis.x("left", labelled=labelled), "x2": {"field": "right"}}
    hover = {"type": "point", "on": "pointerover", "clear": "pointerout"}
    return [
        {
            "mark": {"type": "rect", "color": AMBER, "aria": False},
            "encoding": {**span, "opacity": {"condition": {"test": "datum.complete", "value": 0}, "value": 0.18}},
        },
        {
            "mark": {"type": "area", "color": shade, "opacity": 0.2},
            "encoding": {"x": x, "y": _y(f"{band}lower", "tone", **tone), "y2": {"field": f"{band}upper"}},
        },
        {
            "transform": [{"filter": "isValid(datum.y)"}],
            "mark": {
                "type": "point",
                "filled": True,
                "color": GREY,
                "opacity": 0.7,
                "size": 26 if axis.windows < 150 else 7,
            },
            "encoding": {
                "x": x,
                "y": _y("shown", "tone", **tone),
                "shape": {
                    "condition": [
                        {"test": "datum.y > datum.shown", "value": "triangle-up"},
                        {"test": "datum.y < datum.shown", "value": "triangle-down"},
                    ],
                    "value": "circle",
                },
            },
        },
        {
            "mark": {"type": "line", "color": BLUE, "strokeWidth": 1 if realtime_band else 2},
            "encoding": {"x": x, "y": _y("mean", "tone", **tone)},
        },
        *(
            {
                "transform": [{"filter": f"isValid(datum.{field})"}],
                "mark": {
                    "type": "line",
                    "color": colour,
                    "strokeWidth": 2 if realtime_band else 1.4,
                    "strokeDash": dash,
                },
                "encoding": {"x": x, "y": _y(field, "tone", **tone)},
            }
            for field, colour, dash in (("realtime_mean", AMBER, [4, 2]), ("outside_shown", GREEN, [1, 2]))
        ),
        {
            "transform": [{"filter": "isValid(datum.mark)"}],
            "mark": {"type": "point", "shape": "diamond", "filled": True, "color": AMBER, "size": 45, "opacity": 1},
            "encoding": {"x": x, "y": {"value": 0}, "description": {"field": "mark"}},
        },
        {
            "transform": [{"calculate": _TIP, "as": "tip"}],
            "params": [{"name": "hover", "select": hover}],
            "mark": {"type": "rect", "color": INK, "aria": False},
            "encoding": {
                **span,
                "opacity": {"condition": {"param": "hover", "empty": False, "value": 0.07}, "value": 0},
                "tooltip": {"field": "tip"},
            },
        },
    ]


def _bars(axis: TimeAxis, y: Spec, colour: str, base: float = 0) -> Spec:
    encoding = {"x": axis.x("left"), "x2": {"field": "right"}, "y": y, "y2": {"datum": base}}
    return {"mark": {"type": "rect", "color": colour}, "encoding": encoding}


def topic_card(axis: TimeAxis, *, realtime_band: bool = False) -> Spec:
    """One topic's points, line and band above its volume. The page sets the width."""
    volume = [
        _bars(
            axis,
            _y(field, "volume", axis={"tickCount": 2, "labelExpr": "format(datum.value, '~s')", "grid": False}),
            colour,
        )
        for field, colour in (("volume", "#d3d9e1"), ("n", "#8d99a9"))
    ]
    index = _index_layers(axis, labelled=False, realtime_band=realtime_band)
    panels = [{"height": 170, "layer": index}, {"height": 42, "layer": volume}]
    return _chart(
        {"transform": axis.transform, "vconcat": panels, "spacing": 10, "resolve": {"scale": {"x": "shared"}}}
    )


def _by_topic(axis: TimeAxis, panel: Spec, resolve: Spec) -> Spec:
    facet = {"field": "topic", "type": "nominal", "title": None}
    return _chart(
        {"transform": axis.transform, "facet": facet, "columns": 2, "spec": _PANEL | panel, "resolve": resolve}
    )


def index_by_topic(axis: TimeAxis) -> Spec:
    layers = _index_layers(axis, labelled=True)[:-1]
    return _by_topic(axis, {"layer": layers}, {"scale": {"y": "independent"}, "axis": {"x": "independent"}})


def readings_by_topic(axis: TimeAxis, lowest: float, highest: float, largest_n: float) -> Spec:
    """Bars stand below the lowest reading, on one scale for all topics."""
    room = 0.4 * (highest - lowest)
    tone = {"scale": {"domain": [lowest - room, highest], "nice": False}, "axis": {"tickCount": 5}}
    bars = _bars(axis, _y("top", "y", **tone), "#b9c2ce", base=lowest - room)
    bars["transform"] = [{"calculate": f"{lowest - room} + {room / largest_n} * datum.n", "as": "top"}]
    line = {
        "mark": {"type": "line", "color": BLUE, "strokeWidth": 1.3, "point": {"size": 6, "color": BLUE}},
        "encoding": {"x": axis.x("middle"), "y": _y("y", "y", **tone)},
    }
    return _by_topic(axis, {"layer": [bars, line]}, {"axis": {"x": "independent"}})


def density(parameter: str) -> Spec:
    position = {"x": _y("value", parameter, scale={"zero": False}), "y": _y("density", "density")}
    topics = {
        "transform": [{"filter": "isValid(datum.topic)"}],
        "mark": {"type": "line", "interpolate": "monotone", "strokeWidth": 1.6},
        "encoding": position | {"color": {"field": "topic", "type": "nominal", "title": None}},
    }
    pooled = {
        "transform": [{"filter": "!isValid(datum.topic)"}],
        "mark": {"type": "line", "interpolate": "monotone", "strokeWidth": 2.4, "color": "black"},
        "encoding": position,
    }
    return _chart({"width": 640, "height": 220, "layer": [topics, pooled]})


def traces() -> Spec:
    panel = {
        "width": 380,
        "height": 80,
        "mark": {"type": "line", "strokeWidth": 0.7, "opacity": 0.7},
        "encoding": {
            "x": _y("draw", "draw"),
            "y": _y("value", None, scale={"zero": False}, axis={"tickCount": 3}),
            "color": {"field": "chain", "type": "nominal"},
        },
    }
    facet = {
        "row": {"field": "parameter", "type": "nominal", "title": None, "sort": ["mu", "theta", "sigma_eta", "sigma"]},
        "column": {"field": "topic", "type": "nominal", "title": None},
    }
    resolve = {"scale": {"y": "independent"}}
    return _chart({"transform": [{"flatten": ["draw", "value"]}], "facet": facet, "spec": panel, "resolve": resolve})
