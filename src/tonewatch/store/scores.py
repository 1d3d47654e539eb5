"""Queries about scores, the questions that they answer, and the models that this store has pinned."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl
from sqlalchemy import ColumnElement, Connection, ScalarSelect, exists, func, or_, select, true, update

from tonewatch.core.calendar import Period
from tonewatch.scoring.questions import Question, Shortcut
from tonewatch.scoring.scorer import Pin
from tonewatch.store.articles import published_in, text_of
from tonewatch.store.days import mark_changed_where
from tonewatch.store.frames import among, insert, insert_rows, read_frame, read_matching
from tonewatch.store.schema.collecting import articles
from tonewatch.store.schema.scoring import pins, questions, scores


class Standard(NamedTuple):
    """Which stored answers will do. By default, any."""

    exact: bool = False
    threshold: float = 1.0
    on_demand: bool = True  # those made for a story or a query, which are no part of the index's random sample

    def is_met(self) -> ColumnElement[bool]:
        is_exact = scores.c.shortcut == Shortcut.NONE.value
        # A pair that was screened out under a higher threshold might pass this one.
        still_holds = scores.c.screened_below.is_(None) | (scores.c.screened_below <= self.threshold)
        good_enough = is_exact if self.exact else still_holds
        return good_enough & (true() if self.on_demand else ~scores.c.on_demand)


def pinned(connection: Connection) -> dict[str, Pin]:
    return {row.model: Pin(*row) for row in sorted(connection.execute(select(pins)))}


def pin(connection: Connection, chosen: Pin) -> None:
    statement = insert(connection, pins).values(chosen._asdict())
    connection.execute(statement.on_conflict_do_update(index_elements=["model"], set_=chosen._asdict()))


def asked(connection: Connection) -> dict[Question, float | None]:
    """Every question so far, with what it last cost in seconds a text."""
    rows = connection.execute(select(questions).order_by(questions.c.id))
    return {Question(row.model, row.revision, row.prompt): row.seconds_per_text for row in rows}


def id_of(question: Question) -> ScalarSelect[int]:
    return select(questions.c.id).filter_by(**question._asdict()).scalar_subquery()


def register(connection: Connection, question: Question) -> int:
    if connection.scalar(select(id_of(question))) is None:
        connection.execute(insert(connection, questions).values(question._asdict()))
    return int(connection.execute(select(id_of(question))).scalar_one())


def answers(connection: Connection, question: Question, wanted: pl.Series, standard: Standard) -> pl.DataFrame:
    """`id, value, shortcut` of each article that has an answer. The value is NaN where no word matched."""
    query = select(scores.c.article_id.label("id"), *scores.c["value", "shortcut"])
    query = query.where(scores.c.question_id == id_of(question), standard.is_met())
    rows = read_matching(connection, query, scores.c.article_id, wanted)
    return rows.with_columns(pl.col("value").fill_null(math.nan))


def count(connection: Connection, question: Question, standard: Standard) -> int:
    query = select(func.count()).where(scores.c.question_id == id_of(question), standard.is_met())
    return connection.execute(query).scalar_one()


def has_sample(connection: Connection, question: Question) -> bool:
    return bool(connection.scalar(select(exists().where(scores.c.question_id == id_of(question), ~scores.c.on_demand))))


def answers_by_text(connection: Connection, question: Question, wanted: pl.Series, standard: Standard) -> pl.DataFrame:
    """`text, value, shortcut`: the best that is known of these articles' texts, from any with the same title."""
    hashes = select(articles.c.text_hash).where(among(connection, articles.c.id, wanted))
    # As subqueries, not a join, so that the planner starts from the few titles and not from all the answers.
    own = _answers_article(question, standard)
    found = (select(column).where(own).scalar_subquery().label(column.name) for column in scores.c["value", "shortcut"])
    query = select(text_of(question.field), *found).where(articles.c.text_hash.in_(hashes))
    rows = read_frame(connection, query.distinct()).drop_nulls("shortcut")
    return rows.sort("shortcut", "value").unique("text", keep="first")


def _answers_article(question: Question, standard: Standard) -> ColumnElement[bool]:
    return (scores.c.question_id == id_of(question)) & (scores.c.article_id == articles.c.id) & standard.is_met()


def lacking(
    connection: Connection,
    period: Period,
    wanted: Sequence[Question],
    standard: Standard,
    *,
    languages: Sequence[str] | None,
    having: Sequence[Question],
) -> pl.DataFrame:
    """By rank, the titled articles that lack an answer: `id, rank`, and then whether each question's is lacking.

    They are in one of the `languages`, and have an answer to each question in `having`.
    """
    lacks = [~exists().where(_answers_article(question, standard)) for question in wanted]
    columns = (lack.label(f"lacks_{number}") for number, lack in enumerate(lacks))
    query = select(articles.c.id, articles.c.identity.label("rank"), *columns).where(
        *published_in(period),
        articles.c.title.is_not(None),
        or_(*lacks),
        *(exists().where(_answers_article(question, standard)) for question in having),
    )
    if languages:
        query = query.where(articles.c.language.is_(None) | articles.c.language.in_(languages))
    return read_frame(connection, query).sort("rank")


def save(connection: Connection, question: Question, values: pl.DataFrame, standard: Standard) -> None:
    """Store `id, value, shortcut`. An answer that was made on demand never displaces another, nor moves the index."""
    rows = values.select(
        pl.col("value").fill_nan(None),
        "shortcut",
        article_id="id",
        question_id=register(connection, question),
        on_demand=standard.on_demand,
    )
    insert_rows(connection, scores, rows.sort("article_id"), replace=not standard.on_demand)
    if not standard.on_demand:
        mark_changed_where(connection, among(connection, articles.c.id, values["id"]))


def note_cost(connection: Connection, question: Question, seconds_per_text: float) -> None:
    connection.execute(update(questions).filter_by(**question._asdict()).values(seconds_per_text=seconds_per_text))


def overwrite(connection: Connection, question: Question, values: pl.DataFrame) -> int:
    """Store ready-made `id, value`, and count those that replace a different one."""
    old = answers(connection, question, values["id"], Standard()).select("id", old="value")
    both = values.join(old, on="id", how="left")
    differs = (pl.col("value") - pl.col("old")).abs() > 1e-9
    changed = both.filter(pl.col("old").is_null() | differs).with_columns(shortcut=Shortcut.NONE.value)
    save(connection, question, changed, Standard(on_demand=False))
    return changed["old"].count()
