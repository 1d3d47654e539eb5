"""A running story across the days: its headlines, its tone and its share of the news."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Self

import polars as pl
from scipy.special import stdtrit

from tonewatch.core.budget import Budget
from tonewatch.core.calendar import Calendar, Period
from tonewatch.core.progress import OnProgress
from tonewatch.pipeline.stories.clustering import cluster_new
from tonewatch.pipeline.stories.listing import marked, of_period, stored_story, with_tone
from tonewatch.settings import Settings
from tonewatch.store import articles
from tonewatch.store.database import Database
from tonewatch.stories.newsrooms import count_newsrooms, rank_stories
from tonewatch.stories.running import running_story_of

# How far a story is followed, before its first headline and after its last, unless days are named.
FOLLOWED = timedelta(7)
# Fewer headlines say next to nothing about their own spread.
_FEWEST_FOR_A_BAND = 3


@dataclass(frozen=True)
class RunningStory:
    headlines: pl.DataFrame  # of all its strands, each with its local `day`
    all_news: pl.Series  # when each article of the period was published

    def scored(self, database: Database, settings: Settings, budget: Budget, on_progress: OnProgress) -> Self:
        return replace(self, headlines=with_tone(database, settings, self.headlines, budget, on_progress))

    def days(self) -> pl.DataFrame:
        """`day`, that day's counts over all strands, and its leading strand's `story, outlet, title, url`."""
        counts = count_newsrooms(self.headlines.with_columns(story="day")).rename({"story": "day"})
        leading = [rank_stories(self.headlines.clear()).with_columns(day=pl.lit(None, pl.Date))]
        for (day,), rows in self.headlines.partition_by("day", as_dict=True).items():
            leading.append(rank_stories(rows).head(1).with_columns(day=day))
        titles = pl.concat(leading).select("day", "story", "outlet", "title", "url")
        return counts.drop("first", "last").join(titles, on="day").sort("day")

    def series(self, calendar: Calendar) -> pl.DataFrame:
        """`window, headlines, attention, scored, tone, lower, upper`, neither smoothed nor adjusted for outlets.

        `tone` is the mean of the independent headlines, with a 90% interval. `attention` is a share of all articles.
        """
        window = calendar.window_of(pl.col("published"))
        score = pl.col("score").filter("independent")
        own = self.headlines.group_by(window).agg(
            headlines=pl.len(), scored=score.count(), tone=score.mean(), spread=score.std()
        )
        everything = self.all_news.to_frame().group_by(window).len("articles")
        rows = everything.join(own, on="window", how="left").with_columns(pl.col("headlines", "scored").fill_null(0))
        quantile = pl.Series(stdtrit(rows["scored"].clip(2).to_numpy() - 1, 0.95))
        error = pl.col("spread") / pl.col("scored").sqrt()
        reach = pl.when(pl.col("scored") >= _FEWEST_FOR_A_BAND).then(quantile * error)
        return rows.select(
            "window",
            "headlines",
            (pl.col("headlines") / pl.col("articles")).alias("attention"),
            "scored",
            "tone",
            lower=pl.col("tone") - reach,
            upper=pl.col("tone") + reach,
        ).sort("window")


def in_whole_windows(database: Database, calendar: Calendar, story: int, period: Period) -> Period:
    """The period that is followed, widened so that a share of the news is never that of part of a window."""
    since, until = _followed(stored_story(database, story)["published"].sort(), period)
    return calendar.span(calendar.window_holding(since), calendar.window_holding(until - timedelta(seconds=1)))


def _followed(published: pl.Series, period: Period) -> tuple[datetime, datetime]:
    return period.since or published[0] - FOLLOWED, period.until or published[-1] + FOLLOWED


def running_story(
    database: Database, settings: Settings, story: int, period: Period, budget: Budget, on_progress: OnProgress
) -> RunningStory:
    published = stored_story(database, story)["published"].sort()
    since, until = _followed(published, period)
    shown = Period(since, until)
    # The story's own days link it to the others, even where they are not shown.
    searched = Period(min(since, published[0]), max(until, published[-1]))
    cluster_new(database, settings, searched, budget, on_progress)

    own = stored_story(database, story).with_columns(pl.col("story").fill_null(pl.col("id")))
    others = of_period(database, searched).join(own, on="id", how="anti")
    headlines = pl.concat([marked(own), others], how="diagonal_relaxed")
    running = running_story_of(headlines)
    leader = running.filter(story=own["story"][0])["running"][0]
    followed = headlines.join(running.filter(running=leader), on="story", how="semi")
    followed = followed.filter(shown.holds(pl.col("published")))
    with database.transaction() as connection:
        all_news = articles.in_period(connection, shown)["published"]
    return RunningStory(followed.with_columns(day=settings.method.calendar.local_day(pl.col("published"))), all_news)
