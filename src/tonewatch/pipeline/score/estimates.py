"""The quick reader's estimates for a store's articles. They are worked out when needed, and never stored."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import polars as pl
from sqlalchemy import Connection

from tonewatch.scoring.questions import Question
from tonewatch.store import quick

# These load SciPy, which a store without a quick reader can do without.
if TYPE_CHECKING:
    from tonewatch.scoring.quick.lessons import Lesson


class Taught(NamedTuple):
    newest: "Lesson"
    guide: "Lesson"  # by which the full model's sample is drawn, so it must outlast later teaching


def taught(connection: Connection, questions: Sequence[Question]) -> dict[Question, Taught]:
    stored = quick.taught(connection, questions)
    if not stored:
        return {}
    from tonewatch.scoring.quick.lessons import Lesson

    return {question: Taught(*map(Lesson.from_bytes, packed)) for question, packed in stored.items()}


def estimated(headlines: pl.DataFrame, lessons: Mapping[str, "Lesson"]) -> pl.DataFrame:
    """`id` and a column for each lesson, from `id, vector, title, outlet_key, rank`."""
    if headlines.is_empty() or not lessons:
        return headlines.select("id", **{name: pl.lit(None, pl.Float64) for name in lessons})
    from tonewatch.scoring.quick.features import Features
    from tonewatch.scoring.quick.lessons import estimates

    values = estimates(list(lessons.values()), Features.of(headlines))
    return headlines.select("id", *map(pl.Series, lessons, values.T, strict=True))
