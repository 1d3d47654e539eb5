"""Keeping frames between reading a file and storing it: in memory while they are few, and then on disk."""

import io
from collections.abc import Callable
from typing import IO

import polars as pl

_BYTES_IN_MEMORY = 2**25

# Gives the frame back.
Spooled = Callable[[], pl.DataFrame]


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._bytes = 0.0

    def keep(self, frame: pl.DataFrame) -> Spooled:
        self._bytes += frame.estimated_size()
        if self._bytes <= _BYTES_IN_MEMORY:
            return lambda: frame
        data = io.BytesIO()
        frame.write_ipc_stream(data, compression="lz4")
        start = self._file.seek(0, io.SEEK_END)
        size = self._file.write(data.getbuffer())

        def load() -> pl.DataFrame:
            self._file.seek(start)
            return pl.read_ipc_stream(self._file.read(size))

        return load
