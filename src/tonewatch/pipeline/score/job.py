"""Working through a backlog, one committed batch at a time."""

import threading
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from functools import partial

import numpy as np
import polars as pl
from sqlalchemy import Connection

from tonewatch.core.budget import Budget
from tonewatch.core.progress import Progress
from tonewatch.pipeline.score.batches import Backlog, Batch, Reply, answer_with_checks
from tonewatch.pipeline.score.scorers import Scorers, pin_if_new
from tonewatch.pipeline.score.shortcuts import Shortcuts
from tonewatch.pipeline.score.workers import Workers, workers_at
from tonewatch.scoring.questions import Question
from tonewatch.scoring.scorer import ByModel, Mask
from tonewatch.settings import Settings
from tonewatch.store import scores
from tonewatch.store.database import Database
from tonewatch.store.scores import Standard

# A batch is what an interruption can lose.
BATCH_SECONDS = 3.0
FIRST_BATCH = 4
LARGEST_BATCH = 32_768
_MOST_GROWTH = 4
# 8 bits change the pace, so earlier batches count for less.
_FADING = 0.8
# A loaded model is shared, and its tokenizer cannot serve two threads.
_ONE_JOB = threading.RLock()


@contextmanager
def started_job(
    database: Database, settings: Settings, scorers: Scorers, backlog: Backlog, standard: Standard, budget: Budget
) -> Iterator["Job"]:
    """With its scorers loaded, checked and pinned."""
    needed = list(dict.fromkeys(map(scorers.of, backlog.questions)))
    if scorers.tone in backlog.questions and scorers.tone.options.weighed_by and scorers.topic_scorer not in needed:
        needed.append(scorers.topic_scorer)
    address = settings.ray if any(scorer.is_model for scorer in needed) else None
    if address is None:
        with budget.paused():
            needed = list(map(scorers.located, needed))
    exact = ByModel(needed)
    with _ONE_JOB, workers_at(address, settings.device) as workers:
        workers.submit(exact.load, backlog.questions).result()
        for scorer in needed:
            pin_if_new(database, scorer.pin)
        shortcuts = Shortcuts(database, workers, exact, scorers.tone, backlog.questions, standard)
        shortcuts.start(backlog.ids, budget)
        yield Job(database, scorers, backlog, standard, workers, shortcuts)


class Job:
    def __init__(
        self,
        database: Database,
        scorers: Scorers,
        backlog: Backlog,
        standard: Standard,
        workers: Workers,
        shortcuts: Shortcuts,
    ) -> None:
        self.progress = Progress(0, len(backlog.ids), None)
        self._database = database
        self._scorers = scorers
        self.backlog = backlog
        self._standard = standard
        self.workers = workers
        self._shortcuts = shortcuts
        self._running: dict[Future[Reply], tuple[Backlog, Batch, Mask]] = {}
        self._largest_batch = FIRST_BATCH
        # For each question:
        self._missing = backlog.lacks.sum(axis=0)
        self._seconds = np.zeros(len(backlog.questions))
        self._texts = np.zeros(len(backlog.questions))

    def batches(self, budget: Budget, part: Backlog | None = None) -> Iterator[dict[Question, pl.DataFrame]]:
        """Each batch's `id, value, shortcut` by question, once they are stored. By default, of the whole backlog."""
        part = part or self.backlog
        total = len(part.ids)
        taken = 0
        size = self._next_size(part, taken, budget) if self._texts.any() else FIRST_BATCH
        while True:
            while len(self._running) < self.workers.count and taken < total and size > 0 and budget.left > 0:
                self._begin(part.slice(taken, size))
                self._largest_batch = max(self._largest_batch, size)
                taken = min(total, taken + size)
            # Past the budget a slow worker's batch is given up, not waited for.
            patience = max(1.0, budget.left) if budget.limited else None
            finished = wait(self._running, patience, FIRST_COMPLETED).done
            if not finished:
                self._running.clear()
                return
            yield from map(self._finish, finished)
            size = self._next_size(part, taken, budget)

    def _next_size(self, part: Backlog, taken: int, budget: Budget) -> int:
        """By what the next articles lack, since that changes when a topic is added to a part-scored store."""
        most = min(_MOST_GROWTH * self._largest_batch, LARGEST_BATCH)
        ahead = part.lacks[taken : taken + most]
        per_article = max(1e-6, ahead.sum(axis=0) @ self._costs() / max(1, len(ahead)))
        seconds = min(max(BATCH_SECONDS, per_article), budget.left / 2)  # only the budget may end the job
        return min(int(seconds / per_article), most)

    @property
    def seconds_each(self) -> np.ndarray:
        """For an answer to each question, with all the workers at it."""
        return np.asarray(self._costs() / self.workers.count)

    def _costs(self) -> np.ndarray:
        """Seconds a text for each question. One that has not been timed is taken to be like the dearest."""
        is_timed = self._texts > 0
        measured = self._seconds / np.where(is_timed, self._texts, np.inf)
        return np.asarray(np.where(is_timed, measured, measured.max()))

    def _begin(self, part: Backlog) -> None:
        batch = self._database.persistently(partial(Batch.read, backlog=part, scorers=self._scorers))
        shortcuts = self._shortcuts
        checked = batch.texts_of(shortcuts.should_check(batch.articles["rank"]))
        reply = self.workers.submit(answer_with_checks, shortcuts.rounded, shortcuts.exact, batch.request, checked)
        self._running[reply] = part, batch, checked

    def _finish(self, future: Future[Reply]) -> dict[Question, pl.DataFrame]:
        part, batch, checked = self._running.pop(future)
        reply = future.result()
        asked = batch.request.wanted.sum(axis=0)
        fading = np.where(asked, _FADING, 1.0)
        self._seconds = fading * self._seconds + reply.rounded.seconds + reply.exact.seconds
        self._texts = fading * self._texts + asked
        costs = self.seconds_each

        fresh = {
            question: batch.fresh_answers(reply, checked, column) for column, question in enumerate(part.questions)
        }
        answers = {question: batch.to_store(fresh[question], column) for column, question in enumerate(part.questions)}

        def save(connection: Connection) -> None:
            for question, cost in zip(part.questions, costs.tolist(), strict=True):
                scores.save(connection, question, answers[question], self._standard)
                if cost:
                    scores.note_cost(connection, question, cost)
            self._shortcuts.save_checks(connection, fresh)

        if self._database.writable:
            self._database.persistently(save, write=True)
        if checked.any():
            self._shortcuts.review()
        self._missing -= part.lacks.sum(axis=0)
        self.progress = Progress(self.progress.done + len(part.ids), self.progress.total, float(self._missing @ costs))
        return answers
