"""Repeating the pipeline, unattended."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tonewatch.collect.addresses import without_password
from tonewatch.core.budget import Budget
from tonewatch.core.errors import TonewatchError
from tonewatch.core.progress import Progress
from tonewatch.pipeline.ingest.fetching import Fetched, fetch
from tonewatch.pipeline.ingest.registry import Registry
from tonewatch.settings import Settings
from tonewatch.store.database import Database
from tonewatch.store.locks import JobLock, job_lock

# A backlog must never delay the next poll: feeds forget.
_WORKING_SHARE = 0.9


class Activity(NamedTuple):
    """What a watcher is doing."""

    is_working: bool = False
    progress: Progress | None = None
    error: str | None = None  # that ended the last round


class _Woken(Exception):
    """Something was set up, so the round begins again."""


@dataclass
class Supervisor:
    """Who is told of a watcher's activity, and may wake it. By default there is nobody."""

    tell: Callable[[Activity], object] = lambda _: None
    woken: threading.Event = field(default_factory=threading.Event)

    def note_progress(self, progress: Progress) -> None:
        if self.woken.is_set():
            raise _Woken
        self.tell(Activity(is_working=True, progress=progress))


def repeat(
    cycle: Callable[[Budget], object],
    every: float,
    store: str | Path,
    log: Callable[[str], object],
    supervisor: Supervisor,
) -> None:
    """Run `cycle` until interrupted. A second watcher on the store stands by, and takes over if the first one ends.

    `store` is the store's location: a file's path, or a server's URL.
    """
    if hasattr(os, "nice"):  # the dashboard and the user's own work go first
        os.nice(10)
    with closing(job_lock(str(store), "watch")) as lock:
        while True:
            interval = Budget(every)
            cause = None
            try:
                _await_turn(lock, log)
                interval = Budget(every)
                supervisor.woken.clear()
                supervisor.tell(Activity(is_working=True))
                cycle(Budget(_WORKING_SHARE * every))
            except _Woken:
                continue
            except Exception as error:  # a year of collecting must not end with one bad hour
                expected = isinstance(error, TonewatchError | OSError)
                cause = without_password(str(error) if expected else f"{type(error).__name__}: {error}")
                log(f"Error: {cause}")
            supervisor.tell(Activity(error=cause))
            if supervisor.woken.wait(min(max(0.0, interval.left), threading.TIMEOUT_MAX)):
                supervisor.woken.clear()


def _await_turn(lock: JobLock, log: Callable[[str], object]) -> None:
    if lock.hold():
        return
    time.sleep(0.2)  # `is_watched` holds the lock for a moment
    if not lock.hold():
        log("Another watcher has this store. Standing by.")
    while not lock.hold():
        time.sleep(1)


def is_watched(store: str) -> bool:
    with closing(job_lock(store, "watch")) as lock:
        return not lock.hold()


def fetch_with(settings: Settings) -> Fetched:
    """Poll without reading the settings again, for when they have been spoilt."""
    with closing(Database(settings.db, create=False)) as database:
        return fetch(database, Registry(database).pollable(), settings)
