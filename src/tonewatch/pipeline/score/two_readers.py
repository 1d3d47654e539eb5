"""A backlog that the full model cannot finish soon: the quick reader reads it all, and the full model a sample."""

import warnings
from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tonewatch.core.budget import Budget
from tonewatch.core.calendar import Period
from tonewatch.core.errors import ModelError, TonewatchWarning
from tonewatch.core.progress import OnProgress, Progress
from tonewatch.pipeline.score import estimates, languages
from tonewatch.pipeline.score.batches import Backlog
from tonewatch.pipeline.score.encoder import Encoder, located_encoder, story_model
from tonewatch.pipeline.score.job import Job
from tonewatch.pipeline.score.reading import read_articles
from tonewatch.pipeline.score.schedule import Schedule, schedule
from tonewatch.pipeline.score.scorers import Scorers, usual_models
from tonewatch.pipeline.score.teaching import FEWEST_EXAMPLES, MOST_EXAMPLES, teach
from tonewatch.scoring.questions import WORDS, Question
from tonewatch.scoring.scorer import Mask
from tonewatch.settings import Settings
from tonewatch.store import quick, scores
from tonewatch.store.database import Database

# A job that takes longer than this is read quickly first, even if its budget would let it finish.
FEW_MINUTES = 180.0
LEAST_SECONDS = 15.0
# A plain random sample times the full model and gives the first lessons.
PILOT = 1_500
_PILOT_SHARE = 0.2
_READING_SHARE = 0.6
# Relevance is asked first, and then the tone of what is relevant. An interruption can waste one such step.
_STEP_SECONDS = 20.0
_FIRST_STEP = 200
# The quick reader is taught again whenever its examples have grown this many times, and at the end of a job.
_GROWTH_ON_THE_WAY = 4.0
_GROWTH_AT_THE_END = 1.1
# A new guide sets most of the sample aside, so the job must have time for this many times as many answers.
_GROWTH_FOR_NEW_GUIDE = 3.0
_TEACHING_SECONDS_EACH = 1.5e-4


class TwoReaders:
    def __init__(
        self,
        database: Database,
        settings: Settings,
        scorers: Scorers,
        job: Job,
        windows: Sequence[Period],
        on_progress: OnProgress,
    ) -> None:
        """`windows` are those of the job's backlog."""
        self._database = database
        self._settings = settings
        self._scorers = scorers
        self._job = job
        self._windows = windows
        self._on_progress = on_progress
        self._backlog = job.backlog._replace(lacks=job.backlog.lacks.copy())  # kept up to date
        self._by_id = np.argsort(job.backlog.ids.to_numpy())
        self._sorted_ids = job.backlog.ids.to_numpy()[self._by_id]
        self._is_dear = np.array([scorers.of(question).is_model for question in job.backlog.questions])
        self._questions = [question for question in job.backlog.questions if scorers.of(question).is_model]
        self._was_seen = np.zeros(len(job.backlog.ids), bool)
        self._relevant = np.zeros_like(job.backlog.lacks)
        self._encoder, self._lessons = self._read_lessons()
        self._untaught_answers = 0

    @property
    def progress(self) -> Progress:
        """An article counts once the full model has seen it, but the job is not done while any answer lacks."""
        total = len(self._was_seen)
        seen = min(int(self._was_seen.sum()), total - bool(self._backlog.lacks.any()))
        return Progress(seen, total, self._job.progress.seconds_left)

    def run(self, budget: Budget) -> None:
        everything = np.arange(len(self._was_seen))
        if not self._is_taught:
            pilot = budget.part(_PILOT_SHARE)
            self._answer(everything[:FEWEST_EXAMPLES], self._backlog.lacks[:FEWEST_EXAMPLES], budget)
            self._answer(everything[:PILOT], self._backlog.lacks[:PILOT], pilot)
        if self._is_long_job(budget):
            self._answer(everything, self._backlog.lacks & ~self._is_dear, budget)
            if encoder := self._read(budget):
                self._teach_if_due(encoder, budget)
                if self._is_taught:
                    self._sample(budget)
                    return
        self._answer(everything, self._backlog.lacks, budget)

    @property
    def _is_taught(self) -> bool:
        return all(question in self._lessons for question in self._questions)

    def _read_lessons(self) -> tuple[str, dict[Question, estimates.Taught]]:
        """With the revision of the vectors that they were taught on."""
        with self._database.transaction() as connection:
            return quick.encoder_revision(connection) or "", estimates.taught(connection, self._questions)

    def _seconds_each(self) -> NDArray[np.float64]:
        """As this job has measured them, or else as the last one did."""
        if self._job.seconds_each.any():
            return self._job.seconds_each
        with self._database.transaction() as connection:
            costs = scores.asked(connection)
        return np.array([costs.get(question) or 0.0 for question in self._backlog.questions])

    def _is_long_job(self, budget: Budget) -> bool:
        seconds = float(self._backlog.lacks.sum(axis=0) @ self._seconds_each())
        return seconds > min(budget.left, FEW_MINUTES) and (self._is_taught or budget.left >= LEAST_SECONDS)

    def _read(self, budget: Budget) -> str | None:
        """The revision of the vectors that the quick reader is to use, or None without a sentence model."""
        name = story_model(self._settings)
        if name == WORDS:
            name = usual_models(self._settings).story
        try:
            encoder = located_encoder(self._database, name, self._settings.runtime, budget)
            return self._read_with(encoder, budget)
        except ModelError as error:
            message = f"The quick reader cannot start, so the index rests on the full model's sample alone. {error}"
            warnings.warn(message, TonewatchWarning, stacklevel=2)
            return None

    def _read_with(self, thorough: Encoder, budget: Budget) -> str:
        """To skim every article tells more than to read some of them well."""
        readable = languages.readable_languages(self._scorers.language)
        read = partial(read_articles, self._database, self._job.workers, self._windows, readable, self._on_progress)
        skimming = thorough._replace(skims=True)
        if self._encoder == thorough.revision:
            read(thorough, budget.part(_READING_SHARE))
            return thorough.revision
        may_change = self._encoder != skimming.revision or self._can_draw_afresh(budget)
        if may_change and read(thorough, budget.part(_READING_SHARE), all_or_none=True):
            return thorough.revision
        read(skimming, budget.part(_READING_SHARE))
        return skimming.revision

    def _can_draw_afresh(self, budget: Budget) -> bool:
        seconds_so_far = sum(
            self._lessons[question].newest.examples * seconds
            for question, seconds in zip(self._backlog.questions, self._seconds_each(), strict=True)
            if question in self._lessons
        )
        return bool(budget.left >= _GROWTH_FOR_NEW_GUIDE * seconds_so_far)

    def _teach_if_due(self, encoder: str, budget: Budget) -> None:
        """Before sampling: what has no lesson on these vectors, and a guide that a long job can improve on."""
        can_draw_afresh = self._can_draw_afresh(budget)
        guided = [
            question
            for question, (newest, guide) in self._lessons.items()
            if encoder == self._encoder
            and not (can_draw_afresh and newest.examples >= _GROWTH_FOR_NEW_GUIDE * guide.examples)
        ]
        if len(guided) < len(self._questions):
            self._teach(encoder, [question for question in self._questions if question not in guided], guided=[])

    def _teach(self, encoder: str, questions: Sequence[Question], guided: Sequence[Question]) -> None:
        teach(self._database, encoder, questions, self._scorers.standard, guided)
        self._encoder, self._lessons = self._read_lessons()

    def _sample(self, budget: Budget) -> None:
        guides = {question: taught.guide for question, taught in self._lessons.items() if question.asks_relevance}
        tone = self._scorers.tone
        with self._database.transaction() as connection:
            plan = schedule(
                connection, self._backlog, self._windows, self._encoder, tone, guides, self._scorers.standard
            )
            self._untaught_answers = sum(
                min(MOST_EXAMPLES, scores.count(connection, question, self._scorers.standard)) - taught.newest.examples
                for question, taught in self._lessons.items()
            )
        self._relevant = plan.relevant

        taken = 0
        size = _FIRST_STEP
        while taken < len(plan.rows) and size > 0:
            step = Budget(None)
            if not self._take_step(plan, slice(taken, taken + size), budget):
                break
            taken += size
            if self._has_grown(_GROWTH_ON_THE_WAY) and budget.left > FEW_MINUTES:
                self._teach_again()
            teaching_seconds = _TEACHING_SECONDS_EACH * self._examples() * self._has_grown(_GROWTH_AT_THE_END)
            seconds = min(_STEP_SECONDS, (budget.left - teaching_seconds) / 2)
            size = min(int(size * seconds / step.elapsed), 4 * size) if seconds > 0.5 else 0
        if self._has_grown(_GROWTH_AT_THE_END) and self._backlog.lacks.any():
            self._teach_again()

    def _examples(self) -> int:
        """That a lesson now would have, over all the questions."""
        taught_on = sum(taught.newest.examples for taught in self._lessons.values())
        return min(taught_on + self._untaught_answers, MOST_EXAMPLES * len(self._lessons))

    def _has_grown(self, times: float) -> bool:
        return self._examples() >= times * sum(taught.newest.examples for taught in self._lessons.values())

    def _teach_again(self) -> None:
        self._teach(self._encoder, self._questions, guided=self._questions)
        self._untaught_answers = 0

    def _take_step(self, plan: Schedule, pairs: slice, budget: Budget) -> bool:
        """Whether all of it was answered."""
        rows = pl.Series(plan.rows[pairs]).unique(maintain_order=True).to_numpy()
        place = np.argsort(rows)
        chosen = np.zeros((len(rows), len(self._backlog.questions)), bool)
        chosen[place[np.searchsorted(rows, plan.rows[pairs], sorter=place)], plan.columns[pairs]] = True
        self._answer(rows, chosen, budget)

        is_tone = np.array([question == self._scorers.tone for question in self._backlog.questions])
        chosen |= (chosen & self._relevant[rows]).any(axis=1, keepdims=True) & is_tone
        self._answer(rows, chosen, budget)
        return budget.left > 0

    def _answer(self, rows: NDArray[np.integer], chosen: Mask, budget: Budget) -> None:
        """Those of the chosen pairs that still lack an answer."""
        backlog = self._backlog
        part = Backlog(backlog.ids.gather(rows), backlog.questions, chosen).where(chosen & backlog.lacks[rows])
        for answered in self._job.batches(budget, part):
            for column, question in enumerate(backlog.questions):
                places = self._by_id[np.searchsorted(self._sorted_ids, answered[question]["id"].to_numpy())]
                backlog.lacks[places, column] = False
                if question.asks_relevance:
                    self._relevant[places, column] = answered[question]["value"] >= self._scorers.standard.threshold
                if self._is_dear[column]:
                    self._was_seen[places] = True
                    self._untaught_answers += len(places)
            self._on_progress(self.progress)
