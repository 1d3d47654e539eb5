"""A store's stories, and the headlines of one."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.core.calendar import Day, Period
from tonewatch.core.errors import InputError
from tonewatch.core.progress import OnProgress
from tonewatch.core.text import one_spelling
from tonewatch.pipeline.score.on_demand import score_on_demand
from tonewatch.pipeline.stories.clustering import cluster_new
from tonewatch.settings import Settings
from tonewatch.store import articles, stories
from tonewatch.store.database import Database
from tonewatch.stories.newsrooms import mark_independent, rank_stories
from tonewatch.stories.running import rank_running_stories, running_story_of

if TYPE_CHECKING:
    from tonewatch.model.fit import Fit

HEADLINE_COLUMNS = ("story", "published", "outlet", "title", "url", "score", "independent")
_AROUND = timedelta(1)


def last_day(database: Database) -> Period:
    """The 24 hours up to the newest headline, so that an archive has a front page too."""
    with database.transaction() as connection:
        return Period(min(articles.newest(connection), datetime.now(UTC)) - timedelta(1))


def members(database: Database, period: Period, outlets: int = 1) -> pl.DataFrame:
    with database.transaction() as connection:
        return marked(stories.members(connection, period, outlets=outlets))


def marked(headlines: pl.DataFrame) -> pl.DataFrame:
    return mark_independent(headlines.with_columns(one_spelling(headlines["outlet"])))


def of_period(database: Database, period: Period) -> pl.DataFrame:
    """Copies are marked first, since a headline may repeat one of an earlier day."""
    return members(database, period).filter(period.holds(pl.col("published")))


def top_stories(
    database: Database, settings: Settings, period: Period, budget: Budget, on_progress: OnProgress, *, strands: bool
) -> pl.DataFrame:
    """By the period's own newsrooms and headlines: running stories, or each of their strands with its `running`."""
    cluster_new(database, settings, period, budget, on_progress)
    headlines = of_period(database, period)
    if strands:
        return rank_stories(headlines).join(running_story_of(headlines), on="story", maintain_order="left")
    return rank_running_stories(headlines)


def stored_story(database: Database, story: int) -> pl.DataFrame:
    with database.transaction() as connection:
        headlines = stories.of_story(connection, story)
    if headlines.is_empty():
        raise InputError(f"There is no story {story}. `tonewatch stories` lists their ids.")
    return headlines


def story_headlines(
    database: Database, settings: Settings, story: int, budget: Budget, on_progress: OnProgress
) -> pl.DataFrame:
    """`story, published, outlet, title, url, score, independent`, the earliest first."""
    published = stored_story(database, story)["published"].sort()
    around = Period(published[0] - _AROUND, published[-1] + _AROUND)  # waiting headlines there may belong to it
    cluster_new(database, settings, around, budget.part(0.5), on_progress)
    headlines = with_tone(database, settings, marked(stored_story(database, story)), budget, on_progress)
    return headlines.sort("published", "id").select(HEADLINE_COLUMNS)


def with_tone(
    database: Database, settings: Settings, headlines: pl.DataFrame, budget: Budget, on_progress: OnProgress
) -> pl.DataFrame:
    """Adds `score`. What a budget allows is a random sample."""
    tones = score_on_demand(database, settings, headlines["id"].sort().shuffle(seed=0), budget, on_progress)
    return headlines.join(tones.select("id", pl.col("score").fill_nan(None)), on="id", how="left")


def newest_headlines(database: Database, count: int) -> pl.DataFrame:
    """`id, published, outlet, title, url`, from the last day that has news."""
    period = last_day(database)
    with database.transaction() as connection:
        rows = articles.details(connection, period)
    return rows.sort("published", "id", descending=True).head(count).select("id", "published", "outlet", "title", "url")


def counted_headlines(database: Database, fit: "Fit", topic: str, day: Day | None) -> pl.DataFrame:
    """`id, published, outlet, title, url, score, estimated` of those behind one window's reading, the newest first.

    Those that only the quick reader has read come last, and have no score.
    """
    windows = fit.readings.windows["window"]
    position = fit.readings.position(day or fit.windows[-1])
    since, until = windows.slice(max(0, position - 1), 2)  # the first window is only ever the earlier of two
    parts = fit.explain(topic, "article", since, until).filter(earlier=int(position == 0))
    with database.transaction() as connection:
        rows = articles.details(connection, Period(), parts["article"])
    is_estimated = pl.col("estimated") > 0 if "estimated" in parts else pl.lit(False)
    rows = rows.join(parts.select(id="article", score="tone", estimated=is_estimated), on="id")
    ordered = rows.sort(~pl.col("estimated"), "published", "id", descending=True)
    return ordered.select("id", "published", "outlet", "title", "url", "score", "estimated")
