"""Reading users' word lists: words with weights or labels, or the Loughran-McDonald Master Dictionary."""

import csv
import re
import sys
import warnings
from collections import defaultdict
from functools import cache
from itertools import takewhile
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import polars as pl

from tonewatch.core.errors import InputError, TonewatchWarning
from tonewatch.core.labels import LABEL_SIGNS
from tonewatch.core.text import tidy
from tonewatch.scoring.words.bundled import bundled_entries
from tonewatch.scoring.words.grammar import Entry
from tonewatch.scoring.words.phrases import WILDCARD
from tonewatch.scoring.words.tokens import STOP, Phrase, as_phrase
from tonewatch.scoring.words.wordlist import WordList
from tonewatch.tables.columns import Table, name_key
from tonewatch.tables.numerals import parse_numbers
from tonewatch.tables.read import load, parse_table

_WORD = ("word", "words", "term", "phrase", "token", "entry")
_WEIGHT = ("weight", "score", "value", "valence", "polarity", "sentiment", "tone", "label")
_COLUMNS = {"word": _WORD, "weight": _WEIGHT, "positive": ["positive"], "negative": ["negative"]}
# Emoticons are left out: without its punctuation, ":D" would match every lone D.
_WORDS_ONLY = r"^[\p{L}\p{N}]([\p{L}\p{M}\p{N} '\u2019.&/_-]*[\p{L}\p{M}\p{N}])?$|^[\p{L}\p{M}]{2,}\*$"


class _Row(NamedTuple):
    number: int
    cells: list[str]

    @property
    def weight(self) -> str:
        """The second cell, where a list without a header has its weights."""
        return self.cells[1] if len(self.cells) > 1 else ""


def load_word_list(path: Path | None) -> WordList:
    """The list in a file, whose words are matched as written, or the bundled list for None."""
    if path is None:
        return _bundled()
    content = load(path, None)
    table = parse_table(path, content, _COLUMNS, None)
    if not _has_header(table):
        table = _without_header(path, content)
    if table.unreadable:
        raise InputError(f"{path}, row {table.unreadable[0].row} cannot be read: {table.unreadable[0].reason}.")
    weights = _category_weights(table) if table.find(_WEIGHT) is None else _stated_weights(table)
    return WordList(_entries(table, weights))


@cache
def _bundled() -> WordList:
    return WordList(bundled_entries())


def _has_header(table: Table) -> bool:
    """One known name is not enough, since "word" and "positive" are also entries and labels."""
    keys = set(map(name_key, table.header))
    return bool(keys & set(_WORD)) and (bool(keys & set(_WEIGHT)) or {"positive", "negative"} <= keys)


def _without_header(path: Path, content: bytes | str) -> Table:
    """Words in the first column and weights in the second. Titles and unknown headers above them are passed over."""
    if isinstance(content, bytes):
        sheet = parse_table(path, content, {}, None)
        below_header = zip(sheet.rows, sheet.cells.fill_null("").rows(), strict=True)
        rows = _filled([_Row(1, sheet.header), *(_Row(number, list(cells)) for number, cells in below_header)])
    else:
        # The comma comes last, so that it loses a tie when it is a decimal mark.
        readings = [_split(content, separator) for separator in "\t;|,"]
        rows = max(readings, key=lambda reading: sum(map(_has_weight, reading)))
    if not any(map(_has_weight, rows)):
        raise InputError(
            f"{path} is not a word list. It needs a column of words and then one of weights or of the labels positive "
            "and negative, or else the columns Word, Positive and Negative."
        )
    if headings := list(takewhile(_is_heading, rows)):
        number, cells = headings[-1]
        message = f"{path}: took row {number} ({' '.join(cells)[:60]!r}) for a title or header, as it has no weight."
        warnings.warn(message, TonewatchWarning, stacklevel=3)
        rows = rows[len(headings) :]
    for number, cells in rows:
        is_vader = len(cells) == 4 and cells[3].startswith("[")
        if len(cells) > 2 and not is_vader:
            raise InputError(
                f"{path}, row {number} has {len(cells)} fields, not a word and a weight. Put quotation marks around a "
                "decimal comma, or name the columns 'word' and 'weight' in a header."
            )
    pairs = [[row.cells[0] or None, row.weight or None] for row in rows]
    frame = pl.DataFrame(pairs, {"0": pl.String, "1": pl.String}, orient="row")
    return Table(str(path), ["word", "weight"], frame, pl.Series([row.number for row in rows]))


def _split(text: str, separator: str) -> list[_Row]:
    """Line by line, since an emoticon's stray quotation mark must not swallow the rows after it."""
    rows = []
    # As bytes, which break at line ends alone.
    for number, line in enumerate(text.encode().splitlines(), 1):
        start = line.decode()[: csv.field_size_limit()]
        rows.append(_Row(number, next(csv.reader([start], delimiter=separator, skipinitialspace=True))))
    return _filled(rows)


def _filled(rows: list[_Row]) -> list[_Row]:
    """Without empty rows, comments, the empty columns on the left or the empty cells that end a row."""
    kept = []
    margin = sys.maxsize
    for row in rows:
        cells = [cell.strip() for cell in row.cells]
        used = [position for position, cell in enumerate(cells) if cell]
        if used and not re.match(r"#( |$)", cells[0]):
            kept.append(_Row(row.number, cells[: used[-1] + 1]))
            margin = min(margin, used[0])
    return [_Row(row.number, row.cells[margin:]) for row in kept]


def _has_weight(row: _Row) -> bool:
    weight = row.weight.lower()
    return weight in LABEL_SIGNS or bool(re.fullmatch(r"\W*\d[\d\We]*", weight))


def _is_heading(row: _Row) -> bool:
    """A title stands alone and a header has a name over the weights. Anything else is an entry, if a faulty one."""
    if len(row.cells) == 1:
        return True
    return not _has_weight(row) and bool(re.match(r"[^\W\d]{3}", row.weight))


def _stated_weights(table: Table) -> pl.Series:
    column = table.require(_WEIGHT)
    signs = {label: str(sign) for label, sign in LABEL_SIGNS.items()}
    (weights,) = parse_numbers(column.cast(pl.String).str.to_lowercase().replace(signs))
    table.refuse(weights.is_null(), column, "is not an unambiguous number, or positive, neutral or negative")
    # One stray number, such as the year in a title, would shrink every other weight to nothing.
    sizes = weights.abs().filter(weights != 0).top_k(2).sort()
    if len(sizes) == 2:
        second_strongest = sizes[0]
        table.refuse(weights.abs() > 50 * second_strongest, column, "is over 50 times as strong as any other")
    if (weights >= 0).all() and weights.filter(weights > 0).n_unique() > 1:
        raise InputError(
            f"{table.source} has no negative weights, so its scale may not be centred on 0. Subtract the neutral "
            "value from every weight, such as 5 on a scale of 1 to 9."
        )
    return weights


def _category_weights(table: Table) -> pl.Series:
    """A category's cell holds the year that the word joined it, 0, or minus the year that it was removed."""
    members = []
    for name in ("positive", "negative"):
        column = table.require([name])
        (years,) = parse_numbers(column)
        table.refuse(column.is_not_null() & (years % 1 != 0).fill_null(True), column, "is not a year, 1 or 0")
        members.append(years.fill_null(0) > 0)
    positive, negative = members
    return (positive.cast(pl.Float64) - negative.cast(pl.Float64)).set(~(positive | negative), None)


def _entries(table: Table, weights: pl.Series) -> dict[Phrase, Entry]:
    """Weights are rescaled so that the strongest is 1 or -1. A word listed more than once gets their mean."""
    words = tidy(table.require(_WORD))
    table.refuse(words.is_null() & weights.is_not_null(), words, "is missing")
    listed = pl.DataFrame({"word": words, "weight": weights, "row": table.rows}).drop_nulls()
    found = defaultdict[Phrase, list[float]](list)
    left_out = []
    listed = listed.with_columns(is_words=pl.col("word").str.contains(_WORDS_ONLY))
    for word, weight, row, is_words in listed.iter_rows():
        phrase = as_phrase(word)
        if is_words and phrase and STOP not in phrase:
            if word.endswith("*"):
                phrase = (phrase[0] + WILDCARD,)
            found[phrase].append(weight)
        else:
            left_out.append(f"{word[:40]!r} in row {row}")
    means = {phrase: fmean(values) for phrase, values in found.items()}
    strongest = max(map(abs, means.values()), default=0)
    if not strongest:
        raise InputError(f"{table.source} has no positive or negative words.")
    if left_out:
        message = f"{table.source}: left out entries that are not words ({len(left_out):,}), such as {left_out[0]}."
        warnings.warn(message, TonewatchWarning, stacklevel=3)
    return {phrase: Entry(mean / strongest) for phrase, mean in means.items()}
