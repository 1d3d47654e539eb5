"""What the rest of Tonewatch knows of a scorer. A scorer holds no store and can be pickled, so Ray can run it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from tonewatch.core import defaults
from tonewatch.core.defaults import Precision, ToneScale
from tonewatch.scoring.model_files import Purpose
from tonewatch.scoring.questions import Question

Mask = NDArray[np.bool_]


class Runtime(NamedTuple):
    """How a model is run on this machine."""

    device: str = defaults.DEVICE
    precision: Precision = defaults.PRECISION
    check_model: bool = True


class Pin(NamedTuple):
    """One exact version of a model or word list."""

    model: str
    revision: str
    kind: str


class Request(NamedTuple):
    texts: Sequence[str]
    questions: Sequence[Question]
    wanted: Mask  # (texts, questions)

    @classmethod
    def of_all(cls, texts: Sequence[str], questions: Sequence[Question]) -> "Request":
        return cls(texts, questions, np.ones((len(texts), len(questions)), bool))

    def only(self, mask: Mask) -> "Request":
        """The mask broadcasts, so it may choose questions, texts or single pairs."""
        return self._replace(wanted=self.wanted & mask)

    def require_whole_texts(self) -> None:
        """Otherwise a text's beginning would be stored as the answer for all its passages."""
        if any(question.options.in_passages for question in self.questions):
            raise ValueError("Only a scorer that is wrapped in InPassages can answer a question in passages.")

    def pairs(self) -> tuple[list[str], list[Question]]:
        """The text and the question of each wanted answer, text by text."""
        rows, columns = np.nonzero(self.wanted)
        return [self.texts[row] for row in rows.tolist()], [self.questions[column] for column in columns.tolist()]

    def texts_for(self, column: int) -> list[str]:
        return [self.texts[row] for row in np.flatnonzero(self.wanted[:, column]).tolist()]


class Answers(NamedTuple):
    """Zero wherever no answer was wanted. Tone is NaN where the scorer has nothing to go on."""

    values: NDArray[np.float64]  # (texts, questions)
    shortcuts: NDArray[np.int8]  # (texts, questions)
    seconds: NDArray[np.float64]  # (questions,)

    @classmethod
    def blank(cls, request: Request) -> "Answers":
        shape = request.wanted.shape
        return cls(np.zeros(shape), np.zeros(shape, np.int8), np.zeros(shape[1]))

    @classmethod
    def of_pairs(cls, request: Request, values: NDArray[np.float64], seconds: float) -> "Answers":
        """From a value for each of the request's `pairs`, which share the time evenly."""
        answers = cls.blank(request)
        answers.values[request.wanted] = values
        answers.seconds[:] = seconds * request.wanted.sum(axis=0) / len(values)
        return answers

    def merged(self, other: "Answers") -> "Answers":
        """With the answers to another part of the same request."""
        return Answers(self.values + other.values, self.shortcuts + other.shortcuts, self.seconds + other.seconds)


class Answerer(Protocol):
    """All that a scoring job needs, and all that a speed-up has to wrap."""

    def answer(self, request: Request) -> Answers: ...


class Scorer(Answerer, Protocol):
    """A language model, a word list or an imported column."""

    @property
    def pin(self) -> Pin:
        """Its revision is empty until it is `located`."""

    @property
    def label(self) -> str:
        """What a report calls it."""

    @property
    def reads_text(self) -> bool:
        """If not, its answers were imported, and no more can be had."""

    @property
    def is_model(self) -> bool:
        """Whether answers are so dear that looking them up, or a cluster, is worth while."""

    @property
    def abstains(self) -> bool:
        """Whether it leaves some texts without a tone."""

    @property
    def language(self) -> str | None:
        """The only one that it reads, if that is known."""

    def located(self, purpose: Purpose = "tone") -> Self:
        """At its pinned revision or else the newest, with its files on this machine, if it suits the purpose."""

    def tone_question(self, scale: ToneScale) -> Question: ...

    def target_question(self, target: str | Iterable[str]) -> Question:
        """Tone towards a name, or a name and its aliases. Raises ModelError unless the scorer is a zero-shot model."""

    def topic_question(self, description: str) -> Question: ...

    def load(self, questions: Sequence[Question]) -> None:
        """Raises ModelError unless it can answer these."""

    def reasons(self, texts: Sequence[str]) -> list[str | None]:
        """For each text, what made its tone, if the scorer can tell."""


class ByModel(NamedTuple):
    """Sends each question to the scorer that it names."""

    scorers: Sequence[Scorer]

    def load(self, questions: Sequence[Question]) -> None:
        for scorer in self.scorers:
            if own := [question for question in questions if question.model == scorer.pin.model]:
                scorer.load(own)

    def answer(self, request: Request) -> Answers:
        answers = Answers.blank(request)
        for scorer in self.scorers:
            own = request.only(np.array([question.model == scorer.pin.model for question in request.questions]))
            if own.wanted.any():
                answers = answers.merged(scorer.answer(own))
        return answers
