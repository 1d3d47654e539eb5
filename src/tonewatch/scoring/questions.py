"""What the language models are asked."""

from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple, get_args

from tonewatch.core.defaults import TextField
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


class Shortcut(IntEnum):
    """Which speed-up made an answer. Stores keep these numbers."""

    NONE = 0
    INT8 = 1
    SCREEN = 2  # not asked, and taken as 0


class Question(NamedTuple):
    """What is asked of whom. Answers to different questions never meet in one series."""

    model: str
    revision: str
    prompt: str

    def about(self, field: TextField) -> "Question":
        """The prompt names any text but the title, so that answers about different texts never mix."""
        return self if field == "title" else self._replace(prompt=f"{self.prompt} [{field}]")

    @property
    def field(self) -> TextField:
        named = (field for field in get_args(TextField) if self.prompt.endswith(f" [{field}]"))
        return next(named, "title")

    @property
    def hypothesis(self) -> str:
        return self.prompt.removesuffix(f" [{self.field}]")

    @property
    def asks_relevance(self) -> bool:
        """As opposed to tone."""
        return self.model == READY_MADE_TOPICS or self.prompt.startswith(TOPIC_PROMPT.partition("{}")[0])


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


def is_word_list(model: str) -> bool:
    return model == WORDS or model.startswith(OWN_WORDS)


def preset_models(preset: str | None) -> tuple[str, str]:
    """The tone model and the topic model."""
    return (PAPER_TONE_MODEL, PAPER_TOPIC_MODEL) if is_paper(preset) else (DEFAULT_MODEL, DEFAULT_MODEL)
