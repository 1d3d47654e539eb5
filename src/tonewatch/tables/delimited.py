"""CSV and its kin."""

import csv
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import IO, Any

from tonewatch.core.errors import InputError
from tonewatch.tables.blocks import (
    BLOCK_CHARACTERS,
    HEADER_SEARCH_ROWS,
    MAX_FIELD,
    Block,
    check_width,
    find_header,
    rows_a_block,
)
from tonewatch.tables.columns import Unreadable

_ANY_SEPARATOR = re.compile(r'"?(?:[,;\t|]|" ") *"?|^"|"\s*$')
_SNIFFED = 2_000
_LONGEST_HEADER = 100_000


def delimited_blocks(source: str, text: IO[str], known: dict[str, str]) -> Iterator[Block]:
    csv.field_size_limit(MAX_FIELD)
    head = list(islice(text, HEADER_SEARCH_ROWS))
    header_row = find_header((_ANY_SEPARATOR.split(line[:_LONGEST_HEADER]) for line in head), known).row
    header = "".join(head[header_row : header_row + 1])[:_LONGEST_HEADER]
    separator = _separator(header[:_SNIFFED].strip("\r\n"))
    names = [name.strip() for name in next(csv.reader([header], delimiter=separator, skipinitialspace=True), [])]
    check_width(source, len(names))
    lines = head[header_row + 1 :]
    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": True, "strict": True}
    if _has_row_names(header, lines, separator, len(names)):
        names = ["", *names]
        dialect["escapechar"] = "\\"

    first_line = header_row + 2
    while True:
        at_end = _read_more(text, lines, rows_a_block(len(names)))
        block = Block(names)
        used = _fill(block, lines, first_line, dialect, at_end=at_end)
        yield block
        if at_end:
            return
        first_line += used
        del lines[:used]


@lru_cache(maxsize=64)
def _separator(header: str) -> str:
    """From the header alone, since headlines are full of commas and quotation marks."""
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", "|", ","]  # a name may well hold a comma
    # R separates by spaces, and then always quotes its header.
    separators = "\t;|, " if header.startswith('"') else "\t;|,"
    try:
        return sniffer.sniff(header, separators).delimiter
    except csv.Error:  # a single column
        return ","


def _has_row_names(header: str, lines: list[str], separator: str, width: int) -> bool:
    """R's write.table gives the column of row numbers no name."""
    if not lines or not lines[0].partition(separator)[0].strip('"').isdecimal():
        return False
    if not header.startswith('"') and not lines[0].startswith(f"1{separator}"):
        return False
    try:
        rows = list(csv.reader(lines[:5], delimiter=separator, escapechar="\\"))
    except csv.Error:
        return False
    return all(len(row) == width + 1 and row[-1] != "" for row in rows if row)


def _read_more(text: IO[str], lines: list[str], most_rows: int) -> bool:
    """Returns whether the text has ended."""
    step = min(2**16, most_rows * 20)
    wanted = len(lines) + most_rows
    for _ in range(BLOCK_CHARACTERS // step):
        more = text.readlines(step)
        lines += more
        if not more:
            return True
        if len(lines) >= wanted:
            break
    return False


def _fill(block: Block, lines: list[str], first_line: int, dialect: dict[str, Any], *, at_end: bool) -> int:
    """Returns how many lines were used. After a broken quote, reading resumes on the very next line."""
    width = len(block.header)
    start = 0
    reread = 0
    while start < len(lines):
        resumed = start
        reader = csv.reader(map(lines.__getitem__, range(start, len(lines))), **dialect)
        try:
            for fields in reader:
                end = resumed + reader.line_num
                if len(fields) == width:
                    block.rows.append(first_line + start)
                    block.cells += fields
                elif "".join(fields[width:]).strip():
                    reason = f"it has {len(fields)} fields, but the header has {width}"
                    block.unreadable.append(Unreadable(first_line + start, reason, "".join(lines[start:end])))
                elif fields:
                    block.rows.append(first_line + start)
                    block.cells += islice(chain(fields, [""] * width), width)
                start = end
        except csv.Error as error:
            end = resumed + reader.line_num
            if end == len(lines) and start > 0 and not at_end:  # the quotation may close in the next block
                break
            reread += end - start
            if reread > 20 * len(lines):
                raise InputError(
                    f"Quotation marks are unbalanced throughout, as on line {first_line + start}."
                ) from None
            # Writers that never quote leave a headline's own quotation marks bare.
            fields = lines[start].rstrip("\r\n").split(dialect["delimiter"])
            if len(fields) == width and len(lines[start]) <= MAX_FIELD:
                block.rows.append(first_line + start)
                block.cells += fields
            else:
                block.unreadable.append(Unreadable(first_line + start, f"it is not valid CSV ({error})", lines[start]))
            start += 1
    return start
