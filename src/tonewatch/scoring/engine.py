"""Answering a batch of questions. An engine holds no store and can be pickled, so a Ray worker runs the same code."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonewatch.scoring import hub, screen
from tonewatch.scoring.questions import TONE_PROMPT, TONE_WORDS, Part, Question, Way
from tonewatch.scoring.scorer import Precision, Scorer, ToneScorer, check_labels, load_scorer

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Answers(NamedTuple):
    """Arrays are (texts, questions)."""

    values: Array
    ways: NDArray[np.int8]
    seconds: Array  # by question


@dataclass(frozen=True)
class Engine:
    questions: Sequence[Question]
    tone: Question
    device: str
    precision: Precision
    check_model: bool
    calibration: bytes | None = None
    screens: Mapping[Question, bytes] = field(default_factory=dict)

    def scorer(self, question: Question) -> ToneScorer:
        files = hub.locate(question.model, question.revision)
        check_labels(files, for_topics=question != self.tone)
        return load_scorer(files, self.device, self.precision, self.check_model)

    @property
    def part(self) -> Part:
        return self.questions[0].part

    def load(self) -> bool:
        """Load and check the models. Returns whether the shortcuts suit them."""
        first, *_ = [self.scorer(question) for question in self.questions]
        one_model = all(question.model == self.tone.model for question in self.questions)
        return one_model and isinstance(first, Scorer) and first.network.is_deberta

    def answer(self, texts: Sequence[str], wanted: Mask, checked: Mask) -> tuple[Answers, Answers]:
        """By the shortcuts for every text, and exactly for the `checked` ones."""
        return self._answer(texts, wanted, quick=True), self._answer(texts, wanted & checked[:, None], quick=False)

    def _answer(self, texts: Sequence[str], wanted: Mask, *, quick: bool) -> Answers:
        answers = Answers(np.zeros(wanted.shape), np.zeros(wanted.shape, np.int8), np.zeros(wanted.shape[1]))
        is_tone = np.array([question == self.tone for question in self.questions])
        for asked in (wanted & is_tone, wanted & ~is_tone):
            start, (rows, places) = time.monotonic(), np.nonzero(asked & (answers.ways != Way.SCREENED))
            columns: list[int] = places.tolist()
            if len(rows):
                scorer, chosen = self.scorer(self.questions[columns[0]]), [texts[row] for row in rows.tolist()]
                if quick and self.calibration and isinstance(scorer, Scorer):
                    scorer = scorer.in_8_bits(self.calibration)
                    answers.ways[rows, columns] = Way.ROUNDED if scorer.network.rounded else Way.EXACT
                if not isinstance(scorer, Scorer):
                    answers.values[rows, columns] = scorer.tone(chosen)
                elif is_tone[columns[0]]:
                    answers.values[rows, columns], features = scorer.read_tone(
                        chosen, features=quick and bool(self.screens)
                    )
                    for column, question in enumerate(self.questions):
                        if quick and question in self.screens:
                            answers.ways[rows[~screen.passes(self.screens[question], features)], column] = Way.SCREENED
                else:
                    answers.values[rows, columns] = scorer.relevance(
                        chosen, [self.questions[c].hypothesis for c in columns]
                    )
            answers.seconds[:] += (time.monotonic() - start) * asked.sum(axis=0) / max(1, asked.sum())
        return answers

    def _language_model(self) -> Scorer:
        scorer = self.scorer(self.tone)
        assert isinstance(scorer, Scorer)
        return scorer

    def calibrate(self, texts: Sequence[str]) -> bytes | None:
        prompts = [*map(TONE_PROMPT.format, TONE_WORDS), *(q.hypothesis for q in self.questions if q != self.tone)]
        repeated = [text for text in texts for _ in range(3)]
        hypotheses = [prompts[number % len(prompts)] for number in range(len(repeated))]
        return self._language_model().network.calibrate(repeated, hypotheses)

    def features(self, texts: Sequence[str]) -> NDArray[np.float32]:
        scorer = self._language_model()
        return (scorer.in_8_bits(self.calibration) if self.calibration else scorer).features(texts)
