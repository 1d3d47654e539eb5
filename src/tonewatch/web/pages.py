"""From one view to its three forms: a page, JSON under /api/, and a CSV file for each table."""

import functools
import io
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlencode

import polars as pl
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel, Field, create_model

from tonewatch.core.errors import InputError, NoStoreError, NotEnoughDataError
from tonewatch.model.analysis import anomalies
from tonewatch.report.html import environment
from tonewatch.stories import framing
from tonewatch.tables.write import to_json, write_csv
from tonewatch.web.access import Access

ROWS_A_PAGE = 50
Day = Annotated[str, Query(description="A day, such as 2024-01-31.", max_length=40)]
Name = Annotated[str, Query(max_length=200)]
_THRESHOLDS = {
    "move_windows": anomalies.MIN_WINDOWS,
    "spike_days": anomalies.MIN_DAYS,
    "ranked_stories": framing.RANKED_STORIES,
    "newsrooms": framing.MIN_NEWSROOMS,
}


class Page(NamedTuple):
    """`tables` are its data, whole; `context` is what else its template needs."""

    template: str
    tables: dict[str, pl.DataFrame]
    context: dict[str, Any]


class Reply(BaseModel):
    computed: datetime = Field(description="When the oldest part was read from the store.")
    current: bool = Field(description="False if the store has changed since. A refresh follows by itself.")
    unfinished: bool = Field(description="More could be scored or clustered. A POST to this address does some.")
    notes: list[str] = Field(description="What a reader must know, such as why the tables are empty.")


View = Callable[..., Page]


def link(path: str, *given: Any, **changes: Any) -> str:
    """An address with these parameters, less the empty ones."""
    query = urlencode({name: value for name, value in dict(*given, **changes).items() if value})
    return f"{path}?{query}" if query else path


def render(request: Request, template: str, status: int, /, **context: Any) -> HTMLResponse:
    page = environment("tonewatch.web").get_template(template)
    here = {"path": request.url.path, "asked": dict(request.query_params), "link": link, "per_page": ROWS_A_PAGE}
    return HTMLResponse(page.render(**here, needs=_THRESHOLDS, **context), status)


def view(router: APIRouter, path: str, *tables: str) -> Callable[[View], View]:
    """Registers a function of a `access` and its query parameters, which returns a `Page` with these tables."""

    def register(function: View) -> View:
        name = function.__name__
        empty_tables = dict.fromkeys(tables, pl.DataFrame())
        api_path = f"/api{path}" if path != "/" else f"/api/{name}"

        @functools.wraps(function)
        def page_or_waiting(access: Access, **parameters: Any) -> Page:
            try:
                found = function(access, **parameters)
            except (NoStoreError, NotEnoughDataError) as reason:
                access.notes.append(str(reason))
                found = Page("waiting.html", {}, {})
            return found._replace(tables=empty_tables | found.tables)

        def page(
            request: Request,
            access: Access,
            found: Annotated[Page, Depends(page_or_waiting)],
            page: Annotated[int, Query(ge=1, le=10**6)] = 1,
        ) -> Response:
            if request.method == "POST":
                return RedirectResponse(link(request.url.path, request.query_params), 303)
            downloads = [table for table, rows in found.tables.items() if len(rows)]
            api = api_path.format(**request.path_params)
            context = {"access": access, "page": page, "api": api, "downloads": downloads}
            return render(request, found.template, 200, **context, **found.tables, **found.context)

        def data(
            access: Access,
            found: Annotated[Page, Depends(page_or_waiting)],
            form: Annotated[Literal["json", "csv"], Query(alias="format")] = "json",
            table: Annotated[str, Query(description=f"For CSV: {', '.join(tables)}.")] = tables[0],
        ) -> Response:
            if form == "csv":
                return _csv(name, table, found)
            about = Reply.model_validate(access, from_attributes=True).model_dump(mode="json")
            return Response(to_json(about | found.tables), media_type="application/json")

        fields: dict[str, Any] = dict.fromkeys(tables, list[dict[str, Any]])
        reply = create_model(name.title(), __base__=Reply, **fields)
        router.add_api_route(path, page, methods=["GET", "POST"], include_in_schema=False)
        router.add_api_route(api_path, data, methods=["POST"], include_in_schema=False)
        router.add_api_route(
            api_path, data, name=name, operation_id=name, description=function.__doc__, response_model=reply
        )
        return function

    return register


def _csv(name: str, table: str, found: Page) -> Response:
    if table not in found.tables:
        raise InputError(f"This view's tables are {', '.join(found.tables)}.")
    file = io.BytesIO()
    write_csv(found.tables[table], file)
    saved_as = "-".join(dict.fromkeys(("tonewatch", name, table)))
    headers = {"Content-Disposition": f'attachment; filename="{saved_as}.csv"'}
    return Response(file.getvalue(), media_type="text/csv", headers=headers)
