"""Scoring the index's random sample. Only windows that have changed since they were last finished are looked at."""

import warnings
from datetime import date

import polars as pl
from sqlalchemy import Connection

from tonewatch.core.budget import Budget
from tonewatch.core.calendar import Calendar, Period
from tonewatch.core.errors import TonewatchWarning
from tonewatch.core.progress import OnProgress, Progress
from tonewatch.pipeline.score import languages
from tonewatch.pipeline.score.batches import Backlog
from tonewatch.pipeline.score.definition import log, store_definition
from tonewatch.pipeline.score.job import started_job
from tonewatch.pipeline.score.scorers import Scorers, located_scorers
from tonewatch.scoring.questions import Question
from tonewatch.scoring.tone import DEFAULT_SCALE, default_scale
from tonewatch.settings import Settings
from tonewatch.store import articles, cache, days, scores
from tonewatch.store.database import Database

_NEW_SCALE = (
    f"This store now moves to the {DEFAULT_SCALE} tone, so its articles' tone is scored afresh. Its topics, vintages "
    "and earlier scores are kept: `report --tone-scale polar` shows those, and `run --tone-scale polar` goes back."
)


def score_backlog(database: Database, settings: Settings, budget: Budget, on_progress: OnProgress) -> Progress:
    """The settings become the store's definition, once their models have proved usable."""
    calendar = settings.method.calendar
    named_model = settings.tone_model
    settings = languages.with_models_for_news(database, settings)
    if settings.tone_model != named_model and not settings.language:
        topics = "" if settings.asked_topics else " It has no topics by default."
        log.info("Most of this news is not in English, so a multilingual model scores it.%s", topics)
    scorers = located_scorers(database, settings, budget)
    if settings.tone_scale is None and scorers.tone_scale != default_scale(settings.preset):
        moved = settings.model_copy(update={"tone_scale": default_scale(settings.preset)})
        if (on_new_scale := located_scorers(database, moved, budget)).tone != scorers.tone:
            warnings.warn(_NEW_SCALE, TonewatchWarning, stacklevel=3)
            settings, scorers = moved, on_new_scale
    backlog, windows = _find_backlog(database, calendar, scorers)
    if not len(backlog.ids) or budget.left <= 0:
        store_definition(database, settings)
        with database.transaction() as connection:
            costs = scores.asked(connection)
        missing = dict(zip(backlog.questions, backlog.lacks.sum(axis=0).tolist(), strict=True))
        return Progress(0, len(backlog.ids), seconds_to_answer(missing, costs))

    with started_job(database, settings, scorers, backlog, scorers.standard, budget) as job:
        store_definition(database, settings)
        if scorers.allows_quick_reader:
            from tonewatch.pipeline.score.two_readers import TwoReaders

            readers = TwoReaders(database, settings, scorers, job, windows, on_progress)
            readers.run(budget)
            progress = readers.progress
        else:
            for _ in job.batches(budget):
                on_progress(job.progress)
            progress = job.progress
    if progress.done == progress.total:
        _find_backlog(database, calendar, scorers)  # notes the finished windows, so that the next round skips them
    return progress


def seconds_to_answer(missing: dict[Question, int], costs: dict[Question, float | None]) -> float | None:
    """At the last measured speed, or None if nothing has been timed."""
    if not any(missing.values()):
        return 0.0
    timed = [cost for question in missing if (cost := costs.get(question))]
    if not timed:
        return None
    return sum(count * (costs.get(question) or min(timed)) for question, count in missing.items())


def _find_backlog(database: Database, calendar: Calendar, scorers: Scorers) -> tuple[Backlog, list[Period]]:
    """Every window's first article by rank, then every window's second, and so on; and those windows."""
    questions = scorers.open_questions
    if not questions:
        return Backlog.empty(questions), []
    key = cache.key_for("finished", calendar, scorers.questions, scorers.language, scorers.standard)
    if scorers.language:
        with database.transaction() as connection:
            changed = _unfinished(connection, calendar, key)
        for window in changed:
            languages.examine(database, calendar.span(window, window))

    with database.transaction() as connection:
        stamps = _unfinished(connection, calendar, key)
        waiting = {window: _waiting_in(connection, calendar, window, scorers) for window in stamps}
    if finished := {window: b"" for window, rows in waiting.items() if rows.is_empty()}:
        with database.transaction(write=True) as connection:
            cache.save(connection, key, stamps, finished)
    if not waiting:
        return Backlog.empty(questions), []
    ordered = pl.concat(waiting.values()).sort("turn", "rank")
    windows = [calendar.span(window, window) for window in waiting if window not in finished]
    return Backlog(ordered["id"], questions, ordered.select("^lacks_.*$").to_numpy()), windows


def _unfinished(connection: Connection, calendar: Calendar, key: str) -> dict[date, str]:
    stamps = days.window_versions(connection, calendar)
    finished = cache.current(connection, key, stamps)
    return {window: stamp for window, stamp in stamps.items() if window not in finished}


def _waiting_in(connection: Connection, calendar: Calendar, window: date, scorers: Scorers) -> pl.DataFrame:
    period = calendar.span(window, window)
    rows = scores.lacking(
        connection,
        period,
        scorers.open_questions,
        scorers.standard,
        languages=languages.readable_languages(scorers.language),
        having=[] if scorers.tone_scorer.reads_text else [scorers.tone],
    )
    # A window that is further on waits for the others.
    settled = articles.count(connection, period) - len(rows) if len(rows) else 0
    return rows.with_columns(turn=pl.int_range(settled, settled + len(rows)))
