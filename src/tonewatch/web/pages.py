"""From one view to its forms: a page, JSON under /api/, a CSV file for each table and a picture of each chart."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, Literal

import polars as pl
from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field, create_model

from tonewatch.core.errors import NoStoreError, NotEnoughDataError
from tonewatch.tables.write import to_json
from tonewatch.web.access import Access, Pending
from tonewatch.web.downloads import Chart, chart_file, table_file
from tonewatch.web.rendering import link, render

Day = Annotated[str, Query(description="A day, such as 2024-01-31.", max_length=40)]
Name = Annotated[str, Query(max_length=200)]


@dataclass
class Page:
    """`tables` are its data, whole; `context` is what else its template needs."""

    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    context: dict[str, Any] = field(default_factory=dict)
    charts: dict[str, Chart] = field(default_factory=dict)
    state: Literal["ready", "pending", "too early"] = "ready"


class Reply(BaseModel):
    computed: datetime = Field(description="When the oldest part was read from the store.")
    current: bool = Field(description="False if the store changed while this was being made.")
    unfinished: bool = Field(description="More could be scored or clustered. A POST to this address does some.")
    notes: list[str] = Field(description="What a reader must know, such as why the tables are empty.")


View = Callable[..., Page]


def view(router: APIRouter, path: str, *tables: str) -> Callable[[View], View]:
    """Registers a function of an `access` and its query parameters, which returns a `Page` with these tables.

    The template has the function's name.
    """

    def register(function: View) -> View:
        name = function.__name__
        empty_tables = dict.fromkeys(tables, pl.DataFrame())
        api_path = f"/api{path}" if path != "/" else f"/api/{name}"

        @functools.wraps(function)
        def page_so_far(access: Access, **parameters: Any) -> Page:
            try:
                found = function(access, **parameters)
            except Pending:
                found = Page(state="pending")
            except NoStoreError:
                access.notes.append("There is no store yet.")
                found = Page(state="too early")
            except NotEnoughDataError as reason:
                access.notes.append(str(reason))
                found = Page(state="too early")
            found.tables = empty_tables | found.tables
            return found

        def page(
            request: Request,
            access: Access,
            found: Annotated[Page, Depends(page_so_far)],
            page: Annotated[int, Query(ge=1, le=10**6)] = 1,
        ) -> Response:
            if request.method == "POST":
                return RedirectResponse(link(request.url.path, request.query_params), 303)
            downloads = [table for table, rows in found.tables.items() if len(rows)]
            api = api_path.format(**request.path_params)
            context = {"state": found.state, "page": page, "api": api, "downloads": downloads}
            return render(request, 200, **context, **found.tables, **found.context)

        def data(
            access: Access,
            found: Annotated[Page, Depends(page_so_far)],
            form: Annotated[Literal["json", "csv", "png", "svg", "pdf"], Query(alias="format")] = "json",
            table: Annotated[str, Query(description=f"For CSV: {', '.join(tables)}.")] = tables[0],
            chart: Annotated[str, Query(description="For a picture, or for CSV in place of a table.")] = "",
        ) -> Response:
            if form == "json":
                about = Reply.model_validate(access, from_attributes=True).model_dump(mode="json")
                return Response(to_json(about | found.tables), media_type="application/json")
            if form == "csv" and not chart:
                return table_file(name, found.tables, table)
            return chart_file(name, found.charts, chart, form)

        page.template = f"{name}.html"  # type: ignore[attr-defined]
        fields: dict[str, Any] = dict.fromkeys(tables, list[dict[str, Any]])
        reply = create_model(name.title(), __base__=Reply, **fields)
        router.add_api_route(path, page, methods=["GET", "POST"], include_in_schema=False)
        router.add_api_route(api_path, data, methods=["POST"], include_in_schema=False)
        router.add_api_route(
            api_path, data, name=name, operation_id=name, description=function.__doc__, response_model=reply
        )
        return function

    return register
