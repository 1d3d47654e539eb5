"""The views' access to the store. Whatever may be slow runs in the background, and a page waits only a moment."""

import math
import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, cast

from fastapi import Depends, Request

from tonewatch.core.budget import Budget
from tonewatch.core.errors import InputError, ModelError
from tonewatch.core.progress import Progress
from tonewatch.monitor import Monitor
from tonewatch.web.cache import Cache, Job

PATIENCE_SECONDS = 0.25
# Of scoring, clustering and refitting. Each further round is twice as long, so even a slow start gets somewhere.
WORK_SECONDS = 10.0
LONGEST_WORK_SECONDS = 80.0
# The clock and tonewatch.toml change results too, so nothing is current for ever. A failure may pass.
LIFE_SECONDS = 300.0
FAILURE_LIFE_SECONDS = 5.0
# While the store keeps changing, a page's result rests ever longer, up to this many times its cost.
_MOST_COSTS_AT_REST = 10
_LONGEST_REST_SECONDS = 60.0
_CALM_SECONDS = 60.0  # after its rest, when the next change is met at once again
_AT_ONCE = 3  # of reading jobs, and of working ones, which bounds the memory
_MOST_QUEUED = 24


class Pending(Exception):
    """There is no result yet. It is being made."""


class SharedStore:
    """What all requests share."""

    def __init__(self, flags: Mapping[str, Any], *, is_public: bool = False) -> None:
        self.flags = flags
        self.is_public = is_public
        self.cache = Cache()
        self._monitor: Monitor | None = None
        self._opening = threading.Lock()
        self._free_readers = threading.Semaphore(_AT_ONCE)
        self._free_workers = threading.Semaphore(_AT_ONCE)

    def monitor(self) -> Monitor:
        """For what takes no time to read."""
        with self._opening:  # not at the start, since the store may come later
            self._monitor = self._monitor or Monitor(create=False, **self.flags)
        self._monitor.version()  # follows a file that has been replaced
        return self._monitor

    def read[Value](self, compute: Callable[[Monitor], Value], settings: Mapping[str, Any], _: Job) -> Value:
        with self._free_readers, Monitor(create=False, **{**self.flags, **settings}) as monitor:
            return compute(monitor)

    def work[Value](self, compute: Callable[..., Value], settings: Mapping[str, Any], job: Job) -> Value:
        stages: dict[tuple[type, int], int] = {}

        def note(progress: Progress) -> None:
            stages[type(progress), progress.total] = progress.total - progress.done
            job.progress = progress
            job.left = sum(stages.values())

        with self._free_workers, Monitor(create=False, **{**self.flags, **settings}) as monitor:
            try:
                return compute(monitor, budget=Budget(job.seconds), progress=note)
            except ModelError as error:
                job.note = f"Only what was done before is shown. {'A model is missing.' if self.is_public else error}"
                job.left = 0
                return compute(monitor, budget=0)

    def close(self) -> None:
        if self._monitor:
            self._monitor.close()


@dataclass
class StoreAccess:
    """One request's results, and how fresh and whole they are."""

    store: SharedStore
    patience: Budget = field(default_factory=lambda: Budget(PATIENCE_SECONDS))
    goes_on: bool = True  # with work that an earlier round left

    computed: datetime = field(default_factory=lambda: datetime.now(UTC))
    current: bool = True
    unfinished: bool = False
    is_working: bool = False  # on something that the page lacks
    progress: Progress | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def monitor(self) -> Monitor:
        return self.store.monitor()

    def read[Value](
        self, key: Hashable, compute: Callable[[Monitor], Value], basis: object = None, **settings: Any
    ) -> Value:
        """It is redone when `basis` changes, or else the store. Raises `Pending` until there is a first result."""
        return cast("Value", self._get(key, lambda job: self.store.read(compute, settings, job), basis, settings))

    def work[Value](self, key: Hashable, compute: Callable[..., Value], basis: object = None, **settings: Any) -> Value:
        """As `read`, where `compute` also takes `budget` and `progress`."""
        return cast("Value", self._get(key, lambda job: self.store.work(compute, settings, job), basis, settings))

    def _get(self, key: Hashable, compute: Callable[[Job], object], basis: object, settings: Mapping[str, Any]) -> Any:
        cache = self.store.cache
        key = (key, *settings.items())
        version = basis or self.monitor.version()
        result = cache.last(key)
        running = cache.running(key)
        if result is None or self._is_due(result, version, math.inf if basis else LIFE_SECONDS):
            job = self._job_after(result, version)
            running = cache.start(key, job, compute, _MOST_QUEUED if self.patience.limited else math.inf)
            if running and running.done.wait(self._seconds_to_wait(result, job)):
                result = running

        if result is None or (result.left and not _has_stalled(result)):
            self.is_working = True
            self.progress = (running and running.progress) or (result and result.progress) or self.progress
        if result is None:
            raise Pending
        self.computed = min(self.computed, result.began)
        self.current &= result.version == version
        self.unfinished |= result.left > 0
        if result.note and result.note not in self.notes:
            self.notes.append(result.note)
        if result.error:
            raise result.error
        return result.value

    def _seconds_to_wait(self, last: Job | None, job: Job) -> float | None:
        """A page that has something to show waits only for the first refresh after a calm, and if that is quick."""
        if not self.patience.limited:
            return None
        if last and (job.refreshes > 1 or last.cost > self.patience.left):
            return 0.0
        return max(0.0, self.patience.left)

    def _is_due(self, last: Job, version: object, life: float) -> bool:
        if last.left and self.goes_on and not _has_stalled(last):
            return True
        may_pass = last.error is not None and not isinstance(last.error, InputError)
        is_outdated = last.version != version or last.age > (FAILURE_LIFE_SECONDS if may_pass else life)
        return is_outdated and (not self.patience.limited or last.age >= _rest(last))

    def _job_after(self, last: Job | None, version: object) -> Job:
        job = Job(version, WORK_SECONDS)
        if last:
            job.left_before = last.left
        if last and not last.left:  # a further round of work is no refresh
            job.refreshes = 1 + (last.refreshes if last.age < _rest(last) + _CALM_SECONDS else 0)
        if last and last.left and self.patience.limited:
            job.seconds = min(max(2 * last.seconds, WORK_SECONDS), LONGEST_WORK_SECONDS)
        return job


def _rest(job: Job) -> float:
    return min(min(3 * job.refreshes, _MOST_COSTS_AT_REST) * job.cost, _LONGEST_REST_SECONDS)


def _has_stalled(job: Job) -> bool:
    """As on a read-only store, which keeps nothing from one round to the next."""
    return job.seconds >= LONGEST_WORK_SECONDS and job.left >= job.left_before


async def _access(request: Request) -> StoreAccess:
    store = request.app.state.store
    if request.url.path.startswith("/api/"):  # a script cannot watch a page fill in, so it gets the whole answer
        return StoreAccess(store, Budget(None), goes_on=request.method == "POST")
    access = StoreAccess(store)
    request.state.access = access  # for the page, even if its view fails
    return access


Access = Annotated[StoreAccess, Depends(_access)]
