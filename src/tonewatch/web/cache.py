"""Jobs that run in the background, and their results, which outlive a request."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from tonewatch.core.progress import Progress

CAPACITY = 64


@dataclass(eq=False)
class Job:
    """One computation. Once it is `done`, it has a `value` or an `error`."""

    version: object = None  # of what it reads
    seconds: float = 0.0  # that it may spend on scoring, clustering and refitting
    began: datetime = field(default_factory=lambda: datetime.now(UTC))
    done: threading.Event = field(default_factory=threading.Event)
    value: Any = None
    error: BaseException | None = None
    note: str | None = None
    progress: Progress | None = None
    left: int = 0  # articles or windows that more time would get to
    left_before: int = 0  # after the round before this one
    refreshes: int = 0  # in a row, without a calm between them
    cost: float = 0.0
    _ended: float = 0.0

    @property
    def age(self) -> float:
        """Seconds since it ended."""
        return time.monotonic() - self._ended

    def start(self, compute: Callable[["Job"], object]) -> None:
        threading.Thread(target=self._run, args=(compute,), daemon=True).start()

    def _run(self, compute: Callable[["Job"], object]) -> None:
        started = time.monotonic()
        try:
            self.value = compute(self)
        except BaseException as error:  # Polars' panics are no `Exception`s, and a waiter must hear of them too
            self.error = error
        self._ended = time.monotonic()
        self.cost = self._ended - started
        self.done.set()


class Cache:
    """For each key, the last job that ended and at most one that runs."""

    def __init__(self) -> None:
        self._finished: OrderedDict[Hashable, Job] = OrderedDict()
        self._running: dict[Hashable, Job] = {}
        self._lock = threading.Lock()

    def last(self, key: Hashable) -> Job | None:
        with self._lock:
            self._collect()
            if key in self._finished:
                self._finished.move_to_end(key)
            return self._finished.get(key)

    def running(self, key: Hashable) -> Job | None:
        return self._running.get(key)

    def start(self, key: Hashable, job: Job, compute: Callable[[Job], object], most: float) -> Job | None:
        """The key's running job, which is this one unless there is another. None if `most` jobs run already."""
        with self._lock:
            self._collect()
            if key not in self._running and len(self._running) < most:
                self._running[key] = job
                job.start(compute)
            return self._running.get(key)

    def _collect(self) -> None:
        for key in [key for key, job in self._running.items() if job.done.is_set()]:
            self._finished[key] = self._running.pop(key)
            self._finished.move_to_end(key)
        while len(self._finished) > CAPACITY:
            self._finished.popitem(last=False)
