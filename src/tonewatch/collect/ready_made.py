"""Scores that a file brings with it: a score column, a scored-articles table, or the paper's authors' dataset."""

from typing import NamedTuple

import polars as pl

from tonewatch.collect.identity import MAX_NAME
from tonewatch.collect.options import SourceOptions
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
    columns: pl.DataFrame  # score, id; then topic and weight, or a column per topic
    problems: list[Problem]


def ready_made(table: Table, options: SourceOptions) -> ReadyMade | None:
    if options.score_column:
        return _from_score_column(table, options.score_column, options)
    return _from_dataset(table) if all(table.find([name]) is not None for name in _DATASET) else None


def _from_score_column(table: Table, name: str, options: SourceOptions) -> ReadyMade:
    score_cells = table.require([name])
    weight_cells = table.find(inputs.COLUMNS["weight"])
    if weight_cells is None:
        weight_cells = pl.ones(len(score_cells), eager=True)
    score, weight = parse_numbers(score_cells, weight_cells)
    score, outside, problem = to_tone(score, options.scale)
    table.refuse(outside, score_cells, problem)  # the other rows are then on the wrong scale too
    problems = [Problem(score.is_null() & ~is_missing(score_cells), score_cells, "is not a number")]
    columns = {"score": score, "id": tidy(table.find_or_empty(("article", "id")))}
    if (topic_cells := table.find(["topic"])) is not None:
        topic = tidy(topic_cells)
        columns |= {"topic": topic, "weight": weight}
        bad_weight = ~(weight >= 0).fill_null(False) & topic.is_not_null()
        problems.append(Problem(bad_weight, weight_cells, "is not a number of 0 or more"))
        problems.append(Problem(topic.str.len_chars() > MAX_NAME, topic_cells, f"is over {MAX_NAME} characters"))
    return ReadyMade(name_key(name), pl.DataFrame(columns), problems)


def _from_dataset(table: Table) -> ReadyMade:
    """Every further column that holds probabilities is a topic. An unscored post has empty cells."""
    fixed = {name_key(name) for name in _DATASET}
    others = [name for name in table.header if name_key(name) and name_key(name) not in fixed]
    cells = [table.require([name]) for name in ("positive", "negative", *others)]
    columns = {}
    problems = []
    for column, values in zip(cells, parse_numbers(*cells), strict=True):
        bad = ~values.is_between(0, 1).fill_null(False) & ~is_missing(column)
        key = name_key(column.name)
        if key in fixed:
            columns[key] = values
        elif bad.sum() < values.count() / 2:
            columns[TOPIC + _PAPER_IDS.get(key, column.name[:MAX_NAME])] = values
        else:
            continue
        problems.append(Problem(bad, column, "is not a probability"))
    columns["score"] = columns.pop("positive") - columns.pop("negative")
    columns["id"] = tidy(table.require(["id"]))
    return ReadyMade("positive-negative", pl.DataFrame(columns), problems)


def topics_of(rows: pl.DataFrame) -> dict[int, set[str]]:
    """By the rows' `file`."""
    named = relevances(rows, ["file"]).drop_nulls().group_by("file").agg(pl.col("topic").unique())
    return {file: set(topics) for file, topics in named.iter_rows()}


def relevances(rows: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """The `keys`, then `topic, value`, for each ready-made topic of each row."""
    if "topic" in rows:
        return rows.drop_nulls("topic").select(*keys, "topic", value="weight")
    wide = {name: name.removeprefix(TOPIC) for name in rows.columns if name.startswith(TOPIC)}
    long = rows.select(*keys, *wide).unpivot(index=keys, variable_name="topic")
    return long.with_columns(pl.col("topic").str.strip_prefix(TOPIC), pl.col("value").cast(pl.Float64))
