"""Scoring chosen articles, for a story or a query. This never changes the index."""

import math

import polars as pl
from sqlalchemy import Connection

from tonewatch.core.budget import Budget
from tonewatch.core.calendar import Period
from tonewatch.core.errors import InputError
from tonewatch.core.progress import OnProgress, Progress
from tonewatch.pipeline.score import languages
from tonewatch.pipeline.score.batches import Backlog
from tonewatch.pipeline.score.job import started_job
from tonewatch.pipeline.score.scorers import Scorers, located_scorers, stored_scorers
from tonewatch.scoring.questions import Question, Shortcut
from tonewatch.settings import Settings
from tonewatch.store import articles, scores
from tonewatch.store.database import Database
from tonewatch.store.search import Query


def score_on_demand(
    database: Database,
    settings: Settings,
    ids: pl.Series,
    budget: Budget,
    on_progress: OnProgress,
    topic: str | None = None,
    query: Query | None = None,
) -> pl.DataFrame:
    """Score these articles, in order, for tone and perhaps one topic: `id, score, weight, by_shortcut, answered`.

    A query brings its own tone and topic.
    An article that the scorer cannot read has a score of NaN, like one in which no word matched.
    """
    if budget.left > 0 and len(ids):
        scorers = located_scorers(database, settings, budget, query)
    else:
        with database.transaction() as connection:
            scorers = stored_scorers(connection, settings, query)
    if query and query.description:
        topic = query.name
    if topic and topic not in scorers.topics:
        raise InputError(f"There is no topic {topic!r}. The store has {', '.join(scorers.topics) or 'none'}.")
    questions = [scorers.tone, scorers.topics[topic]] if topic else [scorers.tone]
    standard = scorers.standard._replace(on_demand=True)

    with database.transaction() as connection:
        readable = _readable(connection, ids, scorers.language)
        found = {question: [scores.answers(connection, question, readable, standard)] for question in questions}
    open_questions = [question for question in questions if scorers.of(question).reads_text]
    backlog = Backlog.lacking(readable, {question: found[question][0]["id"] for question in open_questions})
    if len(backlog.ids):
        on_progress(Progress(0, len(backlog.ids), None))
    if len(backlog.ids) and budget.left > 0:
        with started_job(database, settings, scorers, backlog, standard, budget) as job:
            for answered in job.batches(budget):
                for question, rows in answered.items():
                    found[question].append(rows)
                on_progress(job.progress)

    rows = ids.to_frame("id").with_columns(readable=ids.is_in(readable.implode()), weight=1.0, by_shortcut=False)
    rows = _with_answers(rows, "score", pl.concat(found[scorers.tone]), scorers, scorers.tone)
    if topic:
        rows = _with_answers(rows, "weight", pl.concat(found[questions[1]]), scorers, questions[1])
    return rows.drop("readable").with_columns(answered=pl.col("score").is_not_null() & pl.col("weight").is_not_null())


def _readable(connection: Connection, ids: pl.Series, language: str | None) -> pl.Series:
    """In the order given. Languages that are found here are not stored, since the index would then change."""
    if language is None:
        return ids
    known = articles.languages(connection, ids).drop_nulls("language")
    detected = languages.detected(articles.unexamined(connection, Period(), ids)).select("id", "language")
    foreign = pl.concat([known, detected]).filter(languages.is_plainly_foreign(language))
    return ids.filter(~ids.is_in(foreign["id"].implode()))


def _with_answers(
    rows: pl.DataFrame, name: str, answers: pl.DataFrame, scorers: Scorers, question: Question
) -> pl.DataFrame:
    """The column is null only where an answer could still be had."""
    no_answer = 0.0 if question.asks_relevance else math.nan
    is_final = ~pl.col("readable") | (not scorers.of(question).reads_text)
    joined = rows.join(answers, on="id", how="left", maintain_order="left")
    return joined.with_columns(
        pl.coalesce("value", pl.when(is_final).then(no_answer)).alias(name),
        pl.col("by_shortcut") | (pl.col("shortcut") != Shortcut.NONE).fill_null(False),
    ).drop("value", "shortcut")
