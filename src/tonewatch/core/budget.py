"""Wall-time budgets, and saying how long things take."""

import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from tonewatch.core.errors import InputError

_QUANTITY = r"(\d+(?:\.\d+)?)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"
_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}


class Budget:
    """Seconds or a length such as "10m" or "1h30m", counted from `started` on the monotonic clock. None is no limit."""

    def __init__(self, length: float | str | None, started: float | None = None) -> None:
        self.seconds = _in_seconds(length)
        if not self.seconds >= 0:
            raise InputError(f"A budget cannot be {length}.")
        self._started = time.monotonic() if started is None else started
        self._deadline = self._started + self.seconds
        self._whole: Budget | None = None

    @classmethod
    def of(cls, budget: "Budget | float | str | None") -> "Budget":
        return budget if isinstance(budget, Budget) else cls(budget)

    @property
    def limited(self) -> bool:
        return self.seconds < math.inf

    @property
    def left(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def part(self, share: float) -> "Budget":
        """A share of what is left, for one stage."""
        part = Budget(max(0.0, self.left * share))
        part._whole = self
        return part

    def reserve(self, seconds: float) -> None:
        """Keep time back for work that comes last."""
        self._deadline -= seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Downloads do not count."""
        start = time.monotonic()
        with self._whole.paused() if self._whole else nullcontext():
            yield
        self._deadline += time.monotonic() - start


def _in_seconds(length: float | str | None) -> float:
    if length is None:
        return math.inf
    if not isinstance(length, str):
        return float(length)
    spelled = length.strip().lower()
    if not re.fullmatch(f"(?:{_QUANTITY})+|0", spelled):
        raise InputError(f"The budget {length!r} is not a length of time such as 90s, 10m or 1h30m.")
    return sum(float(number) * _SECONDS[unit[0]] for number, unit in re.findall(_QUANTITY, spelled))


def spoken_duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3_600), ("minutes", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(2, seconds):.0f} seconds"
