"""Queries about scores, the questions that they answer, and the models that this store has pinned."""

import math
from typing import NamedTuple

import polars as pl
from sqlalchemy import Connection, ScalarSelect, bindparam, select, update

from tonewatch.scoring.questions import Question, Way
from tonewatch.store.articles import text_of
from tonewatch.store.frames import among, insert, insert_rows, read_frame, read_matching
from tonewatch.store.schema.collecting import articles
from tonewatch.store.schema.scoring import pins, questions, scores


class Pin(NamedTuple):
    model: str
    revision: str
    kind: str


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


def id_of(question: Question) -> ScalarSelect[int]:
    return select(questions.c.id).filter_by(**question._asdict()).scalar_subquery()


def register(connection: Connection, question: Question) -> int:
    creation = insert(connection, questions).values(question._asdict()).returning(questions.c.id)
    return int(connection.scalar(select(id_of(question))) or connection.execute(creation).scalar_one())


def answers(connection: Connection, question: Question, wanted: pl.Series | None = None) -> pl.DataFrame:
    """`id, value, on_demand, way` of each article that has an answer. The value is NaN where no word matched."""
    query = select(scores.c.article_id.label("id"), *scores.c["value", "on_demand", "way"])
    rows = read_matching(connection, query.where(scores.c.question_id == id_of(question)), scores.c.article_id, wanted)
    return rows.with_columns(pl.col("value").fill_null(math.nan), pl.col("way").cast(pl.Int8))


def answers_by_text(connection: Connection, question: Question, wanted: pl.Series) -> pl.DataFrame:
    """`text, value, way`: the best that is known about the texts of these articles, from any with the same title."""
    hashes = select(articles.c.text_hash).where(among(connection, articles.c.id, wanted))
    # As subqueries, not a join, so that the planner starts from the few titles and not from all the answers.
    own = scores.c.question_id == id_of(question), scores.c.article_id == articles.c.id
    found = (select(column).where(*own).scalar_subquery().label(column.name) for column in scores.c["value", "way"])
    rows = read_frame(
        connection, select(text_of(question.part), *found).where(articles.c.text_hash.in_(hashes)).distinct()
    )
    return rows.drop_nulls("way").sort("way", "value").unique("text", keep="first")


def save(
    connection: Connection,
    question: Question,
    values: pl.DataFrame,
    seconds_per_text: float | None = None,
    *,
    on_demand: bool = False,
) -> None:
    """Store `id, value` and any `way`. An answer stands, unless an exact one replaces a shortcut's."""
    question_id = register(connection, question)
    if seconds_per_text is not None:
        connection.execute(update(questions).filter_by(id=question_id).values(seconds_per_text=seconds_per_text))
    values = values if "way" in values else values.with_columns(way=Way.EXACT.value)
    rows = values.select(
        pl.col("value").fill_nan(None), "way", article_id="id", question_id=question_id, on_demand=on_demand
    )
    if insert_rows(connection, scores, rows) == len(rows):
        return
    old = answers(connection, question, values["id"]).rename({"id": "article_id"})
    both = rows.join(old, on="article_id", suffix="_old")
    better = (pl.col("way") == Way.EXACT) & (pl.col("way_old") != Way.EXACT)
    merged = both.select(
        *("article_id", "question_id"),
        *(pl.when(better).then(name).otherwise(f"{name}_old") for name in ("value", "way")),
        pl.col("on_demand") & pl.col("on_demand_old"),
    )
    insert_rows(connection, scores, merged.with_columns(pl.col("value").fill_nan(None)), replace=True)


def overwrite(connection: Connection, question: Question, values: pl.DataFrame) -> int:
    """Like `save`, but a differing answer is replaced; counts those."""
    old = values.join(answers(connection, question), on="id", suffix="_old")
    changed = old.filter((pl.col("value") - pl.col("value_old")).abs() > 1e-9).select(article="id", new="value")
    if len(changed):
        target = scores.c.question_id == id_of(question), scores.c.article_id == bindparam("article")
        connection.execute(update(scores).where(*target).values(value=bindparam("new")), changed.to_dicts())
    save(connection, question, values)
    return len(changed)
