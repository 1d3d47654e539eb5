"""Repeating the pipeline, unattended."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from tonewatch.core.budget import Budget
from tonewatch.core.errors import TonewatchError


def repeat(cycle: Callable[[Budget], object], every: float, store: Path, log: Callable[[str], object]) -> None:
    """Run `cycle` until interrupted. A second watcher on the store stands by, and takes over if the first one ends."""
    if hasattr(os, "nice"):  # the dashboard and the user's own work go first
        os.nice(10)
    lock = FileLock(f"{store}.watch.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log("Another watcher has this store. Standing by.")
        lock.acquire(poll_interval=1)
    try:
        while True:
            # A backlog must never delay the next poll: feeds forget.
            interval, budget = Budget(every), Budget(0.9 * every)
            try:
                cycle(budget)
            except Exception as error:  # a year of collecting must not end with one bad hour
                expected = isinstance(error, TonewatchError | OSError)
                log(f"Error: {error}" if expected else f"Error: {type(error).__name__}: {error}")
            time.sleep(max(0.0, interval.left))
    finally:
        lock.release()
