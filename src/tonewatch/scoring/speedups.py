"""The full model in 8 bits, for a DeBERTa-v3 zero-shot model. It wraps a scorer, and marks the answers that it made."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from tonewatch.scoring.model_scorer import ModelScorer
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


@dataclass(frozen=True)
class Int8Scorer(ModelScorer):
    """The same model in 8-bit integers, on a machine that gains by it."""

    calibration: bytes

    @classmethod
    def wrapping(cls, scorer: ModelScorer, calibration: bytes) -> "Int8Scorer":
        return cls(scorer.pin, scorer.runtime, calibration)

    def network(self) -> "Network":
        return _rounded_network(super().network(), self.calibration)

    def answer(self, request: Request) -> Answers:
        answers = super().answer(request)
        if self.network().rounded:
            answers.shortcuts[request.wanted] = Shortcut.INT8
        return answers


@lru_cache(maxsize=1)
def _rounded_network(network: "Network", calibration: bytes) -> "Network":
    return network.in_8_bits(calibration)
