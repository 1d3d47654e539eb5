"""Working through the backlog, one committed batch at a time."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from tonewatch.budget import Budget
from tonewatch.pipeline.progress import Progress, Report
from tonewatch.pipeline.workspace import Workspace
from tonewatch.scoring.questions import is_ready_made
from tonewatch.scoring.scorer import Scorer, ToneScorer
from tonewatch.store import articles, scores
from tonewatch.store.database import Database
from tonewatch.store.scores import Question

# A batch is what an interruption can lose.
BATCH_SECONDS = 3.0
FIRST_BATCH, LARGEST_BATCH = 4, 4_096


def score_backlog(workspace: Workspace, budget: Budget, report: Report, ready: Callable[[], object]) -> Progress:
    """`ready` is called once the models have proved usable."""
    workspace.find_models(budget)
    sheet = workspace.sheet()
    backlog, plan = sheet.backlog(), sheet.plan
    if backlog.is_empty() or budget.left <= 0:
        ready()
        return Progress(0, len(backlog), sheet.seconds_left)
    job = _Job.of(workspace, plan.for_models, plan.tone, budget, on_demand=False)
    ready()
    return job.run(backlog, budget, report)


def score_on_demand(
    workspace: Workspace, ids: pl.Series, questions: Sequence[Question], budget: Budget, report: Report
) -> pl.DataFrame:
    """Score these articles, in order, for tone and perhaps one topic. Returns `id, score, weight, answered`."""

    def known() -> pl.DataFrame:
        rows = ids.to_frame("id")
        with workspace.database.transaction() as connection:
            for name, question in zip(("score", "weight"), questions, strict=False):
                values = scores.answers(connection, question, ids).select("id", pl.col("value").alias(name))
                rows = rows.join(values, on="id", how="left", maintain_order="left")
                if is_ready_made(question.model):  # there is no more to be had
                    rows = rows.with_columns(pl.col(name).fill_null(math.nan if name == "score" else 0.0))
        return rows

    rows, answered = known(), pl.all_horizontal(pl.exclude("id").is_not_null())
    lacks = {question: column.is_null() for question, column in zip(questions, rows.drop("id"), strict=True)}
    lacks = {question: column for question, column in lacks.items() if column.any()}
    if lacks and budget.left > 0:
        backlog = pl.DataFrame([rows["id"], *lacks.values()]).filter(pl.any_horizontal(pl.exclude("id")))
        _Job.of(workspace, list(lacks), questions[0], budget, on_demand=True).run(backlog, budget, report)
        rows = known()
    return rows.with_columns(answered=answered, **({} if "weight" in rows else {"weight": pl.lit(1.0)}))


@dataclass
class _Cost:
    seconds: float = 0.0
    texts: int = 0

    @property
    def per_text(self) -> float | None:
        return self.seconds / self.texts if self.texts else None


@dataclass
class _Job:
    database: Database
    tone: Question
    scorers: Mapping[str, ToneScorer]
    on_demand: bool
    _costs: dict[Question, _Cost]

    @classmethod
    def of(
        cls, workspace: Workspace, questions: Sequence[Question], tone: Question, budget: Budget, *, on_demand: bool
    ) -> "_Job":
        costs = {question: _Cost() for question in questions}
        return cls(workspace.database, tone, workspace.scorers(questions, tone, budget), on_demand, costs)

    def run(self, backlog: pl.DataFrame, budget: Budget, report: Report) -> Progress:
        """`backlog` is `id`, then whether it lacks each question."""
        progress, size = Progress(0, len(backlog), None), FIRST_BATCH
        while progress.done < progress.total and size > 0 and budget.left > 0:
            batch = backlog.slice(progress.done, size)
            self._score(batch)
            rest = backlog.slice(progress.done + len(batch))
            progress = Progress(progress.done + len(batch), progress.total, self._seconds(rest))
            report(progress)
            # Sized by what the next articles lack, since that changes when a topic is added to a part-scored store.
            ahead = rest.head(4 * size)
            per_article = self._seconds(ahead) / max(1, len(ahead))
            affordable = int(min(BATCH_SECONDS, budget.left / 2) / max(per_article, 1e-6))
            size = min(affordable, 4 * size, LARGEST_BATCH)
        return progress

    def _seconds(self, articles: pl.DataFrame) -> float:
        timed = [cost.per_text for cost in self._costs.values()]
        untimed = max((cost for cost in timed if cost), default=0.0)
        return float(
            sum(count * (cost or untimed) for count, cost in zip(articles.drop("id").sum().row(0), timed, strict=True))
        )

    def _score(self, batch: pl.DataFrame) -> None:
        wanted = {
            question: ids
            for question, lacks in zip(self._costs, batch.drop("id"), strict=True)
            if (ids := batch["id"].filter(lacks).to_list())
        }
        with self.database.transaction() as connection:
            titles = articles.titles(connection, batch["id"].to_list())
            known = {question: scores.answers_by_title(connection, question, ids) for question, ids in wanted.items()}
        # Identical texts are scored once, in this batch or any earlier one.
        new = [
            (question, title)
            for question, ids in wanted.items()
            for title in dict.fromkeys(titles[article] for article in ids)
            if title not in known[question]
        ]
        tone = self.tone
        self._ask([pair for pair in new if pair[0] == tone], known)
        self._ask([pair for pair in new if pair[0] != tone], known)
        with self.database.transaction(write=True) as connection:
            for question, ids in wanted.items():
                values = pl.DataFrame({"id": ids, "value": [known[question][titles[article]] for article in ids]})
                scores.save(connection, question, values, self._costs[question].per_text, on_demand=self.on_demand)

    def _ask(self, pairs: list[tuple[Question, str]], known: dict[Question, dict[str, float]]) -> None:
        """Answer pairs that are all about tone, or all about topics."""
        if not pairs:
            return
        first, texts, start = pairs[0][0], [title for _, title in pairs], time.monotonic()
        scorer = self.scorers[first.model]
        if first != self.tone and isinstance(scorer, Scorer):
            values = scorer.relevance(texts, [question.prompt for question, _ in pairs])
        else:
            values = scorer.tone(texts)
        each = (time.monotonic() - start) / len(pairs)
        for (question, title), value in zip(pairs, values.tolist(), strict=True):
            known[question][title] = value
            self._costs[question].seconds += each
            self._costs[question].texts += 1
