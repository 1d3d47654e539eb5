"""What makes an article the same article, whichever source it came from."""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
import polars as pl

from tonewatch.core.text import has_any_term, searchable

MAX_TITLE = 100_000
MAX_NAME = 200  # of an outlet or a topic
_PUNCTUATION = dict.fromkeys("'\"\u2018\u2019\u201c\u201d", "") | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014", "-")


def hashed(texts: pl.Series) -> pl.Series:
    """A 63-bit hash that is the same on every machine and in every release, which Polars' own is not."""
    if texts.null_count() == len(texts):
        return texts.cast(pl.Int64)
    encoded = texts.fill_null("").cast(pl.Binary).to_list()
    digests = b"".join([blake2b(text, digest_size=8).digest() for text in encoded])
    return pl.Series(texts.name, np.frombuffer(digests, ">u8") >> 1, pl.Int64).set(texts.is_null(), None)


def folded(text: pl.Expr) -> pl.Expr:
    """Text without the differences that editors and spreadsheets introduce."""
    return text.str.normalize("NFKC").str.to_lowercase().str.replace_many(_PUNCTUATION).fill_null("")


def text_hashes(titles: pl.Series) -> pl.Series:
    """Stores keep this hash and that of `identity_key`, so a change to either needs a migration."""
    # Most titles are plain ASCII, which needs no normalising.
    accented = (titles.str.len_bytes() != titles.str.len_chars()).arg_true()
    quick = titles.fill_null("").str.to_lowercase().str.replace_many(["'", '"'], [""])
    return hashed(quick.scatter(accented, pl.select(folded(pl.lit(titles.gather(accented)))).to_series()))


def identity_key() -> pl.Expr:
    return key_of(pl.col("outlet"), pl.col("published").dt.epoch("s"), pl.col("text_hash"))


def key_of(outlet: pl.Expr, seconds: pl.Expr, text_hash: pl.Expr, item: pl.Expr | None = None) -> pl.Expr:
    """One outlet, one second, one title; and for a rating, whatever else keeps it apart."""
    parts = [outlet.map_batches(_folded_names, pl.String), seconds, text_hash, *([] if item is None else [item])]
    return pl.concat_str(parts, separator="\x1f", ignore_nulls=True)


def _folded_names(names: pl.Series) -> pl.Series:
    """Each distinct name once."""
    distinct = names.cast(pl.String).unique()
    return names.cast(pl.String).replace_strict(distinct, pl.select(folded(pl.lit(distinct))).to_series(), default="")


def mentions(keywords: Sequence[str]) -> pl.Expr:
    """Whether a word of the title or summary starts with a keyword: tariff finds Tariffs, but oil not turmoil."""
    terms = [f"{keyword}*" for keyword in keywords]
    return has_any_term(searchable(pl.col("title")), terms) | has_any_term(searchable(pl.col("summary")), terms)
