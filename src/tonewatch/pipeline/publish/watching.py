"""Repeating the pipeline, unattended."""

import os
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from tonewatch.collect.addresses import without_password
from tonewatch.core.budget import Budget
from tonewatch.core.errors import TonewatchError
from tonewatch.store.locks import JobLock, job_lock

# A backlog must never delay the next poll: feeds forget.
_WORKING_SHARE = 0.9


def repeat(cycle: Callable[[Budget], object], every: float, store: str | Path, log: Callable[[str], object]) -> None:
    """Run `cycle` until interrupted. A second watcher on the store stands by, and takes over if the first one ends.

    `store` is the store's location: a file's path, or a server's URL.
    """
    if hasattr(os, "nice"):  # the dashboard and the user's own work go first
        os.nice(10)
    with closing(job_lock(str(store), "watch")) as lock:
        while True:
            interval = Budget(every)
            try:
                _await_turn(lock, log)
                interval = Budget(every)
                cycle(Budget(_WORKING_SHARE * every))
            except Exception as error:  # a year of collecting must not end with one bad hour
                expected = isinstance(error, TonewatchError | OSError)
                cause = str(error) if expected else f"{type(error).__name__}: {error}"
                log(f"Error: {without_password(cause)}")
            time.sleep(max(0.0, interval.left))


def _await_turn(lock: JobLock, log: Callable[[str], object]) -> None:
    if lock.hold():
        return
    log("Another watcher has this store. Standing by.")
    while not lock.hold():
        time.sleep(1)
