"""The real headlines behind a move."""

from dataclasses import replace

import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.core.progress import Report
from tonewatch.model.fit import Fit, Window
from tonewatch.pipeline.score.workspace import Workspace
from tonewatch.pipeline.stories.clustering import cluster_new
from tonewatch.store import articles


def explained(
    workspace: Workspace, fit: Fit, topic: str, by: str, ends: tuple[Window | None, Window | None], budget: Budget,
    report: Report,
) -> pl.DataFrame:  # fmt: skip
    if by == "story" and (rows := fit.readings.articles) is not None and "article" in rows:
        windows, calendar = fit.readings.windows["window"].gather([*fit.positions(*ends)]), fit.method.calendar
        for window, share in zip(windows.reverse(), (0.5, 1.0), strict=True):
            cluster_new(workspace, budget.part(share), report, calendar.start_of(window), calendar.end_of(window))
        # Stories may have been made since the fit.
        rows = rows.filter(pl.col("window").is_in(windows.implode())).drop("story", strict=False)
        with workspace.database.transaction() as connection:
            stories = articles.labels(connection, rows["article"]).select("article", "story")
        readings = replace(fit.readings, articles=rows.join(stories, on="article", maintain_order="left"))
        fit = replace(fit, readings=readings)
    parts = fit.explain(topic, by, *ends)
    return parts if by == "outlet" else with_headlines(workspace, parts)


def with_headlines(workspace: Workspace, parts: pl.DataFrame) -> pl.DataFrame:
    """Beside each `story` or `article`, its first headline and link."""
    key = "story" if "story" in parts else "article"
    with workspace.database.transaction() as connection:
        details = articles.details(connection, parts[key]).select(pl.col("id").alias(key), "outlet", "title", "url")
    return parts.join(details, on=key, how="left", maintain_order="left")
