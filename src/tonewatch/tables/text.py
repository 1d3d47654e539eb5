"""Plain, tidy text from cells that may hold markup, entities or control codes."""

import html
import re
from typing import Any

import chardet
import polars as pl

from tonewatch.errors import InputError

# Plain ASCII can happen to be valid UTF-7 or HZ, and text that is called Latin-1 is usually Windows-1252.
_ENCODINGS: dict[str, Any] = {"exclude_encodings": ["utf-7", "hz", "mac-latin2"], "prefer_superset": True}
_ENTITY = r"&#?\w{1,32};"
# Only real tags: "growth <1% as debt >90%" and "<Breaking>" are text.
_INLINE_TAGS = r"(?i)</?(?:a|abbr|b|cite|code|em|font|i|mark|small|span|strong|sub|sup|u)(?:\s+[\w-]+=[^<>]*)?/?>"
_BLOCK_TAGS = r"(?i)</?(?:blockquote|br|div|h[1-6]|hr|img|li|ol|p|ul)(?:\s+[\w-]+=[^<>]*)?\s*/?>"
# Scripts without spaces, in which a character counts as a word.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_INVISIBLE = r"\x1b\[[0-9;]*m|[\u00ad\u200b\ufeff]"


def decode(data: bytes, encoding: str | None = None) -> str:
    """Raises UnicodeDecodeError for bytes that are not text."""
    encoding = encoding or chardet.detect(data, max_bytes=len(data) + 1, **_ENCODINGS)["encoding"]
    return data.decode(encoding or "utf-8").removeprefix("\ufeff")


def json_text(value: object) -> str | None:
    if isinstance(value, dict):  # news APIs give the source as {"id": ..., "name": ...}
        value = value.get("name")
    # A text cut inside an emoji leaves half a surrogate pair, which UTF-8 cannot hold.
    return None if value is None else str(value).encode(errors="replace").decode()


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
    """Words with single spaces between them, without case, accents or punctuation. "U.S." is "us"."""
    bare = text.fill_null("").str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f]", "").str.to_lowercase()
    undotted = bare.str.replace_all(r"\b(\p{L})\.(\p{L})\b(?:\.(\p{L})\b)?", "$1$2$3")
    words = undotted.str.extract_all(rf"[{UNSPACED}]|[\p{{L}}\p{{N}}\p{{M}}--[{UNSPACED}]]+").list.join(" ")
    # PostgreSQL limits a word's length. Counting in the pattern above would make it five times as slow.
    return words.str.replace_all("([^ ]{60}) ?", "$1 ").str.strip_chars_end()
