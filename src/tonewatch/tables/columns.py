"""Tables as they arrive, and finding their columns by name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from tonewatch.core.errors import InputError

# For each role, the names that it goes by, best first.
ColumnNames = Mapping[str, Sequence[str]]

PUBLISHED = (
    "published", "published_at", "published_date", "publish_date", "publication_date", "date_published", "pub_date",
    "datetime", "timestamp", "date_unix", "date", "created_at", "created", "time",
)  # fmt: skip
TITLE = ("title", "headline", "headlines", "headline_text", "text", "message")
OUTLET = ("outlet", "publisher", "publication", "source_name", "source", "newsroom", "channel")


# Which rows are bad, the column that makes them so, and what to say of its value.
Problem = tuple[pl.Series, pl.Series, str]


class Unreadable(NamedTuple):
    """A row that could not be used."""

    row: int
    reason: str
    content: str


def name_key(name: object) -> str:
    """A column name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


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
        """From a Polars or pandas frame. Rows count from 0."""
        if isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        if isinstance(frame, pl.DataFrame):
            header, columns = frame.columns, frame.get_columns()
        elif hasattr(frame, "reset_index") and hasattr(frame, "columns"):
            frame = frame.reset_index(drop=any(name is None or name in frame for name in frame.index.names))
            header, columns = [str(name) for name in frame], [_from_pandas(column) for _, column in frame.items()]
        else:
            raise InputError(f"Expected a pandas or Polars frame, not {type(frame).__name__}.")
        cells = pl.DataFrame([column.alias(str(position)) for position, column in enumerate(columns)])
        return cls(source, header, cells, pl.int_range(len(cells), eager=True))

    def as_frame(self) -> pl.DataFrame:
        if len(set(self.header)) < len(self.header):
            raise InputError(f"{self.source} has two columns of one name; rename or remove one.")
        return self.cells.rename(dict(zip(self.cells.columns, self.header, strict=True)))

    def find(self, names: Sequence[str]) -> pl.Series | None:
        """The column with the best of these names."""
        keys = [name_key(name) for name in self.header]
        for name in names:
            if keys.count(key := name_key(name)) > 1:
                raise InputError(f"{self.source} has more than one column named {name!r}; rename or remove one.")
            if key in keys:
                return self.cells.to_series(keys.index(key)).alias(self.header[keys.index(key)])
        return None

    def find_or_empty(self, names: Sequence[str]) -> pl.Series:
        column = self.find(names)
        return pl.Series(names[0], dtype=pl.String).extend_constant(None, len(self.cells)) if column is None else column

    def require(self, names: Sequence[str], advice: str = "") -> pl.Series:
        if (column := self.find(names)) is None:
            present = ", ".join(repr(name[:40]) for name in self.header[:20] if name)
            raise InputError(f"{self.source} has no {names[0]!r} column; it has {present or 'none'}. {advice}".strip())
        return column

    def refuse_unreadable(self) -> None:
        for row, reason, _ in self.unreadable:
            raise InputError(f"{self.source}, row {row}: {reason}.")

    def refuse(self, bad: pl.Series, column: pl.Series, problem: str) -> None:
        """Stop at the first row where `bad` is true, naming the row and its value."""
        if bad.any():
            positions = bad.fill_null(False).arg_true()
            value, more = column[positions[0]], len(positions) - 1
            shown = "(empty)" if value is None else repr(str(value)[:60])
            others = f" The same goes for {more:,} more row{'s' * (more > 1)}." if more else ""
            raise InputError(f"{self.source}, row {self.rows[positions[0]]}: {column.name} {shown} {problem}.{others}")


def _from_pandas(column: Any) -> pl.Series:
    """Polars' own converter needs PyArrow, which pandas users need not have."""
    if zone := getattr(column.dtype, "tz", None):
        instants = pl.Series(column.dt.tz_convert(None).to_numpy("datetime64[us]")).dt.replace_time_zone("UTC")
        return instants.dt.convert_time_zone(zone.key) if hasattr(zone, "key") else _as_text(column)
    if column.dtype.kind == "M":
        return pl.Series(column.to_numpy("datetime64[us]"))
    if column.dtype.kind in "iuf" or column.dtype == bool:
        return pl.Series(column.to_numpy(float, na_value=float("nan")) if column.hasnans else column.to_numpy())
    return _as_text(column)


def _as_text(column: Any) -> pl.Series:
    values = column.to_numpy(object, na_value=None)
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
