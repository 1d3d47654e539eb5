"""Right-to-left text within an English line, whose numbers and commas it would otherwise draw into its own order."""

import re

# Hebrew, Arabic, Syriac, Thaana and their neighbours, with their presentation forms.
_RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"
_RUN = re.compile(rf"{_RIGHT_TO_LEFT}(?:[\d\s'\"\-\u200c\u200d]*{_RIGHT_TO_LEFT})*")
_ISOLATED = "\u2068{}\u2069"


def isolated(text: str) -> str:
    """A name or a headline, kept apart as a whole. Other text is returned as it is."""
    return _ISOLATED.format(text) if _RUN.search(text) else text


def with_runs_isolated(sentence: str) -> str:
    """For a sentence in which it is no longer known where each name ends."""
    return _RUN.sub(lambda run: _ISOLATED.format(run[0]), sentence)
