"""The headlines that a query matches, scored on demand."""

from datetime import datetime

import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.core.progress import Report
from tonewatch.core.text import one_spelling
from tonewatch.pipeline.score.scoring import tone_on_demand
from tonewatch.pipeline.score.workspace import Workspace
from tonewatch.scoring.backlog import below_frontier, scoring_order
from tonewatch.store import search


def matching(workspace: Workspace, query: search.Query) -> pl.DataFrame:
    """The timeline of the matches, once the full-text index has caught up."""
    while True:
        with workspace.database.transaction() as connection:
            if search.is_current(connection):
                found = search.matches(connection, query)
                return found.with_columns(one_spelling(found["outlet"]))
        with workspace.database.transaction(write=True) as connection:
            search.index_more(connection)


def scored_matches(
    workspace: Workspace, query: search.Query, as_of: datetime | None, budget: Budget, report: Report
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Every match, and as scored articles the random sample of each window's that the budget allowed."""
    found = matching(workspace, query).with_columns(workspace.settings.method.calendar.window_of(pl.col("published")))
    found = found.filter(pl.col("known") < as_of) if as_of else found
    answers = tone_on_demand(workspace, scoring_order(found)["id"], budget, report)
    rows = found.join(answers, on="id", maintain_order="left").with_columns(matches=pl.len().over("window"))
    return found, rows.filter(below_frontier(pl.col("answered"))).select(
        *("published", "known", "outlet", "score", "shortcut"),
        topic=pl.lit(query.name),
        weight="weight",
        article="id",
        scored_share=pl.len().over("window") / pl.col("matches"),
    )
