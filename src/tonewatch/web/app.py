"""The dashboard's application."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

import tonewatch
from tonewatch.core.errors import InputError, TonewatchError
from tonewatch.report.html import environment, vega_bundle
from tonewatch.web import method_view, news_views, tone_views
from tonewatch.web.access import SharedStore, StoreAccess
from tonewatch.web.guard import Guard
from tonewatch.web.index import Choice
from tonewatch.web.pages import render


def create_app(token: str | None = None, **settings: Any) -> FastAPI:
    """Keyword arguments are `Monitor`'s. Without a token, only requests addressed to localhost are answered."""
    # FastAPI's own documentation pages load their scripts from a CDN.
    app = FastAPI(title="Tonewatch", version=tonewatch.__version__, docs_url=None, redoc_url=None, lifespan=_lifespan)
    app.state.store = SharedStore(settings)
    app.middleware("http")(Guard(token))
    for views in (tone_views, news_views, method_view):
        app.include_router(views.router)
    for kind in (TonewatchError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _problem)
    app.add_api_route("/static/{name}", _static, include_in_schema=False)
    app.add_api_route("/api/openapi.json", lambda: app.openapi(), include_in_schema=False)
    app.add_api_route("/api/", lambda: _contents(app), include_in_schema=False)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    def warm_up() -> None:
        with suppress(TonewatchError):  # the first page will say what is wrong
            Choice().index(StoreAccess(app.state.store))
        vega_bundle()

    threading.Thread(target=warm_up, daemon=True).start()
    yield
    app.state.store.close()


def _contents(app: FastAPI) -> dict[str, str]:
    views = {path: methods["get"]["description"] for path, methods in app.openapi()["paths"].items()}
    return views | {"/api/openapi.json": "Each view's parameters and tables."}


def _static(name: Literal["vega.js", "report.js", "dashboard.css", "icon.svg"]) -> Response:
    text = vega_bundle() if name == "vega.js" else environment("tonewatch.web").get_template(name).render()
    kind = {"js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}[name.partition(".")[2]]
    return Response(text, media_type=kind, headers={"Cache-Control": "private, max-age=3600"})


def _problem(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        status = 422
        message = " ".join(f"{item['loc'][-1]}: {item['msg']}." for item in error.errors())
    elif isinstance(error, HTTPException):
        status = error.status_code
        message = f"{error.detail}."
    else:
        status = 400 if isinstance(error, InputError) else 503
        message = str(error)
    if request.url.path.startswith("/api/"):
        return JSONResponse({"detail": message}, status)
    return render(request, "problem.html", status, message=message, access=None)
