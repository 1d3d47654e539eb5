"""How a store's outlets word the stories that they share."""

import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.core.calendar import Period
from tonewatch.core.progress import OnProgress
from tonewatch.core.text import one_spelling
from tonewatch.pipeline.index import samples
from tonewatch.pipeline.score.on_demand import score_on_demand
from tonewatch.pipeline.score.scorers import stored_scorers
from tonewatch.pipeline.stories.clustering import cluster_new
from tonewatch.pipeline.stories.listing import members
from tonewatch.scoring.backlog import below_frontier, scoring_order
from tonewatch.settings import Settings
from tonewatch.store.database import Database
from tonewatch.stories.framing import MIN_NEWSROOMS, compare_outlets, voices_of

# Where the index's sample is thin, the naive means take this many headlines from each of so many outlets.
_NAIVE_SAMPLE = 100
_NAIVE_OUTLETS = 100


def outlet_framing(
    database: Database, settings: Settings, period: Period, topic: str | None, budget: Budget, on_progress: OnProgress
) -> pl.DataFrame:
    """Under a budget, each week's stories are scored whole in a random order, and used up to the first that is not."""
    cluster_new(database, settings, period, budget.part(0.5), on_progress)
    shared = _shared_stories(database, period)
    order = scoring_order(shared.unique("story").select("story", "rank", "week"), "week").select("story")
    backlog = order.join(shared, on="story", maintain_order="left")["id"]
    answers = score_on_demand(database, settings, backlog, budget, on_progress, topic)

    rows = shared.join(answers, on="id")
    progress_by_story = rows.group_by("story").agg(pl.col("rank", "week").first(), pl.col("answered").all())
    rows = rows.join(progress_by_story.filter(below_frontier(pl.col("answered"), "week")), on="story", how="semi")
    threshold = settings.threshold if topic else 0.0
    rows = rows.filter(pl.col("weight").mean().over("story") >= threshold)
    news = _sample_of_all_news(database, settings, period, topic, budget, on_progress)
    news = news.filter(pl.col("weight") >= threshold)

    names = one_spelling(pl.concat([rows["outlet"], news["outlet"]]))
    score = pl.col("score").fill_nan(None)
    voices = voices_of(rows.with_columns(names.head(len(rows)), score))
    table = compare_outlets(voices, news.with_columns(names.tail(len(news)), score))
    return table.with_columns(exploratory=bool(topic or period.since or period.until))


def _shared_stories(database: Database, period: Period) -> pl.DataFrame:
    """The independent headlines of stories with enough newsrooms that began in the period, under the story's rank."""
    began = pl.col("published").min().over("story")
    first_rank = pl.col("rank").sort_by("id").first().over("story")
    return (
        members(database, period, MIN_NEWSROOMS)
        .with_columns(began=began, rank=first_rank, week=began.dt.truncate("1w"))
        .filter("independent", period.holds(pl.col("began")))
        .filter(pl.col("outlet").n_unique().over("story") >= MIN_NEWSROOMS)
    )


def _sample_of_all_news(
    database: Database, settings: Settings, period: Period, topic: str | None, budget: Budget, on_progress: OnProgress
) -> pl.DataFrame:
    """`outlet, score, weight` for the naive means: the index's sample or, if that is thin, some of each outlet's."""
    within = period.holds(pl.col("published"))
    sampled = [pl.DataFrame(schema={"outlet": pl.String, "score": pl.Float64, "weight": pl.Float64})]
    ranks = [pl.DataFrame(schema={"article": pl.Int64, "rank": pl.Int64, "outlet": pl.String})]
    with database.transaction() as connection:
        scorers = stored_scorers(connection, settings)
        topics = {topic: scorers.topics[topic]} if topic else samples.Selection(overall=True).topics(scorers)
        for rows in samples.read_period(connection, period, settings.method.calendar, scorers):
            rows = samples.scorable(samples.with_file_names(connection, rows))
            sample = samples.random_sample(samples.with_copies(rows, None), scorers, topics)
            sampled.append(sample.filter(within).select(sampled[0].columns))
            ranks.append(rows.filter(within).select(ranks[0].columns))

    everyone = pl.concat(ranks)
    largest = everyone["outlet"].value_counts().sort("count", "outlet", descending=True)["outlet"].head(_NAIVE_OUTLETS)
    is_chosen = pl.col("outlet").is_in(largest.implode()) & (pl.col("rank").rank().over("outlet") <= _NAIVE_SAMPLE)
    own = scoring_order(everyone.filter(is_chosen), "outlet").rename({"article": "id"})
    index_sample = pl.concat(sampled)
    if len(index_sample) >= len(own):
        return index_sample
    own = own.join(score_on_demand(database, settings, own["id"], budget, on_progress, topic), on="id")
    own_sample = own.filter(below_frontier(pl.col("answered"), "outlet")).select(index_sample.columns)
    return max(index_sample, own_sample, key=len)
