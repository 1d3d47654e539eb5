"""Scores that a file brings with it: a score column, a scored-articles table, or the paper's authors' dataset."""

from typing import NamedTuple

import polars as pl

from tonewatch.collect.identity import identity_key
from tonewatch.collect.options import SourceOptions
from tonewatch.core.errors import InputError
from tonewatch.core.text import tidy
from tonewatch.scoring.questions import PAPER_TOPICS
from tonewatch.tables import inputs
from tonewatch.tables.columns import Problem, Table, name_key
from tonewatch.tables.numerals import is_missing, parse_numbers, to_tone

# Among an article's columns, a relevance is named by this prefix and its topic.
TOPIC = "topic:"
_DATASET = ("channel", "id", "date_unix", "positive", "neutral", "negative")
_PAPER_IDS = {name_key(description): name for name, description in PAPER_TOPICS.items()}


class ReadyMade(NamedTuple):
    scorer: str  # the column's name, which keeps different scorers apart
    columns: pl.DataFrame  # score, item; then topic and weight, or a column per topic
    problems: list[Problem]


def ready_made(table: Table, options: SourceOptions) -> ReadyMade | None:
    if options.score_column:
        return _from_score_column(table, options.score_column, options)
    return _from_dataset(table) if all(table.find([name]) is not None for name in _DATASET) else None


def _from_score_column(table: Table, name: str, options: SourceOptions) -> ReadyMade:
    score_cells = table.require([name])
    topic, weight_cells = table.find(["topic"]), table.find(inputs.COLUMNS["weight"])
    score, *weights = parse_numbers(score_cells, *([] if weight_cells is None else [weight_cells]))
    score, outside, problem = to_tone(score, options.scale)
    table.refuse(outside, score_cells, problem)  # the other rows are then on the wrong scale too
    if len(score) and score.is_null().all():
        raise InputError(f"{table.source}: no value in the column {score_cells.name!r} is a number.")
    problems = [(score.is_null() & ~is_missing(score_cells), score_cells, "is not a number")]
    columns = {"score": score, "item": tidy(table.find_or_empty(("article", "id")))}
    if topic is not None:
        columns |= {"topic": tidy(topic), "weight": weights[0] if weights else pl.ones(len(score), eager=True)}
        if weight_cells is not None:
            bad = ~(columns["weight"] >= 0).fill_null(False) & columns["topic"].is_not_null()
            problems.append((bad, weight_cells, "is not a number of 0 or more"))
    return ReadyMade(name_key(name), pl.DataFrame(columns), problems)


def _from_dataset(table: Table) -> ReadyMade:
    """Every further column that holds probabilities is a topic. An unscored post has empty cells."""
    fixed = {name_key(name) for name in _DATASET}
    names = ["positive", "negative", *(name for name in table.header if name_key(name) and name_key(name) not in fixed)]
    cells = [table.require([name]) for name in names]
    columns, problems = {}, []
    for position, (column, values) in enumerate(zip(cells, parse_numbers(*cells), strict=True)):
        bad = ~values.is_between(0, 1).fill_null(False) & ~is_missing(column)
        if position < 2 or bad.sum() < values.count() / 2:
            columns[names[position] if position < 2 else TOPIC + _PAPER_IDS.get(name_key(column.name), column.name)] = (
                values
            )
            problems.append((bad, column, "is not a probability"))
    score = columns.pop("positive") - columns.pop("negative")
    return ReadyMade(
        "positive-negative", pl.DataFrame({"score": score, "item": tidy(table.require(["id"])), **columns}), problems
    )


def ready_made_key(columns: list[str]) -> pl.Expr:
    """Like `identity_key`, but rows that share one are separate articles if their ids, or else their scores, differ."""
    # With neither an id nor a title, equal rows are separate ratings.
    occurrence = pl.int_range(pl.len()).over("outlet", "published", "score", *{"topic"} & set(columns))
    untitled = pl.coalesce("item", pl.format("{}#{}", pl.col("score").fill_null(float("nan")), occurrence))
    number = pl.coalesce("item", pl.col("score").cast(pl.String)).rank("dense").over(identity_key())
    suffix = pl.when(pl.col("title").is_null()).then(untitled).when(number > 1).then(number.cast(pl.String))
    return pl.concat_str(identity_key(), suffix, separator="\x1f", ignore_nulls=True)


def relevances(rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """`id, value` for each ready-made topic."""
    tables = {
        name.removeprefix(TOPIC): rows.select("id", value=name) for name in rows.columns if name.startswith(TOPIC)
    }
    if "topic" in rows:
        parts = (
            rows.drop_nulls("topic")
            .select("topic", "id", value="weight")
            .partition_by("topic", as_dict=True, include_key=False)
        )
        tables |= {topic: part for (topic,), part in parts.items()}
    return tables
