"""Reading an outside series, such as a survey or another index."""

from pathlib import Path
from typing import Any

import polars as pl

from tonewatch.core.errors import InputError
from tonewatch.core.text import tidy
from tonewatch.tables.columns import PUBLISHED, Table
from tonewatch.tables.dates import DateOrder
from tonewatch.tables.inputs import COLUMNS, first_days
from tonewatch.tables.numerals import is_missing, parse_numbers
from tonewatch.tables.read import read_table

_DATE = (*COLUMNS["window"], "observation_date", *PUBLISHED)


def outside_series(source: Any, order: DateOrder | None = None) -> pl.DataFrame:
    """`date, value, name` from a file or frame of dates and one other column, or several with one named value."""
    columns = {"date": _DATE, "value": ["value"]}
    table = read_table(Path(source), columns) if isinstance(source, str | Path) else Table.of_frame(source)
    table.refuse_unreadable()
    dates = table.require(_DATE)
    others = [name for name in table.header if name and name != dates.name]
    if (cells := table.find(others if len(others) == 1 else ["value"])) is None:
        raise InputError(f"{table.source} needs one column beside its dates, or else one named value.")
    days = first_days(dates, order)
    (values,) = parse_numbers(cells)
    table.refuse(days.is_null() | (days.dtype != pl.Date), dates, "is not a date")
    gaps = is_missing(cells) | (tidy(cells) == ".")  # as FRED writes a gap
    table.refuse(values.is_null() & ~gaps, cells, "is not a number")
    if values.is_null().all():
        raise InputError(f"{table.source} has no values.")
    return pl.DataFrame({"date": days, "value": values, "name": cells.name}).drop_nulls()
