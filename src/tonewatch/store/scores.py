"""Queries about scores, the questions that they answer, and the models that this store has pinned."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl
from sqlalchemy import Connection, Select, bindparam, func, select, update

from tonewatch.store.frames import among, insert, insert_rows, read_matching
from tonewatch.store.schema import articles, pins, questions, scores

_UNMATCHED = 9.0  # tells a null answer from no answer inside one query


class Pin(NamedTuple):
    model: str
    revision: str
    kind: str


class Question(NamedTuple):
    model: str
    revision: str
    prompt: str


def pinned(connection: Connection) -> dict[str, Pin]:
    return {row.model: Pin(*row) for row in sorted(connection.execute(select(pins)))}


def pin(connection: Connection, chosen: Pin) -> None:
    connection.execute(
        insert(connection, pins)
        .values(chosen._asdict())
        .on_conflict_do_update(index_elements=["model"], set_=chosen._asdict())
    )


def asked(connection: Connection) -> dict[Question, float | None]:
    """Every question so far, with what it last cost in seconds a text."""
    rows = connection.execute(
        select(*questions.c["model", "revision", "prompt", "seconds_per_text"]).order_by(questions.c.id)
    )
    return {Question(*row[:3]): row[3] for row in rows}


def _id_of(question: Question) -> Select[int]:
    return select(questions.c.id).filter_by(**question._asdict())


def answers(connection: Connection, question: Question, wanted: pl.Series | None = None) -> pl.DataFrame:
    """`id, value, on_demand` of each article that has an answer. The value is NaN where no word matched."""
    query = select(scores.c.article_id.label("id"), *scores.c["value", "on_demand"])
    query = query.where(scores.c.question_id == _id_of(question).scalar_subquery())
    return read_matching(connection, query, scores.c.article_id, wanted).with_columns(
        pl.col("value").fill_null(math.nan)
    )


def answers_by_title(connection: Connection, question: Question, wanted: Sequence[int]) -> dict[str, float]:
    """What is already known about the titles of these articles, from any article with the same title."""
    hashes = select(articles.c.text_hash).where(articles.c.id.in_(wanted))
    # As a subquery, not a join, so that the planner starts from the few titles and not from all the answers.
    value = select(func.coalesce(scores.c.value, _UNMATCHED)).where(
        scores.c.question_id == _id_of(question).scalar_subquery(), scores.c.article_id == articles.c.id
    )
    query = select(articles.c.title, value.scalar_subquery()).where(articles.c.text_hash.in_(hashes)).distinct()
    rows = connection.execute(query)
    return {title: math.nan if answer == _UNMATCHED else answer for title, answer in rows if answer is not None}


def save(
    connection: Connection,
    question: Question,
    values: pl.DataFrame,
    seconds_per_text: float | None = None,
    *,
    on_demand: bool = False,
) -> None:
    """Store `id, value`. An article that already has an answer keeps it."""
    creation = insert(connection, questions).values(question._asdict()).returning(questions.c.id)
    question_id = connection.scalar(_id_of(question)) or connection.execute(creation).scalar_one()
    if seconds_per_text is not None:
        connection.execute(update(questions).filter_by(id=question_id).values(seconds_per_text=seconds_per_text))
    rows = values.select(pl.col("value").fill_nan(None), article_id="id", question_id=question_id, on_demand=on_demand)
    if insert_rows(connection, scores, rows) < len(rows) and not on_demand:
        reached = update(scores).filter_by(question_id=question_id, on_demand=True).values(on_demand=False)
        connection.execute(reached.where(among(connection, scores.c.article_id, values["id"])))


def overwrite(connection: Connection, question: Question, values: pl.DataFrame) -> int:
    """Like `save`, but a differing answer is replaced; counts those."""
    old = values.join(answers(connection, question), on="id", suffix="_old")
    changed = old.filter((pl.col("value") - pl.col("value_old")).abs() > 1e-9).select(article="id", new="value")
    if len(changed):
        target = scores.c.question_id == _id_of(question).scalar_subquery(), scores.c.article_id == bindparam("article")
        connection.execute(update(scores).where(*target).values(value=bindparam("new")), changed.to_dicts())
    save(connection, question, values)
    return len(changed)
