"""How much each reader has read of a series, and how well they agree."""

from collections.abc import Mapping

import polars as pl
from sqlalchemy import Connection

from tonewatch.model.adjust.sums import Sums
from tonewatch.pipeline.score.estimates import taught
from tonewatch.pipeline.score.scorers import Scorers
from tonewatch.scoring.questions import Question

READERS = {
    "topic": pl.String,
    "articles": pl.Int64,
    "full_model": pl.Int64,
    "quick_reader": pl.Int64,
    "tone_agreement": pl.Float64,
    "relevance_agreement": pl.Float64,
}


def readers_table(connection: Connection, scorers: Scorers, sums: Sums) -> pl.DataFrame:
    """A row for each topic, or none if the full model has scored all that was read."""
    if not sums.has_estimates:
        return pl.DataFrame(schema=READERS)
    agreements: Mapping[Question | None, float] = {
        question: lessons.newest.agreement for question, lessons in taught(connection, scorers.questions).items()
    }
    articles = int(sums.articles["articles"].sum())
    counts = sums.scores.group_by("topic").agg(pl.col("sampled", "estimated").sum()).sort("topic")
    tone = agreements.get(scorers.tone)
    rows = [
        (topic, articles, read - estimated, estimated, tone, agreements.get(scorers.topics.get(topic)))
        for topic, read, estimated in counts.rows()
    ]
    return pl.DataFrame(rows, READERS, orient="row")
