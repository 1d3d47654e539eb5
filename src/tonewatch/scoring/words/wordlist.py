"""Scoring texts by the weighted words in them."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonewatch.scoring.words.grammar import Entry, Role, with_rule_words
from tonewatch.scoring.words.phrases import Indices, PhraseFinder
from tonewatch.scoring.words.tokens import Phrase, tokenise

# Raise this whenever the same list would score a text differently, so that stored scores are not mixed with new ones.
RULES_VERSION = 1

# "Not good" is milder than "bad", and what follows "despite" is not the news.
_FACTORS = {Role.NEGATION: -0.5, Role.CONCESSION: 0.25}
# How many words may lie between a word and the one that it acts on.
_SCOPE_GAP = 3
_SUBJECT_GAP = 3
_OBJECT_GAP = 2
# Characters scored at a time, which bounds memory and keeps the tokens in the processor's cache.
_CHUNK = 100_000


class _Counted(NamedTuple):
    """The matches that count in some texts. `starts` and `ends` index `tokens`."""

    tokens: list[bytes]
    texts: Indices
    starts: Indices
    ends: Indices
    values: NDArray[np.float64]


class WordList:
    """Weighted words and phrases, ready to score with."""

    def __init__(self, entries: Mapping[Phrase, Entry]) -> None:
        ruled = sorted(with_rule_words(entries).items())
        # Rounded so that a list's scale leaves no trace; adding zero turns -0.0 into 0.0.
        self._weights = np.array([entry.weight for _, entry in ruled]).round(6) + 0.0
        self._roles = np.array([entry.role for _, entry in ruled], np.int8)
        self._finder = PhraseFinder([phrase for phrase, _ in ruled])
        digest = hashlib.sha1(b"%d\n" % RULES_VERSION, usedforsecurity=False)
        for (phrase, entry), weight in zip(ruled, self._weights, strict=True):
            digest.update(b"%s\t%.6f\t%d\n" % (b" ".join(phrase), weight, entry.role))
        self.revision = digest.hexdigest()

    def tone(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """tanh(sum of values / root of their number), from -1 to 1. NaN where no word matched."""
        tones = [np.empty(0)]
        for chunk in _chunks(texts):
            counted = self._count(chunk)
            # Rounded so that words which cancel give exactly zero.
            sums = np.bincount(counted.texts, counted.values, len(chunk)).round(9) + 0.0
            counts = np.bincount(counted.texts, minlength=len(chunk))
            tones.append(np.tanh(sums / np.sqrt(np.where(counts, counts, np.nan))))
        return np.concatenate(tones)

    def matches(self, texts: Sequence[str]) -> list[list[tuple[str, float]]]:
        """For each text, the words and phrases that counted, with their values after direction and negation."""
        found: list[list[tuple[str, float]]] = []
        for chunk in _chunks(texts):
            counted = self._count(chunk)
            by_text: list[list[tuple[str, float]]] = [[] for _ in chunk]
            for text, start, end, value in zip(
                counted.texts, counted.starts, counted.ends, counted.values, strict=True
            ):
                by_text[text].append((b" ".join(counted.tokens[start:end]).decode(), float(value)))
            found += by_text
        return found

    def _count(self, texts: Sequence[str]) -> _Counted:
        tokens = tokenise(texts)
        entries, starts, ends = self._finder.find(tokens)
        roles = self._roles[entries]
        values = self._weights[entries]
        _apply_directions(values, roles, starts, ends)
        _apply_scopes(values, roles, starts, ends)
        weighted = np.flatnonzero(~np.isnan(values))
        text_numbers = np.cumsum(roles == Role.END_OF_TEXT.value)
        return _Counted(tokens, text_numbers[weighted], starts[weighted], ends[weighted], values[weighted] + 0.0)


def _chunks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    start = 0
    sizes = np.cumsum(np.fromiter(map(len, texts), np.intp, len(texts)))
    while start < len(texts):
        end = int(sizes.searchsorted(sizes[start] + _CHUNK))
        yield texts[start:end]
        start = end


def _apply_directions(values: NDArray[np.float64], roles: NDArray[np.int8], starts: Indices, ends: Indices) -> None:
    """Pair each direction with the amount before it ("losses narrow") or else after it ("cuts losses").

    A downward word reverses its amount, and either kind then takes the amount's sign.
    """
    acting = np.flatnonzero(roles != Role.PLAIN.value)
    places = np.flatnonzero((roles[acting] == Role.UP.value) | (roles[acting] == Role.DOWN.value))
    # The last match is always the end of a text, so both neighbours exist and neither is in another text.
    before = acting[places - 1]
    moves = acting[places]
    after = acting[places + 1]
    has_subject = (roles[before] == Role.AMOUNT.value) & (starts[moves] - ends[before] <= _SUBJECT_GAP)
    has_object = (roles[after] == Role.AMOUNT.value) & (starts[after] - ends[moves] <= _OBJECT_GAP)
    amounts = np.where(has_subject, before, after)[has_subject | has_object]
    moves = moves[has_subject | has_object]
    values[amounts[roles[moves] == Role.DOWN.value]] *= -1
    values[moves] = np.copysign(values[moves], values[amounts])


def _apply_scopes(values: NDArray[np.float64], roles: NDArray[np.int8], starts: Indices, ends: Indices) -> None:
    """Scale the words shortly after a negation or concession, up to the next stop or rule word."""
    plain = np.flatnonzero(roles < Role.NEGATION.value)
    rules = np.maximum.accumulate(np.where(roles >= Role.NEGATION.value, np.arange(len(roles)), -1))[plain]
    near = starts[plain] - ends[rules] <= _SCOPE_GAP
    for role, factor in _FACTORS.items():
        values[plain[near & (roles[rules] == role.value)]] *= factor
