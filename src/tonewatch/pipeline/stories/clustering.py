"""Giving the store's new headlines their stories."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.core.progress import Clustered, Progress, Report
from tonewatch.pipeline.score.plan import story_model
from tonewatch.pipeline.score.workspace import Workspace
from tonewatch.scoring.questions import WORDS
from tonewatch.store import articles, stories
from tonewatch.stories.clustering import REACH_DAYS, Vectors, place

# Headlines read at a time, beside the days around them.
_CHUNK = 50_000
# A loaded model is shared, and its tokenizer cannot serve two threads.
_ONE_BATCH = threading.Lock()
_REACH, _DAY = timedelta(REACH_DAYS), timedelta(1)


def cluster_new(
    workspace: Workspace,
    budget: Budget,
    report: Report,
    since: datetime | None = None,
    until: datetime | None = None,
    *,
    rebuild: bool = False,
) -> Progress:
    """Place the period's waiting headlines, a committed day at a time. Under a budget, the newest go first."""
    name = story_model(workspace.settings)
    embed = None if name == WORDS else _Embeddings(workspace, name, budget)
    if rebuild:
        if embed:
            embed.load()  # the old stories stay if there is no model to make new ones
        with workspace.database.transaction(write=True) as connection:
            stories.forget(connection)
    with workspace.database.transaction() as connection:
        waiting = stories.waiting(connection, since, until)
    progress = Clustered(0, len(waiting), None)
    if waiting.is_empty():
        return progress
    report(progress)
    if budget.left <= 0:
        return progress
    if embed:
        embed.load()
    spent = Budget(None)
    for start, stop in _spans(waiting, newest_first=budget.limited):
        with workspace.database.transaction() as connection:
            headlines = stories.published_between(connection, start - _REACH, stop + _REACH)
        due = pl.col("published").is_between(start, stop, "left")
        for placed in place(headlines, embed, due, newest_first=budget.limited):
            with workspace.database.transaction(write=True) as connection:
                stories.assign(connection, placed)
            done = min(progress.total, progress.done + len(placed))
            progress = progress._replace(done=done, seconds_left=spent.elapsed * (progress.total / done - 1))
            report(progress)
            if budget.left <= spent.elapsed / done * len(placed):  # the next day would overrun
                return progress
    return progress


def _spans(waiting: pl.Series, *, newest_first: bool) -> Iterator[tuple[datetime, datetime]]:
    """Runs of whole days, cut at long gaps so that one stray old headline does not bring in all since."""
    day = pl.col("published")
    days = waiting.dt.truncate("1d").value_counts().sort(day)
    runs = days.group_by(
        gaps=(day.diff() > 2 * _REACH).fill_null(False).cum_sum(), chunk=pl.col("count").cum_sum() // _CHUNK
    ).agg(start=day.min(), stop=day.max() + _DAY)
    yield from runs.sort("start", descending=newest_first).select("start", "stop").rows()


@dataclass
class _Embeddings:
    """Embeds headlines, and stores the vectors of the newest days, so that a poll embeds only what it brought."""

    workspace: Workspace
    name: str
    budget: Budget
    revision: str = field(init=False)

    def load(self) -> None:
        from tonewatch.scoring.embedder import load_embedder

        files, settings = self.workspace.files(self.name, self.budget), self.workspace.settings
        self.embedder, self.revision = load_embedder(files, settings.device, settings.precision), files.revision
        self.workspace.pin(self.name)
        with self.workspace.database.transaction() as connection:
            self.kept_since = articles.newest(connection) - _REACH - 2 * _DAY

    def __call__(self, headlines: pl.DataFrame) -> Vectors:
        recent = pl.col("published") >= self.kept_since
        with self.workspace.database.transaction() as connection:
            known = stories.known_vectors(connection, self.revision, headlines.filter(recent)["id"])
        rows = headlines.join(known, on="id", how="left", maintain_order="left")
        missing, width = rows["vector"].is_null().to_numpy(), self.embedder.width
        # Rounded as stored, so that a story does not depend on whether its vectors were at hand.
        vectors = np.empty((len(rows), width), "<f2")
        with _ONE_BATCH:
            vectors[missing] = self.embedder.embed(rows["title"].filter(missing).to_list())
        vectors[~missing] = np.frombuffer(b"".join(rows["vector"].drop_nulls()), "<f2").reshape(-1, width)
        if len(kept := np.flatnonzero(missing & rows.select(recent).to_series().to_numpy())):
            fresh = pl.DataFrame({"id": rows["id"].gather(kept), "vector": [vectors[row].tobytes() for row in kept]})
            with self.workspace.database.transaction(write=True) as connection:
                stories.keep_vectors(connection, self.revision, fresh, self.kept_since)
        return vectors.astype(np.float32)
