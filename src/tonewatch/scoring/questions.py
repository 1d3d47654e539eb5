"""What the language models are asked."""

import json
from collections.abc import Iterable, Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple, get_args

from tonewatch.core.defaults import TextField
from tonewatch.core.errors import InputError

DEFAULT_MODEL = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0"
PAPER_TONE_MODEL = "ProsusAI/finbert"
PAPER_TOPIC_MODEL = "facebook/bart-large-mnli"
MULTILINGUAL_MODEL = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
ENGLISH_MODELS = (DEFAULT_MODEL, PAPER_TONE_MODEL, PAPER_TOPIC_MODEL)
STORY_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_STORY_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# In place of a model's name: the bundled word list for tone, or shared vocabulary for stories.
WORDS = "words"
OWN_WORDS = "words:"  # followed by the path of a list

# Ready-made scores count as a model of their own, named after their column.
READY_MADE = "column:"
READY_MADE_TOPICS = READY_MADE + "topic"

TOPIC_PROMPT = "This example is about {}."
SENSE_PROMPT = "This text mentions {}."  # for a name's sense: the topic's prompt loses those that are not the subject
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
_RELEVANCE_OPENINGS = tuple(prompt.partition("{}")[0] for prompt in (TOPIC_PROMPT, SENSE_PROMPT))

Topics = Mapping[str, str] | Iterable[str]


class Shortcut(IntEnum):
    """Which speed-up made an answer. Stores keep these numbers."""

    NONE = 0
    INT8 = 1
    SCREEN = 2  # only in older stores: not asked, and taken as 0


class Options(NamedTuple):
    """What else decides an answer, beside the statements that the model is given."""

    word_list: str = ""  # the revision of the list that is blended into the tone of English texts
    towards: tuple[str, ...] = ()  # the names of a target
    in_passages: bool = False
    weighed_by: tuple["Question", ...] = ()  # the topics whose relevance weighs each passage's tone


class Question(NamedTuple):
    """What is asked of whom. Answers to different questions never meet in one series.

    The prompt is the hypothesis, then any options as a line of JSON, then any field but the title in brackets.
    """

    model: str
    revision: str
    prompt: str

    def about(self, field: TextField) -> "Question":
        """The prompt names any text but the title, so that answers about different texts never mix."""
        prompt = self.prompt.removesuffix(f" [{self.field}]")
        return self._replace(prompt=prompt if field == "title" else f"{prompt} [{field}]")

    def with_options(self, **changes: Any) -> "Question":
        options = self.options._replace(**changes)
        # Defaults are left out, so that a new option changes no stored question.
        chosen = {name: value for name, value in options._asdict().items() if value}
        prompt = f"{self.hypothesis}\n{json.dumps(chosen, ensure_ascii=False)}" if chosen else self.hypothesis
        return self._replace(prompt=prompt).about(self.field)

    @property
    def field(self) -> TextField:
        return _parsed(self.prompt).field

    @property
    def hypothesis(self) -> str:
        return _parsed(self.prompt).hypothesis

    @property
    def options(self) -> Options:
        return _parsed(self.prompt).options

    @property
    def asks_relevance(self) -> bool:
        """As opposed to tone."""
        return self.model == READY_MADE_TOPICS or self.prompt.startswith(_RELEVANCE_OPENINGS)


class _Prompt(NamedTuple):
    hypothesis: str
    options: Options
    field: TextField


@lru_cache(maxsize=4_096)
def _parsed(prompt: str) -> _Prompt:
    named = (field for field in get_args(TextField) if prompt.endswith(f" [{field}]"))
    field: TextField = next(named, "title")
    hypothesis, has_options, options = prompt.removesuffix(f" [{field}]").partition("\n{")
    if not has_options:
        return _Prompt(hypothesis, Options(), field)
    stored = Options(**json.loads("{" + options))
    # JSON gives lists, which cannot be hashed.
    weighed_by = tuple(Question(*topic) for topic in stored.weighed_by)
    return _Prompt(hypothesis, stored._replace(towards=tuple(stored.towards), weighed_by=weighed_by), field)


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
