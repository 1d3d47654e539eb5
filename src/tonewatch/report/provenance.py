"""Where a report's scores came from, and what it shows beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from tonewatch.core import defaults
from tonewatch.core.defaults import TextField

if TYPE_CHECKING:
    from tonewatch.model.fit import Fit


class ScorerInfo(NamedTuple):
    label: str
    model: str
    revision: str
    prompts: Sequence[str]
    field: TextField = defaults.TEXT
    words_share: float = 0.0  # the word list's, in a blended tone


class Companion(NamedTuple):
    """A series that was fitted apart, and is shown beside the index."""

    subject: str
    description: str
    fit: "Fit"


@dataclass(frozen=True)
class Provenance:
    """A store knows all of this; a file of scores, only its name and scale."""

    source: str = ""
    scale: str = ""
    articles: int | None = None
    outlets: int | None = None
    scored: int | None = None
    readers: str = ""  # in words, if a quick reader stands in for the full model on the rest
    quick_reader: ScorerInfo | None = None
    seconds_left: float | None = None
    tone: ScorerInfo | None = None
    topic: ScorerInfo | None = None
    descriptions: Mapping[str, str] = field(default_factory=dict)
    subject: str = ""
    vintage: int | None = None
    companions: Sequence[Companion] = ()
    outside: pl.DataFrame | None = None  # date, value, name
