"""Which models read the news when the user names none."""

from collections.abc import Mapping
from typing import NamedTuple

from tonewatch.model.priors import is_paper
from tonewatch.scoring.languages import ENGLISH, is_mostly_english
from tonewatch.scoring.questions import (
    DEFAULT_MODEL,
    MULTILINGUAL_MODEL,
    MULTILINGUAL_STORY_MODEL,
    PAPER_TONE_MODEL,
    PAPER_TOPIC_MODEL,
    STORY_MODEL,
)


class Models(NamedTuple):
    tone: str
    topic: str
    story: str


ENGLISH_DEFAULTS = Models(DEFAULT_MODEL, DEFAULT_MODEL, STORY_MODEL)
MULTILINGUAL_DEFAULTS = Models(MULTILINGUAL_MODEL, MULTILINGUAL_MODEL, MULTILINGUAL_STORY_MODEL)
PAPER_DEFAULTS = Models(PAPER_TONE_MODEL, PAPER_TOPIC_MODEL, STORY_MODEL)


def default_models(counts: Mapping[str | None, int], language: str = "auto", preset: str | None = None) -> Models:
    """For news with these `counts` of texts by language. `language` is auto, any, or the code of the one to read."""
    if is_paper(preset):
        return PAPER_DEFAULTS
    is_english = is_mostly_english(counts) if language == "auto" else language == ENGLISH
    return ENGLISH_DEFAULTS if is_english else MULTILINGUAL_DEFAULTS
