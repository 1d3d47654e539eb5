"""Where a report's scores came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class ScorerInfo(NamedTuple):
    model: str
    revision: str
    prompt: str


@dataclass(frozen=True)
class Provenance:
    """A store knows all of this; a file of scores, only its name and scale."""

    source: str = ""
    scale: str = ""
    articles: int | None = None
    outlets: int | None = None
    scored: int | None = None
    seconds_left: float | None = None
    tone: ScorerInfo | None = None
    topic: ScorerInfo | None = None
    descriptions: Mapping[str, str] = field(default_factory=dict)
