"""Working through a backlog, one committed batch at a time."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.core.progress import Progress, Report
from tonewatch.pipeline.score.batches import Batch
from tonewatch.pipeline.score.plan import Plan
from tonewatch.pipeline.score.shortcuts import Shortcuts
from tonewatch.pipeline.score.workers import workers_at
from tonewatch.pipeline.score.workspace import Workspace
from tonewatch.scoring.engine import Answers, Engine, Mask
from tonewatch.scoring.languages import languages
from tonewatch.scoring.questions import Question, Way, is_ready_made, is_word_list
from tonewatch.store import articles, scores

# A batch is what an interruption can lose.
BATCH_SECONDS = 3.0
FIRST_BATCH, LARGEST_BATCH = 4, 32_768
_EXAMINED_AT_ONCE = 100_000
# A loaded model is shared, and its tokenizer cannot serve two threads.
_ONE_JOB = threading.RLock()


def score_backlog(workspace: Workspace, budget: Budget, report: Report, ready: Callable[[], object]) -> Progress:
    """`ready` is called once the models have proved usable."""
    workspace.find_models(budget)
    _examine_languages(workspace)
    sheet = workspace.sheet()
    backlog = sheet.backlog()
    if backlog.is_empty() or budget.left <= 0:
        ready()
        return Progress(0, len(backlog), sheet.seconds_left)
    return _score(workspace, sheet.plan, sheet.plan.for_models, backlog, budget, report, ready)


def score_on_demand(
    workspace: Workspace, ids: pl.Series, questions: Sequence[Question], budget: Budget, report: Report
) -> pl.DataFrame:
    """Score these articles, in order, for tone and perhaps one topic: `id, score, weight, shortcut, answered`.

    One that the scorer cannot read has a score of NaN, like one in which no word matched.
    """
    _examine_languages(workspace, ids)

    def known() -> tuple[Plan, pl.DataFrame]:
        with workspace.database.transaction() as connection:
            plan = workspace.plan(connection)
            rows = ids.to_frame("id").join(articles.languages(connection, ids), on="id", maintain_order="left")
            rows = rows.with_columns(weight=1.0, shortcut=False)
            for name, question in zip(("score", "weight"), questions, strict=False):
                values = plan.usable(scores.answers(connection, question, ids)).select("id", "value", "way")
                nothing = math.nan if name == "score" else 0.0
                value = pl.col("value").fill_null(nothing) if is_ready_made(question.model) else pl.col("value")
                rows = rows.join(values, on="id", how="left", maintain_order="left").select(
                    pl.exclude("value", "way", "shortcut", name),
                    pl.when(plan.readable).then(value).otherwise(nothing).alias(name),
                    pl.col("shortcut") | (pl.col("way").fill_null(Way.EXACT) != Way.EXACT),
                )
        return plan, rows

    plan, rows = known()
    lacks = {question: column.is_null() for question, column in zip(questions, rows["score", "weight"], strict=False)}
    lacks = {question: column for question, column in lacks.items() if column.any()}
    if lacks:
        backlog = pl.DataFrame([rows["id"], *lacks.values()]).filter(pl.any_horizontal(pl.exclude("id")))
        report(Progress(0, len(backlog), None))
        if budget.left > 0:
            _score(workspace, plan, list(lacks), backlog, budget, report, None)
            rows = known()[1]
    return rows.drop("language").with_columns(answered=pl.col("score").is_not_null() & pl.col("weight").is_not_null())


def tone_on_demand(workspace: Workspace, ids: pl.Series, budget: Budget, report: Report) -> pl.DataFrame:
    if budget.left > 0 and len(ids):
        workspace.find_models(budget)
    with workspace.database.transaction() as connection:
        tone = workspace.plan(connection).tone
    return score_on_demand(workspace, ids, [tone], budget, report)


def _examine_languages(workspace: Workspace, wanted: pl.Series | None = None) -> None:
    after = 0
    while True:
        with workspace.database.transaction() as connection:
            if not workspace.plan(connection).language:
                return
            rows = articles.unexamined(connection, wanted, after, _EXAMINED_AT_ONCE)
        if rows.is_empty():
            return
        by_language, after = rows.group_by(language=languages(rows)).agg("id"), rows["id"][-1]
        with workspace.database.transaction(write=True) as connection:
            for language, ids in zip(by_language["language"], by_language["id"], strict=True):
                articles.set_language(connection, ids, language)


def _score(
    workspace: Workspace, plan: Plan, questions: Sequence[Question], backlog: pl.DataFrame, budget: Budget,
    report: Report, ready: Callable[[], object] | None,
) -> Progress:  # fmt: skip
    """Without `ready` the scores are on demand, and stay out of the index."""
    settings, models = workspace.settings, dict.fromkeys(question.model for question in questions)
    engine = Engine(questions, plan.tone, settings.device, settings.precision, settings.check_model)
    address = None if all(map(is_word_list, models)) else settings.ray
    for name in () if address else models:
        workspace.files(name, budget)
    with _ONE_JOB, workers_at(address, settings.device) as workers:
        suited = workers.submit(engine.load).result()
        for name in models:
            workspace.pin(name)
        if ready:
            ready()
        shortcuts = Shortcuts(workspace, workers, engine, allowed=suited and not plan.exact)
        shortcuts.start(backlog["id"], budget)
        return _Job(workspace, shortcuts, plan.exact, on_demand=ready is None).run(backlog, budget, report)


@dataclass
class _Job:
    workspace: Workspace
    shortcuts: Shortcuts
    exact: bool
    on_demand: bool
    # Seconds and texts for each question, with the past fading, since the shortcuts change the pace.
    _spent: np.ndarray = field(default_factory=lambda: np.zeros((2, 1)))
    _running: dict[Future[tuple[Answers, Answers]], tuple[Batch, Mask]] = field(default_factory=dict)

    def run(self, backlog: pl.DataFrame, budget: Budget, report: Report) -> Progress:
        """`backlog` is `id`, then whether it lacks each question."""
        workers, lacks = self.shortcuts.workers.count, backlog.drop("id").to_numpy()
        left, progress = lacks.sum(axis=0), Progress(0, len(backlog), None)
        self._spent, taken, size = np.zeros((2, lacks.shape[1])), 0, FIRST_BATCH
        while True:
            while len(self._running) < workers and taken < len(backlog) and size > 0 and budget.left > 0:
                self._begin(backlog.slice(taken, size))
                taken = min(len(backlog), taken + size)
            # Past the budget a slow worker's batch is given up, not waited for.
            patience = max(1.0, budget.left) if budget.limited else None
            if not (finished := wait(self._running, patience, FIRST_COMPLETED).done):
                return progress
            for batch in map(self._finish, finished):
                left -= batch.lacks.sum(axis=0)
                progress = Progress(
                    progress.done + len(batch.rows), progress.total, float(left @ self._costs) / workers
                )
                report(progress)
            if not self.on_demand:
                self.shortcuts.train_screens(progress.done, len(backlog) - taken, budget)
            # Sized by what the next articles lack, since that changes when a topic is added to a part-scored store.
            ahead = lacks[taken : taken + 4 * size]
            per_article = max(1e-6, ahead.sum(axis=0) @ self._costs / max(1, len(ahead)))
            seconds = min(max(BATCH_SECONDS, per_article), budget.left / 2)  # only the budget may end the job
            size = min(int(seconds / per_article), 4 * size, LARGEST_BATCH)

    @property
    def _costs(self) -> np.ndarray:
        """Seconds a text for each question. One that has not been timed is taken to be like the dearest."""
        seconds, texts = self._spent
        timed = seconds / np.where(texts > 0, texts, np.inf)
        return np.asarray(np.where(texts > 0, timed, timed.max()))

    def _begin(self, backlog: pl.DataFrame) -> None:
        engine = self.shortcuts.engine
        batch = self.workspace.database.persistently(
            partial(Batch.read, engine=engine, backlog=backlog, exact=self.exact)
        )
        request = batch.request(self.shortcuts.checks(batch.rows["rank"]))
        self._running[self.shortcuts.workers.submit(engine.answer, *request)] = batch, request[2]

    def _finish(self, future: Future[tuple[Answers, Answers]]) -> Batch:
        (batch, checked), (quick, exact) = self._running.pop(future), future.result()
        self._spent = 0.8 * self._spent + [quick.seconds + exact.seconds, (batch.lacks & ~batch.known).sum(axis=0)]
        costs = [float(cost) / self.shortcuts.workers.count or None for cost in self._costs]
        saving = partial(batch.save, quick=quick, exact=exact, checked=checked, costs=costs, on_demand=self.on_demand)
        self.workspace.database.persistently(saving, write=True)
        if checked.any():
            self.shortcuts.review()
        return batch
