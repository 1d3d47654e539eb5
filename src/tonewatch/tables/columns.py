"""Tables as they arrive, and finding their columns by name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import polars as pl

from tonewatch.core.errors import InputError
from tonewatch.tables.names import VALUE_FIELDS, WRAPPERS, names_of

# For each role, the names that it goes by, best first.
ColumnNames = Mapping[str, Sequence[str]]

PUBLISHED = names_of("published")
TITLE = names_of("title")
OUTLET = names_of("outlet")


class Problem(NamedTuple):
    """Which rows are bad, the column that makes them so, and what to say of its value."""

    bad: pl.Series
    column: pl.Series
    text: str


class Unreadable(NamedTuple):
    """A row that could not be used."""

    row: int
    reason: str
    content: str


@lru_cache(maxsize=4_096)
def name_key(name: str) -> str:
    """A column name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


@lru_cache(maxsize=4_096)
def field_key(name: str) -> str:
    """The key of what a dotted name stands for, such as `headline` for `fields.headline` and `headline.main`."""
    parts = name.split(".")
    while len(parts) > 1 and parts[0] in WRAPPERS and parts[1] != "rendered":
        del parts[0]
    if len(parts) > 1 and parts[-1] in VALUE_FIELDS:
        del parts[-1]
    return name_key(".".join(parts))


def is_frame(value: object) -> bool:
    return isinstance(value, pl.DataFrame | pl.LazyFrame) or hasattr(value, "reset_index")


@dataclass(frozen=True)
class Table:
    """Cells not yet interpreted. `rows` numbers each row as its owner would: a file's line, or a frame's position."""

    source: str
    header: list[str]
    cells: pl.DataFrame  # columns in the header's order; the header may repeat a name, so theirs are positions
    rows: pl.Series
    unreadable: list[Unreadable] = field(default_factory=list)

    @classmethod
    def of_frame(cls, frame: Any, source: str = "the frame") -> "Table":
        """From a Polars or pandas frame. Rows count from 0, and nested fields get dotted names."""
        if not is_frame(frame):
            raise InputError(f"Expected a pandas or Polars frame, not {type(frame).__name__}.")
        if isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        nested = frame.get_columns() if isinstance(frame, pl.DataFrame) else _from_pandas(frame)
        columns = [flat for column in nested for flat in _flattened(column)]
        cells = pl.DataFrame([column.alias(str(position)) for position, column in enumerate(columns)])
        return cls(source, [column.name for column in columns], cells, pl.int_range(len(cells), eager=True))

    def as_frame(self) -> pl.DataFrame:
        if len(set(self.header)) < len(self.header):
            raise InputError(f"{self.source} has two columns of one name; rename or remove one.")
        return self.cells.rename(dict(zip(self.cells.columns, self.header, strict=True)))

    @cached_property
    def _keys(self) -> list[str]:
        return [name_key(name) for name in self.header]

    def find(self, names: Sequence[str]) -> pl.Series | None:
        """The column with the best of these names."""
        fields = [field_key(name) for name in self.header]
        for name in names:
            if self._keys.count(name_key(name)) > 1:
                raise InputError(f"{self.source} has more than one column named {name!r}; rename or remove one.")
            if name_key(name) in self._keys:
                return self._column(self._keys.index(name_key(name)))
            if field_key(name) in fields:
                return self._column(fields.index(field_key(name)))
        return None

    def _column(self, position: int) -> pl.Series:
        return self.cells.to_series(position).alias(self.header[position])

    def find_or_empty(self, names: Sequence[str]) -> pl.Series:
        column = self.find(names)
        return pl.repeat(None, len(self.cells), dtype=pl.String, eager=True).alias("") if column is None else column

    def require(self, names: Sequence[str], advice: str = "") -> pl.Series:
        if (column := self.find(names)) is None:
            present = ", ".join(repr(name[:40]) for name in self.header[:20] if name)
            raise InputError(f"{self.source} has no {names[0]!r} column; it has {present or 'none'}. {advice}".strip())
        return column

    def refuse_unreadable(self) -> None:
        if self.unreadable:
            first = self.unreadable[0]
            raise InputError(f"{self.source}, row {first.row}: {first.reason}.")

    def refuse(self, bad: pl.Series, column: pl.Series, problem: str) -> None:
        """Stop at the first row where `bad` is true, naming the row and its value."""
        if not bad.any():
            return
        positions = bad.fill_null(False).arg_true()
        value = column[positions[0]]
        shown = "(empty)" if value is None else repr(str(value)[:60])
        message = f"{self.source}, row {self.rows[positions[0]]}: {column.name} {shown} {problem}."
        if more := len(positions) - 1:
            message += f" The same goes for {more:,} more {'row' if more == 1 else 'rows'}."
        raise InputError(message)


def _flattened(column: pl.Series) -> Iterator[pl.Series]:
    if isinstance(column.dtype, pl.Struct):
        for part in column.struct.unnest():
            yield from _flattened(part.alias(f"{column.name}.{part.name}"))
    elif column.dtype == pl.Binary:
        yield pl.Series(column.name, [value.decode(errors="replace") if value else None for value in column], pl.String)
    else:
        yield column


def _from_pandas(frame: Any) -> Iterator[pl.Series]:
    import pandas as pd

    index_is_data = isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) or all(frame.index.names)
    if index_is_data and not any(name in getattr(frame, "columns", ()) for name in frame.index.names):
        frame = frame.rename_axis([name or "date" for name in frame.index.names]).reset_index()
    for name, column in pd.DataFrame(frame).items():
        if isinstance(column.dtype, pd.PeriodDtype):
            column = column.dt.start_time
        try:
            converted = pl.Series(column)
        except ValueError, TypeError, OverflowError, NotImplementedError, pl.exceptions.PolarsError:
            converted = pl.Series(column.astype("string"))  # mixed values, or an offset that is no named zone
        yield converted.alias(str(name))
