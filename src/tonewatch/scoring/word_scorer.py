"""A word list as a scorer."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from tonewatch.core.defaults import ToneScale
from tonewatch.core.errors import InputError, ModelError
from tonewatch.scoring import hub
from tonewatch.scoring.languages import ENGLISH
from tonewatch.scoring.model_files import ModelFiles, Purpose
from tonewatch.scoring.questions import TOPIC_PROMPT, WORDS, Question
from tonewatch.scoring.scorer import Answers, Pin, Request
from tonewatch.scoring.targets import no_targets


@dataclass(frozen=True)
class WordListScorer:
    pin: Pin

    label = "The word list"
    reads_text = True
    is_model = False
    abstains = True

    @property
    def language(self) -> str | None:
        return ENGLISH if self.pin.model == WORDS else None

    def _files(self, purpose: Purpose | None = None) -> ModelFiles:
        return hub.locate(self.pin.model, self.pin.revision or None, purpose=purpose)

    def located(self, purpose: Purpose = "tone") -> Self:
        files = self._files(purpose)
        return replace(self, pin=Pin(files.name, files.revision, files.kind))

    def tone_question(self, scale: ToneScale) -> Question:
        return Question(self.pin.model, self.pin.revision, "")

    def target_question(self, target: str | Iterable[str]) -> Question:
        raise no_targets(self.pin.model)

    def topic_question(self, description: str) -> Question:
        """Which `load` refuses."""
        return Question(self.pin.model, self.pin.revision, TOPIC_PROMPT.format(description))

    def load(self, questions: Sequence[Question]) -> None:
        self._files("topics" if any(question.asks_relevance for question in questions) else "tone")

    def answer(self, request: Request) -> Answers:
        request.require_whole_texts()
        answers = Answers.blank(request)
        word_list = hub.word_list(self.pin.model)
        for column, wanted in enumerate(request.wanted.T):
            started = time.monotonic()
            answers.values[wanted, column] = word_list.tone(request.texts_for(column))
            answers.seconds[column] = time.monotonic() - started
        return answers

    def reasons(self, texts: Sequence[str]) -> list[str | None]:
        """The words that counted, provided that the list is still as it was."""
        try:
            self._files()
        except ModelError, InputError:
            return [None] * len(texts)
        counted = hub.word_list(self.pin.model).matches(texts)
        return [", ".join(f"{word} {value:+.2g}" for word, value in found) for found in counted]
