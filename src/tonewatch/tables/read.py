"""Reading a table in whichever format it was saved."""

import io
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import IO

import polars as pl

from tonewatch.core.errors import InputError
from tonewatch.tables.blocks import BLOCK_CHARACTERS, Block, check_width, joined, role_keys, rows_a_block
from tonewatch.tables.columns import ColumnNames, Table
from tonewatch.tables.decoding import encoding_of
from tonewatch.tables.delimited import delimited_blocks
from tonewatch.tables.records import json_blocks
from tonewatch.tables.unpacking import ZIP, File, files_in
from tonewatch.tables.workbooks import workbook_block

# For what cannot be read in parts: workbooks, feeds, JSON documents, and the tables that `smooth` takes.
MAX_BYTES = 2**31
MAX_CELLS = 200_000_000

_PARQUET = b"PAR1"
_FEATHER = b"ARROW1"
_BINARY = (_PARQUET, _FEATHER, ZIP, b"\xd0\xcf\x11\xe0")
_OPENING = 4_096
_ENCODING_SAMPLE = 200_000
_SAVE_AS_CSV = "Save its table as CSV."
_EXPORT_A_TABLE = "Export the list of results as Excel or CSV."
# How other things begin, and what to do with them.
_NOT_TABLES = {
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\x00": "a Stata file. Save it as CSV with `export delimited`.",
    rb"\$FL[23]@": f"an SPSS file. {_SAVE_AS_CSV}",
    rb"\0{12}\xc2\xea\x81\x60": f"a SAS file. {_SAVE_AS_CSV}",
    rb"RD[XA]\d\n|X\n\0": f"an R data file. {_SAVE_AS_CSV}",
    rb"\x80[\x04\x05]\x95": f"a Python pickle. {_SAVE_AS_CSV}",
    rb"SQLite format 3": "a database. To open a store, pass it as --db.",
    rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|(?s:.{257})ustar *\0": "packed, but not as zip, gz, bz2 or xz. Unpack it.",
    rb"%PDF-|\{\\rtf": f"a document, not a table. {_EXPORT_A_TABLE}",
    rb"[^,;\t|\n]*(?s:\n.{0,1500})?\n *\d+ of \d+ DOCUMENTS?\s*\n": f"Nexis's full text. {_EXPORT_A_TABLE}",
    rb"\d{14}-T?\d+\t\d{14}\t": "a GDELT knowledge graph, with no header or headline column. Use an article list.",
}
_NOT_A_TABLE = [(re.compile(pattern), what) for pattern, what in _NOT_TABLES.items()]


class Content:
    """An open file. `encoding` is None if it is no text."""

    def __init__(self, name: str, stream: IO[bytes], encoding: str | None) -> None:
        self.name = name
        self._stream = stream
        self._errors = "strict" if encoding else "replace"
        self.size = stream.seek(0, io.SEEK_END)
        self._signature = self._bytes_at(0)
        for pattern, what in _NOT_A_TABLE:
            if pattern.match(self._signature):
                raise InputError(f"{name} is {what}")
        self.encoding = None
        self.opening = ""
        if not self._signature.startswith(_BINARY):
            self.encoding = encoding or encoding_of(self._telling_lines())
            self.opening = self._decoded(self._signature).lstrip("\ufeff").lstrip()
            if not self.opening and self.size <= _OPENING:
                raise InputError(f"{name} is empty.")
            if self.opening.count("\0") > 2:
                raise InputError(f"{name} is neither text nor a table in a known format.")

    @property
    def ending(self) -> str:
        return self._decoded(self._bytes_at(max(0, self.size - _OPENING)))

    def whole(self) -> bytes:
        self.check_size()
        self._stream.seek(0)
        return self._stream.read()

    def check_size(self) -> None:
        if self.size > MAX_BYTES:
            raise InputError(f"{self.name} is over {MAX_BYTES / 2**30:g} GiB unpacked; split it into smaller files.")

    def blocks(self, known: dict[str, str], sheet: str | None) -> Iterator[Block]:
        """At least one. `known` is from `role_keys`."""
        if self._signature.startswith((_PARQUET, _FEATHER)):
            yield from self._arrow_blocks()
        elif self.encoding is None:
            yield workbook_block(self.name, self.whole(), known, sheet)
        else:
            suffixes = {suffix.lower() for suffix in PurePath(self.name).suffixes[-2:]}
            is_json = re.match(r'[\[\s]*\{\s*"', self.opening) or suffixes & {".json", ".jsonl", ".ndjson"}
            if is_json and not re.match(r"\{.*\}\s*\n\s*\{", self.opening) and not suffixes & {".jsonl", ".ndjson"}:
                self.check_size()
            with self.text() as text:
                yield from (json_blocks if is_json else delimited_blocks)(self.name, text, known)

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        self._stream.seek(0)
        text = io.TextIOWrapper(self._stream, self.encoding, self._errors, newline="")
        try:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
        except UnicodeError:
            self._stream.seek(0)
            lines = enumerate(self._stream, 1)
            line = next((number for number, data in lines if "\ufffd" in self._decoded(data)), 1)
            raise InputError(
                f"{self.name}, line {line} is not {self.encoding} text. Save the file as UTF-8, or name its --encoding."
            ) from None
        finally:
            if not self._stream.closed:
                text.detach()

    def _bytes_at(self, position: int) -> bytes:
        self._stream.seek(position)
        return self._stream.read(_OPENING)

    def _decoded(self, data: bytes) -> str:
        try:
            return data.decode(self.encoding or "utf-8", "replace")
        except LookupError:
            raise InputError(f"There is no encoding {self.encoding!r}. Try utf-8, cp1252 or utf-16.") from None

    def _telling_lines(self) -> bytes:
        """Only lines with more than ASCII say anything of the encoding, and the first may come late."""
        if b"\0" in self._signature[:100]:  # UTF-16, whose lines do not end at a byte
            return self._signature
        self._stream.seek(0)
        sample = b""
        while len(sample) < _ENCODING_SAMPLE and (part := self._stream.read(2**18) + self._stream.readline(2**18)):
            if not part.isascii():
                sample += b"\n".join(line for line in part.splitlines() if not line.isascii()) + b"\n"
        return sample

    def _arrow_blocks(self) -> Iterator[Block]:
        import pyarrow
        from pyarrow import parquet

        try:
            if self._signature.startswith(_FEATHER):
                yield from frame_blocks(Table.of_frame(pl.read_ipc(self.whole())), first_row=1)
                return
            file = parquet.ParquetFile(self._stream, buffer_size=2**20, pre_buffer=False)
            shape = file.metadata
            check_width(self.name, shape.num_columns)
            if shape.num_rows * shape.num_columns > max(MAX_CELLS, self.size):
                raise InputError(f"{self.name} has more than {MAX_CELLS:,} cells, and nearly all of them repeat.")
            size = sum(shape.row_group(group).total_byte_size for group in range(shape.num_row_groups))
            rows = min(rows_a_block(shape.num_columns), 1 + BLOCK_CHARACTERS * shape.num_rows // max(1, size))
            batches = file.iter_batches(rows, use_threads=False) if shape.num_rows else [file.read()]
            first_row = 1
            for batch in batches:
                yield from frame_blocks(Table.of_frame(pl.DataFrame(batch)), first_row)
                first_row += len(batch)
        except (pyarrow.ArrowException, pl.exceptions.PolarsError) as error:
            raise InputError(f"Cannot read {self.name}: {error}") from None


def frame_blocks(table: Table, first_row: int = 0) -> Iterator[Block]:
    rows = rows_a_block(len(table.header))
    for start in range(0, max(1, len(table.cells)), rows):
        part = table.cells.slice(start, rows)
        yield Block(table.header, list(range(first_row + start, first_row + start + len(part))), frame=part)


def read_table(path: Path, columns: ColumnNames, *, encoding: str | None = None, sheet: str | None = None) -> Table:
    """Read a file whose header holds some of `columns`. Rows above that header and empty rows are passed over."""
    with _opened(path, encoding) as content:
        return _whole_table(content, columns, sheet)


def load(path: Path, encoding: str | None) -> bytes | str:
    """A file's unpacked content: bytes for Parquet and workbooks, otherwise text."""
    with _opened(path, encoding) as content:
        if content.encoding is None:
            return content.whole()
        with content.text() as text:
            return text.read()


def parse_table(path: Path, loaded: bytes | str, columns: ColumnNames, sheet: str | None) -> Table:
    data = loaded if isinstance(loaded, bytes) else loaded.encode()
    return _whole_table(Content(str(path), io.BytesIO(data), "utf-8"), columns, sheet)


@contextmanager
def _opened(path: Path, encoding: str | None) -> Iterator[Content]:
    with ExitStack() as stack:
        file, *others = files_in(path, stack)
        if others:
            raise InputError(f"{path} holds several files. Name one table.")
        if not isinstance(file, File):
            raise file
        content = Content(file.name, stack.enter_context(file.open()), encoding)
        content.check_size()
        yield content


def _whole_table(content: Content, columns: ColumnNames, sheet: str | None) -> Table:
    parts = []
    cells = 0
    for block in content.blocks(role_keys(columns), sheet):
        cells += len(block.rows) * len(block.header)
        if cells > MAX_CELLS:
            raise InputError(f"{content.name} has more than {MAX_CELLS:,} cells.")
        parts.append(joined(content.name, [block])[0])
    return Table(
        content.name,
        parts[-1].header,  # JSON may bring new names late
        pl.concat([part.cells for part in parts], how="diagonal"),
        pl.concat([part.rows for part in parts]),
        [row for part in parts for row in part.unreadable],
    )
