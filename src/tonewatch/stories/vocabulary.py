"""What a headline's words say about it: its terms, whether it is a copy, and whether it is boilerplate."""

import numpy as np
import polars as pl

from tonewatch.core.text import UNSPACED

_WORD = rf"[{UNSPACED}]|[\w--[{UNSPACED}]]+"
_LONGEST = 400  # characters that are read; a post's opening says what it is about
_GRAMMAR = """
a about after again against all also am amid an and any are as at be because been before being between both but by can
could did do does doing during each for from had has have having he her here him his how i if in into is it its just may
me might more most much must my new now of on once only onto or other our over said say says she should so some such
than that the their them then there these they this those through to too under until upon very via vs was we were what
when where whether which while who whom whose why will with would you your
"""
# Words that name a format, an agency or a day, and so no event.
_FORMATS = """
afp alert amplifications analysis ap breaking briefing bulletin clarifications click comments continue correction
corrections crossword daily digest editorial evening exclusive factbox friday headlines latest letters listen live
monday morning news newsletter opinion photos pictures podcast read reading recap refile reuters roundup saturday
stories subscribe sunday thursday today top tuesday untitled update updated updates video view watch wednesday weekly
wrapup
"""
_IGNORED = (_GRAMMAR + _FORMATS).split()
_RUBRIC = r"\bmarket talk\W*$"
_MONTH = r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\b"
RECURRING_DAYS = 3


def _words(title: pl.Expr) -> pl.Expr:
    text = title.str.head(_LONGEST).str.normalize("NFKC").str.to_lowercase()
    # Agencies number their rewrites, and "U.S." is "US".
    return text.str.replace_all(r"^(?:update|wrapup) \d+|['\u2019]s\b|[.'\u2019]", "").str.extract_all(_WORD)


def _telling(title: pl.Expr) -> pl.Expr:
    return _words(title).list.filter(~pl.element().is_in(_IGNORED))


def wording(title: pl.Expr) -> pl.Expr:
    """Equal for copies of one headline, whatever their case, punctuation, small words and agency tags."""
    words = _telling(title).list.join(" ")
    return pl.when(words != "").then(words).otherwise(title).hash()


def terms_of(title: pl.Expr) -> pl.Expr:
    """The distinct stems of the telling words, hashed."""
    stem = pl.element().str.replace(r"^(\w{2,})ie[sd]$", "${1}y").str.replace(r"^(\w{2,}?[^s])(?:ing|ed|es|s|e)$", "$1")
    return _telling(title).list.eval(stem.str.head(7).hash()).list.unique()


def read_headlines(headlines: pl.DataFrame) -> pl.DataFrame:
    """`terms`, `empty` (says too little to place) and `template` (its outlet and words, less dates)."""
    title = pl.col("title")
    undated = title.str.head(_LONGEST).str.to_lowercase().str.replace_all(rf"{_MONTH}|[\W\d]+", "")
    read = headlines.lazy().select(
        terms=terms_of(title),
        rubric=title.str.contains(f"(?i){_RUBRIC}"),
        template=pl.struct("outlet", undated).hash(),
    )
    empty = (pl.col("rubric") | (pl.col("terms").list.len() < 2)).fill_null(True)
    return read.select("terms", "template", empty=empty).collect(engine="streaming")


def is_boilerplate(read: pl.DataFrame, day: np.ndarray) -> np.ndarray:
    """Among a few days' headlines, those that say too little or that their outlet runs day after day."""
    recurring = pl.col("day").n_unique().over("template") >= RECURRING_DAYS
    return read.with_columns(day=day).select(pl.col("empty") | recurring).to_series().to_numpy()
