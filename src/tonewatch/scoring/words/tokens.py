"""Splitting texts and list entries into words, by the same rules."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

# UTF-8 bytes, which translate and split several times faster than str.
Phrase = tuple[bytes, ...]

STOP = b"|"
END_OF_TEXT = b"\xff"  # never part of UTF-8, so no text can hold it

_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]")
_DASHES_AND_ELLIPSIS = "\u2013\u2014\u2026"
_PUNCTUATION = b".,;:!?()[]|-"
_MARK = STOP[0]
_SPACE = ord(" ")


def _simpler(byte: int) -> int:
    if byte in _PUNCTUATION:
        return _MARK
    return byte if byte > 127 or chr(byte).isalnum() else _SPACE


_SIMPLER = bytes(map(_simpler, range(256))).lower()


def tokenise(texts: Sequence[str]) -> list[bytes]:
    """Lower-case words, with STOP for punctuation that ends a clause and END_OF_TEXT after each text."""
    encoded = [(text if text.isascii() else _fold(text)).encode() for text in texts]
    joined = bytearray(b" " + END_OF_TEXT + b" ").join([*encoded, b""]).translate(_SIMPLER)
    codes = np.frombuffer(joined, np.uint8)
    marks = np.flatnonzero(codes == _MARK)
    # The marks in "1.5" and "sell-off" end no clause, nor does the last one in "U.S."
    ends_initials = (codes[marks - 1] >= ord("a")) & (codes[marks - 2] == _MARK) & (codes[marks - 4] == _SPACE)
    codes[marks[(codes[marks + 1] != _SPACE) | ends_initials]] = _SPACE
    return bytes(joined).replace(STOP, b" " + STOP).split()


def as_phrase(entry: str) -> Phrase:
    return tuple(tokenise([entry])[:-1])


def _fold(text: str) -> str:
    # Curly apostrophes are all that most English headlines have beyond ASCII.
    text = text.replace("\u2019", "'").replace("\u2018", "'")
    if text.isascii():
        return text
    return _BEYOND_ASCII.sub(lambda found: _stand_in(found[0]), unicodedata.normalize("NFC", text))


@lru_cache(maxsize=2**14)
def _stand_in(character: str) -> str:
    if character in _DASHES_AND_ELLIPSIS:
        return ". "
    return character.casefold() if unicodedata.category(character)[0] in "LMN" else " "
