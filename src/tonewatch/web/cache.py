"""Results that outlive a request. Outlets and the audit read every article, so a page cannot always wait for them."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

CAPACITY = 64
# The clock and tonewatch.toml change results too, so nothing is kept for ever.
LIFE = timedelta(minutes=5)
PATIENCE_SECONDS = 2.0


@dataclass
class Result:
    version: object  # of the store
    computed: datetime = field(default_factory=lambda: datetime.now(UTC))
    outcome: Future[Any] = field(default_factory=Future)


class Cache:
    """One computation a key at a time. Whoever starts a refresh waits a moment for it; others get the last result."""

    def __init__(self) -> None:
        self._finished: OrderedDict[Hashable, Result] = OrderedDict()
        self._running: dict[Hashable, Result] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, version: object, compute: Callable[[], object], *, afresh: bool = False) -> Result:
        with self._lock:
            last = self._finished.get(key)
            if afresh or (last and datetime.now(UTC) - last.computed > LIFE):
                last = None
            if last and last.version == version:
                self._finished.move_to_end(key)
                return last
            starts = key not in self._running
            if starts:
                self._running[key] = Result(version)
                threading.Thread(target=self._run, args=(key, self._running[key], compute), daemon=True).start()
            coming = self._running[key]
        if last is None:
            return coming
        wait([coming.outcome], PATIENCE_SECONDS if starts else 0)
        return coming if coming.outcome.done() else last

    def _run(self, key: Hashable, result: Result, compute: Callable[[], object]) -> None:
        try:
            value = compute()
        except BaseException as error:  # Polars' panics are no `Exception`s, and a waiter must hear of them too
            with self._lock:  # a failure may pass, so the next request tries again
                del self._running[key]
                self._finished.pop(key, None)
            result.outcome.set_exception(error)
            return
        with self._lock:
            self._finished[key] = self._running.pop(key)
            self._finished.move_to_end(key)
            while len(self._finished) > CAPACITY:
                self._finished.popitem(last=False)
            result.outcome.set_result(value)
