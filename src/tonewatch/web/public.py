"""What a read-only view leaves out: the server's folders, and all of a feed's address but its host."""

from pathlib import PurePath

import polars as pl

from tonewatch.collect.addresses import host_of


def _short(sources: pl.Series) -> pl.Series:
    return pl.Series([host_of(source) or PurePath(source).name for source in sources], dtype=pl.String)


def health(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(source=_short(rows["source"]), last_error=pl.lit(None, pl.String))


def alerts(rows: pl.DataFrame) -> pl.DataFrame:
    """A silence's text names its source, and quotes its errors."""
    text = pl.format("A source at {} has gone silent.", "subject")
    return watchlist(rows).with_columns(text=pl.when(kind="silence").then(text).otherwise("text"))


def watchlist(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(subject=pl.when(kind="silence").then(_short(rows["subject"])).otherwise("subject"))
