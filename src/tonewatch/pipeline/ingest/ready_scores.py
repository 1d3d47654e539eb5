"""Storing the scores that a file brings. Topics that differ only in letter case are one."""

from collections.abc import Iterable

import polars as pl
from sqlalchemy import Connection

from tonewatch.collect.ready_made import relevances
from tonewatch.pipeline.ingest.keys import ROW
from tonewatch.pipeline.ingest.reading import Batch, Job
from tonewatch.scoring.questions import READY_MADE, READY_MADE_TOPICS, Question
from tonewatch.store import imports, intake, scores


def store_scores(connection: Connection, rows: pl.DataFrame, batch: Batch) -> None:
    """Within a file an article's first score holds, and among files the last. An unchanged row says nothing."""
    ids = intake.by_identity(connection, rows["article"]).select("id", article="identity")
    rows = rows.drop("id").join(ids, on="article", maintain_order="left")
    keys = [*ROW, "import_id", "file", "id"]
    tables = {Question(f"{READY_MADE}{batch.scorer}", "", ""): rows.select(*keys, value="score")}
    topics = relevances(rows, keys)
    one_name = _stored_spellings(connection, topics["topic"].unique())
    for (name,), values in topics.group_by(pl.col("topic").replace(one_name), maintain_order=True):
        tables[Question(READY_MADE_TOPICS, "", str(name))] = values.select(*keys, "value")

    given = imports.scores_given(connection, rows["key"]).sort("import_id").unique([*ROW, "question_id"], keep="last")
    for question, values in tables.items():
        question_id = scores.register(connection, question)
        earlier = given.filter(question_id=question_id).select(*ROW, old="value", old_import="import_id")
        values = values.drop_nulls().unique(["source_id", "id"], keep="first", maintain_order=True)
        differs = (pl.col("old_import") != pl.col("import_id")) & ((pl.col("value") - pl.col("old")).abs() > 1e-9)
        values = values.join(earlier, on=ROW, how="left").filter(differs.fill_null(True))
        imports.give_scores(connection, values.with_columns(question_id=question_id))
        _overwrite(connection, question, values, batch.jobs)


def _overwrite(connection: Connection, question: Question, values: pl.DataFrame, jobs: list[Job]) -> None:
    """File by file only where scores meet, so that each file counts those that it replaces."""
    scored = imports.having_score(connection, question, values["id"])
    meets = pl.col("id").is_duplicated() | pl.col("id").is_in(scored.implode())
    scores.overwrite(connection, question, values.filter(~meets).select("id", "value").sort("id"))
    for _, part in values.filter(meets).sort("file").group_by("file", maintain_order=True):
        jobs[part["file"][0]].result.replaced_scores += scores.overwrite(connection, question, part["id", "value"])


def _stored_spellings(connection: Connection, topics: Iterable[str]) -> dict[str, str]:
    """For each topic, the spelling under which its relevances are to be stored."""
    asked = [question for question in imports.ready_made_questions(connection) if question.model == READY_MADE_TOPICS]
    spellings = {question.prompt.casefold(): question.prompt for question in asked}
    return {topic: spellings.setdefault(topic.casefold(), topic) for topic in sorted(topics)}


def spell_topics(connection: Connection) -> None:
    """Of the spellings that the imports give a topic, the first in sorted order holds."""
    spellings = sorted({topic for each in imports.listed(connection) for topic in each.topics}, reverse=True)
    first = {topic.casefold(): topic for topic in spellings}
    for question, question_id in imports.ready_made_questions(connection).items():
        spelling = first.get(question.prompt.casefold(), question.prompt)
        if question.model == READY_MADE_TOPICS and spelling != question.prompt:
            imports.respell_topic(connection, question_id, spelling)
