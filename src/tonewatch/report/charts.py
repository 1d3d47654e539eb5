"""Vega-Lite specifications. Each reads the data set named "rows", so the page and the figure files share them.

They are plain dictionaries, since importing Altair takes longer than a fit. The tests validate them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tonewatch.model.readings import Readings

Spec = dict[str, Any]

VEGA_LITE = "6.1"
INK = "#1c2430"
SOFT_INK = "#566070"
BLUE = "#1f62a8"
GREY = "#7b8594"
AMBER = "#b45309"
GREEN = "#00795a"
PURPLE = "#7a3e9d"
_PAPER = "#ffffff"
_GRID = "#eceff3"
_AXIS = "#c5ccd6"
_ALL_VOLUME = "#d3d9e1"
_SCORED_VOLUME = "#8d99a9"
_FIGURE_VOLUME = "#b9c2ce"
# Okabe and Ito's colours, which stay apart for colour-blind readers.
PALETTE = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8a800", "#8c8c8c"]
# What a page puts in each colour's place on a dark screen.
DARK = {
    INK: "#e7ebf0",
    SOFT_INK: "#a7b1bf",
    BLUE: "#6db3f7",
    GREY: "#98a3b3",
    AMBER: "#f2a94e",
    GREEN: "#3fcf9f",
    PURPLE: "#c79be6",
    "white": "transparent",
    _PAPER: "#1b2129",
    _GRID: "#2a323d",
    _AXIS: "#485362",
    _ALL_VOLUME: "#39434f",
    _SCORED_VOLUME: "#74818f",
    _FIGURE_VOLUME: "#485362",
}
_PANEL = {"width": 400, "height": 150}
_CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": {"labelColor": SOFT_INK, "titleColor": SOFT_INK, "titleFontWeight": "normal", "gridColor": _GRID},
    "axisX": {"grid": False, "domainColor": _AXIS, "tickColor": _AXIS},
    "axisY": {"domain": False, "ticks": False, "labelPadding": 6, "minExtent": 38},
    "header": {"labelFontSize": 13, "labelFontWeight": "bold", "labelColor": INK, "labelLimit": 260},
    "legend": {"labelColor": INK, "titleColor": INK, "orient": "top", "columns": 6, "labelLimit": 90},
    "range": {"category": PALETTE},
}
# The tooltip's lines. Those that a series lacks are left out.
_TIP_LINES = {
    "smoothed tone": ("mean", "+.3f"),
    "real time": ("realtime_mean", "+.3f"),
    "real time, lower": ("realtime_lower", "+.3f"),
    "real time, upper": ("realtime_upper", "+.3f"),
    "raw mean": ("y", "+.3f"),
    "attention": ("attention", ".3~%"),
    "attention in real time": ("realtime_attention", ".3~%"),
    "scored volume": ("n", ",.1f"),
    "whole volume": ("volume", ",.0f"),
    "effective outlets": ("effective_outlets", ".1f"),
    "no word matched": ("unmatched_share", ".0%"),
    "outside series": ("outside", ".4~g"),
}
_TIP_TEXTS = {"sources": "source_change", "event": "event"}
# An SI prefix alone would write a half as "500m".
_VOLUME_LABEL = "format(datum.value, datum.value < 1000 ? '~g' : '~s')"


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
        if self.dated:
            ticks = {
                "format": self._date_format,
                "tickCount": min(7, int(self.days)),
                "labelOverlap": True,
                "labelSeparation": 8,
            }
            kind = {"type": "temporal", "scale": {"type": "utc"}}
        else:
            ticks = {"format": "d", "tickMinStep": 1}
            kind = {"type": "quantitative", "scale": {"zero": False, "nice": False}}
        return {"field": field, "title": None, "axis": ticks if labelled else None, **kind}

    @property
    def _date_format(self) -> str:
        if self.days < 200:
            return "%-d %b"
        return "%b %Y" if self.days < 3_000 else "%Y"

    def span(self, *, labelled: bool) -> Spec:
        """The encoding of a bar, which stands a little apart from its neighbours."""
        return {"x": self.x("left", labelled=labelled), "x2": {"field": "right"}}

    def whole_span(self, *, labelled: bool) -> Spec:
        """The encoding of a mark that meets its neighbours, so that no click falls between them."""
        return {"x": self.x("begins", labelled=labelled), "x2": {"field": "ends"}}

    @property
    def transform(self) -> list[Spec]:
        """Points stand in the middle of their window, above its bar."""
        value = "time(toDate(datum.{}))" if self.dated else "datum.{}"
        start = value.format("window")
        end = value.format("end")
        return [
            {"calculate": start, "as": "begins"},
            {"calculate": end, "as": "ends"},
            {"calculate": f"({start} + {end}) / 2", "as": "middle"},
            {"calculate": f"{start} + 0.06 * ({end} - {start})", "as": "left"},
            {"calculate": f"{end} - 0.06 * ({end} - {start})", "as": "right"},
        ]


def _quantity(field: str, title: str | None, **options: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **options}


def _chart(body: Spec) -> Spec:
    schema = f"https://vega.github.io/schema/vega-lite/v{VEGA_LITE[0]}.json"
    return {"$schema": schema, "data": {"name": "rows"}, "config": _CONFIG, "background": "white", **body}


def _where_known(field: str, layer: Spec) -> Spec:
    return {"transform": [{"filter": f"isValid(datum.{field})"}], **layer}


def _band(axis: TimeAxis, lower: Spec, upper: str, colour: str, *, labelled: bool) -> Spec:
    """An area needs two points, so a lone window's band is a bar."""
    is_alone = axis.windows == 1
    x = axis.span(labelled=labelled) if is_alone else {"x": axis.x("middle", labelled=labelled)}
    return {
        "mark": {"type": "rect" if is_alone else "area", "color": colour, "opacity": 0.2},
        "encoding": {**x, "y": lower, "y2": {"field": upper}},
    }


def _line(axis: TimeAxis, y: Spec, colour: str, width: float, *, labelled: bool, **style: Any) -> Spec:
    """A line needs two points, so a lone window's level is a rule."""
    is_alone = axis.windows == 1
    x = axis.span(labelled=labelled) if is_alone else {"x": axis.x("middle", labelled=labelled)}
    mark = {"type": "rule" if is_alone else "line", "color": colour, "strokeWidth": width}
    return {"mark": mark | style, "encoding": {**x, "y": y}}


def _event_numbers(field: str, x: Spec, y: Spec) -> list[Spec]:
    """A ringed number on the line, which a list beside the chart explains."""
    ring = {"type": "point", "size": 230, "fill": _PAPER, "stroke": INK, "strokeWidth": 1, "opacity": 1, "aria": False}
    text = {"type": "text", "color": INK, "fontSize": 10, "fontWeight": "bold", "dy": 0.5}
    offset = {"expr": "17 * (datum.place || 0)"}  # of the numbers that share a window
    ring["xOffset"] = offset
    text["dx"] = offset
    return [
        _where_known(field, {"mark": ring, "encoding": {"x": x, "y": y}}),
        _where_known(field, {"mark": text, "encoding": {"x": x, "y": y, "text": {"field": field}}}),
    ]


def _shading(axis: TimeAxis, test: str, colour: str, opacity: float, *, labelled: bool) -> Spec:
    shown = {"condition": {"test": test, "value": opacity}, "value": 0}
    return {
        "mark": {"type": "rect", "color": colour, "aria": False},
        "encoding": {**axis.whole_span(labelled=labelled), "opacity": shown},
    }


def _tooltip(axis: TimeAxis, name: str, *, labelled: bool = False) -> Spec:
    """A layer that answers the pointer anywhere in a window."""
    lines = [
        "{'window': '' + datum.window + (datum.complete ? '' : ' (unfinished)')}",
        "{'90% band of tone': format(datum.lower, '+.3f') + ' to ' + format(datum.upper, '+.3f')}",
    ]
    for label, (field, style) in _TIP_LINES.items():
        is_shown = f"datum.{field}" if field == "unmatched_share" else f"isValid(datum.{field})"
        lines.append(f"{is_shown} ? {{'{label}': format(datum.{field}, '{style}')}} : {{}}")
    for label, field in _TIP_TEXTS.items():
        lines.append(f"datum.{field} ? {{'{label}': datum.{field}}} : {{}}")
    return {
        "name": name,
        "transform": [{"calculate": f"merge({', '.join(lines)})", "as": "tip"}],
        "params": [{"name": f"is_{name}", "select": {"type": "point", "on": "pointerover", "clear": "pointerout"}}],
        "mark": {"type": "rect", "color": INK, "aria": False},
        "encoding": {
            **axis.whole_span(labelled=labelled),
            "opacity": {"condition": {"param": f"is_{name}", "empty": False, "value": 0.07}, "value": 0},
            "tooltip": {"field": "tip"},
        },
    }


def _tone(field: str) -> Spec:
    return _quantity(field, "tone", scale={"zero": False}, axis={"tickCount": 5})


def _tone_layers(axis: TimeAxis, *, labelled: bool, realtime_band: bool = False) -> list[Spec]:
    x = axis.x("middle", labelled=labelled)
    if realtime_band:
        band = _band(axis, _tone("realtime_lower"), "realtime_upper", AMBER, labelled=labelled)
    else:
        band = _band(axis, _tone("lower"), "upper", BLUE, labelled=labelled)
    off_scale = [
        {"test": "datum.y > datum.shown", "value": "triangle-up"},
        {"test": "datum.y < datum.shown", "value": "triangle-down"},
    ]
    point_size = 26 if axis.windows < 150 else 7
    raw_means = {
        "mark": {"type": "point", "filled": True, "color": GREY, "opacity": 0.7, "size": point_size},
        "encoding": {"x": x, "y": _tone("shown"), "shape": {"condition": off_scale, "value": "circle"}},
    }
    source_changes = {
        "mark": {"type": "point", "shape": "diamond", "filled": True, "color": AMBER, "size": 45, "opacity": 1},
        "encoding": {"x": x, "y": {"value": 0}, "description": {"field": "source_change"}},
    }
    realtime = _line(
        axis, _tone("realtime_mean"), AMBER, 2 if realtime_band else 1.4, labelled=labelled, strokeDash=[4, 2]
    )
    outside = _line(axis, _tone("outside_shown"), GREEN, 1.4, labelled=labelled, strokeDash=[1, 2])
    return [
        _shading(axis, "!datum.complete", AMBER, 0.18, labelled=labelled),
        band,
        _where_known("y", raw_means),
        _line(axis, _tone("mean"), BLUE, 1 if realtime_band else 2, labelled=labelled),
        _where_known("realtime_mean", realtime),
        _where_known("outside_shown", outside),
        _where_known("source_change", source_changes),
    ]


def _attention(field: str) -> Spec:
    return _quantity(field, "attention", scale={"zero": False}, axis={"tickCount": 3, "format": "~%"})


def _attention_layers(axis: TimeAxis, *, realtime_band: bool) -> list[Spec]:
    x = axis.x("middle", labelled=False)
    if realtime_band:
        band = _band(axis, _attention("realtime_attention_lower"), "realtime_attention_upper", AMBER, labelled=False)
    else:
        band = _band(axis, _attention("attention_lower"), "attention_upper", PURPLE, labelled=False)
    realtime = _line(axis, _attention("realtime_attention"), AMBER, 1.4, labelled=False, strokeDash=[4, 2])
    return [
        _shading(axis, "datum.in_attention_event", INK, 0.08, labelled=False),
        band,
        _line(axis, _attention("attention"), PURPLE, 1.6, labelled=False),
        _where_known("realtime_attention", realtime),
        *_event_numbers("attention_event", x, _attention("attention")),
        _tooltip(axis, "over_attention"),
    ]


def _bars(axis: TimeAxis, y: Spec, colour: str, base: float = 0) -> Spec:
    encoding = {**axis.span(labelled=True), "y": y, "y2": {"datum": base}}
    return {"mark": {"type": "rect", "color": colour}, "encoding": encoding}


def topic_card(axis: TimeAxis, *, realtime_band: bool = False) -> Spec:
    """One topic's tone, attention and volume. The page sets the width, and drops attention where there is none."""
    tone = [
        _shading(axis, "datum.in_tone_event", INK, 0.08, labelled=False),
        *_tone_layers(axis, labelled=False, realtime_band=realtime_band),
        *_event_numbers("tone_event", axis.x("middle", labelled=False), _tone("mean")),
        _tooltip(axis, "over_tone"),
    ]
    ticks = {"tickCount": 2, "labelExpr": _VOLUME_LABEL, "grid": False}
    volume = [
        _bars(axis, _quantity("volume", "volume", axis=ticks), _ALL_VOLUME),
        _bars(axis, _quantity("n", "volume", axis=ticks), _SCORED_VOLUME),
        _tooltip(axis, "over_volume", labelled=True),
    ]
    panels = [
        {"height": 150, "layer": tone},
        {"name": "attention", "height": 90, "layer": _attention_layers(axis, realtime_band=realtime_band)},
        {"height": 36, "layer": volume},
    ]
    shared_time = {"scale": {"x": "shared"}}
    return _chart({"transform": axis.transform, "vconcat": panels, "spacing": 14, "resolve": shared_time})


def overlay(
    axis: TimeAxis, names: Sequence[str], *, title: str, unit: str, is_share: bool, notes: Sequence[str]
) -> Spec:
    """Several series' `value` and band on one scale, above lines of notes."""
    x = axis.x("middle")
    ticks = {"tickCount": 6, "format": "~%"} if is_share else {"tickCount": 6}

    def y(field: str) -> Spec:
        return _quantity(field, unit, scale={"zero": is_share}, axis=ticks)

    legend = {"orient": "top", "columns": 4, "labelFontSize": 12, "labelLimit": 200, "symbolOpacity": 1}
    colour = {"field": "topic", "type": "nominal", "title": None, "scale": {"domain": list(names)}, "legend": legend}
    band = _band(axis, y("lower"), "upper", BLUE, labelled=True)
    line = _line(axis, y("value"), BLUE, 2, labelled=True)
    band["mark"]["opacity"] = 0.15
    band["encoding"]["color"] = colour
    line["encoding"]["color"] = colour
    outside = _where_known("outside_shown", _line(axis, y("outside_shown"), INK, 1.4, labelled=True, strokeDash=[1, 2]))
    plot = {
        "title": {"text": title, "anchor": "start", "fontSize": 17, "color": INK, "offset": 10},
        "width": 720,
        "height": 320,
        "layer": [band, line, outside, *_event_numbers("number", x, y("value"))],
    }
    under_title = {"scale": {"color": "independent"}}
    footer = {
        "text": list(notes),
        "orient": "bottom",
        "anchor": "start",
        "fontSize": 11,
        "fontWeight": "normal",
        "lineHeight": 15,
        "color": SOFT_INK,
        "offset": 14,
    }
    return _chart(
        {"transform": axis.transform, "title": footer, "vconcat": [plot], "padding": 16, "resolve": under_title}
    )


def _by_topic(axis: TimeAxis, panel: Spec, resolve: Spec) -> Spec:
    facet = {"field": "topic", "type": "nominal", "title": None}
    return _chart(
        {"transform": axis.transform, "facet": facet, "columns": 2, "spec": _PANEL | panel, "resolve": resolve}
    )


def index_by_topic(axis: TimeAxis) -> Spec:
    layers = _tone_layers(axis, labelled=True)
    return _by_topic(axis, {"layer": layers}, {"scale": {"y": "independent"}, "axis": {"x": "independent"}})


def readings_by_topic(axis: TimeAxis, lowest: float, highest: float, largest_n: float) -> Spec:
    """Bars stand below the lowest reading, on one scale for all topics."""
    room = 0.4 * (highest - lowest)
    ticks = {"tickCount": 5, "labelExpr": f"datum.value < {lowest} ? '' : datum.label"}
    tone = {"scale": {"domain": [lowest - room, highest], "nice": False}, "axis": ticks}
    bars = _bars(axis, _quantity("top", "y", **tone), _FIGURE_VOLUME, base=lowest - room)
    bars["transform"] = [{"calculate": f"{lowest - room} + {room / largest_n} * datum.n", "as": "top"}]
    line = {
        "mark": {"type": "line", "color": BLUE, "strokeWidth": 1.3, "point": {"size": 6, "color": BLUE}},
        "encoding": {"x": axis.x("middle"), "y": _quantity("y", "y", **tone)},
    }
    return _by_topic(axis, {"layer": [bars, line]}, {"axis": {"x": "independent"}})


def density(parameter: str) -> Spec:
    x = _quantity("value", parameter, scale={"zero": False}, axis={"tickCount": 6, "labelSeparation": 8})
    position = {"x": x, "y": _quantity("density", "density")}
    topics = {
        "mark": {"type": "line", "interpolate": "monotone", "strokeWidth": 1.6},
        "encoding": position | {"color": {"field": "topic", "type": "nominal", "title": None}},
    }
    pooled = {
        "transform": [{"filter": "!isValid(datum.topic)"}],
        "mark": {"type": "line", "interpolate": "monotone", "strokeWidth": 3, "color": INK},
        "encoding": position,
    }
    return _chart({"width": 640, "height": 220, "layer": [_where_known("topic", topics), pooled]})


def traces() -> Spec:
    panel = {
        "width": 380,
        "height": 80,
        "mark": {"type": "line", "strokeWidth": 0.7, "opacity": 0.7},
        "encoding": {
            "x": _quantity("draw", "draw"),
            "y": _quantity("value", None, scale={"zero": False}, axis={"tickCount": 3}),
            "color": {"field": "chain", "type": "nominal"},
        },
    }
    transform = [{"calculate": "datum.parameter + ', ' + datum.topic", "as": "panel"}, {"flatten": ["draw", "value"]}]
    facet = {"field": "panel", "type": "nominal", "title": None}
    resolve = {"scale": {"y": "independent"}}
    return _chart({"transform": transform, "facet": facet, "columns": 2, "spec": panel, "resolve": resolve})
