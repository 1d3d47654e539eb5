"""Reading CSV, TSV, JSON Lines, JSON, Parquet and Excel files, gzipped or not, as people save them."""

import csv
import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from tonewatch.core.errors import InputError
from tonewatch.tables.columns import ColumnNames, Table, Unreadable, name_key
from tonewatch.tables.decoding import decode, json_text

MAX_BYTES = 2**31
MAX_COLUMNS, MAX_CELLS = 1_000, 200_000_000
MAX_FIELD = 1_000_000
HEADER_SEARCH_ROWS = 50
_CHUNK = 50_000
_PARQUET = b"PAR1"


class _Header(NamedTuple):
    """A candidate header row. The one that names the most roles wins, then the widest."""

    roles: int
    width: int
    row: int
    names: list[str]


def read_table(path: Path, columns: ColumnNames, *, encoding: str | None = None, sheet: str | None = None) -> Table:
    """Read a file whose header holds some of `columns`. Rows above that header and empty rows are passed over."""
    return parse_table(path, load(path, encoding), columns, sheet)


def load(path: Path, encoding: str | None) -> bytes | str:
    """A file's unpacked content: bytes for Parquet and workbooks, otherwise text."""
    try:
        data = _read_bytes(path)
        if data.startswith((_PARQUET, b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return data
        text = decode(data, encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line} is not {error.encoding} text. Save the file as UTF-8, or name its --encoding."
        ) from None
    except (OSError, EOFError, LookupError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if not text or text.isspace():
        raise InputError(f"{path} is empty.")
    return text


def parse_table(path: Path, content: bytes | str, columns: ColumnNames, sheet: str | None) -> Table:
    if isinstance(content, bytes):
        try:
            if not content.startswith(_PARQUET):
                return _read_workbook(str(path), content, columns, sheet)
            scan = pl.scan_parquet(content)
            _check_shape(str(path), scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
            table = Table.of_frame(scan, str(path))
        except (OSError, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
            raise InputError(f"Cannot read {path}: {error}") from None
        return Table(table.source, table.header, table.cells, table.rows + 1)
    suffixes = set(map(str.lower, path.suffixes[-2:]))
    if re.match(r'\s*(\[\s*)?\{\s*"', content) or {".json", ".jsonl", ".ndjson"} & suffixes:
        return _read_json(str(path), content)
    # As bytes, since str.splitlines also breaks at characters that a headline may hold.
    return _read_delimited(str(path), content.encode().splitlines(keepends=True), columns)


def _read_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        buffer = io.BytesIO()
        _check_size(path, path.stat().st_size)
        while block := stream.read(2**24):
            buffer.write(block)
            _check_size(path, buffer.tell())
        return buffer.getvalue()


def _check_size(source: object, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{source} is over {MAX_BYTES / 2**30:g} GiB unpacked; split it into smaller files.")


def _check_shape(source: str, height: int, width: int) -> None:
    if width > MAX_COLUMNS or height * width > MAX_CELLS:
        raise InputError(f"{source} has more than {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells.")


def _find_header(rows: Iterable[Sequence[str | None]], columns: ColumnNames) -> _Header:
    roles = [{name_key(name) for name in names} for names in columns.values()]
    best = _Header(-1, 0, 0, [])
    for position, row in enumerate(islice(rows, HEADER_SEARCH_ROWS)):
        names = [(cell or "").strip() for cell in row[: MAX_COLUMNS + 1]]
        keys = {name_key(name) for name in names} - {""}
        candidate = _Header(sum(bool(keys & role) for role in roles), len(keys), position, names)
        if candidate.roles > best.roles or (candidate.roles == best.roles > 0 and candidate.width > best.width):
            best = candidate
    return best


def _read_delimited(source: str, lines: list[bytes], columns: ColumnNames) -> Table:
    csv.field_size_limit(MAX_FIELD)
    head = [line.decode()[:100_000] for line in lines[:HEADER_SEARCH_ROWS]]
    headers = {
        separator: _find_header(
            (next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in head), columns
        )
        for separator in ",;\t|"
    }
    separator = max(headers, key=lambda candidate: headers[candidate][:2])
    header, unreadable = headers[separator], list[Unreadable]()
    _check_shape(source, len(lines), len(header.names))
    records = _records(lines, header.row + 1, separator, len(header.names), unreadable)
    return _assemble(source, header.names, records, unreadable)


def _records(
    lines: list[bytes], start: int, separator: str, width: int, unreadable: list[Unreadable]
) -> Iterator[tuple[int, list[str]]]:
    """Numbered records of `width` fields. After a broken quote, reading resumes on the very next line."""
    reread = 0
    while start < len(lines):
        first, remaining = start, map(bytes.decode, map(lines.__getitem__, range(start, len(lines))))
        reader = csv.reader(remaining, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for fields in reader:
                if len(fields) == width:
                    yield start + 1, fields
                elif "".join(fields[width:]).strip():
                    reason = f"it has {len(fields)} fields, but the header has {width}"
                    unreadable.append(
                        Unreadable(start + 1, reason, b"".join(lines[start : first + reader.line_num]).decode())
                    )
                else:
                    yield start + 1, (fields + [""] * width)[:width]
                start = first + reader.line_num
        except csv.Error as error:
            reread += first + reader.line_num - start
            if reread > 20 * len(lines):
                raise InputError(f"Quotation marks are unbalanced throughout, as on line {start + 1}.") from None
            # Writers that never quote leave a headline's own quotation marks bare.
            fields = lines[start].decode().rstrip("\r\n").split(separator)
            if len(fields) == width and len(lines[start]) <= MAX_FIELD:
                yield start + 1, fields
            else:
                unreadable.append(Unreadable(start + 1, f"it is not valid CSV ({error})", lines[start].decode()))
            start += 1


def _assemble(
    source: str, header: list[str], records: Iterator[tuple[int, Sequence[str | None]]], unreadable: list[Unreadable]
) -> Table:
    schema = {str(position): pl.String for position in range(len(header))}
    frames = [pl.DataFrame(schema=schema | {"row": pl.Int64})]
    while True:
        # Flat lists: keeping a list per row would set the garbage collector scanning them again and again.
        rows, cells = list[int](), list[str | None]()
        for row, fields in islice(records, _CHUNK):
            rows.append(row)
            cells += fields
        if not rows:
            break
        frames.append(
            pl.DataFrame(
                [*(cells[start :: len(header)] for start in range(len(header))), rows], frames[0].schema, orient="col"
            )
        )
    return _without_empty_rows(source, header, pl.concat(frames), unreadable)


def _without_empty_rows(source: str, header: list[str], frame: pl.DataFrame, unreadable: list[Unreadable]) -> Table:
    if not header:
        raise InputError(f"{source} has no header row, or no records with named fields.")
    cells = pl.exclude("row")
    frame = frame.with_columns(cells.str.strip_chars().replace("", None)).filter(pl.any_horizontal(cells.is_not_null()))
    return Table(source, header, frame.drop("row"), frame["row"], unreadable)


def _read_json(source: str, text: str) -> Table:
    """JSON Lines, or one array of objects. Keys that differ only in spelling are one column."""
    unreadable: list[Unreadable] = []
    header: dict[str, str] = {}
    keys: dict[str, str] = {}
    records: list[tuple[int, dict[str, str | None]]] = []
    for row, item in _json_items(source, text, unreadable):
        if not isinstance(item, dict):
            unreadable.append(Unreadable(row, "it is not a JSON object", str(item)))
            continue
        for name in item:
            if name not in keys:
                keys[name] = name_key(name)
                header.setdefault(keys[name], name)
        _check_shape(source, len(records), len(keys))
        records.append((row, {keys[name]: json_text(value) for name, value in item.items()}))
    aligned = ((row, [record.get(key) for key in header]) for row, record in records)
    return _assemble(source, list(header.values()), aligned, unreadable)


def _json_items(source: str, text: str, unreadable: list[Unreadable]) -> Iterator[tuple[int, Any]]:
    if text.lstrip().startswith("["):
        try:
            yield from enumerate(json.loads(text), 1)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{source} is not valid JSON: {error}") from None
        return
    for row, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            if line.strip():
                yield row, json.loads(line)
        except (ValueError, RecursionError) as error:
            unreadable.append(Unreadable(row, f"it is not one JSON object on one line ({error})", line))


def _read_workbook(source: str, data: bytes, columns: ColumnNames, sheet: str | None) -> Table:
    import fastexcel

    if data.startswith(b"PK"):
        _check_size(source, sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()))
    try:
        book = fastexcel.read_excel(data)
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in ([sheet] if sheet else book.sheet_names)
        }
    except fastexcel.FastExcelError as error:
        raise InputError(f"Cannot read {source} as a workbook: {str(error).splitlines()[0]}") from None
    headers = {name: _find_header(frame.iter_rows(), columns) for name, frame in sheets.items()}
    best = max(headers, key=lambda name: headers[name].roles)
    if len(tables := [name for name in headers if headers[name].roles >= 2]) > 1:
        raise InputError(f"{source} has a table on several sheets ({', '.join(tables)}); choose one with --sheet.")
    header, frame = headers[best], sheets[best]
    _check_shape(source, *frame.shape)
    frame.columns = [str(position) for position in range(frame.width)]
    numbered = frame.with_columns(row=pl.int_range(1, len(frame) + 1))
    return _without_empty_rows(source, header.names, numbered[header.row + 1 :], [])
