"""A store's stories, and the headlines of one."""

from datetime import UTC, datetime, timedelta

import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.core.calendar import Period
from tonewatch.core.errors import InputError
from tonewatch.core.progress import OnProgress
from tonewatch.core.text import one_spelling
from tonewatch.pipeline.score.on_demand import score_on_demand
from tonewatch.pipeline.stories.clustering import cluster_new
from tonewatch.settings import Settings
from tonewatch.store import articles, stories
from tonewatch.store.database import Database
from tonewatch.stories.newsrooms import mark_independent, rank_stories


def last_day(database: Database) -> Period:
    """The 24 hours up to the newest headline, so that an archive has a front page too."""
    with database.transaction() as connection:
        return Period(min(articles.newest(connection), datetime.now(UTC)) - timedelta(1))


def members(database: Database, period: Period, outlets: int = 1) -> pl.DataFrame:
    with database.transaction() as connection:
        return _marked(stories.members(connection, period, outlets=outlets))


def _marked(headlines: pl.DataFrame) -> pl.DataFrame:
    return mark_independent(headlines.with_columns(one_spelling(headlines["outlet"])))


def top_stories(
    database: Database, settings: Settings, period: Period, budget: Budget, on_progress: OnProgress
) -> pl.DataFrame:
    cluster_new(database, settings, period, budget, on_progress)
    return rank_stories(members(database, period))


def story_headlines(
    database: Database, settings: Settings, story: int, budget: Budget, on_progress: OnProgress
) -> pl.DataFrame:
    """`story, published, outlet, title, url, score, independent`, the earliest first."""
    with database.transaction() as connection:
        headlines = stories.of_story(connection, story)
    if headlines.is_empty():
        raise InputError(f"There is no story {story}. `tonewatch stories` lists their ids.")
    tones = score_on_demand(database, settings, headlines["id"], budget, on_progress)
    scored = _marked(headlines).join(tones.select("id", pl.col("score").fill_nan(None)), on="id", how="left")
    return scored.sort("published", "id").select("story", "published", "outlet", "title", "url", "score", "independent")
