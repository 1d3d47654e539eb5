"""A language model as a scorer. An entailment model answers any question; a sentiment classifier gives tone alone."""

import time
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import polars as pl

from tonewatch.core.defaults import ToneScale
from tonewatch.core.errors import ModelError, TonewatchWarning
from tonewatch.scoring import hub, languages, targets, tone
from tonewatch.scoring.model_files import ModelFiles, Purpose
from tonewatch.scoring.questions import ENGLISH_MODELS, MULTILINGUAL_MODEL, TOPIC_PROMPT, WORDS, Question
from tonewatch.scoring.scorer import Answers, Pin, Request, Runtime
from tonewatch.scoring.tone import Array

if TYPE_CHECKING:
    from tonewatch.scoring.network import Network

_WARM = "Profits soar as the company celebrates an excellent year of record growth"
_COLD = "Profits collapse as the company suffers a terrible year of heavy losses"
_LEAST_GAP = 0.2
_POOR_TOPICS = (
    "The multilingual model tells topics apart poorly, so each topic will hold much other news. "
    "A keyword query is the safer way to pick a subject."
)


class _Reading(NamedTuple):
    """One text put to a prompt's hypotheses. The tone of a request's pair is the weighted sum of its readings'."""

    pair: int
    text: str
    prompt: str
    target: str
    weight: float
    blended: bool


@dataclass(frozen=True)
class ModelScorer:
    pin: Pin
    runtime: Runtime

    label = "The model"
    reads_text = True
    is_model = True
    abstains = False

    @property
    def language(self) -> str | None:
        """What another model reads, only its user knows."""
        return languages.ENGLISH if self.pin.model in ENGLISH_MODELS else None

    def files(self, purpose: Purpose | None = None) -> ModelFiles:
        return hub.locate(self.pin.model, self.pin.revision or None, purpose=purpose)

    def located(self, purpose: Purpose = "tone") -> Self:
        files = self.files(purpose)
        return replace(self, pin=Pin(files.name, files.revision, files.kind))

    def tone_question(self, scale: ToneScale) -> Question:
        question = Question(self.pin.model, self.pin.revision, "")
        if self.pin.kind != "entailment":
            return question
        if scale == "polar":
            return question._replace(prompt=tone.POLAR_PROMPT)
        statements = tone.MULTILINGUAL if self.pin.model == MULTILINGUAL_MODEL else tone.GRADED
        return question._replace(prompt=statements.prompt).with_options(word_list=hub.word_list(WORDS).revision)

    def target_question(self, target: str | Iterable[str]) -> Question:
        names = targets.target_names(target)
        # A model that is not located yet has no kind, and no answers either.
        if self.pin.kind not in ("entailment", ""):
            raise targets.no_targets(self.pin.model)
        question = Question(self.pin.model, self.pin.revision, tone.TOWARDS.prompt)
        return question.with_options(word_list=hub.word_list(WORDS).revision, towards=names)

    def topic_question(self, description: str) -> Question:
        return Question(self.pin.model, self.pin.revision, TOPIC_PROMPT.format(description))

    def load(self, questions: Sequence[Question]) -> None:
        asks_relevance = any(question.asks_relevance for question in questions)
        self.files("topics" if asks_relevance else "tone")
        if asks_relevance and self.pin.model == MULTILINGUAL_MODEL:
            warnings.warn(_POOR_TOPICS, TonewatchWarning, stacklevel=2)
        self.network()

    def network(self) -> "Network":
        return _loaded_network(self.files(), self.runtime)

    def reasons(self, texts: Sequence[str]) -> list[str | None]:
        return [None] * len(texts)

    def answer(self, request: Request) -> Answers:
        request.require_whole_texts()
        is_topic = np.array([question.asks_relevance for question in request.questions])
        return self._tones(request.only(~is_topic)).merged(self._relevances(request.only(is_topic)))

    def _tones(self, request: Request) -> Answers:
        started = time.monotonic()
        texts, questions = request.pairs()
        if not texts:
            return Answers.blank(request)
        if self.files().kind == "classifier":
            tones = _classified_tones(self.network(), self.files(), texts)
        else:
            tones = self._entailed_tones(texts, questions)
        return Answers.of_pairs(request, tones, time.monotonic() - started)

    def _relevances(self, request: Request) -> Answers:
        """How likely each text is to entail a hypothesis rather than contradict it. All pairs share their batches."""
        from scipy.special import expit

        started = time.monotonic()
        texts, questions = request.pairs()
        if not texts:
            return Answers.blank(request)
        logits = self.network().logits(texts, [question.hypothesis for question in questions])
        return Answers.of_pairs(request, expit(_log_odds(logits, self.files())), time.monotonic() - started)

    def _entailed_tones(self, texts: list[str], questions: list[Question]) -> Array:
        readings = self._readings(texts, questions)
        premises: list[str] = []
        hypotheses: list[str] = []
        first_rows = np.empty(len(readings), np.intp)
        for number, reading in enumerate(readings):
            first_rows[number] = len(premises)
            for hypothesis in tone.hypotheses_of(reading.prompt):
                premises.append(reading.text)
                hypotheses.append(hypothesis.format(reading.target))
        logits = self.network().logits(premises, hypotheses)

        files = self.files()
        prompts = np.array([reading.prompt for reading in readings])
        word_tones = _word_tones(readings)
        tones = np.empty(len(readings))
        for prompt in np.unique(prompts).tolist():
            asked = prompts == prompt
            rows = first_rows[asked, None] + np.arange(len(tone.hypotheses_of(prompt)))
            if prompt == tone.POLAR_PROMPT:
                tones[asked] = tone.polar_tone(logits[rows, files.entailment_columns().entailment])
            else:
                tones[asked] = tone.graded_tone(prompt, _log_odds(logits[rows], files), word_tones[asked])

        pairs = [reading.pair for reading in readings]
        weights = [reading.weight for reading in readings]
        return np.asarray(np.bincount(pairs, tones * weights), float)

    def _readings(self, texts: list[str], questions: list[Question]) -> list[_Reading]:
        readings = []
        blended = self._blended(texts, questions)
        for pair, (text, question) in enumerate(zip(texts, questions, strict=True)):
            names = question.options.towards
            parts = targets.parts(text, names) if names else [targets.Part(text, name="", weight=1.0)]
            for part in parts:
                readings.append(_Reading(pair, part.text, question.hypothesis, part.name, part.weight, blended[pair]))
        return readings

    def _blended(self, texts: list[str], questions: list[Question]) -> list[bool]:
        """Whether the word list has a say: in the English texts whose question asks for it."""
        revisions = [question.options.word_list for question in questions]
        if not any(revisions):
            return [False] * len(texts)
        if set(revisions) - {"", hub.word_list(WORDS).revision}:
            raise ModelError("This tone was blended with an earlier word list, which this version no longer has.")
        # An unclear text is taken to be in the model's own language, if it has one.
        codes = languages.detect(pl.Series(texts)).fill_null(self.language or languages.UNKNOWN)
        return [bool(revision) and code == languages.ENGLISH for revision, code in zip(revisions, codes, strict=True)]


def _word_tones(readings: list[_Reading]) -> Array:
    """0 where no word matches, and NaN where the word list has no say."""
    tones = np.full(len(readings), np.nan)
    blended = [number for number, reading in enumerate(readings) if reading.blended]
    if blended:
        tones[blended] = np.nan_to_num(hub.word_list(WORDS).tone([readings[number].text for number in blended]))
    return tones


def _log_odds(logits: Array, files: ModelFiles) -> Array:
    """Of entailment against contradiction, along the last axis."""
    columns = files.entailment_columns()
    return logits[..., columns.entailment] - logits[..., columns.against]


def _classified_tones(network: "Network", files: ModelFiles, texts: Sequence[str]) -> Array:
    """P(positive) - P(negative)."""
    from scipy.special import softmax

    return np.asarray(softmax(network.logits(texts), axis=1) @ files.label_signs())


@lru_cache(maxsize=2)  # a tone model and a topic model, which by default are one
def _loaded_network(files: ModelFiles, runtime: Runtime) -> "Network":
    from tonewatch.scoring.hardware import return_freed_memory
    from tonewatch.scoring.network import Network

    network = Network(files, runtime.device, runtime.precision)
    return_freed_memory()
    if runtime.check_model:
        _check(network, files)
    return network


def _check(network: "Network", files: ModelFiles) -> None:
    """A wrong tokenizer or broken arithmetic gives plausible-looking numbers, so test before trusting."""
    if files.kind == "classifier":
        warm, cold = _classified_tones(network, files, [_WARM, _COLD])
    else:
        # On the polar scale, because the word list in the graded one would cover for a broken model.
        hypotheses = tone.hypotheses_of(tone.POLAR_PROMPT)
        logits = network.logits([text for text in (_WARM, _COLD) for _ in hypotheses], hypotheses * 2)
        warm, cold = tone.polar_tone(logits[:, files.entailment_columns().entailment].reshape(2, -1))
    if not warm - cold > _LEAST_GAP:
        raise ModelError(
            f"{files.name} gives a clearly positive headline {warm:+.2f} and a clearly negative one "
            f"{cold:+.2f}, so its tokenizer, labels or weights are probably wrong. For a model that does not read "
            "English, pass --no-check-model (check_model=False)."
        )
