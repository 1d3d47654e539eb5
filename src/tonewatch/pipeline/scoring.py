"""Working through the backlog, one committed batch at a time."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from tonewatch.budget import Budget
from tonewatch.pipeline.sheet import Sheet
from tonewatch.scoring.scorer import Scorer
from tonewatch.store import articles, scores
from tonewatch.store.database import Database
from tonewatch.store.scores import Question

# A batch is what an interruption can lose.
BATCH_SECONDS = 3.0
FIRST_BATCH, LARGEST_BATCH = 4, 4_096


class Progress(NamedTuple):
    """Articles finished in this call, out of the backlog that it found."""

    done: int
    total: int
    seconds_left: float | None  # for the whole backlog, whatever the budget


@dataclass
class _Cost:
    seconds: float = 0.0
    texts: int = 0

    @property
    def per_text(self) -> float | None:
        return self.seconds / self.texts if self.texts else None


@dataclass
class ScoringJob:
    database: Database
    sheet: Sheet
    scorers: Mapping[str, Scorer]
    _costs: dict[Question, _Cost] = field(default_factory=dict)

    def run(self, backlog: pl.DataFrame, budget: Budget, report: Callable[[Progress], object]) -> Progress:
        progress, size = Progress(0, len(backlog), None), FIRST_BATCH
        self._costs = {question: _Cost() for question in self.sheet.plan.for_models}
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
        tone = self.sheet.plan.tone
        self._ask([pair for pair in new if pair[0] == tone], known)
        self._ask([pair for pair in new if pair[0] != tone], known)
        with self.database.transaction(write=True) as connection:
            for question, ids in wanted.items():
                values = pl.DataFrame({"id": ids, "value": [known[question][titles[article]] for article in ids]})
                scores.save(connection, question, values, self._costs[question].per_text)

    def _ask(self, pairs: list[tuple[Question, str]], known: dict[Question, dict[str, float]]) -> None:
        """Answer pairs that are all about tone, or all about topics."""
        if not pairs:
            return
        first, texts, start = pairs[0][0], [title for _, title in pairs], time.monotonic()
        scorer = self.scorers[first.model]
        if first == self.sheet.plan.tone:
            values = scorer.tone(texts)
        else:
            values = scorer.relevance(texts, [question.prompt for question, _ in pairs])
        each = (time.monotonic() - start) / len(pairs)
        for (question, title), value in zip(pairs, values.tolist(), strict=True):
            known[question][title] = value
            self._costs[question].seconds += each
            self._costs[question].texts += 1
