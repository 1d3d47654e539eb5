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
from tonewatch.stories.newsrooms import count_newsrooms, mark_independent, rank_stories
from tonewatch.stories.running import rank_running_stories, running_story_of

# How far a story is followed, before its first headline and after its last, unless days are named.
FOLLOWED = timedelta(7)


def last_day(database: Database) -> Period:
    """The 24 hours up to the newest headline, so that an archive has a front page too."""
    with database.transaction() as connection:
        return Period(min(articles.newest(connection), datetime.now(UTC)) - timedelta(1))


def members(database: Database, period: Period, outlets: int = 1) -> pl.DataFrame:
    with database.transaction() as connection:
        return _marked(stories.members(connection, period, outlets=outlets))


def _marked(headlines: pl.DataFrame) -> pl.DataFrame:
    return mark_independent(headlines.with_columns(one_spelling(headlines["outlet"])))


def _of_period(database: Database, period: Period) -> pl.DataFrame:
    """Copies are marked first, since a headline may repeat one of an earlier day."""
    return members(database, period).filter(period.holds(pl.col("published")))


def top_stories(
    database: Database, settings: Settings, period: Period, budget: Budget, on_progress: OnProgress, *, strands: bool
) -> pl.DataFrame:
    """By the period's own newsrooms and headlines: running stories, or each of their strands with its `running`."""
    cluster_new(database, settings, period, budget, on_progress)
    headlines = _of_period(database, period)
    if strands:
        return rank_stories(headlines).join(running_story_of(headlines), on="story", maintain_order="left")
    return rank_running_stories(headlines)


def _story(database: Database, story: int) -> pl.DataFrame:
    with database.transaction() as connection:
        headlines = stories.of_story(connection, story)
    if headlines.is_empty():
        raise InputError(f"There is no story {story}. `tonewatch stories` lists their ids.")
    return headlines


def running_story_by_day(
    database: Database, settings: Settings, story: int, period: Period, budget: Budget, on_progress: OnProgress
) -> pl.DataFrame:
    """`day`, that day's counts over all strands, and its leading strand's `story, outlet, title, url`."""
    published = _story(database, story)["published"].sort()
    since = period.since or published[0] - FOLLOWED
    until = period.until or published[-1] + FOLLOWED
    # The story's own days link it to the others, even where they are not shown.
    searched = Period(min(since, published[0]), max(until, published[-1]))
    cluster_new(database, settings, searched, budget, on_progress)

    own = _story(database, story).with_columns(pl.col("story").fill_null(pl.col("id")))
    others = _of_period(database, searched).join(own, on="id", how="anti")
    headlines = pl.concat([_marked(own), others], how="diagonal_relaxed")
    running = running_story_of(headlines)
    leader = running.filter(story=own["story"][0])["running"][0]
    followed = headlines.join(running.filter(running=leader), on="story", how="semi")
    followed = followed.filter(Period(since, until).holds(pl.col("published")))
    followed = followed.with_columns(day=settings.method.calendar.local_day(pl.col("published")))

    counts = count_newsrooms(followed.with_columns(story="day")).rename({"story": "day"})
    leading = [rank_stories(followed.clear()).with_columns(day=pl.lit(None, pl.Date))]
    for (day,), rows in followed.partition_by("day", as_dict=True).items():
        leading.append(rank_stories(rows).head(1).with_columns(day=day))
    titles = pl.concat(leading).select("day", "story", "outlet", "title", "url")
    return counts.drop("first", "last").join(titles, on="day").sort("day")


def story_headlines(
    database: Database, settings: Settings, story: int, budget: Budget, on_progress: OnProgress
) -> pl.DataFrame:
    """`story, published, outlet, title, url, score, independent`, the earliest first."""
    headlines = _story(database, story)
    tones = score_on_demand(database, settings, headlines["id"], budget, on_progress)
    scored = _marked(headlines).join(tones.select("id", pl.col("score").fill_nan(None)), on="id", how="left")
    return scored.sort("published", "id").select("story", "published", "outlet", "title", "url", "score", "independent")
