"""What adding and undoing report."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from tonewatch.core.errors import InputError
from tonewatch.tables.columns import Unreadable

_COUNTS = ("added", "known", "filtered", "registered", "replaced_scores", "redated", "renamed", "garbled", "unnamed")


@dataclass
class Added:
    """What became of a source, and for a file how it was understood."""

    source: str
    added: int = 0
    known: int = 0  # already stored, or repeated
    filtered: int = 0  # without any of the keywords
    registered: int = 0  # feeds and channels, to be polled
    replaced_scores: int = 0
    unreadable: list[Unreadable] = field(default_factory=list)
    unreadable_file: Path | None = None
    implied_settings: dict[str, Any] = field(default_factory=dict)  # under which the index uses ready-made scores
    error: InputError | None = None  # why nothing was added, or nothing of one of its files
    redated: int = 0  # stored articles that now have another time
    renamed: int = 0  # or another outlet
    unchanged: bool = False  # the file and the options are as last time, so it was not read

    encoding: str | None = None
    timezone: str | None = None
    columns: dict[str, str] = field(default_factory=dict)  # for each role, the column that was taken
    first: datetime | None = None
    last: datetime | None = None
    outlets: list[str] = field(default_factory=list)
    unnamed: int = 0  # rows without an outlet
    garbled: int = 0  # headlines with a byte that is no character
    headline: str | None = None
    files: list["Added"] = field(default_factory=list)  # of a folder or a zip, whose total this is


def total(source: str, parts: Sequence[Added]) -> Added:
    summed = Added(source, files=list(parts), unchanged=all(part.unchanged for part in parts))
    for name in _COUNTS:
        setattr(summed, name, sum(getattr(part, name) for part in parts))
    for part in parts:
        summed.unreadable += part.unreadable
        summed.implied_settings |= part.implied_settings
        summed.unreadable_file = summed.unreadable_file or part.unreadable_file
        summed.error = summed.error or part.error
        summed.headline = summed.headline or part.headline
    summed.first = min((part.first for part in parts if part.first), default=None)
    summed.last = max((part.last for part in parts if part.last), default=None)
    summed.outlets = list(dict.fromkeys(outlet for part in parts for outlet in part.outlets))
    summed.encoding = _any_of([part.encoding for part in parts])
    summed.timezone = _any_of([part.timezone for part in parts])
    roles = dict.fromkeys(role for part in parts for role in part.columns)
    summed.columns = {role: _any_of([part.columns.get(role) for part in parts]) or "" for role in roles}
    return summed


def _any_of(names: list[str | None]) -> str | None:
    return " or ".join(dict.fromkeys(filter(None, names))) or None


@dataclass(frozen=True)
class Undone:
    """What undoing an import did."""

    sources: list[str]
    removed: int  # articles that no other source had brought
    restored: int  # articles that have their earlier time or outlet again
    settings: list[str]  # the stored settings that changed back
