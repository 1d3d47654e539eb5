"""Speed-ups for a DeBERTa-v3 zero-shot model. Each wraps a scorer, and marks the answers that it made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tonewatch.scoring import screen
from tonewatch.scoring.model_scorer import Features, ModelScorer
from tonewatch.scoring.questions import Question, Shortcut
from tonewatch.scoring.scorer import Answers, Request
from tonewatch.scoring.tone import hypotheses_of

if TYPE_CHECKING:
    from tonewatch.scoring.network import Network

_PAIRS_A_CALIBRATION_TEXT = 3


def suits_speedups(scorer: ModelScorer) -> bool:
    return scorer.network().is_deberta


def calibrate(scorer: ModelScorer, texts: Sequence[str], questions: Sequence[Question]) -> bytes | None:
    """What `Int8Scorer` needs, or None on a machine where it would be no faster."""
    prompts: list[str] = []
    for question in questions:
        prompts += [question.hypothesis] if question.asks_relevance else hypotheses_of(question.hypothesis)
    repeated = [text for text in texts for _ in range(_PAIRS_A_CALIBRATION_TEXT)]
    hypotheses = [prompts[number % len(prompts)] for number in range(len(repeated))]
    return scorer.network().calibrate(repeated, hypotheses)


def features_of(scorer: ModelScorer, texts: Sequence[str], tone: Question) -> Features:
    """The hidden states that scoring tone yields, for a third of the work."""
    first_hypothesis = hypotheses_of(tone.hypothesis)[0]
    return scorer.network().read(texts, [first_hypothesis] * len(texts), features=True)[1]


@dataclass(frozen=True)
class Int8Scorer(ModelScorer):
    """The same model in 8-bit integers, on a machine that gains by it."""

    calibration: bytes

    @classmethod
    def wrapping(cls, scorer: ModelScorer, calibration: bytes) -> "Int8Scorer":
        return cls(scorer.pin, scorer.runtime, calibration)

    def network(self) -> "Network":
        return _rounded_network(super().network(), self.calibration)

    def tones(self, request: Request, *, with_features: bool) -> tuple[Answers, Features]:
        answers, features = super().tones(request, with_features=with_features)
        return self._marked(answers, request), features

    def relevances(self, request: Request) -> Answers:
        return self._marked(super().relevances(request), request)

    def _marked(self, answers: Answers, request: Request) -> Answers:
        if self.network().rounded:
            answers.shortcuts[request.wanted] = Shortcut.INT8
        return answers


@lru_cache(maxsize=1)
def _rounded_network(network: "Network", calibration: bytes) -> "Network":
    return network.in_8_bits(calibration)


class ScreenedScorer(NamedTuple):
    """Skips a topic's question where the states from scoring tone say that the threshold would zero the answer."""

    scorer: ModelScorer
    tone: Question
    screens: Mapping[Question, bytes]

    def answer(self, request: Request) -> Answers:
        request.require_whole_texts()
        is_tone = np.array([question == self.tone for question in request.questions])
        toned_rows = np.flatnonzero(request.only(is_tone).wanted.any(axis=1))
        if not len(toned_rows):
            return self.scorer.answer(request)
        tones, features = self.scorer.tones(request.only(is_tone), with_features=True)
        skipped = np.zeros_like(request.wanted)
        for column, question in enumerate(request.questions):
            if question in self.screens:
                skipped[toned_rows, column] = ~screen.passes(self.screens[question], features)
        answers = tones.merged(self.scorer.answer(request.only(~is_tone & ~skipped)))
        answers.shortcuts[skipped & request.wanted] = Shortcut.SCREEN
        return answers
