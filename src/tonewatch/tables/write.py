"""Writing results."""

import codecs
import glob
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import polars as pl
import polars.selectors as cs

from tonewatch.core.errors import InputError

SUFFIXES = (".csv", ".parquet", ".json", ".jsonl")


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(path)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _remove_abandoned(path: Path) -> None:
    """The partial files of writers that were killed."""
    for partial in path.parent.glob(f".{glob.escape(path.name)}.*"):
        process = partial.suffix.removeprefix(".")
        if process.isdecimal() and not _may_be_writing(int(process)):
            with suppress(OSError):
                partial.unlink()


def _may_be_writing(process: int) -> bool:
    if sys.platform == "win32":  # which itself refuses to delete a file that is open
        return False
    try:
        os.kill(process, 0)
    except (OSError, OverflowError) as error:
        return isinstance(error, PermissionError)
    return True


def write_csv(frame: pl.DataFrame, file: IO[bytes]) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe.

    Excel needs a byte-order mark to read anything but ASCII. Other programs stumble over one, so only a file that
    needs it gets it, and standard output never does.
    """
    if file is not getattr(sys.stdout, "buffer", None) and not _is_ascii(frame):
        file.write(codecs.BOM_UTF8)
        file.flush()
    _with_iso_times(frame.with_columns(cs.string().str.replace(r"^([=+\-@\t\r])", "'$1"))).write_csv(file)


def _is_ascii(frame: pl.DataFrame) -> bool:
    texts = frame.select(cs.string(include_categorical=True) | cs.enum())
    accented = (column.cast(pl.String).str.contains("[^[:ascii:]]").any() for column in texts)
    return "".join(frame.columns).isascii() and not any(accented)


def to_json(value: object) -> bytes:
    """A frame as a list of rows, alone or as a value of a dictionary."""
    if isinstance(value, pl.DataFrame):
        return _with_iso_times(value).write_json().encode()
    if isinstance(value, dict):
        return b"{%s}" % b", ".join(to_json(str(name)) + b": " + to_json(part) for name, part in value.items())
    return json.dumps(value, default=str).encode()


def write_table(frame: pl.DataFrame, path: Path) -> None:
    """CSV, Parquet, JSON or JSON Lines, by suffix."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"Cannot tell a format from {path.name!r}; end it in one of {', '.join(SUFFIXES)}.")
    with replacing(path) as file:
        if suffix == ".csv":
            write_csv(frame, file)
        elif suffix == ".parquet":
            frame.write_parquet(file)
        elif suffix == ".json":
            file.write(to_json(frame))
        else:
            _with_iso_times(frame).write_ndjson(file)


def _with_iso_times(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(cs.datetime().dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ"))
