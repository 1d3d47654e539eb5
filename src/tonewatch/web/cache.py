"""Results that outlive a request, so that a page's time does not grow with the store."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

CAPACITY = 64
# Seconds. The clock and tonewatch.toml change results too, so nothing is kept for ever.
LIFE, TOO_OLD_TO_SHOW, PATIENCE = 300.0, 900.0, 2.0
# While the store keeps changing, a result rests for this many times its cost.
REST = 10


@dataclass
class Result:
    version: object
    computed: datetime = field(default_factory=lambda: datetime.now(UTC))
    outcome: Future[Any] = field(default_factory=Future)
    cost: float = 0.0

    @property
    def age(self) -> float:
        return (datetime.now(UTC) - self.computed).total_seconds() - self.cost

    def is_due(self, version: object) -> bool:
        return self.age > (LIFE if version == self.version else min(LIFE, REST * self.cost))


class Cache:
    """One computation a key at a time. Whoever starts a refresh waits a moment for it; others get the last result."""

    def __init__(self) -> None:
        self._finished: OrderedDict[Hashable, Result] = OrderedDict()
        self._running: dict[Hashable, Result] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, version: object, compute: Callable[[], object], *, afresh: bool = False) -> Result:
        with self._lock:
            last = None if afresh else self._finished.get(key)
            if last:
                self._finished.move_to_end(key)
                if not last.is_due(version):
                    return last
            if starts := key not in self._running:
                self._running[key] = Result(version)
                threading.Thread(target=self._run, args=(key, self._running[key], compute), daemon=True).start()
            coming = self._running[key]
        if last is None or last.age > TOO_OLD_TO_SHOW:
            return coming
        return coming if wait([coming.outcome], PATIENCE if starts else 0).done else last

    def _run(self, key: Hashable, result: Result, compute: Callable[[], object]) -> None:
        started, value, failure = time.monotonic(), None, None
        try:
            value = compute()
        except BaseException as error:  # Polars' panics are no `Exception`s, and a waiter must hear of them too
            failure = error
        result.cost = time.monotonic() - started
        with self._lock:
            del self._running[key]
            self._finished.pop(key, None)
            if failure is None:  # a failure may pass, so the next request tries again
                self._finished[key] = result
            while len(self._finished) > CAPACITY:
                self._finished.popitem(last=False)
            if failure:
                result.outcome.set_exception(failure)
            else:
                result.outcome.set_result(value)
