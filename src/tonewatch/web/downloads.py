"""A view's tables and charts as files."""

import io
import re
import tempfile
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import polars as pl
from fastapi import Response

from tonewatch.core.errors import InputError
from tonewatch.report.charts import INK, SOFT_INK, Spec
from tonewatch.report.figures import svg_of, write_picture
from tonewatch.tables.write import write_csv

_MEDIA_TYPES = {"csv": "text/csv", "png": "image/png", "svg": "image/svg+xml", "pdf": "application/pdf"}
_WIDTH = 720
_LINE_LENGTH = 135


class Chart(NamedTuple):
    """A picture stands alone, so it has a `title` and `notes` that the page gives beside the chart."""

    title: str
    spec: Spec
    rows: pl.DataFrame  # that are drawn
    numbers: pl.DataFrame  # that are downloaded
    notes: Sequence[str] = ()

    def svg(self) -> str:
        lines = [line for note in self.notes for line in textwrap.wrap(note, _LINE_LENGTH)]
        heading = {"text": self.title, "anchor": "start", "fontSize": 17, "color": INK, "offset": 14}
        notes = {"subtitle": lines, "subtitleColor": SOFT_INK, "subtitleFontSize": 11, "subtitleLineHeight": 15}
        spec: Spec = self.spec | {"title": heading | notes, "padding": 16}
        if "vconcat" in spec:  # whose width a page sets
            spec["vconcat"] = [panel | {"width": _WIDTH} for panel in spec["vconcat"]]
        return svg_of(spec, self.rows)


def table_file(view: str, tables: Mapping[str, pl.DataFrame], table: str) -> Response:
    if table not in tables:
        raise InputError(f"This view's tables are {', '.join(tables)}.")
    return _attachment(_csv(tables[table]), view, table, "csv")


def chart_file(view: str, charts: Mapping[str, Chart], name: str, form: str) -> Response:
    """Without a name, of the view's first chart."""
    name = name or next(iter(charts), "")
    if name not in charts:
        raise InputError(f"This view's charts are {', '.join(charts)}." if charts else "This view has no chart.")
    chart = charts[name]
    if form == "csv":
        return _attachment(_csv(chart.numbers), view, name, form)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"chart.{form}")
        write_picture(chart.svg(), path)
        return _attachment(path.read_bytes(), view, name, form)


def _csv(rows: pl.DataFrame) -> bytes:
    file = io.BytesIO()
    write_csv(rows, file)
    return file.getvalue()


def _attachment(content: bytes, view: str, part: str, form: str) -> Response:
    name = re.sub(r"\W+", "-", "-".join(dict.fromkeys(("tonewatch", view, part)))) + f".{form}"
    saved_as = f'filename="{name}"' if name.isascii() else f"filename*=UTF-8''{quote(name)}"
    return Response(content, media_type=_MEDIA_TYPES[form], headers={"Content-Disposition": f"attachment; {saved_as}"})
