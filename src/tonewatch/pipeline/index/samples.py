"""A store's articles beside their answers, some windows at a time, and the random sample that the index may use."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import NamedTuple

import polars as pl
from sqlalchemy import Connection

from tonewatch.core.calendar import Calendar, Period
from tonewatch.model.adjust.copies import repeats_headline
from tonewatch.model.adjust.sums import UNNAMED, with_keys
from tonewatch.model.method import Method
from tonewatch.pipeline.index.both_readers import (
    QUICK_COLUMNS,
    has_estimates,
    of_both_readers,
    with_estimates,
    without_estimates,
)
from tonewatch.pipeline.score import estimates
from tonewatch.pipeline.score.languages import is_foreign
from tonewatch.pipeline.score.scorers import Scorers
from tonewatch.scoring.backlog import below_frontier
from tonewatch.scoring.questions import Question, Shortcut
from tonewatch.store import articles, days, quick, scores
from tonewatch.tables.inputs import ALL

# Windows are read together up to this many articles, which bounds memory.
ARTICLES_AT_ONCE = 60_000
_ROW = (
    *("article", "published", "known", "window", "day", "known_day", "outlet", "outlet_key", "title", "copy"),
    *("score", "topic", "weight", "shortcut_error"),
)


class Selection(NamedTuple):
    """The articles and topics of a series."""

    overall: bool = False  # one series for all headlines, in place of the topics
    outlets: tuple[str, ...] | None = None  # in lower case

    def topics(self, scorers: Scorers) -> dict[str, Question | None]:
        return {ALL: None} if self.overall or not scorers.topics else dict(scorers.topics)


def read_windows(
    connection: Connection, windows: Iterable[date], calendar: Calendar, scorers: Scorers
) -> Iterator[tuple[list[date], pl.DataFrame]]:
    """Runs of neighbouring windows, each with a row for every one of its articles."""
    lessons = estimates.taught(connection, scorers.questions) if scorers.allows_quick_reader else {}
    # Once a sample has been aimed, a run of ranks that is only nearly all scored is no random one.
    is_aimed = quick.is_taught(connection)
    for run in _runs(connection, windows, calendar):
        rows = _with_answers(connection, calendar.span(run[0], run[-1]), calendar, scorers, is_aimed)
        yield run, with_estimates(connection, rows, scorers, lessons).with_columns(is_aimed=is_aimed)


def read_period(connection: Connection, period: Period, calendar: Calendar, scorers: Scorers) -> Iterator[pl.DataFrame]:
    """The articles of the whole windows that overlap a period."""
    windows = [window for window in days.window_versions(connection, calendar) if calendar.overlaps(window, period)]
    for _, rows in read_windows(connection, windows, calendar, scorers):
        yield rows


def _runs(connection: Connection, windows: Iterable[date], calendar: Calendar) -> Iterator[list[date]]:
    run: list[date] = []
    size = 0
    for window in windows:
        count = articles.count(connection, calendar.span(window, window))
        if run and (size + count > ARTICLES_AT_ONCE or window != calendar.step.after(run[-1])):
            yield run
            run = []
            size = 0
        run.append(window)
        size += count
    if run:
        yield run


def _with_answers(
    connection: Connection, period: Period, calendar: Calendar, scorers: Scorers, is_aimed: bool
) -> pl.DataFrame:
    rows = with_keys(articles.in_period(connection, period), calendar)
    wanted = rows["id"]
    for number, question in enumerate(scorers.questions):
        answers = scores.answers(connection, question, wanted, scorers.standard)
        if question == scorers.tone and not is_aimed:  # a relevance is then of no use without it
            wanted = answers["id"]
        by_shortcut = pl.col("shortcut") != Shortcut.NONE
        named = answers.select("id", pl.col("value").alias(f"answer_{number}"), by_shortcut.alias(f"shortcut_{number}"))
        rows = rows.join(named, on="id", how="left", maintain_order="left")

    can_be_scored = pl.col("title").is_not_null() if scorers.open_questions else pl.lit(True)
    if not scorers.tone_scorer.reads_text:
        can_be_scored &= pl.col("score").is_not_null()
    foreign = is_foreign(scorers.language) if scorers.open_questions else pl.lit(False)
    rows = rows.with_columns(foreign=foreign).rename({"id": "article", "answer_0": "score"})
    return rows.with_columns(unscorable=~can_be_scored & ~pl.col("foreign"))


def of_outlets(rows: pl.DataFrame, outlets: tuple[str, ...] | None) -> pl.DataFrame:
    return rows if outlets is None else rows.filter(pl.col("outlet_key").is_in(outlets))


def scorable(rows: pl.DataFrame) -> pl.DataFrame:
    """The articles that have, or can be given, every answer."""
    return rows.filter(~pl.col("foreign"), ~pl.col("unscorable"))


def with_copies(rows: pl.DataFrame, method: Method | None) -> pl.DataFrame:
    """Copies are sought among all the articles, so that a sample holds the same share of them."""
    return rows.with_columns(copy=repeats_headline(rows) if method and method.merges_copies else False)


def random_sample(rows: pl.DataFrame, scorers: Scorers, topics: Mapping[str, Question | None]) -> pl.DataFrame:
    """From scorable articles `with_copies`, a row per article and topic below that topic's frontier.

    These are the full model's answers alone, and every article had the same chance.
    `shortcut_error` is 1 where a shortcut made an answer, and is scaled to the measured error later.
    """
    samples = []
    for topic, question in topics.items():
        answered = _of_topic(rows, scorers, topic, question)
        scored = pl.col("score").is_not_null() & pl.col("weight").is_not_null()
        if not answered.select(scored.all()).item():
            answered = answered.filter(below_frontier(scored, strict=bool(rows["is_aimed"].any())))
        samples.append(answered.select(_ROW))
    return pl.concat(samples)


def sample(rows: pl.DataFrame, scorers: Scorers, topics: Mapping[str, Question | None]) -> pl.DataFrame:
    """The rows that a series is made from: `random_sample`, or all that either reader has read."""
    if not has_estimates(rows, scorers, topics.values()):
        return random_sample(rows, scorers, topics)
    samples = [
        of_both_readers(_of_topic(rows, scorers, topic, question), scorers, question).select(*_ROW, *QUICK_COLUMNS)
        for topic, question in topics.items()
    ]
    return pl.concat(samples)


def _of_topic(rows: pl.DataFrame, scorers: Scorers, topic: str, question: Question | None) -> pl.DataFrame:
    weight = pl.lit(1.0)
    by_shortcut = pl.col("shortcut_0")
    if question:
        number = scorers.questions.index(question)
        weight = pl.col(f"answer_{number}")
        by_shortcut |= pl.col(f"shortcut_{number}").fill_null(False)
        if not scorers.topic_scorer.reads_text:  # a ready-made table lists only the topics that an article has
            weight = weight.fill_null(0.0)
    return rows.with_columns(topic=pl.lit(topic), weight=weight, shortcut_error=by_shortcut.cast(pl.Float64))


def selected(rows: pl.DataFrame, selection: Selection, method: Method) -> pl.DataFrame:
    return with_copies(scorable(of_outlets(rows, selection.outlets)), method)


def selected_sample(rows: pl.DataFrame, scorers: Scorers, selection: Selection, method: Method) -> pl.DataFrame:
    """Runs of windows can be joined, whether or not each has estimates."""
    found = sample(selected(rows, selection, method), scorers, selection.topics(scorers))
    return found if "estimated" in found or not rows["is_aimed"].any() else without_estimates(found)


def with_file_names(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """For tables outside the index, where a file's name does label the articles that name no outlet."""
    unnamed = rows.filter(outlet=UNNAMED)["article"]
    labels = articles.details(connection, Period(), unnamed).select("outlet", article="id")
    return rows.update(labels, on="article")
