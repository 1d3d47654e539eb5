"""How far a long job has come."""

from collections.abc import Callable
from typing import NamedTuple


class Progress(NamedTuple):
    """Articles scored in this call, out of the backlog that it found."""

    done: int
    total: int
    seconds_left: float | None  # for the whole backlog, whatever the budget

    def __str__(self) -> str:
        return f"Scored {self.done:,} of {self.total:,} articles"


class ClusteringProgress(Progress):
    def __str__(self) -> str:
        return f"Clustered {self.done:,} of {self.total:,} articles"


class ReadingProgress(Progress):
    def __str__(self) -> str:
        return f"The quick reader has read {self.done:,} of {self.total:,} articles"


class RealTimeProgress(Progress):
    def __str__(self) -> str:
        return f"Refitted {self.done:,} of {self.total:,} windows for real time"


OnProgress = Callable[[Progress], object]


def ignore_progress(_: Progress) -> None:
    pass
