"""A row for every article that has been read: the full model's answer if there is one, and otherwise an estimate."""

from collections.abc import Iterable, Mapping

import polars as pl
from sqlalchemy import Connection

from tonewatch.model.adjust.sums import LEAST_WEIGHT, is_relevant
from tonewatch.pipeline.score.estimates import Taught, estimated
from tonewatch.pipeline.score.scorers import Scorers
from tonewatch.scoring.backlog import below_frontier
from tonewatch.scoring.questions import Question
from tonewatch.scoring.quick import sampling
from tonewatch.store import quick

# See `sum_scores`.
QUICK_COLUMNS = ("estimated", "odds", "quick_score", "quick_weight", "score_spread", "weight_spread")


def with_estimates(
    connection: Connection, rows: pl.DataFrame, scorers: Scorers, lessons: Mapping[Question, Taught]
) -> pl.DataFrame:
    """Adds `estimate_N, guide_N, spread_N` for the Nth question. Windows that are scored in full need none."""
    if not lessons:
        return rows
    lacks_answer = (
        pl.any_horizontal(pl.col("score", "^answer_.*$").is_null()) & ~pl.col("foreign") & ~pl.col("unscorable")
    )
    unfinished = rows.filter(lacks_answer.any().over("window")).select("title", "outlet_key", "rank", id="article")
    headlines = unfinished.join(quick.vectors_for_index(connection, unfinished["id"]), on="id", maintain_order="left")
    if headlines.is_empty():
        return rows
    wanted = {}
    spreads = {}
    for number, question in enumerate(scorers.questions):
        if question in lessons:
            wanted[f"estimate_{number}"] = lessons[question].newest
            spreads[f"spread_{number}"] = lessons[question].newest.spread
            if question != scorers.tone:
                wanted[f"guide_{number}"] = lessons[question].guide
    found = estimated(headlines, wanted).rename({"id": "article"}).with_columns(is_read=True)
    return rows.join(found, on="article", how="left", maintain_order="left").with_columns(**spreads)


def has_estimates(rows: pl.DataFrame, scorers: Scorers, topics: Iterable[Question | None]) -> bool:
    """Whether the quick reader has been taught all that the full model is asked for these topics."""
    asked = [question for question in (scorers.tone, *topics) if question and scorers.of(question).is_model]
    return bool(asked) and all(f"estimate_{scorers.questions.index(question)}" in rows for question in asked)


def of_both_readers(rows: pl.DataFrame, scorers: Scorers, topic: Question | None) -> pl.DataFrame:
    """From one topic's rows, whose `score` and `weight` are null where the full model has not answered."""
    relevant = is_relevant(scorers.standard.threshold)
    # What a word list or a column gives needs no estimate.
    quick_score = pl.col("score")
    score_spread = pl.lit(0.0)
    if scorers.tone_scorer.is_model:
        quick_score = pl.col("estimate_0")
        score_spread = pl.col("spread_0")
    quick_weight = weight_spread = pl.col("weight") * relevant
    size = pl.lit(1.0)
    if topic and scorers.topic_scorer.is_model:
        number = scorers.questions.index(topic)
        quick_weight = pl.col(f"estimate_{number}") * (pl.col(f"estimate_{number}") >= LEAST_WEIGHT)
        weight_spread = pl.col(f"spread_{number}")
        size = sampling.size_of(pl.col(f"guide_{number}"))

    scored = pl.col("scored")
    is_estimable = pl.col("is_read").is_not_null() & quick_score.is_not_null() & quick_weight.is_not_null()
    is_read = scored | is_estimable
    rows = rows.with_columns(scored=(~relevant | pl.col("score").is_not_null()) & pl.col("weight").is_not_null())
    if not rows.select(is_read.all()).item():
        rows = rows.filter(below_frontier(is_read))
    odds = sampling.odds_against(scored, size) * (is_estimable & (~scored).any().over("window"))
    return rows.with_columns(
        estimated=~scored,
        odds=odds,
        quick_score=quick_score,
        quick_weight=quick_weight,
        score=pl.when(scored).then(pl.col("score").fill_null(0.0)).otherwise(quick_score),
        weight=pl.when(scored).then("weight").otherwise(quick_weight),
        score_spread=pl.when(scored).then(0.0).otherwise(score_spread),
        weight_spread=weight_spread,
        # The quick reader has learnt whatever bias 8 bits have.
        shortcut_error=pl.when(scored)
        .then(pl.col("shortcut_error").fill_null(0.0))
        .otherwise(pl.max("shortcut_error").over("window").fill_null(0.0)),
    )


def without_estimates(sample: pl.DataFrame) -> pl.DataFrame:
    """The same columns, for rows that the full model has answered."""
    return sample.with_columns(
        estimated=False, odds=0.0, quick_score="score", quick_weight="weight", score_spread=0.0, weight_spread="weight"
    )
