"""One batch of a job: what it must ask, and which answers to store."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from sqlalchemy import Connection

from tonewatch.pipeline.score.scorers import Scorers
from tonewatch.scoring.passages import InPassages
from tonewatch.scoring.questions import Question, Shortcut
from tonewatch.scoring.scorer import Answerer, Answers, Mask, Request
from tonewatch.store import articles, scores


class Backlog(NamedTuple):
    """Articles in the order of scoring."""

    ids: pl.Series
    questions: Sequence[Question]
    lacks: Mask  # (articles, questions)

    @classmethod
    def empty(cls, questions: Sequence[Question]) -> "Backlog":
        return cls(pl.Series("id", dtype=pl.Int64), questions, np.zeros((0, len(questions)), bool))

    @classmethod
    def lacking(cls, ids: pl.Series, answered: dict[Question, pl.Series]) -> "Backlog":
        lacks = np.zeros((len(ids), len(answered)), bool)
        for column, done in enumerate(answered.values()):
            lacks[:, column] = ~ids.is_in(done.implode()).to_numpy()
        return cls(ids, list(answered), lacks).where(lacks)

    def where(self, lacks: Mask) -> "Backlog":
        """With these pairs in place of its own."""
        waiting = np.flatnonzero(lacks.any(axis=1))
        return Backlog(self.ids.gather(waiting), self.questions, lacks[waiting])

    def slice(self, start: int, length: int) -> "Backlog":
        return Backlog(self.ids.slice(start, length), self.questions, self.lacks[start : start + length])


class Reply(NamedTuple):
    rounded: Answers  # to the whole request, perhaps in 8 bits
    exact: Answers  # for the texts that check those


def answer_with_checks(rounded: Answerer, exact: Answerer, request: Request, checked: Mask) -> Reply:
    return Reply(InPassages(rounded).answer(request), InPassages(exact).answer(request.only(checked[:, None])))


@dataclass(frozen=True)
class Batch:
    """Identical texts are scored once, in this batch or any earlier one."""

    articles: pl.DataFrame  # id, rank, text, and the text's row in the request
    lacks: Mask  # (articles, questions)
    reused: list[pl.DataFrame]  # for each question, the `id, value, shortcut` that are known from the same text
    request: Request

    @classmethod
    def read(cls, connection: Connection, backlog: Backlog, scorers: Scorers) -> "Batch":
        texts = articles.texts(connection, backlog.ids, backlog.questions[0].field).drop_nulls("text")
        rows = backlog.ids.to_frame("id").with_row_index("position").join(texts, on="id", maintain_order="left")
        lacks = backlog.lacks[rows["position"].to_numpy()]
        distinct = rows.select(pl.col("text").unique(maintain_order=True)).with_row_index("row")
        rows = rows.join(distinct, on="text", maintain_order="left")

        wanted = np.zeros((len(distinct), len(backlog.questions)), bool)
        reused = []
        for column, question in enumerate(backlog.questions):
            lacking = rows.filter(lacks[:, column])
            # For a word list, looking up costs more than scoring.
            looked_up = lacking["id"] if scorers.of(question).is_model else lacking["id"].clear()
            known = scores.answers_by_text(connection, question, looked_up, scorers.standard._replace(on_demand=True))
            reused.append(lacking.join(known, on="text").select("id", "value", "shortcut"))
            wanted[lacking.join(known, on="text", how="anti")["row"].to_numpy(), column] = True
        return cls(rows, lacks, reused, Request(distinct["text"].to_list(), backlog.questions, wanted))

    def texts_of(self, chosen: pl.Series) -> Mask:
        """From a choice of articles to a choice of the request's texts."""
        texts = np.zeros(len(self.request.texts), bool)
        texts[self.articles["row"].filter(chosen).to_numpy()] = True
        return texts

    def fresh_answers(self, reply: Reply, checked: Mask, column: int) -> pl.DataFrame:
        """`id, quick, shortcut, exact`, the last null unless the article was checked."""
        row = self.articles["row"].to_numpy()
        asked = self.lacks[:, column] & self.request.wanted[row, column]
        answers = self.articles.select(
            "id",
            quick=reply.rounded.values[row, column],
            shortcut=reply.rounded.shortcuts[row, column].astype(np.int64),
            exact=pl.when(pl.Series(checked[row])).then(pl.Series(reply.exact.values[row, column])),
        )
        return answers.filter(asked)

    def to_store(self, fresh: pl.DataFrame, column: int) -> pl.DataFrame:
        """`id, value, shortcut`. A checked article keeps its exact answer."""
        shortcut = pl.when(pl.col("exact").is_null()).then("shortcut").otherwise(Shortcut.NONE.value)
        return pl.concat(
            [self.reused[column], fresh.select("id", value=pl.coalesce("exact", "quick"), shortcut=shortcut)]
        )
