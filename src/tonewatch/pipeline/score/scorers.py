"""Which scorers, at which revisions, answer which questions for a store's index."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection

from tonewatch.core.budget import Budget
from tonewatch.scoring import hub
from tonewatch.scoring.naming import scorer_named
from tonewatch.scoring.outputs import check_labels
from tonewatch.scoring.questions import Question, preset_models
from tonewatch.scoring.scorer import Pin, Scorer
from tonewatch.scoring.tone import ToneScale, default_scale
from tonewatch.settings import Settings
from tonewatch.store import scores
from tonewatch.store.database import Database
from tonewatch.store.scores import Standard


@dataclass(frozen=True)
class Scorers:
    tone_scorer: Scorer
    topic_scorer: Scorer
    tone_scale: ToneScale
    tone: Question
    topics: dict[str, Question]
    language: str | None  # articles in any other are kept out
    standard: Standard  # of the index's sample

    def of(self, question: Question) -> Scorer:
        return self.tone_scorer if question == self.tone else self.topic_scorer

    @property
    def questions(self) -> list[Question]:
        """Tone first. Two topics with one description are one question."""
        return list(dict.fromkeys([self.tone, *self.topics.values()]))

    @property
    def open_questions(self) -> list[Question]:
        """Those whose missing answers can be had by reading the text."""
        return [question for question in self.questions if self.of(question).reads_text]


def stored_scorers(connection: Connection, settings: Settings, found: Mapping[str, Pin] | None = None) -> Scorers:
    """A model that is neither pinned nor `found` has an empty revision, and so no answers."""
    pins = {**(found or {}), **scores.pinned(connection)}
    asked = scores.asked(connection)
    default_tone, default_topic = preset_models(settings.preset)
    tone_scorer = scorer_named(settings.tone_model or default_tone, settings.runtime, pins)
    topic_scorer = scorer_named(settings.topic_model or default_topic, settings.runtime, pins)

    def about_text(question: Question, scorer: Scorer) -> Question:
        return question.about(settings.text) if scorer.reads_text else question

    descriptions = settings.asked_topics
    if descriptions and not topic_scorer.reads_text:
        descriptions = {
            question.prompt: question.prompt for question in asked if question.model == topic_scorer.pin.model
        }
    topics = {name: about_text(topic_scorer.topic_question(text), topic_scorer) for name, text in descriptions.items()}

    # A definition that names no scale is from before there was a choice, if the store has such scores.
    polar = about_text(tone_scorer.tone_question("polar"), tone_scorer)
    scale = settings.tone_scale or ("polar" if scores.has_sample(connection, polar) else default_scale(settings.preset))
    follows_paper = settings.method.follows_paper
    return Scorers(
        tone_scorer=tone_scorer,
        topic_scorer=topic_scorer,
        tone_scale=scale,
        tone=about_text(tone_scorer.tone_question(scale), tone_scorer),
        topics=topics,
        language=_language(settings.language, None if follows_paper else tone_scorer.language),
        standard=Standard(settings.exact or follows_paper, settings.threshold, on_demand=False),
    )


def _language(chosen: str | None, usual: str | None) -> str | None:
    return None if chosen == "any" else chosen or usual


def located_scorers(database: Database, settings: Settings, budget: Budget) -> Scorers:
    """With every revision settled, which downloads the models that the store has not used yet."""
    with database.transaction() as connection:
        scorers = stored_scorers(connection, settings)
    unpinned = {scorer for scorer in map(scorers.of, scorers.open_questions) if not scorer.pin.revision}
    if not unpinned:
        return scorers
    with budget.paused():
        found = {scorer.pin.model: scorer.located().pin for scorer in unpinned}
    with database.transaction() as connection:
        return stored_scorers(connection, settings, found)


def pin_if_new(database: Database, pin: Pin) -> None:
    """For a model that has loaded and passed its check."""
    with database.transaction() as connection:
        if pin.model in scores.pinned(connection) or not database.writable:
            return
    with database.transaction(write=True) as connection:
        if pin.model not in scores.pinned(connection):
            scores.pin(connection, pin)


def pin_newest(database: Database, model: str, revision: str | None) -> Pin:
    """Of the named branch, or else the default one."""
    files = hub.locate(hub.canonical_name(model), revision, refresh=True)
    if files.kind != "encoder":
        check_labels(files, for_topics=False)
    pin = Pin(files.name, files.revision, files.kind)
    with database.transaction(write=True) as connection:
        scores.pin(connection, pin)
    return pin
