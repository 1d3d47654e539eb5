"""One batch of the backlog: what it must ask the models, and storing what they answer."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from sqlalchemy import Connection

from tonewatch.scoring.engine import Answers, Engine, Mask
from tonewatch.scoring.questions import Way, is_word_list
from tonewatch.store import articles, scores, shortcuts


@dataclass(frozen=True)
class Batch:
    """Identical texts are scored once, in this batch or any earlier one. Arrays are (articles, questions)."""

    engine: Engine
    rows: pl.DataFrame  # id, rank, text, and the text's number among the distinct ones
    lacks: Mask
    known: Mask
    earlier: Answers

    @classmethod
    def read(cls, connection: Connection, engine: Engine, backlog: pl.DataFrame, exact: bool) -> "Batch":
        """`backlog` is `id`, then whether it lacks each question."""
        part, lacks = engine.part, backlog.drop("id").to_numpy()
        rows = backlog.select("id").join(
            articles.texts(connection, backlog["id"], part), on="id", maintain_order="left"
        )
        rows = rows.with_columns(number=pl.col("text").rank("dense").cast(pl.Int64) - 1)
        known, earlier = (
            np.zeros_like(lacks),
            Answers(np.zeros(lacks.shape), np.zeros(lacks.shape, np.int8), np.empty(0)),
        )
        for column, question in enumerate(engine.questions):
            if is_word_list(question.model):  # looking up costs more than scoring
                continue
            found = scores.answers_by_text(connection, question, rows["id"].filter(lacks[:, column]))
            found = rows.join(
                found.filter(way=Way.EXACT) if exact else found, on="text", how="left", maintain_order="left"
            )
            known[:, column] = found["way"].is_not_null()
            earlier.values[:, column], earlier.ways[:, column] = found["value"], found["way"].fill_null(0)
        return cls(engine, rows, lacks, known, earlier)

    def request(self, to_check: pl.Series) -> tuple[list[str], Mask, Mask]:
        """The arguments of `Engine.answer`."""
        texts, number = self.rows.unique("number").sort("number")["text"].to_list(), self.rows["number"].to_numpy()
        wanted, checked = np.zeros((len(texts), self.lacks.shape[1]), bool), np.zeros(len(texts), bool)
        np.logical_or.at(wanted, number, self.lacks & ~self.known)
        checked[number[to_check.to_numpy()]] = True
        return texts, wanted, checked

    def save(
        self,
        connection: Connection,
        quick: Answers,
        exact: Answers,
        checked: Mask,
        costs: list[float | None],
        on_demand: bool,
    ) -> None:
        """A checked article keeps its exact answer. Saving again changes nothing."""
        number, ids, tone = self.rows["number"].to_numpy(), self.rows["id"], self.engine.tone
        checked = checked[number]
        toned = (self.lacks & ~self.known)[:, [question == tone for question in self.engine.questions]].any(axis=1)
        for column, question in enumerate(self.engine.questions):
            value, way, full = quick.values[number, column], quick.ways[number, column], exact.values[number, column]
            known, lacks = self.known[:, column], self.lacks[:, column]
            stored = {
                "id": ids,
                "value": np.select([known, checked], [self.earlier.values[:, column], full], value),
                "way": np.select([known, checked], [self.earlier.ways[:, column], np.int8(Way.EXACT)], way),
            }
            scores.save(connection, question, pl.DataFrame(stored).filter(lacks), costs[column], on_demand=on_demand)
            if (sample := checked & lacks & ~known).any():
                screening = toned & (question in self.engine.screens)
                compared = {"id": ids, "exact": full, "quick": value, "way": way, "screening": screening}
                shortcuts.add_checks(connection, question, pl.DataFrame(compared).filter(sample))
