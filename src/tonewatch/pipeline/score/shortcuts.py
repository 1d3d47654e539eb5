"""When 8 bits are calibrated, which articles check them, and when they are turned off."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial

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
from tonewatch.store import articles, shortcuts
from tonewatch.store.database import Database
from tonewatch.store.scores import Standard

# Smaller jobs are scored exactly: the first use of 8 bits costs some seconds, and every later one a second.
WORTH_FITTING = 600
WORTH_LOADING = 40
LEAST_SECONDS = 30
CALIBRATION_TEXTS = 48
# Every article is checked until 8 bits have passed on this many, or with topics on TRIAL_ANSWERS.
# Then one in CHECK_EVERY is, chosen by its hash.
TRIAL = 100
TRIAL_ANSWERS = 300
CHECK_EVERY = 64


class Shortcuts:
    """Keeps `rounded` in 8 bits, for as long as the store trusts them.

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
        self.rounded: Answerer = exact
        self._database = database
        self._workers = workers
        self._tone = tone
        self._topics = [question for question in questions if question != tone]
        self._standard = standard
        self._model: ModelScorer | None = None  # the one that can be sped up, if any
        self._has_calibrated = False
        self._on_trial = False

    def start(self, backlog: pl.Series, budget: Budget) -> None:
        scorer, *others = self.exact.scorers
        is_one_model = not others and scorer.pin.model == self._tone.model
        if self._standard.exact or len(backlog) < WORTH_LOADING or not is_one_model:
            return
        if self._tone.options.in_passages:  # 8 bits are calibrated on whole texts, and checked on them
            return
        if not isinstance(scorer, ModelScorer) or not self._workers.submit(speedups.suits_speedups, scorer).result():
            return
        self._model = scorer
        self.review()
        if not self._has_calibrated and self._is_worth_fitting(len(backlog), budget):
            first = backlog.head(CALIBRATION_TEXTS)
            texts = self._database.persistently(partial(articles.texts, wanted=first, field=self._tone.field))
            calibrating = self._workers.submit(
                speedups.calibrate, scorer, texts["text"].to_list(), [self._tone, *self._topics]
            )
            if calibration := calibrating.result():
                self._keep(calibration)
                self.review()

    def _is_worth_fitting(self, left: int, budget: Budget) -> bool:
        return not self._standard.on_demand and left >= WORTH_FITTING and budget.left >= LEAST_SECONDS

    def should_check(self, ranks: pl.Series) -> pl.Series:
        in_use = self.rounded is not self.exact and not self._standard.on_demand
        return ((ranks % CHECK_EVERY == 0) | self._on_trial) & in_use

    def save_checks(self, connection: Connection, fresh: Mapping[Question, pl.DataFrame]) -> None:
        """From each question's `Batch.fresh_answers`."""
        for question, answers in fresh.items():
            if len(checked := answers.drop_nulls("exact")):
                shortcuts.add_checks(connection, question, checked)

    def review(self) -> None:
        """Turn 8 bits off if they have failed their checks, and otherwise use them."""
        assert self._model is not None
        calibrations, checks = self._database.persistently(self._read)
        self._has_calibrated = self._tone in calibrations
        calibration = calibrations.get(self._tone)
        if calibration and not self._standard.on_demand and agreement.rounding(checks[0], checks[1:]).fails:
            message = "Scoring in 8 bits disagreed with the full model and is now off; see `tonewatch audit`."
            warnings.warn(message, TonewatchWarning, stacklevel=2)
            calibration = None
            self._keep(None)
        counts = [rows["counts"].sum() for rows in checks]
        self._on_trial = calibration is not None and max(counts) < TRIAL and sum(counts) < TRIAL_ANSWERS
        if self._on_trial and self._standard.on_demand:
            calibration = None
        self.rounded = speedups.Int8Scorer.wrapping(self._model, calibration) if calibration else self.exact

    def _read(self, connection: Connection) -> tuple[dict[Question, bytes | None], list[pl.DataFrame]]:
        checks = [shortcuts.checked(connection, question, agreement.RECENT) for question in (self._tone, *self._topics)]
        return shortcuts.calibrations(connection), checks

    def _keep(self, calibration: bytes | None) -> None:
        self._database.persistently(partial(shortcuts.keep, question=self._tone, calibration=calibration), write=True)
