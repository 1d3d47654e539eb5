"""Plain text from cells that may hold markup, and the words in it, which keywords, queries and stories all share."""

import html
import re
from collections.abc import Sequence

import polars as pl

from tonewatch.core.errors import InputError

_ENTITY = r"&#?\w{1,32};"
# Only real tags: "growth <1% as debt >90%" and "<Breaking>" are text.
_INLINE_TAGS = r"(?i)</?(?:a|abbr|b|cite|code|em|font|i|mark|small|span|strong|sub|sup|u)(?:\s+[\w-]+=[^<>]*)?/?>"
_BLOCK_TAGS = r"(?i)</?(?:blockquote|br|div|h[1-6]|hr|img|li|ol|p|ul)(?:\s+[\w-]+=[^<>]*)?\s*/?>"
# Scripts without spaces, in which a character counts as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = rf"[{UNSPACED}]|[\p{{L}}\p{{N}}\p{{M}}--[{UNSPACED}]]+"
_INITIALS = r"\b(\p{L})\.(\p{L})\b(?:\.(\p{L})\b)?"
_INVISIBLE = r"\x1b\[[0-9;]*m|[\u00ad\u200b\ufeff]"


def tidy(column: pl.Series) -> pl.Series:
    """Composed characters and single spaces; a blank is null."""
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise InputError(f"The column {column.name!r} holds {column.dtype} values, not text.")
    text = column.cast(pl.String)
    # Most cells are plain ASCII, and need only be looked at.
    untidy = text.str.contains(r"[^ -~]|  ").arg_true()
    mended = text.gather(untidy).str.replace_all(_INVISIBLE, "").str.normalize("NFC")
    mended = mended.str.replace_all(r"[\s\p{Cc}]{2,}|[\s\p{Cc}--[ ]]", " ")
    return (text.clone().scatter(untidy, mended) if len(untidy) else text).str.strip_chars().replace("", None)


def plain(column: pl.Series) -> pl.Series:
    """Publishers' text as a reader sees it. Entities are often escaped twice, which would hide the n't of won't."""
    text = tidy(column)
    marked = text.str.contains(f"{_ENTITY}|<").arg_true()
    if marked.is_empty():
        return text
    unescaped = pl.Series([_unescape(_unescape(value)) for value in text.gather(marked)])
    return text.scatter(marked, tidy(unescaped.str.replace_all(_INLINE_TAGS, "").str.replace_all(_BLOCK_TAGS, " ")))


def _unescape(text: str) -> str:
    # html.unescape alone also rewrites "&notes" and "&copy" without a semicolon.
    return re.sub(_ENTITY, lambda entity: html.unescape(entity[0]), text)


def one_spelling(outlets: pl.Series) -> pl.Series:
    """Names that differ only in letter case are one newsroom, under the first spelling in sorted order."""
    names = outlets.unique().sort()
    spellings = {name.casefold(): name for name in reversed(names.to_list())}
    return outlets.replace(names, [spellings[name.casefold()] for name in names]).alias("outlet")


def searchable(text: pl.Expr) -> pl.Expr:
    """Words with single spaces between them, without case, accents or punctuation. "U.S." is "us".

    Stores keep these in their full-text index, so a change needs a migration that empties it.
    """
    unaccented = text.fill_null("").str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f]", "")
    undotted = unaccented.str.to_lowercase().str.replace_all(_INITIALS, "$1$2$3")
    words = undotted.str.extract_all(_WORD).list.join(" ")
    # PostgreSQL limits a word's length. Counting in the pattern above would make it five times as slow.
    return words.str.replace_all("([^ ]{60}) ?", "$1 ").str.strip_chars_end()


def searchable_terms(terms: Sequence[str]) -> list[str]:
    return pl.select(searchable(pl.lit(pl.Series(terms, dtype=pl.String)))).to_series().to_list()


def is_prefix(term: str) -> bool:
    return term.rstrip().endswith("*")


def has_any_term(words: pl.Expr, terms: Sequence[str]) -> pl.Expr:
    """Whether `searchable` text holds one of the terms: whole words in order, where a last `*` is any ending."""
    if not terms:
        return pl.lit(False)
    phrases = [
        f" {spelled}" if is_prefix(term) else f" {spelled} "
        for term, spelled in zip(terms, searchable_terms(terms), strict=True)
    ]
    return (" " + words + " ").str.contains_any(phrases)
