"""The headline that names an episode, found from vocabulary alone, so that it needs no clustering."""

from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tonewatch.core.compiled import Array
from tonewatch.core.text import searchable
from tonewatch.model.adjust.copies import earliest_first
from tonewatch.model.adjust.levels import ratio

# A post's opening says what it is about.
_LONGEST = 400
# Ties must not be broken by the order of a sum.
_DECIMALS = 9
_HEADLINE_COLUMNS = ("article", "story", "title", "url")


class HeadlineSearch(NamedTuple):
    """Where an episode's headline is sought, and against what."""

    topic: str
    peak: date
    usual: date
    direction: int  # the sign of a move in tone, or 0 for attention


class _Uses(NamedTuple):
    """An entry for each distinct word of each headline."""

    row: NDArray[np.int64]
    word: NDArray[np.int64]  # its place in the alphabetical vocabulary
    weight: Array  # the headline's

    def where(self, keep: NDArray[np.bool_]) -> "_Uses":
        return _Uses(self.row[keep], self.word[keep], self.weight[keep])

    def word_totals(self, words: int, factors: Array | float = 1.0) -> Array:
        return np.bincount(self.word, self.weight * factors, words).astype(float)


def episode_headlines(relevant: pl.DataFrame, searches: Sequence[HeadlineSearch]) -> list[dict[str, Any]]:
    """What is known of each search's headline, if it has one. A copy is never chosen, but shows what is usual."""
    windows = [window for search in searches for window in (search.peak, search.usual)]
    searched = relevant.filter(pl.col("window").is_in(windows), pl.col("score").is_not_nan())
    rows = _with_words(earliest_first(searched))
    by_cell = rows.partition_by("topic", "window", as_dict=True)
    shown = [name for name in _HEADLINE_COLUMNS if name in rows]
    nothing = rows.clear()
    headlines = []
    for search in searches:
        peak = by_cell.get((search.topic, search.peak), nothing)
        during = peak.filter(~peak["copy"])
        usual = by_cell.get((search.topic, search.usual), nothing)
        leading = leading_headlines(during, usual, search.direction, 1)
        headlines.append(during[shown].row(leading[0], named=True) if leading else {})
    return headlines


def leading_headlines(during: pl.DataFrame, usual: pl.DataFrame, direction: int, count: int) -> list[int]:
    """The rows of `during` that best tell what is new in it. Both have counted `title, weight, score`.

    The leading story is the headlines with the most novel word. `direction` is the sign of a move in tone, or 0 for
    attention.
    """
    uses, usual_uses, words = _uses(during, usual)
    if not len(uses.row):
        return []
    push = np.ones(len(during))
    if direction:
        reference = usual if len(usual) else during
        usual_tone = np.average(reference["score"].to_numpy(), weights=reference["weight"].to_numpy())
        push = direction * (during["score"].to_numpy() - usual_tone)

    weights = during["weight"].to_numpy()
    found = uses.word_totals(words)
    scale = weights.sum() / (usual["weight"].to_numpy().sum() or 1.0)
    expected = scale * usual_uses.word_totals(words) + weights.mean()
    mean_push = ratio(uses.word_totals(words, push[uses.row]), found)
    novelty = (_surplus_deviance(found, expected) * mean_push.clip(min=0)).round(_DECIMALS)

    pushes = push[uses.row] > 0
    if pushes.any():
        uses = uses.where(pushes)
    candidates = np.unique(uses.word)
    leading_word = candidates[novelty[candidates].argmax()]
    story = uses.row[uses.word == leading_word]
    # The root favours a headline with several of the story's words, and the length a short one.
    telling = np.bincount(uses.row, np.sqrt(novelty[uses.word]))[story]
    typicality = (telling * np.sqrt(weights[story] / np.bincount(uses.row)[story])).round(_DECIMALS)
    ranked = story[np.argsort(-typicality, kind="stable")]
    is_new_title = during["title"].gather(ranked).is_first_distinct().to_numpy()
    return [int(row) for row in ranked[is_new_title][:count]]


def _surplus_deviance(found: Array, expected: Array) -> Array:
    """Poisson's, or 0 for a word that is no more frequent than expected. So common words need no list."""
    found = np.maximum(found, expected)
    return np.asarray(found * np.log(found / expected) - found + expected)


def _with_words(headlines: pl.DataFrame) -> pl.DataFrame:
    """Splitting has a large fixed cost, so it is done for many searches at once."""
    if "words" in headlines:
        return headlines
    words = searchable(pl.col("title").str.head(_LONGEST)).str.extract_all("[^ ]+")
    return headlines.with_columns(words=words.list.unique(maintain_order=True))


def _uses(during: pl.DataFrame, usual: pl.DataFrame) -> tuple[_Uses, _Uses, int]:
    """With the size of the vocabulary that they share."""
    lists = pl.concat([_with_words(during)["words"], _with_words(usual)["words"]])
    row = np.arange(len(lists)).repeat(lists.list.len().to_numpy())
    word = lists.explode().drop_nulls().rank("dense").to_numpy().astype(np.int64) - 1
    weight = np.concatenate([during["weight"].to_numpy(), usual["weight"].to_numpy()])[row]
    uses = _Uses(row, word, weight)
    is_during = row < len(during)
    return uses.where(is_during), uses.where(~is_during), int(word.max(initial=-1)) + 1
