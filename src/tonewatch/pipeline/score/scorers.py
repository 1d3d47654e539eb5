"""Which scorers, at which revisions, answer which questions for a store's index."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from tonewatch.core.budget import Budget
from tonewatch.core.defaults import ToneScale
from tonewatch.scoring import hub
from tonewatch.scoring.default_models import MULTILINGUAL_DEFAULTS, Models, default_models
from tonewatch.scoring.naming import scorer_named
from tonewatch.scoring.passages import in_passages
from tonewatch.scoring.questions import SENSE_PROMPT, Question
from tonewatch.scoring.scorer import Pin, Scorer
from tonewatch.scoring.tone import default_scale
from tonewatch.settings import Settings
from tonewatch.store import scores
from tonewatch.store.database import Database
from tonewatch.store.scores import Standard
from tonewatch.store.search import Query, target_of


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

    def located(self, scorer: Scorer) -> Scorer:
        """A model that cannot do its job is refused before its weights download."""
        gives_topics = bool(self.topics) and scorer == self.topic_scorer
        return scorer.located("topics" if gives_topics else "tone")

    @property
    def questions(self) -> list[Question]:
        """Tone first. Two topics with one description are one question."""
        return list(dict.fromkeys([self.tone, *self.topics.values()]))

    @property
    def allows_quick_reader(self) -> bool:
        return not self.standard.exact and any(self.of(question).is_model for question in self.questions)

    @property
    def open_questions(self) -> list[Question]:
        """Those whose missing answers can be had by reading the text."""
        return [question for question in self.questions if self.of(question).reads_text]


def usual_models(settings: Settings) -> Models:
    """For those that the settings do not name."""
    is_multilingual = settings.tone_model == MULTILINGUAL_DEFAULTS.tone
    return MULTILINGUAL_DEFAULTS if is_multilingual else default_models({}, preset=settings.preset)


def stored_scorers(
    connection: Connection, settings: Settings, query: Query | None = None, found: Mapping[str, Pin] | None = None
) -> Scorers:
    """Of the index, or of a query. A model that is neither pinned nor `found` has no revision, and so no answers."""
    if query:
        settings = _settings_of(query, settings)
    pins = {**(found or {}), **scores.pinned(connection)}
    asked = scores.asked(connection)
    models = usual_models(settings)
    tone_scorer = scorer_named(settings.tone_model or models.tone, settings.runtime, pins)
    topic_scorer = scorer_named(settings.topic_model or models.topic, settings.runtime, pins)

    def about_text(question: Question, scorer: Scorer) -> Question:
        return question.about(settings.text) if scorer.reads_text else question

    descriptions = settings.asked_topics
    if descriptions and not topic_scorer.reads_text:
        descriptions = {
            question.prompt: question.prompt for question in asked if question.model == topic_scorer.pin.model
        }
    topics = {name: about_text(topic_scorer.topic_question(text), topic_scorer) for name, text in descriptions.items()}
    if query and query.description:
        sense = SENSE_PROMPT.format(query.description.removesuffix("."))
        topics[query.name] = Question(topic_scorer.pin.model, topic_scorer.pin.revision, sense).about(settings.text)

    # A definition that names no scale is from before there was a choice, if the store has such scores.
    polar = about_text(tone_scorer.tone_question("polar"), tone_scorer)
    scale = settings.tone_scale or ("polar" if scores.has_sample(connection, polar) else default_scale(settings.preset))
    tone = (
        tone_scorer.target_question(target_of(query)) if query and query.towards else tone_scorer.tone_question(scale)
    )
    follows_paper = settings.method.follows_paper
    scorers = Scorers(
        tone_scorer=tone_scorer,
        topic_scorer=topic_scorer,
        tone_scale=scale,
        tone=about_text(tone, tone_scorer),
        topics=topics,
        language=_language(settings.language, None if follows_paper else tone_scorer.language),
        standard=Standard(settings.exact or follows_paper, settings.threshold, on_demand=False),
    )
    return _in_passages(scorers) if settings.text == "body" and scale != "polar" else scorers


def _in_passages(scorers: Scorers) -> Scorers:
    """An article has one tone, so its passages weigh by their relevance only where there is one topic."""
    topics = scorers.topics
    weighers = []
    if scorers.topic_scorer.reads_text:
        weighers = list(topics.values()) if len(topics) == 1 else []
        topics = {name: in_passages(question) for name, question in topics.items()}
    tone = in_passages(scorers.tone, weighers) if scorers.tone_scorer.reads_text else scorers.tone
    return replace(scorers, tone=tone, topics=topics)


def _settings_of(query: Query, settings: Settings) -> Settings:
    changes: dict[str, object] = {"topics": {}}
    if query.within != "title" and (query.towards or query.description):
        changes["text"] = query.within  # the title may not name it at all
    if not scorer_named(settings.topic_model or "").reads_text:
        changes["topic_model"] = None
    return settings.model_copy(update=changes)


def _language(chosen: str | None, usual: str | None) -> str | None:
    return None if chosen == "any" else chosen or usual


def located_scorers(database: Database, settings: Settings, budget: Budget, query: Query | None = None) -> Scorers:
    """With every revision settled, which downloads the models that the store has not used yet."""
    with database.transaction() as connection:
        scorers = stored_scorers(connection, settings, query)
    unpinned = {scorer for scorer in map(scorers.of, scorers.open_questions) if not scorer.pin.revision}
    if not unpinned:
        return scorers
    with budget.paused():
        found = {scorer.pin.model: scorers.located(scorer).pin for scorer in unpinned}
    with database.transaction() as connection:
        return stored_scorers(connection, settings, query, found)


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
        files.require("tone")
    pin = Pin(files.name, files.revision, files.kind)
    with database.transaction(write=True) as connection:
        scores.pin(connection, pin)
    return pin
