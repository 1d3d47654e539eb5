"""Which language a text is in, so that a model is not asked about one that it cannot read."""

from collections.abc import Mapping

import numpy as np
import polars as pl

UNKNOWN = "un"
ENGLISH = "en"

_OPENING = 300  # characters
_CHUNK = 4_096  # texts
_LIKELY = 0.4
# Foreign names can outweigh the rest of a short English headline, so another language must all but rule English out.
_RULED_OUT = 0.01
# Most English headlines show it by two of their small words, which spares them the model.
_ONLY_ENGLISH = "the|and|with|from|says|said|that|this|how|why|what|who|when|which|have|its|could|would|about|after|has"
_ANY_ENGLISH = f"{_ONLY_ENGLISH}|to|of|for|on|as|at|by|in|is|over|a|an|be|was|are|will|new|out|up|not|it|his|amid"


def detect(texts: pl.Series) -> pl.Series:
    """Each text's ISO 639-1 code, or null where it is unclear. An answer depends on that text alone."""
    # In lower case, because Capitalised Headlines are unlike the prose that the detector learned from.
    openings = texts.cast(pl.String).fill_null("").str.head(_OPENING).str.to_lowercase()
    has_two = openings.str.contains(f"(?:^| )(?:{_ANY_ENGLISH}) (?:.* )?(?:{_ANY_ENGLISH}) ")
    is_plain = has_two & openings.str.contains(f"(?:^| )(?:{_ONLY_ENGLISH}) ")
    doubtful = openings.filter(~is_plain)
    codes: list[str | None] = []
    for start in range(0, len(doubtful), _CHUNK):
        codes += _detect(doubtful.slice(start, _CHUNK).to_list())
    english = pl.repeat(ENGLISH, len(openings), dtype=pl.String, eager=True)
    return english.scatter((~is_plain).arg_true(), pl.Series(codes, dtype=pl.String))


def is_mostly_english(counts: Mapping[str | None, int]) -> bool:
    """Whether English has at least half of the texts whose language is clear. `counts` is texts by language."""
    clear = sum(count for language, count in counts.items() if language not in (None, UNKNOWN))
    return 2 * counts.get(ENGLISH, 0) >= clear


def _detect(texts: list[str]) -> list[str | None]:
    from tonewatch.scoring.detector import load_detector

    detector = load_detector()
    probabilities = detector.probabilities(texts)
    likeliest = np.array(detector.codes)[probabilities.argmax(axis=1)]
    english = probabilities[:, detector.codes.index(ENGLISH)]
    is_clear = (probabilities.max(axis=1) > _LIKELY) & ((likeliest == ENGLISH) | (english < _RULED_OUT))
    return [code if clear else None for code, clear in zip(likeliest.tolist(), is_clear, strict=True)]
