"""The views' way to the store: through the cache, and with a limit on the work that a page may start."""

import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar, cast

from fastapi import Depends, Request

from tonewatch.core.budget import Budget
from tonewatch.core.errors import ModelError, NotEnoughDataError
from tonewatch.core.progress import Progress
from tonewatch.monitor import Monitor
from tonewatch.web.cache import Cache

Value = TypeVar("Value")

# Seconds of scoring and clustering for one request.
WORK_SECONDS = 10.0
# A fit reads the whole store, so this bounds the memory.
_AT_ONCE = 4


@dataclass
class _Done:
    value: Any = None
    unfinished: bool = False
    note: str | None = None
    too_thin: str | None = None  # more work may mend that, so it must not hide `unfinished`


class Desk:
    """What all requests share."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings, self.cache = settings, Cache()
        self._watcher: Monitor | None = None
        self._opening, self._places = threading.Lock(), threading.Semaphore(_AT_ONCE)

    def version(self) -> object:
        with self._opening:  # not at the start, since the store may come later
            self._watcher = self._watcher or Monitor(create=False, **self.settings)
        return self._watcher.version()

    def do(self, job: Callable[..., Any], settings: Mapping[str, Any]) -> _Done:
        """On a store opened anew, so that what it has since been told to remember applies."""
        budget, done, stages = Budget(WORK_SECONDS), _Done(), {}

        def note(progress: Progress) -> None:
            stages[type(progress), progress.total] = progress.done < progress.total

        with self._places, Monitor(create=False, **{**self.settings, **settings}) as monitor:
            try:
                try:
                    done.value = job(monitor, budget=budget, progress=note)
                except ModelError as error:
                    done.note = f"Only what was done before is shown. {error}"
                    done.value = job(monitor, budget=0)
            except NotEnoughDataError as error:
                done.too_thin = str(error)
        done.unfinished = any(stages.values()) and not done.note
        return done

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()


@dataclass
class Visit:
    """One request's results, and how fresh and whole they are."""

    desk: Desk
    afresh: bool = False
    computed: datetime = field(default_factory=lambda: datetime.now(UTC))
    current: bool = True
    unfinished: bool = False
    notes: list[str] = field(default_factory=list)

    def read(self, key: Hashable, job: Callable[[Monitor], Value], **settings: Any) -> Value:
        return cast("Value", self._get(key, lambda monitor, **_: job(monitor), None, settings, False))

    def work(self, key: Hashable, job: Callable[..., Value], basis: object = None, **settings: Any) -> Value:
        """`job` also takes `budget` and `progress`. It is redone when `basis` changes, or else the store."""
        return cast("Value", self._get(key, job, basis, settings, self.afresh))

    def _get(
        self, key: Hashable, job: Callable[..., Any], basis: object, settings: Mapping[str, Any], afresh: bool
    ) -> Any:
        version = basis or self.desk.version()
        result = self.desk.cache.get(
            (key, *settings.items()), version, lambda: self.desk.do(job, settings), afresh=afresh
        )
        done: _Done = result.outcome.result()
        self.computed, self.current = min(self.computed, result.computed), self.current and result.version == version
        self.unfinished |= done.unfinished
        if done.note and done.note not in self.notes:
            self.notes.append(done.note)
        if done.too_thin:
            raise NotEnoughDataError(done.too_thin)
        return done.value


async def _visit(request: Request) -> Visit:
    return Visit(request.app.state.desk, afresh=request.method == "POST")


ThisVisit = Annotated[Visit, Depends(_visit)]
