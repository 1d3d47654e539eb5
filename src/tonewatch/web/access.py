"""The views' access to the store: through the cache, and with a limit on the work that a page may start."""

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

# Seconds of scoring, clustering and refitting for one request.
WORK_SECONDS = 10.0
# Jobs at a time, which bounds the memory.
_AT_ONCE = 4


@dataclass
class _Outcome:
    value: Any = None
    unfinished: bool = False
    note: str | None = None
    too_thin: str | None = None  # more work may mend that, so it must not hide `unfinished`


class SharedStore:
    """What all requests share."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.cache = Cache()
        self._settings = settings
        self._monitor: Monitor | None = None
        self._opening = threading.Lock()
        self._free_jobs = threading.Semaphore(_AT_ONCE)

    def version(self) -> object:
        with self._opening:  # not at the start, since the store may come later
            self._monitor = self._monitor or Monitor(create=False, **self._settings)
        return self._monitor.version()

    def run(self, job: Callable[..., Any], settings: Mapping[str, Any]) -> _Outcome:
        budget = Budget(WORK_SECONDS)
        outcome = _Outcome()
        stages: dict[tuple[type, int], Progress] = {}

        def note(progress: Progress) -> None:
            stages[type(progress), progress.total] = progress

        with self._free_jobs, Monitor(create=False, **{**self._settings, **settings}) as monitor:
            try:
                try:
                    outcome.value = job(monitor, budget=budget, progress=note)
                except ModelError as error:
                    outcome.note = f"Only what was done before is shown. {error}"
                    outcome.value = job(monitor, budget=0)
            except NotEnoughDataError as error:
                outcome.too_thin = str(error)
        outcome.unfinished = not outcome.note and any(stage.done < stage.total for stage in stages.values())
        return outcome

    def close(self) -> None:
        if self._monitor:
            self._monitor.close()


@dataclass
class StoreAccess:
    """One request's results, and how fresh and whole they are."""

    store: SharedStore
    afresh: bool = False
    computed: datetime = field(default_factory=lambda: datetime.now(UTC))
    current: bool = True
    unfinished: bool = False
    notes: list[str] = field(default_factory=list)

    def read(self, key: Hashable, job: Callable[[Monitor], Value], **settings: Any) -> Value:
        return cast("Value", self._get(key, lambda monitor, **_: job(monitor), self.store.version(), settings))

    def work(self, key: Hashable, job: Callable[..., Value], basis: object = None, **settings: Any) -> Value:
        """`job` also takes `budget` and `progress`. It is redone when `basis` changes, or else the store."""
        return cast("Value", self._get(key, job, basis or self.store.version(), settings, afresh=self.afresh))

    def _get(
        self, key: Hashable, job: Callable[..., Any], version: object, settings: Mapping[str, Any], afresh: bool = False
    ) -> Any:
        whole_key = (key, *settings.items())
        result = self.store.cache.get(whole_key, version, lambda: self.store.run(job, settings), afresh=afresh)
        outcome: _Outcome = result.outcome.result()
        self.computed = min(self.computed, result.computed)
        self.current &= result.version == version
        self.unfinished |= outcome.unfinished
        if outcome.note and outcome.note not in self.notes:
            self.notes.append(outcome.note)
        if outcome.too_thin:
            raise NotEnoughDataError(outcome.too_thin)
        return outcome.value


async def _access(request: Request) -> StoreAccess:
    return StoreAccess(request.app.state.store, afresh=request.method == "POST")


Access = Annotated[StoreAccess, Depends(_access)]
