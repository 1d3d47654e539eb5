"""The roles that a word can play, and the English words that change their neighbours in every list."""

import math
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from tonewatch.scoring.words.phrases import WILDCARD
from tonewatch.scoring.words.tokens import END_OF_TEXT, STOP, Phrase, as_phrase


class Role(IntEnum):
    PLAIN = 0
    AMOUNT = 1  # a good or bad thing that there can be more or less of: profit, unemployment
    UP = 2
    DOWN = 3
    NEGATION = 4
    CONCESSION = 5
    STOP = 6
    END_OF_TEXT = 7


class Entry(NamedTuple):
    """`weight` is -1 to 1, or NaN for a word that only acts on others."""

    weight: float
    role: Role = Role.PLAIN


_CONTRACTIONS = """ain't aren't can't couldn't didn't doesn't don't hadn't hasn't haven't isn't mustn't needn't
    shan't shouldn't wasn't weren't won't wouldn't"""
_RULE_WORDS = {
    Role.NEGATION: """no not never without cannot neither nor hardly unlikely unable nobody none nothing no-longer
        fail-to fails-to failed-to failing-to failure-to lack-of lacks lacking far-from yet-to
        struggle-to struggles-to struggled-to struggling-to refuse-to refuses-to refused-to refusing-to""",
    Role.CONCESSION: "despite in-spite-of shrug-off shrugs-off shrugged-off defies defy defying",
    Role.STOP: "but as amid after because while when until since on over ahead-of due-to",
    Role.PLAIN: "not-only not-just no-1 no-doubt no-wonder no-matter nothing-but",
}


def with_rule_words(entries: Mapping[Phrase, Entry]) -> dict[Phrase, Entry]:
    """A rule's phrase keeps the weight that the list gives it or its first word, so "fails to" weighs as "fails"."""
    ruled: dict[Phrase, Entry] = {
        (STOP,): Entry(math.nan, Role.STOP),
        (END_OF_TEXT,): Entry(math.nan, Role.END_OF_TEXT),
    }
    for role, words in _RULE_WORDS.items():
        for phrase in map(as_phrase, words.split()):
            prefixes = [(phrase[0][:length] + WILDCARD,) for length in range(len(phrase[0]), 0, -1)]
            weights = (entries[key].weight for key in (phrase, phrase[:1], *prefixes) if key in entries)
            ruled[phrase] = Entry(next(weights, math.nan), role)
    # These take no weight from their first word: "won't" is not "won".
    ruled |= dict.fromkeys(map(as_phrase, _CONTRACTIONS.split()), Entry(math.nan, Role.NEGATION))
    return {**entries, **ruled}
