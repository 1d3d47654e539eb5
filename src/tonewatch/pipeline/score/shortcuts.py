"""When the speed-ups are fitted, which articles check them, and when they are turned off."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl
from sqlalchemy import Connection

from tonewatch.core.budget import Budget
from tonewatch.core.errors import TonewatchWarning
from tonewatch.pipeline.score import agreement
from tonewatch.pipeline.score.workers import Workers
from tonewatch.scoring import speedups
from tonewatch.scoring.model_scorer import ModelScorer
from tonewatch.scoring.questions import Question
from tonewatch.scoring.scorer import Answerer, ByModel
from tonewatch.scoring.screen import fit_screens
from tonewatch.store import articles, scores, shortcuts
from tonewatch.store.database import Database
from tonewatch.store.scores import Standard
from tonewatch.store.shortcuts import Fitted

# Smaller jobs are scored exactly: the first use of 8 bits costs some seconds, and every later one a second.
WORTH_FITTING = 600
WORTH_LOADING = 40
LEAST_SECONDS = 30
CALIBRATION_TEXTS = 48
TRAINING_TEXTS = 2_000
# Every article is checked until 8 bits have passed on this many; then one in CHECK_EVERY, chosen by its hash.
TRIAL = 100
CHECK_EVERY = 64
_TEXTS_A_TASK = 250


class Shortcuts:
    """Keeps `quick` wrapped in the speed-ups that the store has fitted and still trusts.

    A job on demand uses 8 bits if they have passed their trial. It fits and checks nothing: that would move the band.
    """

    def __init__(
        self,
        database: Database,
        workers: Workers,
        exact: ByModel,
        tone: Question,
        questions: Sequence[Question],
        standard: Standard,
    ) -> None:
        self.exact = exact
        self.quick: Answerer = exact
        self._database = database
        self._workers = workers
        self._tone = tone
        self._questions = questions
        self._topics = [question for question in questions if question != tone]
        self._standard = standard
        self._model: ModelScorer | None = None  # the one that can be sped up, if any
        self._fitted: dict[Question, Fitted] = {}
        self._screens: dict[Question, bytes] = {}
        self._on_trial = False
        self._next_training = 0

    def start(self, backlog: pl.Series, budget: Budget) -> None:
        scorer, *others = self.exact.scorers
        is_one_model = not others and scorer.pin.model == self._tone.model
        if self._standard.exact or len(backlog) < WORTH_LOADING or not is_one_model:
            return
        if self._tone.options.in_passages:  # the speed-ups are fitted to whole texts, and checked on them
            return
        if not isinstance(scorer, ModelScorer) or not self._workers.submit(speedups.suits_speedups, scorer).result():
            return
        self._model = scorer
        self.review()
        if self._tone not in self._fitted and self._is_worth_fitting(len(backlog), budget):
            first = backlog.head(CALIBRATION_TEXTS)
            texts = self._database.persistently(partial(articles.texts, wanted=first, field=self._tone.field))
            calibrating = self._workers.submit(
                speedups.calibrate, scorer, texts["text"].to_list(), [self._tone, *self._topics]
            )
            if calibration := calibrating.result():
                self._keep(self._tone, Fitted(calibration, 0.0))
                self.review()

    def _is_worth_fitting(self, left: int, budget: Budget) -> bool:
        return not self._standard.on_demand and left >= WORTH_FITTING and budget.left >= LEAST_SECONDS

    def should_check(self, ranks: pl.Series) -> pl.Series:
        in_use = self.quick is not self.exact and not self._standard.on_demand
        return ((ranks % CHECK_EVERY == 0) | self._on_trial) & in_use

    def save_checks(self, connection: Connection, fresh: Mapping[Question, pl.DataFrame]) -> None:
        """From each question's `Batch.fresh_answers`. A screen has a say only where tone was scored just now."""
        toned = fresh[self._tone]["id"] if self._tone in fresh else pl.Series(dtype=pl.Int64)
        for question, answers in fresh.items():
            if len(checked := answers.drop_nulls("exact")):
                screening = pl.col("id").is_in(toned.implode()) & (question in self._screens)
                shortcuts.add_checks(connection, question, checked.with_columns(screening=screening))

    def review(self) -> None:
        """Turn off what has failed its checks, and wrap the model in the rest."""
        assert self._model is not None
        self._fitted, checks = self._database.persistently(self._read)
        if not self._standard.on_demand:
            self._turn_off_failures(checks)
        calibration = self._state(self._tone)
        self._on_trial = calibration is not None and max(rows["counts"].sum() for rows in checks.values()) < TRIAL
        if self._on_trial and self._standard.on_demand:
            calibration = None
        screened_topics = [] if self._standard.on_demand else self._topics
        # A screen that was fitted for a higher threshold would drop what now counts.
        self._screens = {
            topic: state
            for topic in screened_topics
            if (state := self._state(topic)) and self._fitted[topic].threshold <= self._standard.threshold
        }
        self._rounded = speedups.Int8Scorer.wrapping(self._model, calibration) if calibration else self._model
        if self._screens:
            self.quick = speedups.ScreenedScorer(self._rounded, self._tone, self._screens)
        else:
            self.quick = self._rounded if calibration else self.exact

    def _state(self, question: Question) -> bytes | None:
        return self._fitted[question].state if question in self._fitted else None

    def _read(self, connection: Connection) -> tuple[dict[Question, Fitted], dict[Question, pl.DataFrame]]:
        questions = [self._tone, *self._topics]
        checks = {question: shortcuts.checked(connection, question, agreement.RECENT) for question in questions}
        return shortcuts.fitted(connection), checks

    def _turn_off_failures(self, checks: Mapping[Question, pl.DataFrame]) -> None:
        topic_checks = [checks[topic] for topic in self._topics]
        if self._state(self._tone) and agreement.rounding(checks[self._tone], topic_checks).fails:
            self._turn_off(self._tone, "Scoring in 8 bits")
        for topic in self._topics:
            if self._state(topic) and agreement.screening(checks[topic], self._fitted[topic].threshold).fails:
                self._turn_off(topic, f"The screen for {topic.hypothesis!r}")

    def _turn_off(self, question: Question, what: str) -> None:
        message = f"{what} disagreed with the full model and is now off; see `tonewatch audit`."
        warnings.warn(message, TonewatchWarning, stacklevel=2)
        self._keep(question, self._fitted[question]._replace(state=None))

    def train_screens(self, done: int, left: int, budget: Budget) -> None:
        """Once enough articles have every answer, and if enough work is left to repay the fitting."""
        threshold = self._standard.threshold
        topics = [
            topic for topic in self._topics if topic not in self._fitted or self._fitted[topic].threshold > threshold
        ]
        can_screen = self._model and topics and threshold > 0 and self._tone in self._questions
        if not can_screen or done < self._next_training or not self._is_worth_fitting(left, budget):
            return
        with self._database.transaction() as connection:
            ids = shortcuts.fully_asked(connection, topics, TRAINING_TEXTS).sort()
            self._next_training = done + TRAINING_TEXTS - len(ids)
            if len(ids) < TRAINING_TEXTS:
                return
            texts = articles.texts(connection, ids, self._tone.field)["text"]
            answers = [scores.answers(connection, topic, ids, Standard()).sort("id")["value"] for topic in topics]
        # A repeated text would vouch for itself when its twin is left out.
        is_distinct = texts.is_first_distinct()
        relevance = np.column_stack(answers)[is_distinct.to_numpy()]
        screens = fit_screens(self._features(texts.filter(is_distinct).to_list()), relevance, threshold)
        for topic, screen in zip(topics, screens, strict=True):
            self._keep(topic, Fitted(screen, threshold))
        self.review()

    def _features(self, texts: list[str]) -> np.ndarray:
        tasks = [
            self._workers.submit(speedups.features_of, self._rounded, texts[start : start + _TEXTS_A_TASK], self._tone)
            for start in range(0, len(texts), _TEXTS_A_TASK)
        ]
        return np.vstack([task.result() for task in tasks])

    def _keep(self, question: Question, fitted: Fitted) -> None:
        self._fitted[question] = fitted
        self._database.persistently(partial(shortcuts.keep, question=question, shortcut=fitted), write=True)
