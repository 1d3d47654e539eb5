"""What a text says of one company or person.

A zero-shot model gives nearly the same tone towards everyone in a headline. So the clause that names the target is
also read on its own, and English grammar shows when a target only comments on the news.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from tonewatch.core.errors import InputError, ModelError
from tonewatch.core.text import spellings

Names = tuple[str, ...]  # a target's name, and then its aliases

MOST_NAMES = 10
LONGEST_NAME = 80

# Stores keep scores under questions that do not spell out these rules, so a change needs a new `TOWARDS.edition`.
_CLAUSE_SHARE = 0.6
_COMMENTATOR_SHARE = 0.2
_BOUNDARY = re.compile(
    r"[;|\uff0c\uff1b\u3002]|[:,!?]\s|(?<=[a-z]{4})\.\s|\s[-\u2013\u2014]\s"
    r"|\s(?:as|but|while|whereas|though|although|after|before|amid|despite|against|vs\.?|versus)\s",
    re.IGNORECASE,
)
_JUDGES = re.compile(
    r"\s+(?:upgrades|downgrades|recommends|maintains|affirms|reiterates|initiates"
    r"|praises|hails|endorses|slams|blasts|accuses|blames|critici[sz]es|condemns|mocks)\b"
    r"(?!(?:\s\S+){0,2}\s(?:its|guidance|outlook|forecasts?|dividend)\b)",  # which would be its own
    re.IGNORECASE,
)
# "Acme says Bolt will fail" is of Bolt, but "Acme says its sales fell" is of Acme.
_SPEAKS_OF_ANOTHER = re.compile(
    r"\s+(?i:says|sees|calls|warns|expects)\b(?!\s+(?i:it|its|he|his|she|her|they|their)\b)[^;:]*?\s[A-Z][A-Za-z&]"
)
_NAME_WORD = r"[A-Z&][\w.&-]*"
# "Oil to fall: Ann Lee, Acme Capital", and "Oil to fall, says Acme".
_BEFORE_SOURCE = re.compile(rf"(?::\s?|\s[Ss]ays\s)(?:{_NAME_WORD},?\s){{0,6}}$")
_AFTER_SOURCE = re.compile(rf"(?:,?\s{_NAME_WORD}){{0,2}}(?:\s[Ss]ays)?\.?")
# Thai, Japanese and Chinese have no spaces, so a name may touch their characters.
_LETTER = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
_ACCENTED_BLOCKS = (range(0xC0, 0x530), range(0x1E00, 0x2000))  # Latin, Greek and Cyrillic
_LONGEST_INITIALS = 3


class Part(NamedTuple):
    """Tone towards a target is the weighted sum of the tones of some parts of a text."""

    text: str
    name: str  # as the text spells it
    weight: float


def target_names(target: str | Iterable[str]) -> Names:
    """From a name, or a name and its aliases."""
    given = list(target) if isinstance(target, Iterable) and not isinstance(target, str) else [target]
    if not 0 < len(given) <= MOST_NAMES or not all(isinstance(name, str) for name in given):
        raise InputError(f"A target is a name, or a list of up to {MOST_NAMES} names for it, not {str(target)[:60]}.")
    names = tuple(dict.fromkeys(" ".join(name.split()) for name in given))
    for name in names:
        if len(name) > LONGEST_NAME or not re.search(r"\w", name):
            raise InputError(f"A target's name needs a letter or digit, and at most {LONGEST_NAME} characters.")
    return names


def no_targets(scorer: str) -> ModelError:
    return ModelError(f"{scorer} cannot give tone towards a target: that needs a zero-shot model, such as the default.")


def is_named(text: str, names: Names) -> bool:
    return _pattern(names).search(text) is not None


def parts(text: str, names: Names) -> list[Part]:
    """Of a text that names its target several times, the first mention that is not as a commentator counts."""
    mentions = list(_pattern(names).finditer(text))
    if not mentions:
        return [Part(text, names[0].removesuffix("*"), 1.0)]
    if not any(map(str.islower, names)):  # "Bolt misses its target as Target gains"
        mentions = [mention for mention in mentions if not mention[0].islower()] or mentions
    mention = next((mention for mention in mentions if not _comments(mention)), mentions[0])
    name = mention[0]
    if _comments(mention):
        return [Part(text, name, _COMMENTATOR_SHARE)]
    clause = _clause(mention)
    if clause == text:
        return [Part(text, name, 1.0)]
    return [Part(text, name, 1 - _CLAUSE_SHARE), Part(clause, name, _CLAUSE_SHARE)]


@lru_cache(maxsize=4_096)
def _pattern(names: Names) -> re.Pattern[str]:
    """Every spelling that a query for these names would match, with or without the marks between its words."""
    alternatives = set()
    for name in names:
        written = [(re.findall(r"\w+", name), name.endswith("*"))]
        written += [(unicodedata.normalize("NFC", words).split(), any_ending) for words, any_ending in spellings(name)]
        for words, any_ending in written:
            joined = r"\W{0,3}".join(map(_word_pattern, words))
            alternatives.add((len(" ".join(words)), f"{joined}{_LETTER}*" if any_ending else joined))
    longest_first = "|".join(pattern for _, pattern in sorted(alternatives, reverse=True))
    return re.compile(rf"(?<!{_LETTER})(?:{longest_first})(?!{_LETTER})", re.IGNORECASE)


def _word_pattern(word: str) -> str:
    """With any accents, and if it may be initials, with full stops."""
    accented = _accented_forms()
    letters = [f"[{letter}{accented[letter]}]" if letter in accented else re.escape(letter) for letter in word]
    return (r"\.?" if len(word) <= _LONGEST_INITIALS else "").join(letters)


@cache
def _accented_forms() -> dict[str, str]:
    """By their plain letter, in lower case."""
    forms: dict[str, str] = defaultdict(str)
    for block in _ACCENTED_BLOCKS:
        for letter in filter(str.islower, map(chr, block)):
            plain = unicodedata.normalize("NFD", letter)[0]
            if plain != letter:
                forms[plain] += letter
    return dict(forms)


def _comments(mention: re.Match[str]) -> bool:
    text = mention.string
    if _JUDGES.match(text, mention.end()) or _SPEAKS_OF_ANOTHER.match(text, mention.end()):
        return True
    return bool(_AFTER_SOURCE.fullmatch(text, mention.end()) and _BEFORE_SOURCE.search(text, 0, mention.start()))


def _clause(mention: re.Match[str]) -> str:
    text = mention.string
    start = 0
    for boundary in _BOUNDARY.finditer(text):
        if boundary.end() <= mention.start():
            start = boundary.end()
        elif boundary.start() >= mention.end():
            clause = text[start : boundary.start()].strip()
            # A name alone heads what follows: "Acme, Bolt gain", and "Acme: sales fall".
            if clause != mention[0]:
                return clause
    return text[start:].strip()
