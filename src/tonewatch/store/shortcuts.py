"""Queries about the scorer's shortcuts, and the sample that checks them."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl
from sqlalchemy import Connection, delete, func, select, update

from tonewatch.scoring.questions import Question, Shortcut
from tonewatch.store.frames import insert_rows, read_frame
from tonewatch.store.schema.scoring import checks, questions, scores, shortcuts
from tonewatch.store.scores import id_of, register


class Fitted(NamedTuple):
    """Tone's is the calibration for 8 bits, and a topic's its screen. Without a state it has been turned off."""

    state: bytes | None
    threshold: float


def fitted(connection: Connection) -> dict[Question, Fitted]:
    named = questions.c["model", "revision", "prompt"]
    rows = connection.execute(select(*named, *shortcuts.c["state", "threshold"]).join_from(shortcuts, questions))
    return {Question(row.model, row.revision, row.prompt): Fitted(row.state, row.threshold) for row in rows}


def keep(connection: Connection, question: Question, shortcut: Fitted) -> None:
    row = pl.DataFrame([shortcut], {"state": pl.Binary, "threshold": pl.Float64}, orient="row")
    insert_rows(connection, shortcuts, row.with_columns(question_id=register(connection, question)), replace=True)


def reset(connection: Connection) -> None:
    """The old checks no longer judge a shortcut, but still measure the error of the scores that it made."""
    connection.execute(delete(shortcuts))
    connection.execute(update(checks).values(counts=False))


def add_checks(connection: Connection, question: Question, rows: pl.DataFrame) -> None:
    """`id, exact, quick, shortcut, screening`. An article is checked once, however often its batch is stored."""
    fresh = rows.join(checked(connection, question), on="id", how="anti").rename({"id": "article_id"})
    insert_rows(connection, checks, fresh.with_columns(question_id=register(connection, question), counts=True))


def checked(connection: Connection, question: Question, most: int = 5_000) -> pl.DataFrame:
    """`id, exact, quick, shortcut, screening, counts`, the newest first."""
    query = select(checks.c.article_id.label("id"), *checks.c["exact", "quick", "shortcut", "screening", "counts"])
    return read_frame(
        connection, query.where(checks.c.question_id == id_of(question)).order_by(checks.c.id.desc()).limit(most)
    )


def fully_asked(connection: Connection, topics: Sequence[Question], most: int) -> pl.Series:
    """Articles of the random sample that have a real answer to each question, the last stored first."""
    asked = select(scores.c.article_id).where(
        scores.c.question_id.in_([id_of(question) for question in topics]),
        scores.c.shortcut != Shortcut.SCREEN.value,
        ~scores.c.on_demand,
    )
    whole = asked.group_by(scores.c.article_id).having(func.count() == len(topics))
    return read_frame(connection, whole.order_by(scores.c.article_id.desc()).limit(most))["article_id"]
