"""Plain text from cells that may hold markup, and the words in it, which keywords, queries and stories all share."""

import html
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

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
_CAMEL_JOINT = r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])"
_INITIALS_AND_NAME = r"([b-df-hj-np-tv-xz]{2})([b-df-hj-np-tv-z][a-z]{3,})"
# A shorter word in lower case is more likely a plural, like "apples", than a name without its apostrophe.
_NAME_LENGTH = 8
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


class Spelling(NamedTuple):
    words: str  # as `searchable` gives them
    any_ending: bool


@lru_cache(maxsize=4_096)
def spellings(term: str) -> tuple[Spelling, ...]:
    """A term is whole words in order, and a last `*` is any ending. It is empty without a letter or digit.

    Names are written in several ways: "JP Morgan" is "JPMorgan", and "McDonalds" is "McDonald's".
    """
    any_ending = term.rstrip().endswith("*")
    plain, parted = searchable_terms([term, re.sub(_CAMEL_JOINT, " ", term)])
    if not plain:
        return ()
    words = plain.split()
    variants = [plain, parted, re.sub(rf"\b{_INITIALS_AND_NAME}\b", r"\1 \2", plain)]
    for joint in range(1, len(words)):
        variants.append(" ".join(words[:joint]) + " ".join(words[joint:]))
    found = [Spelling(variant, any_ending) for variant in variants]
    is_name = len(words[-1]) >= _NAME_LENGTH or term[0].isupper()
    if is_name and re.search(r"[a-z]{4}s$", plain):
        found.append(Spelling(f"{plain[:-1]} s", any_ending=False))
    return tuple(dict.fromkeys(found))


def has_any_term(words: pl.Expr, terms: Sequence[str]) -> pl.Expr:
    """Whether `searchable` text mentions one of the terms. Keywords and queries both go by this rule."""
    phrases = [
        f" {spelling.words}" if spelling.any_ending else f" {spelling.words} "
        for term in terms
        for spelling in spellings(term)
    ]
    return (" " + words + " ").str.contains_any(phrases) if phrases else pl.lit(False)
