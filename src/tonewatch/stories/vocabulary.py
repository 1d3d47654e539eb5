"""What a headline's words say about it: its terms, and whether it is boilerplate."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tonewatch.core.text import searchable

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
_RUBRIC = r"\bmarket talk$"
_REWRITE_NUMBER = r"(?i)^(?:update|wrapup) \d+"
_APOSTROPHES = r"(?i)['\u2019](?:s\b)?"
_DATES = r"\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\b|[\d ]+"
_ACRONYM = r"\b\p{Lu}{3}\b"
_THREE_CAPITALISED = r"\b(?:\p{Lu}\p{Ll}+ ){2}\p{Lu}\p{Ll}+"
_STEM_LENGTH = 7
_FEWEST_TERMS = 2
RECURRING_DAYS = 3
# Imagined texts without any of the terms, so that a shared word counts for something among very few.
_PRIOR_TEXTS = 500


def _words(title: pl.Expr) -> pl.Expr:
    # Left in, an apostrophe would make a word of the "s" in "Musk's".
    return searchable(title.str.head(_LONGEST).str.replace_all(f"{_REWRITE_NUMBER}|{_APOSTROPHES}", ""))


def _terms(words: pl.Expr) -> pl.Expr:
    telling = words.str.split(" ").list.filter(~pl.element().is_in(["", *_IGNORED]))
    singular = pl.element().str.replace(r"^(\w{2,})ie[sd]$", "${1}y")
    stem = singular.str.replace(r"^(\w{2,}?[^s])(?:ing|ed|es|s|e)$", "$1").str.head(_STEM_LENGTH)
    return telling.list.eval(stem.hash()).list.unique()


def terms_of(title: pl.Expr) -> pl.Expr:
    """The distinct stems of the telling words, hashed."""
    return _terms(_words(title))


def spell_out_acronyms(headlines: pl.DataFrame) -> pl.DataFrame:
    """Adds "European Central Bank" to every title that says "ECB", if some story's headlines use both."""
    title = pl.col("title").str.head(_LONGEST)
    acronyms = headlines.with_row_index("row").select("row", "story", acronym=title.str.extract_all(_ACRONYM))
    acronyms = acronyms.explode("acronym").drop_nulls()
    names = (
        headlines.join(acronyms, on="story", how="semi")
        .select("story", name=title.str.extract_all(_THREE_CAPITALISED))
        .explode("name")
        .with_columns(acronym=pl.col("name").str.replace_all(r"\P{Lu}", ""))
        .join(acronyms, on=["story", "acronym"], how="semi")
    )
    meanings = names.group_by("acronym").agg(pl.col("name").mode().min())
    added = acronyms.join(meanings, on="acronym").group_by("row").agg(pl.col("name").sort().str.join(" "))
    spelled = headlines.with_row_index("row").join(added, on="row", how="left", maintain_order="left")
    return spelled.with_columns(title=pl.concat_str("name", "title", separator=" ", ignore_nulls=True)).drop(
        "row", "name"
    )


def rarity(texts_using: NDArray[np.intp], texts: int) -> NDArray[np.float64]:
    """Each term's inverse document frequency."""
    return np.asarray(np.log((texts + _PRIOR_TEXTS) / (texts_using + 1)))


def read_headlines(headlines: pl.DataFrame) -> pl.DataFrame:
    """`terms`, `empty` (says too little to place) and `template` (its outlet and words, less dates)."""
    words = pl.col("words")
    too_few = pl.col("terms").list.len() < _FEWEST_TERMS
    return (
        headlines.lazy()
        .select("outlet", words=_words(pl.col("title")))
        .with_columns(terms=_terms(words))
        .select(
            "terms",
            template=pl.struct("outlet", words.str.replace_all(_DATES, "")).hash(),
            empty=too_few | words.str.contains(_RUBRIC),
        )
        .collect(engine="streaming")
    )


def is_boilerplate(read: pl.DataFrame, day: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Among a few days' headlines, those that say too little or that their outlet runs day after day."""
    recurring = pl.col("day").n_unique().over("template") >= RECURRING_DAYS
    return read.with_columns(day=day).select(pl.col("empty") | recurring).to_series().to_numpy()
