"""Changes that a page asks for. Each runs in the background, and the page that it came from shows how it went."""

import secrets
import tempfile
import threading
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.datastructures import QueryParams

from tonewatch.core.errors import TonewatchError
from tonewatch.monitor import Monitor
from tonewatch.web import actions
from tonewatch.web.access import PATIENCE_SECONDS
from tonewatch.web.cache import Job

router = APIRouter(include_in_schema=False)

MAX_UPLOAD_MB = 200
_MAX_FORM_BYTES = 2**20
_LONGEST_FILE_NAME = 200  # in bytes
_KEPT = 100


@dataclass
class Change:
    form: QueryParams
    job: Job  # whose value is the lines that say what was done

    @property
    def problem(self) -> str:
        error = self.job.error
        return str(error) if isinstance(error, TonewatchError | OSError) else f"{type(error).__name__}: {error}"


class Changes:
    """The latest ones, each under a key that only its maker learns."""

    def __init__(self) -> None:
        self._made: OrderedDict[str, Change] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: str | None) -> Change | None:
        return self._made.get(key or "")

    def make(self, form: QueryParams, action: Callable[[], list[str]]) -> str:
        key = secrets.token_urlsafe(9)
        job = Job()
        with self._lock:
            self._made[key] = Change(form, job)
            if len(self._made) > _KEPT:
                self._made.popitem(last=False)
        job.start(lambda _: action())
        job.done.wait(PATIENCE_SECONDS)
        return key


@router.post("/change/collect")
def start_collecting(request: Request) -> Response:
    request.app.state.guard.check_change(request)
    Monitor(**request.app.state.store.flags).close()  # starts the store
    request.app.state.collector.start()
    return RedirectResponse("/", 303)


@router.post("/change/upload")
async def upload(request: Request) -> Response:
    """The body is the file, and the query holds the rest of the form. The reply says which page comes next."""
    request.app.state.guard.check_change(request)
    form = request.query_params
    too_large = f"An upload may have {MAX_UPLOAD_MB} MB. Add a larger file with `tonewatch add FILE`."
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="tonewatch-"))
        copy = Path(folder, _file_name(form.get("file", "")))
        with copy.open("wb") as file:
            async for chunk in _body(request, MAX_UPLOAD_MB * 10**6, too_large):
                file.write(chunk)
        cleanup = stack.pop_all()

    def add_file() -> list[str]:
        with cleanup:
            return _act(request, lambda monitor: actions.add_file(monitor, form, copy), wakes=True)

    key = await run_in_threadpool(request.app.state.changes.make, form, add_file)
    return JSONResponse({"next": f"/sources?change={key}"})


@router.post("/change/{name}")
async def change(request: Request, name: str) -> Response:
    request.app.state.guard.check_change(request)
    if name not in actions.ACTIONS:
        raise HTTPException(404)
    action = actions.ACTIONS[name]
    form = QueryParams(b"".join([chunk async for chunk in _body(request, _MAX_FORM_BYTES, "The form is too large.")]))

    def act() -> list[str]:
        return _act(request, lambda monitor: action.do(monitor, form), wakes=action.wakes)

    key = await run_in_threadpool(request.app.state.changes.make, form, act)
    return RedirectResponse(f"{action.page}?change={key}", 303)


def _act(request: Request, do: Callable[[Monitor], list[str]], *, wakes: bool) -> list[str]:
    state = request.app.state
    with Monitor(**state.store.flags) as monitor:
        lines = do(monitor)
    if wakes and state.collector:
        state.collector.wake()
    return lines


async def _body(request: Request, limit: int, too_large: str) -> AsyncIterator[bytes]:
    if int(request.headers.get("content-length", 0)) > limit:
        raise HTTPException(413, too_large)
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > limit:
            raise HTTPException(413, too_large)
        yield chunk


def _file_name(given: str) -> str:
    """Without any folder, in either kind of slash."""
    name = PureWindowsPath(given).name
    if not name.strip(". ") or not name.isprintable() or len(name.encode()) > _LONGEST_FILE_NAME:
        raise HTTPException(400, "The file needs a short, printable name.")
    return name
