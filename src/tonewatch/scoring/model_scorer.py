"""A language model as a scorer. An entailment model answers any question; a sentiment classifier gives tone alone."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from tonewatch.core.errors import ModelError
from tonewatch.scoring import hub
from tonewatch.scoring.outputs import check_labels, class_signs, entailment_columns
from tonewatch.scoring.questions import DEFAULT_MODEL, PAPER_TONE_MODEL, TOPIC_PROMPT, Question
from tonewatch.scoring.scorer import Answers, Pin, Request, Runtime
from tonewatch.scoring.tone import DEFAULT_SCALE, TONE_PROMPTS, ToneScale, hypotheses_of, tone_from

if TYPE_CHECKING:
    from tonewatch.scoring.network import Network

Features = NDArray[np.float32]

_WARM = "Profits soar as the company celebrates an excellent year of record growth"
_COLD = "Profits collapse as the company suffers a terrible year of heavy losses"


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
        return "en" if self.pin.model in (DEFAULT_MODEL, PAPER_TONE_MODEL) else None

    def files(self) -> hub.ModelFiles:
        return hub.locate(self.pin.model, self.pin.revision or None)

    def located(self) -> Self:
        files = self.files()
        return replace(self, pin=Pin(files.name, files.revision, files.kind))

    def tone_question(self, scale: ToneScale) -> Question:
        prompt = TONE_PROMPTS[scale] if self.pin.kind == "entailment" else ""
        return Question(self.pin.model, self.pin.revision, prompt)

    def topic_question(self, description: str) -> Question:
        return Question(self.pin.model, self.pin.revision, TOPIC_PROMPT.format(description))

    def load(self, questions: Sequence[Question]) -> None:
        check_labels(self.files(), for_topics=any(question.asks_relevance for question in questions))
        self.network()

    def network(self) -> "Network":
        return _loaded_network(self.files(), self.runtime)

    def reasons(self, texts: Sequence[str]) -> list[str | None]:
        return [None] * len(texts)

    def answer(self, request: Request) -> Answers:
        is_topic = np.array([question.asks_relevance for question in request.questions])
        answers = self._relevances(request.only(is_topic))
        for column in np.flatnonzero(~is_topic).tolist():
            answers = answers.merged(self.tones(request, column, with_features=False)[0])
        return answers

    def tones(self, request: Request, column: int, *, with_features: bool) -> tuple[Answers, Features]:
        """The answers to one question and, if asked, the hidden states of the texts that it was asked of."""
        answers = Answers.blank(request)
        started = time.monotonic()
        prompt = request.questions[column].hypothesis
        tones, features = _tone(self.network(), self.files(), request.texts_for(column), prompt, with_features)
        answers.values[request.wanted[:, column], column] = tones
        answers.seconds[column] = time.monotonic() - started
        return answers, features

    def _relevances(self, request: Request) -> Answers:
        """How likely each text is to entail a hypothesis rather than contradict it. All pairs share their batches."""
        from scipy.special import expit

        answers = Answers.blank(request)
        rows, columns = np.nonzero(request.wanted)
        if not len(rows):
            return answers
        started = time.monotonic()
        texts = [request.texts[row] for row in rows.tolist()]
        hypotheses = [request.questions[column].hypothesis for column in columns.tolist()]
        logits = self.network().logits(texts, hypotheses)
        supports, opposes = entailment_columns(self.files())
        answers.values[rows, columns] = expit(logits[:, supports] - logits[:, opposes])
        answers.seconds[:] = (time.monotonic() - started) * request.wanted.sum(axis=0) / len(rows)
        return answers


def _tone(
    network: "Network", files: hub.ModelFiles, texts: Sequence[str], prompt: str, with_features: bool
) -> tuple[NDArray[np.float64], Features]:
    from scipy.special import softmax

    if files.kind == "classifier":
        logits, features = network.read(texts, None, features=False)
        return np.asarray(softmax(logits, axis=1) @ class_signs(files)), features
    hypotheses = hypotheses_of(prompt)
    repeated = [text for text in texts for _ in hypotheses]
    logits, features = network.read(repeated, hypotheses * len(texts), features=with_features)
    supports, _ = entailment_columns(files)
    return tone_from(logits[:, supports].reshape(-1, len(hypotheses))), features[:: len(hypotheses)]


@lru_cache(maxsize=2)  # a tone model and a topic model, which by default are one
def _loaded_network(files: hub.ModelFiles, runtime: Runtime) -> "Network":
    from tonewatch.scoring.network import Network

    network = Network(files, runtime.device, runtime.precision)
    if runtime.check_model:
        _check(network, files)
    return network


def _check(network: "Network", files: hub.ModelFiles) -> None:
    """A wrong tokenizer or broken arithmetic gives plausible-looking numbers, so test before trusting."""
    warm, cold = _tone(network, files, [_WARM, _COLD], TONE_PROMPTS[DEFAULT_SCALE], False)[0]
    if not warm - cold > 0.2:
        raise ModelError(
            f"{files.name} gives a clearly positive headline {warm:+.2f} and a clearly negative one "
            f"{cold:+.2f}, so its tokenizer, labels or weights are probably wrong. For a model that does not read "
            "English, pass --no-check-model (check_model=False)."
        )
