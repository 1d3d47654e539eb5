"""What the language models are asked."""

from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Literal, NamedTuple, get_args

from tonewatch.core.errors import InputError
from tonewatch.model.priors import is_paper

DEFAULT_MODEL = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
PAPER_TONE_MODEL, PAPER_TOPIC_MODEL = "ProsusAI/finbert", "facebook/bart-large-mnli"
STORY_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# In place of a model's name: the bundled word list for tone, or shared vocabulary for stories.
WORDS = "words"
OWN_WORDS = "words:"  # followed by the path of a list

# Ready-made scores count as a model of their own, named after their column.
READY_MADE = "column:"
READY_MADE_TOPICS = READY_MADE + "topic"

TONE_PROMPT = "This headline is {}."
TONE_WORDS = ("positive", "neutral", "negative")
TOPIC_PROMPT = "This example is about {}."
PAPER_TOPICS = {
    "economy": "economics, finance and markets",
    "business": "corporate, business, industry and innovation",
    "technology": "technology, ai and digital platforms",
    "geopolitics": "geopolitics, war, security and international relations",
    "politics": "domestic politics, elections and government",
    "energy": "energy, commodities and environment",
    "society": "society, human rights and public health",
    "culture": "sports, entertainment and culture",
}
MAX_DESCRIPTION = 200

Topics = Mapping[str, str] | Iterable[str]
# How much of an article is scored. Each includes the title, and falls back on the one before.
Part = Literal["title", "summary", "body"]


class Way(IntEnum):
    """How an answer was made. Stores keep these numbers."""

    EXACT = 0
    ROUNDED = 1  # in 8 bits
    SCREENED = 2  # not asked, and taken as 0


class Question(NamedTuple):
    """The prompt names any part of the article but the title, so that answers about different texts never mix."""

    model: str
    revision: str
    prompt: str

    def about(self, part: Part) -> "Question":
        return self if part == "title" or is_ready_made(self.model) else self._replace(prompt=f"{self.prompt} [{part}]")

    @property
    def part(self) -> Part:
        named = (part for part in get_args(Part) if self.prompt.endswith(f" [{part}]"))
        return "title" if is_ready_made(self.model) else next(named, "title")

    @property
    def hypothesis(self) -> str:
        return self.prompt.removesuffix(f" [{self.part}]")


def topic_descriptions(topics: Topics | None) -> dict[str, str]:
    """Ids to descriptions. A listed topic is `id=description`, one of the paper's ids, or its own description."""
    if topics is None:
        return dict(PAPER_TOPICS)
    if isinstance(topics, str):
        topics = [topics]
    pairs = topics.items() if isinstance(topics, Mapping) else map(_split, topics)
    described: dict[str, str] = {}
    for pair in pairs:
        name, description = (" ".join(str(part).split()) for part in pair)
        if not name or not 0 < len(description) <= MAX_DESCRIPTION:
            raise InputError(
                f"The topic {name[:40]!r} needs an id, and a description of 1 to {MAX_DESCRIPTION} characters."
            )
        if name in described or name == "score":
            raise InputError(f"The topic id {name!r} is already taken; choose another.")
        described[name] = description
    return described


def _split(topic: str) -> tuple[str, str]:
    name, equals, description = str(topic).partition("=")
    return name, description if equals else PAPER_TOPICS.get(name.strip(), name)


def is_ready_made(model: str) -> bool:
    return model.startswith(READY_MADE)


def is_word_list(model: str) -> bool:
    return model == WORDS or model.startswith(OWN_WORDS)


def preset_models(preset: str | None) -> tuple[str, str]:
    """The tone model and the topic model."""
    return (PAPER_TONE_MODEL, PAPER_TOPIC_MODEL) if is_paper(preset) else (DEFAULT_MODEL, DEFAULT_MODEL)
