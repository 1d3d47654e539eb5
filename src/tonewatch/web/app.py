"""The dashboard's application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

import tonewatch
from tonewatch.core.budget import Budget
from tonewatch.core.errors import InputError, StoreError, TonewatchError
from tonewatch.pipeline.publish.collector import Collector
from tonewatch.report.html import environment, vega_bundle
from tonewatch.web import changes, compare_view, method_view, move_view, news_views, setup_views, tone_views
from tonewatch.web.access import Pending, SharedStore, StoreAccess
from tonewatch.web.guard import Guard
from tonewatch.web.index import Choice
from tonewatch.web.rendering import render

# Loading the sampler holds up every other thread.
_WARM_UP_SECONDS = 5


def create_app(
    guard: Guard | None = None, collector: Collector | None = None, *, watch: bool = False, **settings: Any
) -> FastAPI:
    """Other keyword arguments are `Monitor`'s. The collector starts with the server if `watch`, or else from a page."""
    # FastAPI's own documentation pages load their scripts from a CDN.
    lifespan = partial(_lifespan, watch=watch)
    app = FastAPI(title="Tonewatch", version=tonewatch.__version__, docs_url=None, redoc_url=None, lifespan=lifespan)
    app.state.guard = guard or Guard()
    app.state.store = SharedStore(settings, is_public=app.state.guard.read_only)
    app.state.collector = collector
    app.state.changes = changes.Changes()
    app.middleware("http")(app.state.guard)
    for routes in (tone_views, move_view, compare_view, news_views, setup_views, method_view, changes):
        app.include_router(routes.router)
    for kind in (TonewatchError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _problem)
    app.add_api_route("/static/{name}", _static, include_in_schema=False)
    app.add_api_route("/api/openapi.json", lambda: app.openapi(), include_in_schema=False)
    app.add_api_route("/api/", lambda: _contents(app), include_in_schema=False)
    return app


def warm_up(app: FastAPI) -> None:
    """Do before the first request what would hold it up, and begin the overview."""
    vega_bundle()
    templates = environment("tonewatch.web")
    for name in templates.list_templates():
        templates.get_template(name)
    access = StoreAccess(app.state.store, Budget(_WARM_UP_SECONDS))
    with suppress(TonewatchError, Pending):  # the first page will say what is wrong
        Choice().index(access)  # without one, the overview would load a model
        tone_views.overview(access, Choice())


@asynccontextmanager
async def _lifespan(app: FastAPI, *, watch: bool) -> AsyncIterator[None]:
    collector = app.state.collector
    if watch:
        collector.start()
    yield
    if collector:
        collector.stop()
    app.state.store.close()


def _contents(app: FastAPI) -> dict[str, str]:
    views = {path: methods["get"]["description"] for path, methods in app.openapi()["paths"].items()}
    return views | {"/api/openapi.json": "Each view's parameters and tables."}


def _static(name: Literal["vega.js", "report.js", "dashboard.js", "dashboard.css", "icon.svg"]) -> Response:
    text = vega_bundle() if name == "vega.js" else environment("tonewatch.web").get_template(name).render()
    kind = {"js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}[name.partition(".")[2]]
    return Response(text, media_type=kind, headers={"Cache-Control": "private, max-age=3600"})


def _problem(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        status = 422
        message = " ".join(f"{item['loc'][-1]}: {item['msg']}." for item in error.errors())
    elif isinstance(error, HTTPException):
        status = error.status_code
        message = f"{error.detail.removesuffix('.')}."
    elif isinstance(error, StoreError) and request.app.state.guard.read_only:  # its message names the store's place
        status = 503
        message = "The store cannot be read just now."
    else:
        status = 400 if isinstance(error, InputError) else 503
        message = str(error)
    if request.url.path.startswith(("/api/", "/change/upload")):
        return JSONResponse({"detail": message}, status)
    return render(request, status, state="problem", problem=message)
