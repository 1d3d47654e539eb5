"""What the quick reader sees of a headline: its embedding, its words, its outlet and the word list's tone."""

import zlib
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tonewatch.scoring import hub
from tonewatch.scoring.questions import WORDS
from tonewatch.scoring.vectors import Floats, unpack
from tonewatch.scoring.words.tokens import END_OF_TEXT, tokenise

# Stores keep lessons that were taught on these features, so a change to them needs a migration that drops those.
FOLDS = 5
WORD_COLUMNS = 2**15
# How much each kind of feature may explain, beside an embedding of unit length.
_WORD_SIZE = 0.2
_OUTLET_SIZE = 0.5


class Features(NamedTuple):
    dense: Floats
    words: csr_array
    # An article is always estimated by weights that were taught without its fold, so its error is an honest one.
    fold: NDArray[np.int64]

    @classmethod
    def of(cls, headlines: pl.DataFrame) -> "Features":
        """From `vector, title, outlet_key, rank`."""
        titles = headlines["title"].to_list()
        tone = hub.word_list(WORDS).tone(titles)
        is_unmatched = np.isnan(tone)
        tone[is_unmatched] = 0
        by_word_list = np.column_stack([tone, np.abs(tone), is_unmatched, np.ones(len(tone))]).astype(np.float32)
        dense = np.hstack([unpack(headlines["vector"]), by_word_list])
        return cls(dense, _hashed(titles, headlines["outlet_key"]), headlines["rank"].to_numpy() % FOLDS)

    def select(self, rows: NDArray[np.integer]) -> "Features":
        return Features(self.dense[rows], self.words[rows], self.fold[rows])

    @property
    def width(self) -> int:
        return int(self.dense.shape[1]) + WORD_COLUMNS

    def times(self, weights: Floats) -> Floats:
        """`weights` is (width, any)."""
        split = self.dense.shape[1]
        return np.asarray(self.dense @ weights[:split] + self.words @ weights[split:])

    def transposed_times(self, values: Floats) -> Floats:
        return np.vstack([self.dense.T @ values, self.words.T @ values])


def _hashed(titles: list[str], outlets: pl.Series) -> csr_array:
    """The outlet takes the place of the mark that ends each title."""
    tokens = tokenise(titles)
    codes = np.fromiter(map(zlib.crc32, tokens), np.int64, len(tokens))
    ends = np.flatnonzero(codes == zlib.crc32(END_OF_TEXT))
    ends = ends[[tokens[end] == END_OF_TEXT for end in ends.tolist()]]  # a word can share that checksum
    sizes = np.full(len(codes), _WORD_SIZE, np.float32)
    sizes[ends] = _OUTLET_SIZE
    outlet_codes = {outlet: zlib.crc32(f"outlet {outlet}".encode()) for outlet in outlets.unique()}
    codes[ends] = outlets.replace_strict(outlet_codes, return_dtype=pl.Int64).to_numpy()
    return csr_array((sizes, codes % WORD_COLUMNS, np.append(0, ends + 1)), (len(titles), WORD_COLUMNS))
