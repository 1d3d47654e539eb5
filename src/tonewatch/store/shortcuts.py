"""Queries about scoring in 8 bits, and the sample that checks it."""

import polars as pl
from sqlalchemy import Connection, delete, select, update

from tonewatch.scoring.questions import Question
from tonewatch.store.frames import insert_rows, read_frame
from tonewatch.store.schema.scoring import checks, questions, shortcuts
from tonewatch.store.scores import id_of, register


def calibrations(connection: Connection) -> dict[Question, bytes | None]:
    """By the question of tone. None where 8 bits have been turned off."""
    named = questions.c["model", "revision", "prompt"]
    rows = connection.execute(select(*named, shortcuts.c.state).join_from(shortcuts, questions))
    return {Question(row.model, row.revision, row.prompt): row.state for row in rows}


def keep(connection: Connection, question: Question, calibration: bytes | None) -> None:
    row = pl.Series("state", [calibration], pl.Binary).to_frame()
    insert_rows(connection, shortcuts, row.with_columns(question_id=register(connection, question)), replace=True)


def reset(connection: Connection) -> None:
    """The old checks no longer judge a shortcut, but still measure the error of the scores that it made."""
    connection.execute(delete(shortcuts))
    connection.execute(update(checks).values(counts=False))


def add_checks(connection: Connection, question: Question, rows: pl.DataFrame) -> None:
    """`id, exact, quick, shortcut`. An article is checked once, however often its batch is stored."""
    fresh = rows.join(checked(connection, question), on="id", how="anti").rename({"id": "article_id"})
    insert_rows(connection, checks, fresh.with_columns(question_id=register(connection, question), counts=True))


def checked(connection: Connection, question: Question, most: int = 5_000) -> pl.DataFrame:
    """`id, exact, quick, shortcut, counts`, the newest first."""
    query = select(checks.c.article_id.label("id"), *checks.c["exact", "quick", "shortcut", "counts"])
    return read_frame(
        connection, query.where(checks.c.question_id == id_of(question)).order_by(checks.c.id.desc()).limit(most)
    )
