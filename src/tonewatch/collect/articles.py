"""What makes an article the same article, whichever source it came from."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
import polars as pl

MAX_TITLE = 100_000


def hashed(texts: pl.Series) -> pl.Series:
    """A 63-bit hash that is the same on every machine and in every release, which Polars' own is not."""
    digests = b"".join([blake2b(text.encode(), digest_size=8).digest() for text in texts.fill_null("").to_list()])
    return pl.Series(texts.name, np.frombuffer(digests, ">u8") >> 1, pl.Int64).set(texts.is_null(), None)


def folded(text: pl.Expr) -> pl.Expr:
    """Text without the differences that editors and spreadsheets introduce."""
    plain_dashes = text.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\p{Pd}+", "-")
    return plain_dashes.str.replace_all("['\"\u2018\u2019\u201c\u201d]", "").fill_null("")


def identity_key() -> pl.Expr:
    """One outlet, one second, one title. Stores keep its hash, so a change here needs a migration."""
    parts = folded(pl.col("outlet")), pl.col("published").dt.epoch("s"), folded(pl.col("title"))
    return pl.concat_str(parts, separator="\x1f")


def text_hashes(titles: pl.Series) -> pl.Series:
    return hashed(titles.to_frame("title").select(folded(pl.col("title"))).to_series())


def mentions(keywords: Sequence[str]) -> pl.Expr:
    """Whether a word of the title or summary starts with a keyword: tariff finds Tariffs, but oil not turmoil."""
    patterns = [
        # Scripts without letter case mostly have no spaces between words either.
        (r"\b" if keyword[0].lower() != keyword[0].upper() else "") + pl.escape_regex(keyword)
        for keyword in pl.DataFrame({"word": keywords}).select(folded(pl.col("word")).str.strip_chars())["word"]
        if keyword
    ]
    return folded(pl.concat_str("title", "summary", separator=" ", ignore_nulls=True)).str.contains("|".join(patterns))
