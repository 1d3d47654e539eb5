"""What every page is made with: the templates' environment, its filters, and the chart library."""

import json
import re
from contextlib import suppress
from functools import cache
from importlib.metadata import version

import jinja2
import platformdirs
import polars as pl
from markupsafe import Markup, escape

import tonewatch
from tonewatch.report import charts, columns, numbers, wording
from tonewatch.report.direction import isolated, with_runs_isolated
from tonewatch.tables.write import replacing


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
    if is_web:
        return Markup('<a href="{}" rel="noreferrer">{}</a>').format(url, isolated(title or url or ""))
    return escape(isolated(title or "(no headline)"))


def _with_code(message: str) -> Markup:
    """A message's `commands`, set as code."""
    escaped = str(escape(with_runs_isolated(message)))  # as Markup, it would escape the tags that are put into it
    return Markup(re.sub(r"`([^`]*)`", r"<code>\1</code>", escaped))


@cache
def environment(*packages: str) -> jinja2.Environment:
    """With the report's templates, after those of any other packages."""
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (*packages, "tonewatch.report")])
    made = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.filters |= {
        "script_json": _script_json,
        "signed": wording.signed,
        "percent": numbers.percent,
        "share": numbers.share,
        "day": wording.window_label,
        "cell": columns.cell,
        "heading": columns.heading,
        "isolated": with_runs_isolated,
        "link": _link,
        "with_code": _with_code,
        "minute": "{:%Y-%m-%d %H:%M}".format,
        "twice": lambda value: (value, value),
        "commas": "{:,}".format,
    }
    made.globals |= {
        "version": tonewatch.__version__,
        "dark": charts.DARK,
    }
    return made
