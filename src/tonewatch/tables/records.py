"""JSON and JSON Lines: finding the list of records, and giving nested fields dotted names."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

from tonewatch.core.errors import InputError
from tonewatch.tables.blocks import BLOCK_CHARACTERS, MAX_FIELD, Block, check_width, roles_among, rows_a_block
from tonewatch.tables.columns import Unreadable, name_key
from tonewatch.tables.decoding import json_text, value_field
from tonewatch.tables.names import WRAPPERS

_DEEPEST = 4

Record = dict[str, str | None]


def json_blocks(source: str, text: IO[str], known: dict[str, str]) -> Iterator[Block]:
    """A block's header holds every name so far. Keys that differ only in spelling are one column."""
    header: dict[str, str] = {}
    records: list[Record] = []
    block = Block([])
    characters = 0

    def finished() -> Block:
        block.header = list(header.values())
        block.cells = [record.get(key) for record in records for key in header]
        return block

    for row, item in _numbered_items(source, text, known):
        if isinstance(item, Unreadable):
            block.unreadable.append(item)
        elif not isinstance(item, dict):
            block.unreadable.append(Unreadable(row, "it is not a JSON object", str(item)))
        else:
            fields = _flattened(item)
            size = sum(map(len, filter(None, fields.values())))
            if size > MAX_FIELD and any(len(value or "") > MAX_FIELD for value in fields.values()):
                block.unreadable.append(Unreadable(row, f"a field is over {MAX_FIELD:,} characters", str(item)))
                continue
            record = dict(zip(map(name_key, fields), fields.values(), strict=True))
            if not record.keys() <= header.keys():
                for name in fields:
                    header.setdefault(name_key(name), json_text(name) or "")
                check_width(source, len(header))
            block.rows.append(row)
            records.append(record)
            characters += size
        if len(records) + len(block.unreadable) >= rows_a_block(2 * len(header)) or characters > BLOCK_CHARACTERS:
            yield finished()
            records = []
            block = Block([])
            characters = 0
    yield finished()


def _numbered_items(source: str, text: IO[str], known: dict[str, str]) -> Iterator[tuple[int, Any]]:
    """By line, or by place in the document's list."""
    head = list(islice(text, 20))
    filled = [line.rstrip() for line in head if not line.isspace()]
    whole_lines = [line for line in filled if line.startswith("{") and line.endswith("}")]
    if len(whole_lines) < 2 and (len(filled) < 2 or filled[0] not in whole_lines):
        try:
            items = _records_in(json.loads("".join(head) + text.read()), known)
        except (ValueError, RecursionError) as error:
            if isinstance(error, UnicodeError):
                raise
            raise InputError(f"{source} is not valid JSON: {error}") from None
        yield from enumerate(items, 1)
        return
    record_keys: set[tuple[str, ...]] = set()
    for row, line in enumerate(chain(head, text), 1):
        if line.isspace():
            continue
        try:
            value = json.loads(line)
            # A line may also be a whole reply. Looking into each would double the cost.
            items = [value] if isinstance(value, dict) and tuple(value) in record_keys else _records_in(value, known)
        except (ValueError, RecursionError) as error:
            yield row, Unreadable(row, f"it is not one JSON object on one line ({error})", line)
            continue
        if isinstance(value, dict) and len(record_keys) < 1_000 and items and items[0] is value:
            record_keys.add(tuple(value))
        for item in items:
            yield row, item


def _records_in(value: Any, known: dict[str, str], depth: int = 0) -> list[Any]:
    """The value itself, or the records inside it that have more of the columns that are looked for."""
    if depth > _DEEPEST:
        return []
    if isinstance(value, list):
        if _roles(value, known) >= 2:
            return value
        return [record for part in value for record in _records_in(part, known, depth + 1)]  # pages of a reply
    if not isinstance(value, dict):
        return [value]
    if table := _pandas_records(value, known):
        return table
    own = _roles([value], known)
    inner = [_records_in(part, known, depth + 1) for part in value.values() if isinstance(part, list | dict)]
    found = [records for records in inner if _outranks(records, own, known)]
    if not found:
        is_empty_reply = own < 2 and [] in inner
        return [] if is_empty_reply else [value]
    most = max(_roles(records, known) for records in found)
    # Records may be keyed by their id or by a ticker.
    return [record for records in found if _roles(records, known) >= min(2, most) for record in records]


def _outranks(records: list[Any], own_roles: int, known: dict[str, str]) -> bool:
    """A reply may have a title and a date of its own, so a list wins a tie."""
    roles = _roles(records, known)
    return roles > own_roles or (roles == own_roles >= 2 and len(records) > 1)


def _roles(records: list[Any], known: dict[str, str]) -> int:
    names = {name for record in records[:20] if isinstance(record, dict) for name in _flattened(record)}
    return len(roles_among(names, known))


def _pandas_records(value: dict[str, Any], known: dict[str, str]) -> list[dict[str, Any]]:
    """From a table that pandas or R wrote as a header with rows, or column by column."""
    names, rows = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        return [dict(zip(map(str, names), row, strict=False)) for row in rows]
    columns = list(value.values())
    if len(roles_among(value, known)) < 2:
        return []
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
    if all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
        return [{name: column[row] for name, column in value.items()} for row in columns[0]]
    return []


def _flattened(item: dict[str, Any], prefix: str = "", depth: int = 0) -> Record:
    record: Record = {}
    for name, value in item.items():
        if isinstance(value, str) and value.isascii():
            record[prefix + name] = value
            continue
        if isinstance(value, list):  # R boxes single values
            value = value[0] if len(value) == 1 and not isinstance(value[0], list) else None
        if not isinstance(value, dict):
            record[prefix + name] = json_text(value)
        elif depth < _DEEPEST:
            inner = _flattened(value, f"{prefix}{name}.", depth + 1)
            if name not in WRAPPERS and (own := f"{prefix}{name}.{value_field(value)}") in inner:
                record[prefix + name] = inner.pop(own)
            record |= inner
    return record
