"""What makes an article the same article, whichever source it came from."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
import polars as pl

MAX_TITLE = 100_000
_PUNCTUATION = dict.fromkeys("'\"\u2018\u2019\u201c\u201d", "") | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014", "-")


def hashed(texts: pl.Series) -> pl.Series:
    """A 63-bit hash that is the same on every machine and in every release, which Polars' own is not."""
    digests = b"".join([blake2b(text.encode(), digest_size=8).digest() for text in texts.fill_null("").to_list()])
    return pl.Series(texts.name, np.frombuffer(digests, ">u8") >> 1, pl.Int64).set(texts.is_null(), None)


def folded(text: pl.Expr) -> pl.Expr:
    """Text without the differences that editors and spreadsheets introduce."""
    return text.str.normalize("NFKC").str.to_lowercase().str.replace_many(_PUNCTUATION).fill_null("")


def text_hashes(titles: pl.Series) -> pl.Series:
    """Stores keep this hash and that of `identity_key`, so a change to either needs a migration."""
    return hashed(
        titles.to_frame("title").lazy().select(folded(pl.col("title"))).collect(engine="streaming").to_series()
    )


def identity_key() -> pl.Expr:
    """One outlet, one second, one title."""
    return pl.concat_str(folded(pl.col("outlet")), pl.col("published").dt.epoch("s"), "text_hash", separator="\x1f")


def mentions(keywords: Sequence[str]) -> pl.Expr:
    """Whether a word of the title or summary starts with a keyword: tariff finds Tariffs, but oil not turmoil."""
    patterns = [
        # Scripts without letter case mostly have no spaces between words either.
        (r"\b" if keyword[0].lower() != keyword[0].upper() else "") + pl.escape_regex(keyword)
        for keyword in pl.DataFrame({"word": keywords}).select(folded(pl.col("word")).str.strip_chars())["word"]
        if keyword
    ]
    return folded(pl.concat_str("title", "summary", separator=" ", ignore_nulls=True)).str.contains("|".join(patterns))
