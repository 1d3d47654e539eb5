"""The self-contained HTML report."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

import jinja2
import platformdirs
import polars as pl
from markupsafe import Markup, escape

import tonewatch
from tonewatch.model.fit import Fit
from tonewatch.report import charts, wording
from tonewatch.report.figures import Figure, series_rows
from tonewatch.report.provenance import Provenance
from tonewatch.scoring.questions import READY_MADE, TONE_WORDS
from tonewatch.tables.write import replacing


class Table(NamedTuple):
    name: str
    caption: str
    rows: pl.DataFrame


def render(
    fit: Fit, provenance: Provenance, figures: Sequence[Figure], tables: Sequence[Table], notes: Sequence[str]
) -> str:
    windows = fit.readings.windows["window"]
    return _template().render(
        fit=fit,
        provenance=provenance,
        period=f"{wording.window_label(windows[0])} to {wording.window_label(fit.readings.last_day)}",
        headline=wording.headline(fit),
        coverage=wording.coverage(provenance),
        cautions=[*wording.cautions(fit), *notes],
        summaries=wording.topic_summaries(fit),
        figures=figures,
        tables=tables,
        card=charts.topic_card(charts.TimeAxis.of(fit.readings)),
        series=series_rows(fit, provenance.outside),
        companions=[
            (other, summary, series_rows(other.fit, provenance.outside))
            for other in provenance.companions
            for summary in wording.topic_summaries(other.fit)
        ],
        changes=wording.latest_changes(fit, provenance),
        tracking=list(map(wording.tracking_sentence, wording.tracking(fit, provenance).to_dicts())),
        vega=Markup(vega_bundle()),
        version=tonewatch.__version__,
        now=datetime.now(UTC),
        ready_made=READY_MADE,
        tone_words=" / ".join(TONE_WORDS),
    )


@cache
def vega_bundle() -> str:
    """The chart library as one script. Bundling takes a second, so the result is kept in the user's cache."""
    path = platformdirs.user_cache_path("tonewatch") / f"vega-{version('vl-convert-python')}-{charts.VEGA_LITE}.js"
    with suppress(OSError):
        return path.read_text("utf-8")
    import vl_convert

    bundle = vl_convert.javascript_bundle(vl_version=charts.VEGA_LITE)  # type: ignore[call-arg]
    with suppress(OSError), replacing(path) as file:
        file.write(bundle.encode())
    return bundle


def _script_json(value: object) -> Markup:
    """JSON that cannot end the script element that holds it."""
    text = value.write_json() if isinstance(value, pl.DataFrame) else json.dumps(value)
    return Markup(text.replace("<", "\\u003c"))


def _link(title: str | None, url: str | None) -> Markup:
    """A headline, linked only if its address is a web page's."""
    is_web = re.match(r"https?://", url or "", re.IGNORECASE)
    return (
        Markup('<a href="{}" rel="noreferrer">{}</a>').format(url, title)
        if is_web
        else escape(title or "(no headline)")
    )


def _cell(value: object) -> str:
    if isinstance(value, float):
        return (f"{value:,.1f}" if abs(value) >= 100 else f"{value:.4g}").replace("-", "\u2212")
    return "" if value is None else str(value)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tonewatch.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "script_json": _script_json,
        "signed": wording.signed,
        "cell": _cell,
        "link": _link,
        "commas": "{:,}".format,
    }
    return environment.get_template("report.html")
