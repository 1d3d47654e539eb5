"""Long texts, scored a passage at a time. Read whole, they are cut short by a model and saturate a word list."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonewatch.scoring.questions import Question
from tonewatch.scoring.scorer import Answerer, Answers, Mask, Request
from tonewatch.scoring.targets import is_named

# Stores keep scores under questions that do not name these numbers, so a change to them needs a new option.
LONGEST = 400  # characters
MOST = 16  # passages of one text
# Passages that say nothing good or bad weigh this little, so that they do not drown those that do.
_LEAST_WEIGHT = 0.01

_START = rf"\S.{{0,{LONGEST - 1}}}"
# As many whole sentences as fit; failing that, as many words; failing that, as many characters.
_PASSAGE = re.compile(rf"{_START}(?:$|(?<=[.!?])(?=\s)|(?<=[\u3002\uff01\uff1f]))|{_START}(?=\s)|{_START}", re.DOTALL)


def in_passages(question: Question, topics: Sequence[Question] = ()) -> Question:
    """The same question, asked of each passage. For tone, a passage weighs by its highest relevance to `topics`."""
    weighers = tuple(_of_one_passage(topic).about("title") for topic in topics)
    return question.with_options(in_passages=True, weighed_by=weighers)


def split(text: str) -> list[str]:
    return _PASSAGE.findall(text) or [text]


def _of_one_passage(question: Question) -> Question:
    return question.with_options(in_passages=False, weighed_by=())


def _chosen(passages: list[str], question: Question) -> list[str]:
    """Those that name the target, if there is one. Of too many, some at even steps from the first to the last."""
    if names := question.options.towards:
        passages = [passage for passage in passages if is_named(passage, names)] or passages
    if len(passages) <= MOST:
        return passages
    return [passages[place] for place in np.linspace(0, len(passages) - 1, MOST).round().astype(int)]


class InPassages(NamedTuple):
    """Wraps a scorer, so that it can answer questions made by `in_passages`. Other questions pass through."""

    inner: Answerer

    def answer(self, request: Request) -> Answers:
        by_passage = np.array([question.options.in_passages for question in request.questions])
        if not by_passage.any():
            return self.inner.answer(request)
        is_long = np.array([len(text) > LONGEST for text in request.texts], bool)
        to_split = request.wanted & is_long[:, None] & by_passage
        plain = request._replace(questions=[_of_one_passage(question) for question in request.questions])
        answers = self.inner.answer(plain.only(~to_split))
        if to_split.any():
            answers = answers.merged(self._answer_long(request.only(to_split)))
        return answers

    def _answer_long(self, request: Request) -> Answers:
        plan = _Plan.of(request)
        found = self.inner.answer(plan.request)
        answers = Answers.blank(request)
        for (row, column), passages in plan.passages.items():
            own, *weighers = plan.columns[column]
            values = found.values[passages, own]
            if request.questions[column].asks_relevance:
                answers.values[row, column] = values.max()
            else:
                answers.values[row, column] = _weighted_tone(values, found.values[np.ix_(passages, weighers)])
            answers.shortcuts[row, column] = found.shortcuts[passages, own].max()
        for column, (own, *_) in enumerate(plan.columns):
            answers.seconds[column] = found.seconds[own]
        return answers


class _Plan(NamedTuple):
    """A request about passages, and where in it each long text and each question lies."""

    request: Request
    passages: dict[tuple[int, int], list[int]]  # by the row and column of each wanted answer
    columns: list[list[int]]  # for each question, its own and then those that weigh it

    @classmethod
    def of(cls, request: Request) -> "_Plan":
        column_of: dict[Question, int] = {}
        columns = []
        for question in request.questions:
            needed = [
                _of_one_passage(question),
                *(topic.about(question.field) for topic in question.options.weighed_by),
            ]
            columns.append([column_of.setdefault(one, len(column_of)) for one in needed])

        row_of: dict[str, int] = {}
        passages = {}
        for row in np.flatnonzero(request.wanted.any(axis=1)).tolist():
            of_text = split(request.texts[row])
            for column in np.flatnonzero(request.wanted[row]).tolist():
                chosen = _chosen(of_text, request.questions[column])
                passages[row, column] = [row_of.setdefault(passage, len(row_of)) for passage in chosen]

        wanted: Mask = np.zeros((len(row_of), len(column_of)), bool)
        for (_, column), rows in passages.items():
            wanted[np.ix_(rows, columns[column])] = True
        return cls(Request(list(row_of), list(column_of), wanted), passages, columns)


def _weighted_tone(tones: NDArray[np.float64], relevances: NDArray[np.float64]) -> float:
    """`relevances` is (passages, topics). A passage without a tone does not count."""
    has_tone = ~np.isnan(tones)
    if not has_tone.any():
        return np.nan
    weights = np.abs(tones) + _LEAST_WEIGHT
    if relevances.size:
        weights *= relevances.max(axis=1).clip(min=np.finfo(np.float32).tiny)
    return float(np.average(tones[has_tone], weights=weights[has_tone]))
