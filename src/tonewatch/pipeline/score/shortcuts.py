"""When the scorer's shortcuts are fitted, which articles check them, and when they are turned off."""

import warnings
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl
from sqlalchemy import Connection

from tonewatch.core.budget import Budget
from tonewatch.core.errors import TonewatchWarning
from tonewatch.pipeline.score import agreement
from tonewatch.pipeline.score.workers import Workers
from tonewatch.pipeline.score.workspace import Workspace
from tonewatch.scoring.engine import Engine
from tonewatch.scoring.questions import Question
from tonewatch.scoring.screen import fit_screens
from tonewatch.store import articles, scores, shortcuts
from tonewatch.store.shortcuts import Shortcut

# Smaller jobs are scored exactly: the first use of 8 bits costs some seconds, and every later one a second.
WORTH_FITTING, WORTH_LOADING = 600, 40
LEAST_SECONDS = 30
CALIBRATION_TEXTS, TRAINING_TEXTS = 48, 2_000
# Every article is checked until 8 bits have passed on this many; then one in CHECK_EVERY, chosen by its hash.
TRIAL, CHECK_EVERY = 100, 64


@dataclass
class Shortcuts:
    """Keeps a job's `engine` up to date with the shortcuts that the store has fitted and still trusts."""

    workspace: Workspace
    workers: Workers
    engine: Engine
    allowed: bool
    _fitted: dict[Question, Shortcut] = field(default_factory=dict)
    _on_trial: bool = False
    _next_training: int = 0

    def start(self, backlog: pl.Series, budget: Budget) -> None:
        self.allowed &= len(backlog) >= WORTH_LOADING
        if not self.allowed:
            return
        self.review()
        tone, database = self.engine.tone, self.workspace.database
        if tone not in self._fitted and len(backlog) >= WORTH_FITTING and budget.left >= LEAST_SECONDS:
            texts = database.persistently(
                partial(articles.texts, wanted=backlog.head(CALIBRATION_TEXTS), part=tone.part)
            )
            if calibration := self.workers.submit(self.engine.calibrate, texts["text"].to_list()).result():
                self._keep({tone: Shortcut(calibration, 0.0)})
                self.review()

    def checks(self, ranks: pl.Series) -> pl.Series:
        in_use = bool(self.engine.calibration or self.engine.screens)
        return ((ranks % CHECK_EVERY == 0) | self._on_trial) & in_use

    def review(self) -> None:
        """Turn off what has failed its checks."""
        tone, threshold = self.engine.tone, self.workspace.settings.threshold
        self._fitted, checks = self.workspace.database.persistently(self._read)
        states = {question: self._fitted[question].state for question in checks if question in self._fitted}
        verdicts = {
            question: agreement.rounding(checks[tone], [rows for other, rows in checks.items() if other != tone])
            if question == tone
            else agreement.screening(checks[question], self._fitted[question].threshold)
            for question, state in states.items()
            if state
        }
        for question in (question for question, verdict in verdicts.items() if verdict.fails):
            what = "Scoring in 8 bits" if question == tone else f"The screen for {question.hypothesis!r}"
            warnings.warn(
                f"{what} disagreed with the full model and is now off; see `tonewatch audit`.", TonewatchWarning, 2
            )
            self._keep({question: self._fitted[question]._replace(state=None)})
            states[question] = None
        self._on_trial = bool(states.get(tone)) and max(rows["counts"].sum() for rows in checks.values()) < TRIAL
        # A screen that was fitted for a higher threshold would drop what now counts.
        screens = {
            q: state for q, state in states.items() if state and q != tone and self._fitted[q].threshold <= threshold
        }
        self.engine = replace(self.engine, calibration=states.get(tone), screens=screens)

    def _read(self, connection: Connection) -> tuple[dict[Question, Shortcut], dict[Question, pl.DataFrame]]:
        questions = dict.fromkeys([self.engine.tone, *self.engine.questions])
        return shortcuts.fitted(connection), {q: shortcuts.checked(connection, q, agreement.RECENT) for q in questions}

    def train_screens(self, done: int, left: int, budget: Budget) -> None:
        """Once enough articles have every answer, and if enough work is left to repay the fitting."""
        engine, threshold = self.engine, self.workspace.settings.threshold
        topics = [question for question in engine.questions if question != engine.tone and question not in self._fitted]
        worthwhile = self.allowed and topics and threshold > 0 and engine.tone in engine.questions
        if not worthwhile or done < self._next_training or left < WORTH_FITTING or budget.left < LEAST_SECONDS:
            return
        with self.workspace.database.transaction() as connection:
            ids = shortcuts.fully_asked(connection, topics, TRAINING_TEXTS).sort()
            self._next_training = done + TRAINING_TEXTS - len(ids)
            if len(ids) < TRAINING_TEXTS:
                return
            rows = articles.texts(connection, ids, engine.part)
            relevance = np.column_stack(
                [scores.answers(connection, topic, ids).sort("id")["value"] for topic in topics]
            )
        # A repeated text would vouch for itself when its twin is left out.
        distinct = rows["text"].is_first_distinct()
        parts = [self.workers.submit(engine.features, part.to_list()) for part in _split(rows["text"].filter(distinct))]
        screens = fit_screens(np.vstack([part.result() for part in parts]), relevance[distinct.to_numpy()], threshold)
        self._keep({topic: Shortcut(screen, threshold) for topic, screen in zip(topics, screens, strict=True)})
        self.review()

    def _keep(self, fitted: dict[Question, Shortcut]) -> None:
        for question, shortcut in fitted.items():
            self.workspace.database.persistently(
                partial(shortcuts.keep, question=question, shortcut=shortcut), write=True
            )


def _split(texts: pl.Series, size: int = 250) -> list[pl.Series]:
    return [texts.slice(start, size) for start in range(0, len(texts), size)]
