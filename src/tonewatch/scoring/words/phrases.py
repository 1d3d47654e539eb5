"""Finding known words and phrases in a run of tokens."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from tonewatch.scoring.words.tokens import Phrase

WILDCARD = b"*"

Indices = NDArray[np.intp]


class PhraseFinder:
    """A trie in arrays, walked from every token at once. A single word that ends in WILDCARD is a prefix."""

    def __init__(self, phrases: Sequence[Phrase]) -> None:
        # Number 0 is any unknown word. The node for a phrase's first word has that word's number.
        vocabulary = dict.fromkeys(word for phrase in phrases for word in phrase)
        self._numbers = {word: number for number, word in enumerate(vocabulary, 1)}
        self._base = len(self._numbers) + 1
        self._prefixes = {word[:-1]: number for word, number in self._numbers.items() if word.endswith(WILDCARD)}
        self._prefix_lengths = sorted(set(map(len, self._prefixes)), reverse=True)
        # From `node * base + word` to the next node.
        steps: dict[int, int] = {}
        ends = []
        for first, *rest in phrases:
            node = self._numbers[first]
            for word in rest:
                node = steps.setdefault(node * self._base + self._numbers[word], self._base + len(steps))
            ends.append(node)
        self._phrase_at = np.full(self._base + len(steps), -1)
        self._phrase_at[ends] = np.arange(len(phrases))
        if self._prefixes:
            # A word that is known only from inside a phrase may still match a prefix.
            for word, number in self._numbers.items():
                if self._phrase_at[number] < 0:
                    self._phrase_at[number] = self._phrase_at[self._prefix_number(word)]
        # A last key above all others keeps every search in bounds.
        self._keys, self._nodes = np.array([*sorted(steps.items()), (np.iinfo(np.intp).max, 0)]).T.copy()
        self._continues = np.isin(np.arange(len(self._phrase_at)), self._keys // self._base)

    def find(self, tokens: list[bytes]) -> tuple[Indices, Indices, Indices]:
        """Each match's phrase, start and end, in order. The last token must be one that no phrase continues from."""
        numbers = self._numbers
        if self._prefixes:
            numbers = {word: numbers.get(word) or self._prefix_number(word) for word in set(tokens)}
        words = np.fromiter(map(numbers.get, tokens, repeat(0)), np.intp, len(tokens))
        phrases = self._phrase_at[words]
        lengths = np.ones_like(words)
        starts = np.flatnonzero(self._continues[words])
        nodes = words[starts]
        length = 1
        while len(starts):
            keys = nodes * self._base + words[starts + length]
            slots = self._keys.searchsorted(keys)
            nodes = np.where(self._keys[slots] == keys, self._nodes[slots], 0)
            length += 1
            whole = self._phrase_at[nodes] >= 0
            open_ended = self._continues[nodes]
            phrases[starts[whole]] = self._phrase_at[nodes[whole]]
            lengths[starts[whole]] = length
            starts = starts[open_ended]
            nodes = nodes[open_ended]
        starts = np.flatnonzero(phrases >= 0)
        ends = starts + lengths[starts]
        # A match that lies inside another is part of it. Two that only overlap both count.
        outermost = np.diff(np.maximum.accumulate(ends), prepend=0) > 0
        return phrases[starts[outermost]], starts[outermost], ends[outermost]

    def _prefix_number(self, word: bytes) -> int:
        """The number of the longest prefix that the word starts with, or 0."""
        for length in self._prefix_lengths:
            if number := self._prefixes.get(word[:length]):
                return number
        return 0
