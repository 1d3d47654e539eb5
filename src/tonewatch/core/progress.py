"""How far a long job has come."""

from collections.abc import Callable
from typing import NamedTuple


class Progress(NamedTuple):
    """Articles finished in this call, out of the backlog that it found."""

    done: int
    total: int
    seconds_left: float | None  # for the whole backlog, whatever the budget


Report = Callable[[Progress], object]


def unreported(_: Progress) -> None:
    pass


class Clustered(Progress):
    """The progress of clustering, as opposed to scoring."""
