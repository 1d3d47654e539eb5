"""Keeping frames on disk between reading a file and storing it."""

import io
from typing import IO, NamedTuple

import polars as pl


class Spooled(NamedTuple):
    file: IO[bytes]
    start: int
    size: int

    def load(self) -> pl.DataFrame:
        self.file.seek(self.start)
        return pl.read_ipc_stream(self.file.read(self.size))


def spool(frame: pl.DataFrame, file: IO[bytes]) -> Spooled:
    data = io.BytesIO()
    frame.write_ipc_stream(data)
    start = file.seek(0, io.SEEK_END)
    return Spooled(file, start, file.write(data.getbuffer()))
