"""Spreadsheets."""

import io
import re
import zipfile

import polars as pl

from tonewatch.core.errors import InputError
from tonewatch.tables.blocks import Block, check_width, find_header
from tonewatch.tables.unpacking import ZIP, check_packing

# The reader fills the whole rectangle around a sheet's cells, however few they are.
MAX_EMPTY_CELLS = 3_000_000
_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br\s*=\s*["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")
_ROW = re.compile(rb"""<(?:\w+:)?row\s[^<>]*?\br\s*=\s*["'](\d+)["'][^<>]*(?<!/)>\s*<(?:\w+:)?c>""")


def workbook_block(source: str, data: bytes, known: dict[str, str], sheet: str | None) -> Block:
    import fastexcel

    if data.startswith(ZIP):
        _check_extent(source, data)
    try:
        book = fastexcel.read_excel(data)
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in ([sheet] if sheet else book.sheet_names)
        }
    except fastexcel.FastExcelError as error:
        raise InputError(f"Cannot read {source} as a workbook: {str(error).splitlines()[0]}") from None
    headers = {name: find_header(frame.iter_rows(), known) for name, frame in sheets.items()}
    tables = [name for name, header in headers.items() if header.roles >= 2]
    if len(tables) > 1:
        raise InputError(f"{source} has a table on several sheets ({', '.join(tables)}); choose one with --sheet.")
    best = max(headers, key=lambda name: headers[name].roles)
    header = headers[best]
    frame = sheets[best].cast(pl.String)
    check_width(source, frame.width)
    frame.columns = [str(position) for position in range(frame.width)]
    return Block(header.names, list(range(header.row + 2, len(frame) + 1)), frame=frame[header.row + 1 :])


def _check_extent(source: str, data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as book:
        check_packing(source, sum(part.file_size for part in book.infolist()), len(data))
        for part in book.namelist():
            xml = book.read(part)
            filled = 0
            last_row = max(map(int, _ROW.findall(xml)), default=0)
            columns = set()
            for cell in _CELL.finditer(xml):
                filled += 1
                columns.add(cell[1])
                last_row = max(last_row, int(cell[2]))
            last_column = max(columns, key=_column_number, default=b"A")
            if last_row * _column_number(last_column) - 4 * filled > MAX_EMPTY_CELLS:
                raise InputError(
                    f"{source} has a sheet that reaches to cell {last_column.decode()}{last_row} but is nearly empty, "
                    f"and the limit is {MAX_EMPTY_CELLS:,} empty cells. Delete the stray cells, or save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper()[:10]:
        number = 26 * number + letter - ord("A") + 1
    return number
