"""What makes an article the same article, whichever source it came from."""

from hashlib import blake2b

import polars as pl

MAX_TITLE = 100_000


def hashed(texts: pl.Series) -> pl.Series:
    """A 63-bit hash that is the same on every machine and in every release, which Polars' own is not."""
    digests = [blake2b(text.encode(), digest_size=8).digest() for text in texts]
    return pl.Series(texts.name, [int.from_bytes(digest) >> 1 for digest in digests], pl.Int64)


def folded(text: pl.Expr) -> pl.Expr:
    """Text without the differences that editors and spreadsheets introduce."""
    plain_dashes = text.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\p{Pd}+", "-")
    return plain_dashes.str.replace_all("['\"\u2018\u2019\u201c\u201d]", "").fill_null("")


def identity_key() -> pl.Expr:
    """One outlet, one second, one title. Stores keep its hash, so a change here needs a migration."""
    parts = folded(pl.col("outlet")), pl.col("published").dt.epoch("s"), folded(pl.col("title"))
    return pl.concat_str(parts, separator="\x1f")
