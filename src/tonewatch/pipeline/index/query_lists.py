"""A table of queries, such as the names that an analyst tracks."""

from pathlib import Path
from typing import Any

import polars as pl

from tonewatch.core.errors import InputError
from tonewatch.core.text import tidy
from tonewatch.model.method import MAX_TOPICS
from tonewatch.store.search import Query
from tonewatch.tables.read import read_table

_COLUMNS = {name: (name,) for name in ("name", "terms", "exclude", "within", "description", "towards")}
_SWITCHES = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


def read_queries(path: Path) -> list[Query]:
    """All of them, or an error that names the first bad row."""
    table = read_table(path, _COLUMNS)
    table.refuse_unreadable()
    table.require(_COLUMNS["name"], "Its first row names the columns, and one of them is `name`.")
    if not 0 < len(table.cells) <= MAX_TOPICS:
        raise InputError(f"A list has 1 to {MAX_TOPICS:,} queries, and {table.source} has {len(table.cells):,}.")
    cells = pl.DataFrame({column: tidy(table.find_or_empty(names)) for column, names in _COLUMNS.items()})
    queries: dict[str, Query] = {}
    for number, row in zip(table.rows, cells.iter_rows(named=True), strict=True):
        try:
            query = _query_of(row)
            if queries.setdefault(query.name.casefold(), query) != query:
                raise InputError(f"An earlier row has the name {query.name!r} too.")
        except InputError as error:
            raise InputError(f"{table.source}, row {number}: {error}") from None
    return list(queries.values())


def _query_of(row: dict[str, Any]) -> Query:
    towards = _SWITCHES.get((row["towards"] or "no").lower())
    if towards is None:
        raise InputError(f"`towards` is yes or no, not {row['towards']!r}.")
    terms, exclude = ([row[column]] if row[column] else [] for column in ("terms", "exclude"))
    return Query(row["name"] or "", terms, exclude, row["within"] or "title", row["description"], towards)
