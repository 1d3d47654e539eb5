"""An imported column of ready-made scores as a scorer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from tonewatch.core.defaults import ToneScale
from tonewatch.core.errors import InputError
from tonewatch.scoring.model_files import Purpose
from tonewatch.scoring.questions import Question
from tonewatch.scoring.scorer import Answers, Pin, Request
from tonewatch.scoring.targets import no_targets


@dataclass(frozen=True)
class ColumnScorer:
    pin: Pin

    label = "Ready-made scores,"
    reads_text = False
    is_model = False
    abstains = False
    language = None

    def located(self, purpose: Purpose = "tone") -> Self:
        return self

    def tone_question(self, scale: ToneScale) -> Question:
        return Question(self.pin.model, "", "")

    def target_question(self, target: str | Iterable[str]) -> Question:
        raise no_targets(self.pin.model)

    def topic_question(self, description: str) -> Question:
        return Question(self.pin.model, "", description)

    def load(self, questions: Sequence[Question]) -> None:
        """There is nothing to load."""

    def answer(self, request: Request) -> Answers:
        raise InputError(f"The scores of {self.pin.model} are ready-made, so it cannot read text. Name a --tone-model.")

    def reasons(self, texts: Sequence[str]) -> list[str | None]:
        return [None] * len(texts)
