"""Teaching the quick reader from the full model's stored answers."""

from collections.abc import Collection, Sequence
from functools import partial

import polars as pl

from tonewatch.core.calendar import Calendar
from tonewatch.model.adjust.sums import with_keys
from tonewatch.scoring.questions import Question
from tonewatch.scoring.quick.features import Features
from tonewatch.scoring.quick.lessons import teach_relevance, teach_tone
from tonewatch.store import quick
from tonewatch.store.database import Database
from tonewatch.store.quick import StoredLesson
from tonewatch.store.scores import Standard

FEWEST_EXAMPLES = 100
# More would cost memory and time, and teach a regression little.
MOST_EXAMPLES = 40_000


def teach(
    database: Database, encoder: str, questions: Sequence[Question], standard: Standard, guided: Collection[Question]
) -> None:
    """Each question that has enough answers gets a new lesson. Those that are `guided` keep their guides."""
    with database.transaction() as connection:
        examples = {
            question: quick.examples(connection, encoder, question, standard, MOST_EXAMPLES) for question in questions
        }
        examples = {question: rows for question, rows in examples.items() if len(rows) >= FEWEST_EXAMPLES}
        if not examples:
            return
        headlines = quick.headlines(connection, encoder, pl.concat(examples.values())["id"])
        before = quick.taught(connection, questions)
    features = Features.of(with_keys(headlines, Calendar()))
    positions = headlines.select("id").with_row_index("position")

    learnt = {}
    for question, rows in examples.items():
        placed = rows.join(positions, on="id", maintain_order="left")
        own = features.select(placed["position"].to_numpy())
        answers = placed["value"].to_numpy()
        if question.asks_relevance:
            lesson = teach_relevance(own, answers, standard.threshold).to_bytes()
        else:
            lesson = teach_tone(own, answers).to_bytes()
        learnt[question] = StoredLesson(lesson, before[question].guide if question in guided else lesson)
    database.persistently(partial(quick.keep_lessons, encoder=encoder, learnt=learnt), write=True)
