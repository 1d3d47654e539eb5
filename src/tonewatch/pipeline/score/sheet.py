"""A snapshot of every article beside its answers: what is left to score, and what the index may use."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import polars as pl
from sqlalchemy import Connection

from tonewatch.core.calendar import Calendar
from tonewatch.core.text import one_spelling
from tonewatch.pipeline.score.plan import Plan
from tonewatch.scoring.backlog import below_frontier, scoring_order
from tonewatch.scoring.questions import Question, Way, is_ready_made
from tonewatch.store import articles, scores
from tonewatch.tables.inputs import ALL


@dataclass(frozen=True)
class Sheet:
    plan: Plan
    frame: pl.DataFrame  # id, rank, published, outlet, language, titled, known, window, shortcut, then each answer
    costs: dict[Question, float | None]

    @classmethod
    def read(cls, connection: Connection, plan: Plan, calendar: Calendar) -> "Sheet":
        frame = articles.timeline(connection)
        frame = frame.with_columns(one_spelling(frame["outlet"]), calendar.window_of(pl.col("published")))
        frame = frame.with_columns(shortcut=False)
        for number, question in enumerate(plan.questions):
            answers = plan.usable(scores.answers(connection, question)).filter(~pl.col("on_demand"))
            frame = frame.join(
                answers.select("id", "way", pl.col("value").alias(str(number))),
                on="id",
                how="left",
                maintain_order="left",
            )
            frame = frame.with_columns(pl.col("shortcut") | (pl.col("way").fill_null(Way.EXACT) != Way.EXACT)).drop(
                "way"
            )
        return cls(plan, frame, scores.asked(connection))

    def before(self, moment: datetime | None) -> "Sheet":
        """Only the articles that were known by then."""
        return replace(self, frame=self.frame.filter(pl.col("known") < moment)) if moment else self

    def answer(self, question: Question) -> pl.Expr:
        column = pl.col(str(self.plan.questions.index(question)))
        # A ready-made table lists only the topics that an article has.
        return column.fill_null(0.0) if question != self.plan.tone and is_ready_made(question.model) else column

    @cached_property
    def scorable(self) -> pl.DataFrame:
        """The articles that have, or can be given, every answer; with the number of `articles` in their window."""
        frame = self.frame.with_columns(articles=pl.len().over("window"))
        if is_ready_made(self.plan.tone.model):
            frame = frame.filter(self.answer(self.plan.tone).is_not_null())
        return frame.filter("titled", self.plan.readable) if self.plan.for_models else frame

    def _has(self, *questions: Question) -> pl.Expr:
        return pl.all_horizontal(self.answer(question).is_not_null() for question in questions)

    def backlog(self) -> pl.DataFrame:
        """`id` in scoring order, then whether it lacks each of `plan.for_models`."""
        lacks = [self.answer(question).is_null() for question in self.plan.for_models]
        return scoring_order(self.scorable).filter(~self._has(*self.plan.questions)).select("id", *lacks)

    @property
    def fully_scored(self) -> pl.DataFrame:
        """The articles that the index can use for every topic."""
        return self.scorable.filter(below_frontier(self._has(*self.plan.questions)))

    @property
    def foreign(self) -> int:
        """Articles that are not in the model's language."""
        return len(self.frame) - len(self.frame.filter(self.plan.readable))

    @property
    def seconds_left(self) -> float | None:
        """To finish the backlog at the last measured speed, or None if nothing has been timed."""
        missing = {q: len(self.scorable.filter(~self._has(q))) for q in self.plan.for_models}
        known = [cost for question in missing if (cost := self.costs.get(question))]
        if not known and any(missing.values()):
            return None
        return sum(count * (self.costs.get(question) or min(known)) for question, count in missing.items() if count)

    @property
    def topics(self) -> list[str]:
        return list(self.plan.topics) or [ALL]

    def sample(self, topic: str | None) -> pl.DataFrame:
        """`published, score, topic, weight, outlet, article, known, scored_share` below its frontier."""
        tone, question = self.plan.tone, self.plan.topics.get(topic or "")
        return self.scorable.filter(below_frontier(self._has(tone, question or tone))).select(
            "published",
            score=self.answer(tone),
            topic=pl.lit(topic or ALL),
            weight=self.answer(question) if question else pl.lit(1.0),
            outlet="outlet",
            article="id",
            known="known",
            shortcut="shortcut",
            scored_share=pl.len().over("window") / pl.col("articles"),
        )

    def scored_articles(self) -> pl.DataFrame:
        """Every topic's sample. The score is NaN where no word matched."""
        return pl.concat(map(self.sample, self.topics)).sort("article", maintain_order=True)
