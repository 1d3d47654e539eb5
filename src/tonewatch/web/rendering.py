"""A page as HTML, and what its templates are given."""

import json
import zlib
from collections.abc import Mapping
from datetime import date
from typing import Any
from urllib.parse import urlencode

import polars as pl
from fastapi import Request
from fastapi.responses import HTMLResponse
from starlette.datastructures import ImmutableMultiDict

from tonewatch.core.budget import spoken_duration
from tonewatch.model.analysis import anomalies
from tonewatch.report.html import environment
from tonewatch.report.wording import window_label
from tonewatch.stories import framing
from tonewatch.tables.inputs import ALL
from tonewatch.web.changes import MAX_UPLOAD_MB
from tonewatch.web.site import Site

ROWS_A_PAGE = 50
_LONGEST_LINKED_TITLE = 400
_THRESHOLDS = {
    "move_windows": anomalies.MIN_WINDOWS,
    "spike_days": anomalies.MIN_DAYS,
    "ranked_stories": framing.RANKED_STORIES,
    "newsrooms": framing.MIN_NEWSROOMS,
}


def link(path: str, asked: Mapping[str, Any] | None = None, /, **changes: Any) -> str:
    """An address with these parameters, less the empty ones."""
    kept = [pair for pair in ImmutableMultiDict(asked or {}).multi_items() if pair[0] not in (*changes, "change")]
    query = urlencode([(name, value) for name, value in (*kept, *changes.items()) if value], doseq=True)
    return f"{path}?{query}" if query else path


def series_title(topic: str) -> str:
    return "All headlines" if topic == ALL else topic


def window_title(window: date, noun: str) -> str:
    return window_label(window) if noun == "day" else f"the {noun} of {window_label(window)}"


def _story_address(story: int | None, title: str | None) -> str:
    """What follows /story/ or /follow/, so that the page opens under the headline that was clicked."""
    return link(str(story), title=title if len(title or "") <= _LONGEST_LINKED_TITLE else None)


def _with_story_addresses(events: pl.DataFrame) -> pl.DataFrame:
    addresses = [_story_address(story, title) for story, title in events["story", "title"].rows()]
    return events.with_columns(story=pl.Series(addresses, dtype=pl.String))


_GLOBALS = {
    "link": link,
    "spoken_duration": spoken_duration,
    "series_title": series_title,
    "window_title": window_title,
    "story_address": _story_address,
    "with_story_addresses": _with_story_addresses,
    "from_json": json.loads,
    "fingerprint": lambda text: zlib.crc32(text.encode(errors="replace")),
    "per_page": ROWS_A_PAGE,
    "needs": _THRESHOLDS,
    "max_upload_mb": MAX_UPLOAD_MB,
}


def render(request: Request, status: int, /, **context: Any) -> HTMLResponse:
    """The route's own template, whose form stands whatever the `state` of its content."""
    site = Site.of(request)
    change = request.app.state.changes.get(request.query_params.get("change")) if site.may_change else None
    here = {
        "path": request.url.path,
        "asked": change.form if change and change.job.error else request.query_params,
        "site": site,
        "made_change": change,
        "access": getattr(request.state, "access", None),
    }
    name = getattr(request.scope.get("endpoint"), "template", "problem.html")
    return HTMLResponse(environment("tonewatch.web").get_template(name).render(_GLOBALS | here | context), status)
