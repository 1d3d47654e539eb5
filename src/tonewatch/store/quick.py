"""Queries about embeddings, and about what the quick reader has been taught."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import polars as pl
from sqlalchemy import ColumnElement, Connection, delete, exists, false, select

from tonewatch.core.calendar import Period
from tonewatch.scoring.questions import Question
from tonewatch.store.articles import FOR_INDEX, published_in, read_for_index
from tonewatch.store.days import mark_all_changed, mark_changed
from tonewatch.store.frames import among, insert_rows, read_frame, read_matching
from tonewatch.store.schema.collecting import articles
from tonewatch.store.schema.scoring import embeddings, lessons, questions, scores
from tonewatch.store.scores import Standard, id_of, register

_VECTORS = select(embeddings.c.article_id.label("id"), embeddings.c.vector)


class StoredLesson(NamedTuple):
    newest: bytes
    guide: bytes


def _is_read(encoder: str) -> ColumnElement[bool]:
    return (embeddings.c.article_id == articles.c.id) & (embeddings.c.revision == encoder) & embeddings.c.for_index


def is_taught(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists().select_from(lessons))))


def taught(connection: Connection, wanted: Sequence[Question]) -> dict[Question, StoredLesson]:
    named = questions.c["model", "revision", "prompt"]
    query = select(*named, *lessons.c["newest", "guide"]).join_from(lessons, questions)
    rows = connection.execute(query.where(lessons.c.question_id.in_(map(id_of, wanted))))
    return {Question(row.model, row.revision, row.prompt): StoredLesson(row.newest, row.guide) for row in rows}


def keep_lessons(connection: Connection, encoder: str, learnt: Mapping[Question, StoredLesson]) -> None:
    """Lessons on another encoder's vectors are dropped, and those vectors with them."""
    if (replaced := encoder_revision(connection)) not in (None, encoder):
        connection.execute(delete(lessons))
        connection.execute(delete(embeddings).filter_by(revision=replaced))
    rows = [
        {"question_id": register(connection, question), "encoder": encoder, **lesson._asdict()}
        for question, lesson in learnt.items()
    ]
    insert_rows(connection, lessons, pl.DataFrame(rows), replace=True)
    mark_all_changed(connection)


def encoder_revision(connection: Connection) -> str | None:
    """Of the vectors that the quick reader was taught on."""
    revision: str | None = connection.scalar(select(lessons.c.encoder).limit(1))
    return revision


def unread(connection: Connection, encoder: str, period: Period, languages: Sequence[str] | None) -> pl.DataFrame:
    """`id, rank` of the titled articles that have no vector for the index."""
    query = select(articles.c.id, articles.c.identity.label("rank"))
    query = query.where(*published_in(period), articles.c.title.is_not(None), ~exists().where(_is_read(encoder)))
    if languages:
        query = query.where(articles.c.language.is_(None) | articles.c.language.in_(languages))
    return read_frame(connection, query)


def vectors_for_index(connection: Connection, ids: pl.Series) -> pl.DataFrame:
    """`id, vector`, as the lessons need them."""
    query = _VECTORS.where(embeddings.c.for_index, embeddings.c.revision == encoder_revision(connection))
    return read_matching(connection, query, embeddings.c.article_id, ids)


def vectors_by(connection: Connection, revision: str, ids: pl.Series) -> pl.DataFrame:
    """`id, vector`, whatever they were made for."""
    return read_matching(connection, _VECTORS.filter_by(revision=revision), embeddings.c.article_id, ids)


def keep_for_index(connection: Connection, revision: str, vectors: pl.DataFrame) -> None:
    """From `id, published, vector`."""
    rows = vectors.select("vector", article_id="id", revision=pl.lit(revision), for_index=True)
    insert_rows(connection, embeddings, rows.sort("article_id"), replace=True)
    if revision == encoder_revision(connection):
        mark_changed(connection, vectors["published"].dt.epoch("s"))


def keep_for_stories(connection: Connection, revision: str, vectors: pl.DataFrame, since: datetime) -> None:
    """Store `id, vector`, and drop those of another model, or of headlines from before `since`."""
    published = select(articles.c.published).where(articles.c.id == embeddings.c.article_id).scalar_subquery()
    is_stale = (published < int(since.timestamp())) | (embeddings.c.revision != revision)
    connection.execute(delete(embeddings).filter_by(for_index=false()).where(is_stale))
    rows = vectors.select("vector", article_id="id", revision=pl.lit(revision), for_index=False)
    insert_rows(connection, embeddings, rows)


def examples(connection: Connection, encoder: str, question: Question, standard: Standard, most: int) -> pl.DataFrame:
    """`id, value`: the full model's answers about articles that have a vector, the lowest ranks first."""
    query = select(articles.c.id, scores.c.value).join_from(scores, articles)
    query = query.where(scores.c.question_id == id_of(question), standard.is_met(), exists().where(_is_read(encoder)))
    return read_frame(connection, query.order_by(articles.c.identity).limit(most))


def headlines(connection: Connection, encoder: str, ids: pl.Series) -> pl.DataFrame:
    """As `articles.by_id`, with the `vector`, for those that have one."""
    query = FOR_INDEX.add_columns(embeddings.c.vector).join_from(articles, embeddings, _is_read(encoder))
    return read_for_index(connection, query.where(among(connection, articles.c.id, ids)))
