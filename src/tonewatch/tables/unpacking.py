"""The files in a folder or an archive, each as a plain stream. Nothing unpacks past its limit."""

import bz2
import gzip
import hashlib
import lzma
import os
import shutil
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

from tonewatch.core.errors import InputError, TonewatchWarning

# News packs to a third or a tenth of its size. Far more than that is an accident or a bomb.
MAX_PACKING = 200
ALWAYS_UNPACKED = 2**25
ZIP = b"PK\x03\x04"

_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_PACKED_SUFFIXES = (".gz", ".bz2", ".xz")
_SUFFIXES = (
    ".csv", ".tsv", ".tab", ".json", ".jsonl", ".ndjson", ".parquet", ".feather", ".xlsx", ".xls", ".ods", ".xml",
    ".rss", ".atom", ".zip",
)  # fmt: skip
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)


@dataclass(frozen=True)
class File:
    name: str  # as the user would write it
    location: str
    digest: str  # of its bytes, or those of its archive
    packed: Callable[[], IO[bytes]]

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _naming(self.name), ExitStack() as stack:
            stream = stack.enter_context(self.packed())
            opening = stream.read(8)
            for signature, unpacker in _UNPACKERS.items():
                if opening.startswith(signature):
                    packed_size = stream.seek(0, 2)
                    stream.seek(0)
                    stream = stack.enter_context(_unpacked(self.name, unpacker(stream), packed_size))
            stream.seek(0)
            yield stream


def files_in(path: Path, stack: ExitStack) -> Iterator[File | InputError]:
    """A file itself, or what a folder or a zip holds, by name. They can be opened until `stack` closes."""
    try:
        if os.path.isdir(path):  # noqa: PTH112  (which takes a name that is too long for no folder)
            inside = [file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file()]
            for name in _worth_reading(path, inside):
                yield from files_in(path / name, stack)
        else:
            with _naming(str(path)):
                files = _file_or_members(path, stack)
            yield from files
    except InputError as error:
        yield error


def check_packing(name: str, size: int, packed_size: int) -> None:
    if size > max(ALWAYS_UNPACKED, MAX_PACKING * packed_size):
        raise InputError(
            f"{name} is over {MAX_PACKING} times as large unpacked, which is the limit. Unpack it if that is right."
        )


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGED as error:
        raise InputError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}") from None


def _file_or_members(path: Path, stack: ExitStack) -> list[File]:
    packed: Callable[[], IO[bytes]] = partial(_open_binary, path)
    if not path.is_file():  # a pipe can be read only once
        piped = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with packed() as pipe:
            shutil.copyfileobj(pipe, piped)
        packed = partial(_copy, piped)
    with packed() as stream:
        is_zip = stream.read(len(ZIP)) == ZIP
        stream.seek(0)
        digest = hashlib.sha256()
        while block := stream.read(2**16):
            digest.update(block)
        size = stream.tell()
    location = str(path.resolve()) if path.is_file() else f"pipe:{digest.hexdigest()[:12]}"
    whole = File(str(path), location, digest.hexdigest(), packed)
    if not is_zip:
        return [whole]
    with packed() as stream, zipfile.ZipFile(stream) as listing:
        members = {PurePath(member.filename): member for member in listing.infolist() if not member.is_dir()}
        names = set(listing.namelist())
    check_packing(str(path), sum(member.file_size for member in members.values()), size)
    if names & _WORKBOOK_PARTS:
        return [whole]
    if "word/document.xml" in names:
        raise InputError(f"{path} is a Word document, not a table. Export the articles as Excel or CSV.")
    if any(member.flag_bits & 1 for member in members.values()):
        raise InputError(f"{path} needs a password. Unpack it first.")
    archive = zipfile.ZipFile(stack.enter_context(packed()))

    def extracted(name: PurePath) -> IO[bytes]:
        with archive.open(members[name]) as member:
            return _unpacked(f"{path}/{name}", member, size)

    chosen = list(members) if len(members) == 1 else _worth_reading(path, sorted(members))
    return [
        File(f"{path}/{name}", f"{location}/{name.as_posix()}", whole.digest, partial(extracted, name))
        for name in chosen
    ]


def _worth_reading(folder: Path, names: list[Any]) -> list[Any]:
    """Of relative paths, those with a known suffix. Hidden files and our own lists of bad rows go unmentioned."""
    visible = [
        name
        for name in names
        if not any(part.startswith((".", "__MACOSX", "~$")) or part.endswith(".unreadable") for part in name.parts)
    ]
    chosen = [name for name in visible if _suffix(name) in _SUFFIXES]
    others = [str(name) for name in visible if _suffix(name) not in _SUFFIXES]
    passed_over = f"{len(others):,} of other kinds, such as {', '.join(others[:3])}"
    if not chosen:
        raise InputError(
            f"{folder} holds no table or feed by its files' suffixes: {passed_over if others else 'none'}."
        )
    if others:
        warnings.warn(f"{folder}: files passed over: {passed_over}.", TonewatchWarning, stacklevel=2)
    return chosen


def _suffix(name: PurePath) -> str:
    suffix = name.suffix.lower()
    return PurePath(name.stem).suffix.lower() if suffix in _PACKED_SUFFIXES else suffix


def _unpacked(name: str, stream: IO[bytes], packed_size: int) -> IO[bytes]:
    """On disk once it is large, in a file that has no name and so cannot be left behind."""
    with ExitStack() as on_failure:
        copy = on_failure.enter_context(tempfile.SpooledTemporaryFile(2**24))
        while block := stream.read(2**20):
            copy.write(block)
            check_packing(name, copy.tell(), packed_size)
        on_failure.pop_all()
    copy.seek(0)
    return copy


def _open_binary(path: Path) -> IO[bytes]:
    return path.open("rb")


def _copy(stream: IO[bytes]) -> IO[bytes]:
    size = stream.seek(0, 2)
    stream.seek(0)
    return _unpacked("the pipe", stream, size)
