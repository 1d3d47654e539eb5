"""Placing headlines in stories, a day at a time, with only the days around it in view."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from tonewatch.core.compiled import Array
from tonewatch.stories.merging import Groups, Rule, merge
from tonewatch.stories.vocabulary import is_boilerplate, rarity, read_headlines

Rows = NDArray[np.int64]
Vectors = NDArray[np.float32]
Embed = Callable[[pl.DataFrame], Vectors]  # from `id, published, title` to unit vectors

# A story takes headlines this many days either side of the day of its first.
REACH_DAYS = 3
# New headlines merged at a time, and the most in view either side of them. These bound time and memory on any day.
BLOCK = 4_096
MOST_IN_VIEW = 12_000
# Imagined headlines of other news, which steady the background of a group among very few.
_PRIOR_OTHERS = 30
_UNPLACED = -1
_SECONDS_A_DAY = 86_400


class Similarity(NamedTuple):
    """How headlines are compared, with the numbers that belong to that scale."""

    embedding_share: float  # the rest comes from the terms that they share
    usual_background: float
    highest_background: float  # where nearly everything is about one event, its reports must still meet
    rule: Rule


WITH_EMBEDDINGS = Similarity(
    embedding_share=0.7,
    usual_background=0.06,
    highest_background=0.14,
    rule=Rule(threshold=0.05, crowding=0.09, background=3.0, age=0.35, lone=0.0, widest_gap=0.22),
)
WORDS_ALONE = Similarity(
    embedding_share=0.0,
    usual_background=0.006,
    highest_background=0.035,
    rule=Rule(threshold=0.01, crowding=0.05, background=5.0, age=0.25, lone=0.12),
)


def place(
    headlines: pl.DataFrame, embed: Embed | None, due: pl.Expr | None = None, *, newest_first: bool = False
) -> Iterator[pl.DataFrame]:
    """`id, story` for the headlines that have no story (and are `due`), block by block.

    `headlines` is `id, published, outlet, title, story`. A story's id is that of its first headline, and a headline
    that has a story keeps it.
    """
    ordered = headlines.sort("published", "title", "outlet", "id")
    waiting = pl.col("story").is_null()
    if due is not None:
        waiting &= due
    archive = _Archive(ordered, embed)
    blocks = archive.blocks(ordered.select(waiting.arg_true()).to_series().to_numpy().astype(np.int64))
    if newest_first:
        blocks.reverse()
    for block in blocks:
        archive.place(block)
        yield pl.DataFrame({"id": ordered["id"].gather(block), "story": archive.stories[block]})


class _Archive:
    """Headlines in order of time. `Rows` are positions in that order."""

    def __init__(self, headlines: pl.DataFrame, embed: Embed | None) -> None:
        self.ids = headlines["id"].to_numpy()
        self.days = headlines["published"].dt.epoch("s").to_numpy() / _SECONDS_A_DAY
        self.dates = np.floor(self.days)
        self.stories = headlines["story"].fill_null(_UNPLACED).to_numpy().copy()
        self.read = read_headlines(headlines)
        self.embeddings = None if embed is None else _Embeddings(headlines, embed)
        self.similarity = WORDS_ALONE if embed is None else WITH_EMBEDDINGS

    def blocks(self, rows: Rows) -> list[Rows]:
        """A block for each day, or several for a very busy one."""
        if not len(rows):
            return []
        midnights = np.flatnonzero(np.diff(self.dates[rows])) + 1
        blocks = []
        for day in np.split(rows, midnights):
            blocks += np.array_split(day, math.ceil(len(day) / BLOCK))
        return blocks

    def place(self, block: Rows) -> None:
        view = self._view(block)
        telling = view[~is_boilerplate(self.read[view], self.dates[view])]
        placed = self._in_open_stories(telling, view, block)
        new = block[np.isin(block, telling)]
        self.stories[block] = self.ids[block]
        if not len(new):
            return

        open_stories, story_of_placed = np.unique(self.stories[placed], return_inverse=True)
        rows = np.concatenate([new, placed])
        group_of_row = np.concatenate([np.arange(len(new)), len(new) + story_of_placed])
        groups = self._groups(rows, group_of_row, len(new))
        merged = merge(groups, self.similarity.rule, self._days_covered(rows))

        story_of_group = np.concatenate([self.ids[new], open_stories])
        survivors, first_member = np.unique(merged, return_index=True)
        is_new = survivors < len(new)
        story_of_group[survivors[is_new]] = self.ids[new[first_member[is_new]]]
        self.stories[new] = story_of_group[merged]

    def _view(self, block: Rows) -> Rows:
        today = self.dates[block[0]]
        start, stop = np.searchsorted(self.dates, [today - REACH_DAYS, today + REACH_DAYS + 1])
        return np.arange(max(start, block[0] - MOST_IN_VIEW), min(stop, block[-1] + 1 + MOST_IN_VIEW))

    def _in_open_stories(self, rows: Rows, view: Rows, block: Rows) -> Rows:
        """A story is open while its first headline is in view. Those nearest in time are kept."""
        placed = rows[np.isin(self.stories[rows], self.ids[view])]
        distances = np.abs(self.days[placed] - self.days[block].mean())
        return np.sort(placed[np.argsort(distances)[:MOST_IN_VIEW]])

    def _days_covered(self, rows: Rows) -> float:
        """Without days that have no rows, and with only the hours so far of the newest."""
        dates = len(np.unique(self.dates[rows]))
        return float(np.clip(np.ptp(self.days[rows]), 1, dates))

    def _groups(self, rows: Rows, group_of_row: Rows, new: int) -> Groups:
        sizes = np.bincount(group_of_row).astype(float)
        ones = np.ones(len(rows), np.float32)
        summing = sparse.csr_array((ones, (group_of_row, np.arange(len(rows)))))

        share = self.similarity.embedding_share
        terms = summing @ _weighted_terms(self.read["terms"].gather(rows)) * (1 - share) ** 0.5
        products = (terms[:new] @ terms.T).toarray(order="C")
        squared_lengths = (terms * terms).sum(axis=1).astype(float)
        with_all = terms @ terms.sum(axis=0)
        if self.embeddings is not None:
            meanings = summing @ self.embeddings.of(rows) * share**0.5
            products += meanings[:new] @ meanings.T
            squared_lengths += (meanings**2).sum(axis=1)
            with_all += meanings @ meanings.sum(axis=0)

        return Groups(
            products=products,
            squared_lengths=squared_lengths,
            sizes=sizes,
            days=np.bincount(group_of_row, self.days[rows]) / sizes,
            backgrounds=self._backgrounds(with_all - squared_lengths, sizes),
        )

    def _backgrounds(self, with_others: Array, sizes: Array) -> Array:
        """From the product of each group with the sum of all the others."""
        total = with_others / sizes + _PRIOR_OTHERS * self.similarity.usual_background
        others = sizes.sum() - sizes + _PRIOR_OTHERS
        return np.asarray(total / others).clip(0, self.similarity.highest_background)


class _Embeddings:
    """Keeps only the last block's vectors, since the next needs few others."""

    def __init__(self, headlines: pl.DataFrame, embed: Embed) -> None:
        self.headlines = headlines.select("id", "published", "title")
        self.embed = embed
        self.rows: Rows = np.empty(0, np.int64)
        self.vectors: Vectors | None = None

    def of(self, rows: Rows) -> Vectors:
        missing = np.setdiff1d(rows, self.rows)
        vectors = self.embed(self.headlines[missing])
        if self.vectors is not None:
            vectors = np.vstack([self.vectors, vectors])
        known = np.concatenate([self.rows, missing])
        order = np.argsort(known)
        self.rows = rows
        self.vectors = vectors[order[np.searchsorted(known, rows, sorter=order)]]
        return self.vectors


def _weighted_terms(terms: pl.Series) -> sparse.csr_array:
    """A row of unit length for each headline, with rare terms weighing most."""
    lengths = terms.list.len().to_numpy().astype(np.int64)
    _, columns, counts = np.unique(terms.explode().to_numpy(), return_inverse=True, return_counts=True)
    weights = rarity(counts, len(terms))[columns]
    starts = np.concatenate([[0], lengths.cumsum()])
    weights /= np.sqrt(np.add.reduceat(weights**2, starts[:-1])).repeat(lengths)
    return sparse.csr_array((weights.astype(np.float32), columns, starts))
