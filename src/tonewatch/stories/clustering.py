"""Placing headlines in stories, a day at a time, with only the days around it in view."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from tonewatch.stories.merging import merge
from tonewatch.stories.vocabulary import is_boilerplate, read_headlines

Rows = NDArray[np.int64]
Vectors = NDArray[np.float32]
Embed = Callable[[pl.DataFrame], Vectors]  # from `id, published, title` to unit vectors

# A story takes headlines this many days either side of the day of its first.
REACH_DAYS = 3
# New headlines merged at a time, and the most in view either side of them. These bound time and memory on any day.
BLOCK, MOST_IN_VIEW = 4_096, 12_000
# Imagined headlines without any of the terms, so that a shared word counts for something among very few.
_PRIOR_HEADLINES = 500


class Likeness(NamedTuple):
    embedding_share: float
    bar: float
    crowding: float  # added to the bar for each e-fold of stories in view
    ageing: float  # taken off for groups that are days apart
    caution: float  # taken off for two lone headlines, which one word can make alike, and less for larger groups


WITH_EMBEDDINGS, WORDS_ALONE = Likeness(0.7, 0.3, 0.045, 0.4, 0.0), Likeness(0.0, 0.07, 0.05, 0.25, 0.12)


def place(
    headlines: pl.DataFrame, embed: Embed | None, due: pl.Expr | None = None, *, newest_first: bool = False
) -> Iterator[pl.DataFrame]:
    """`id, story` for the headlines that have no story (and are `due`), block by block.

    `headlines` is `id, published, outlet, title, story`. A story's id is that of its first headline, and a headline
    that has a story keeps it.
    """
    ordered = headlines.sort("published", "title", "outlet", "id")
    waiting = ordered.select(pl.col("story").is_null() & (True if due is None else due)).to_series().arg_true()
    days = ordered["published"].dt.epoch("s").to_numpy() / 86_400
    archive = _Archive(ordered, read_headlines(ordered), days, ordered["story"].fill_null(-1).to_numpy().copy(), embed)
    rows = waiting.to_numpy().astype(np.int64)
    by_day = np.split(rows, np.flatnonzero(np.diff(np.floor(days[rows]))) + 1) if len(rows) else []
    blocks = [block for day in by_day for block in np.array_split(day, -(-len(day) // BLOCK))]
    for block in reversed(blocks) if newest_first else blocks:
        archive.place(block)
        yield pl.DataFrame({"id": ordered["id"].gather(block), "story": archive.stories[block]})


@dataclass
class _Archive:
    headlines: pl.DataFrame
    read: pl.DataFrame
    days: NDArray[np.float64]
    stories: Rows  # -1 until placed
    embed: Embed | None
    _embedded: tuple[Rows, Vectors] | None = None

    def place(self, block: Rows) -> None:
        ids, today = self.headlines["id"].to_numpy(), np.floor(self.days[block[0]])
        start, stop = np.searchsorted(self.days, [today - REACH_DAYS, today + 1 + REACH_DAYS])
        view = np.arange(max(start, block[0] - MOST_IN_VIEW), min(stop, block[-1] + 1 + MOST_IN_VIEW))
        telling = view[~is_boilerplate(self.read[view], np.floor(self.days[view]))]
        placed = telling[np.isin(self.stories[telling], ids[view])]
        placed = placed[np.sort(np.argsort(np.abs(self.days[placed] - self.days[block].mean()))[:MOST_IN_VIEW])]
        new = block[np.isin(block, telling)]
        self.stories[block] = ids[block]
        if not len(new):
            return
        open_stories, membership = np.unique(self.stories[placed], return_inverse=True)
        groups = self._merge(np.concatenate([new, placed]), len(new), membership)
        names = np.concatenate([ids[new], open_stories])
        ends, first = np.unique(groups, return_index=True)
        names[ends[ends < len(new)]] = ids[new[first[ends < len(new)]]]
        self.stories[new] = names[groups]

    def _merge(self, rows: Rows, new: int, membership: Rows) -> Rows:
        likeness = WITH_EMBEDDINGS if self.embed else WORDS_ALONE
        group = np.concatenate([np.arange(new), new + membership])
        summing = sparse.csr_array((np.ones(len(rows), np.float32), (group, np.arange(len(rows)))))
        words = summing @ _weighted_terms(self.read["terms"].gather(rows)) * (1 - likeness.embedding_share) ** 0.5
        products, squared_lengths = (words[:new] @ words.T).toarray(), (words * words).sum(axis=1)
        if self.embed:
            meanings = summing @ self._embeddings(rows, self.embed) * likeness.embedding_share**0.5
            products += meanings[:new] @ meanings.T
            squared_lengths += (meanings**2).sum(axis=1)
        sizes = np.bincount(group).astype(float)
        days = np.bincount(group, self.days[rows]) / sizes
        return merge(np.ascontiguousarray(products), squared_lengths.astype(float), sizes, days, *likeness[1:])

    def _embeddings(self, rows: Rows, embed: Embed) -> Vectors:
        """Only the last block's are kept, since the next needs few others."""
        known, vectors = self._embedded or (rows[:0], None)
        missing = np.setdiff1d(rows, known)
        fresh = embed(self.headlines[missing].select("id", "published", "title"))
        known, vectors = np.concatenate([known, missing]), fresh if vectors is None else np.vstack([vectors, fresh])
        order = np.argsort(known)
        self._embedded = rows, vectors[order[np.searchsorted(known, rows, sorter=order)]]
        return self._embedded[1]


def _weighted_terms(terms: pl.Series) -> sparse.csr_array:
    """A row of unit length for each headline, with rare terms weighing most."""
    lengths = terms.list.len().to_numpy().astype(np.int64)
    _, columns, counts = np.unique(terms.explode().to_numpy(), return_inverse=True, return_counts=True)
    weights = np.log((len(terms) + _PRIOR_HEADLINES) / (counts + 1))[columns]
    starts = np.concatenate([[0], lengths.cumsum()])
    weights /= np.sqrt(np.add.reduceat(weights**2, starts[:-1])).repeat(lengths)
    return sparse.csr_array((weights.astype(np.float32), columns, starts))
