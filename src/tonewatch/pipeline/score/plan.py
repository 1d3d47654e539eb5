"""Which questions, to which models at which revisions, make up a store's index."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import polars as pl

from tonewatch.scoring.languages import UNKNOWN
from tonewatch.scoring.questions import (
    DEFAULT_MODEL,
    PAPER_TONE_MODEL,
    STORY_MODEL,
    TONE_PROMPT,
    TOPIC_PROMPT,
    WORDS,
    Question,
    Way,
    is_ready_made,
    is_word_list,
    preset_models,
)
from tonewatch.settings import Settings
from tonewatch.store.scores import Pin


def chosen_models(settings: Settings) -> tuple[str, str | None]:
    """The tone model, and the topic model if there are topics."""
    tone, topic = preset_models(settings.preset)
    return settings.tone_model or tone, (settings.topic_model or topic) if settings.asked_topics else None


def story_model(settings: Settings) -> str:
    """A store that scores without a language model also clusters without one, unless told otherwise."""
    tone = settings.tone_model or ""
    return settings.story_model or (WORDS if is_word_list(tone) or is_ready_made(tone) else STORY_MODEL)


def model_language(settings: Settings) -> str | None:
    """English for the scorers that come with Tonewatch. What another model reads, only its user knows."""
    if settings.language:
        return None if settings.language == "any" else settings.language
    return (
        "en"
        if chosen_models(settings)[0] in (DEFAULT_MODEL, PAPER_TONE_MODEL, WORDS) and not settings.method.follows_paper
        else None
    )


@dataclass(frozen=True)
class Plan:
    tone: Question
    topics: dict[str, Question]
    language: str | None  # articles in any other are kept out
    exact: bool  # whether the shortcuts' answers count as missing

    @classmethod
    def of(cls, settings: Settings, pins: Mapping[str, Pin], asked: Iterable[Question]) -> "Plan":
        """A model that is not pinned yet has an empty revision, and so no answers."""
        tone, topic = (pins.get(name or "", Pin(name or "", "", "")) for name in chosen_models(settings))
        if is_ready_made(topic.model):
            topics = {question.prompt: question for question in asked if question.model == topic.model}
        else:
            topics = {
                name: Question(topic.model, topic.revision, TOPIC_PROMPT.format(description)).about(settings.text)
                for name, description in settings.asked_topics.items()
            }
        return cls(
            Question(tone.model, tone.revision, TONE_PROMPT if tone.kind == "entailment" else "").about(settings.text),
            topics,
            model_language(settings),
            settings.exact or settings.method.follows_paper,
        )

    @property
    def readable(self) -> pl.Expr:
        """Of an article's `language`. One that has not been examined, or is unclear, gets the benefit of the doubt."""
        return pl.col("language").is_in([self.language, UNKNOWN]).fill_null(True) if self.language else pl.lit(True)

    def usable(self, answers: pl.DataFrame) -> pl.DataFrame:
        return answers.filter(way=Way.EXACT) if self.exact else answers

    @property
    def questions(self) -> list[Question]:
        """Tone first. Two topics with one description are one question."""
        return list(dict.fromkeys([self.tone, *self.topics.values()]))

    @property
    def for_models(self) -> list[Question]:
        """The questions whose missing answers a language model can supply."""
        return [question for question in self.questions if not is_ready_made(question.model)]
