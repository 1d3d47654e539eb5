"""A file's rows, a bounded number at a time, and finding the header above them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

import polars as pl

from tonewatch.core.errors import InputError
from tonewatch.tables.columns import ColumnNames, Table, Unreadable, field_key, name_key

MAX_COLUMNS = 1_000
MAX_FIELD = 1_000_000
HEADER_SEARCH_ROWS = 50
# A block ends at whichever comes first.
BLOCK_ROWS = 50_000
BLOCK_CELLS = 1_000_000
BLOCK_CHARACTERS = 2**24


@dataclass
class Block:
    """Text stays in one flat list, row after row: a frame for each of many small files would cost more than they."""

    header: list[str]
    rows: list[int] = field(default_factory=list)
    cells: list[str | None] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)
    frame: pl.DataFrame | None = None  # in place of `cells`, for formats that have types

    @property
    def layout(self) -> tuple[object, ...]:
        return (*self.header, *([] if self.frame is None else self.frame.dtypes))


def rows_a_block(width: int) -> int:
    return min(BLOCK_ROWS, BLOCK_CELLS // max(1, width))


def check_width(source: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{source} has more than {MAX_COLUMNS:,} columns.")


def joined(source: str, blocks: Sequence[Block]) -> tuple[Table, pl.Series]:
    """Blocks of one layout as a table without empty rows, and for each row the position of its block."""
    header = blocks[0].header
    if not header:
        raise InputError(f"{source} has no header row, or no records with named fields.")
    if frames := [block.frame for block in blocks if block.frame is not None]:
        frame = pl.concat(frames)
    else:
        cells = blocks[0].cells if len(blocks) == 1 else list(chain.from_iterable(block.cells for block in blocks))
        columns = [pl.Series(str(start), cells[start :: len(header)], pl.String) for start in range(len(header))]
        frame = pl.DataFrame(columns)
    sizes = pl.Series([len(block.rows) for block in blocks])
    frame = frame.with_columns(
        pl.col(pl.String).str.strip_chars().replace("", None),
        row=pl.Series(list(chain.from_iterable(block.rows for block in blocks)), dtype=pl.Int64),
        block=sizes.cum_sum().search_sorted(pl.int_range(len(frame), eager=True), side="right"),
    )
    frame = frame.filter(pl.any_horizontal(pl.exclude("row", "block").is_not_null()))
    unreadable = [row for block in blocks for row in block.unreadable]
    return Table(source, header, frame.drop("row", "block"), frame["row"], unreadable), frame["block"]


class Header(NamedTuple):
    """A candidate header row. The one that names the most roles wins, then the widest."""

    roles: int
    width: int
    row: int
    names: list[str]


def role_keys(columns: ColumnNames) -> dict[str, str]:
    """Each known name's key, with its role."""
    return {key(name): role for role, names in columns.items() for name in names for key in (name_key, field_key)}


def roles_among(names: Iterable[str], known: dict[str, str]) -> set[str]:
    return {role for name in names if (role := known.get(name_key(name)) or known.get(field_key(name)))}


def find_header(rows: Iterable[Sequence[str | None]], known: dict[str, str]) -> Header:
    best = Header(-1, 0, 0, [])
    for position, row in enumerate(islice(rows, HEADER_SEARCH_ROWS)):
        names = [(cell or "").strip() for cell in row[: MAX_COLUMNS + 1]]
        roles = roles_among((name for name in names if len(name) < 200), known)
        candidate = Header(len(roles), len(set(names) - {""}), position, names)
        if candidate.roles > best.roles or (candidate.roles == best.roles > 0 and candidate.width > best.width):
            best = candidate
        if roles >= {"published", "title"} and not any(name[:1].isdigit() for name in names):
            return candidate
    return best
