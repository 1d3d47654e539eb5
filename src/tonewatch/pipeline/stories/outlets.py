"""The store's stories, and how its outlets word them."""

from datetime import UTC, datetime, timedelta

import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.core.calendar import Period
from tonewatch.core.errors import InputError
from tonewatch.core.progress import Report
from tonewatch.core.text import one_spelling
from tonewatch.pipeline.score.scoring import score_on_demand, tone_on_demand
from tonewatch.pipeline.score.workspace import Workspace
from tonewatch.pipeline.stories.clustering import cluster_new
from tonewatch.scoring.backlog import below_frontier, scoring_order
from tonewatch.store import articles, stories
from tonewatch.stories.framing import MIN_NEWSROOMS, compare_outlets, voices_of
from tonewatch.stories.newsrooms import mark_independent, rank_stories

_NAIVE_SAMPLE, _NAIVE_OUTLETS = 100, 100


def last_day(workspace: Workspace) -> Period:
    """The 24 hours up to the newest headline, so that an archive has a front page too."""
    with workspace.database.transaction() as connection:
        return Period(min(articles.newest(connection), datetime.now(UTC)) - timedelta(1))


def _members(workspace: Workspace, period: Period, outlets: int = 1) -> pl.DataFrame:
    with workspace.database.transaction() as connection:
        headlines = stories.members(connection, *period, outlets=outlets)
    return _marked(headlines)


def _marked(headlines: pl.DataFrame) -> pl.DataFrame:
    return mark_independent(headlines.with_columns(one_spelling(headlines["outlet"])))


def top_stories(workspace: Workspace, period: Period, budget: Budget, report: Report) -> pl.DataFrame:
    cluster_new(workspace, budget, report, *period)
    return rank_stories(_members(workspace, period))


def story_headlines(workspace: Workspace, story: int, budget: Budget, report: Report) -> pl.DataFrame:
    """`story, published, outlet, title, url, score, independent`, the earliest first."""
    with workspace.database.transaction() as connection:
        headlines = stories.of_story(connection, story)
    if headlines.is_empty():
        raise InputError(f"There is no story {story}. `tonewatch stories` lists their ids.")
    tones = tone_on_demand(workspace, headlines["id"], budget, report)
    scored = _marked(headlines).join(tones.select("id", pl.col("score").fill_nan(None)), on="id", how="left")
    return scored.sort("published", "id").select("story", "published", "outlet", "title", "url", "score", "independent")


def outlet_framing(
    workspace: Workspace, period: Period, topic: str | None, budget: Budget, report: Report
) -> pl.DataFrame:
    """Under a budget, each week's stories are scored whole in a random order, and used up to the first that is not."""
    cluster_new(workspace, budget.part(0.5), report, *period)
    if budget.left > 0:
        workspace.find_models(budget)
    with workspace.database.transaction() as connection:
        plan = workspace.plan(connection)
    if topic and topic not in plan.topics:
        raise InputError(f"There is no topic {topic!r}. The store has {', '.join(plan.topics) or 'none'}.")
    questions = [plan.tone, *([plan.topics[topic]] if topic else [])]
    shared = _shared_stories(workspace, period)
    order = scoring_order(shared.unique("story").select("story", "rank", "window")).select("story")
    backlog = order.join(shared, on="story", maintain_order="left")["id"]
    answers = score_on_demand(workspace, backlog, questions, budget, report)

    rows = shared.join(answers, on="id").filter(below_frontier(pl.col("answered").all().over("story")))
    threshold = workspace.settings.threshold if topic else 0.0
    rows = rows.filter(pl.col("weight").mean().over("story") >= threshold)
    sample = _all_coverage(workspace, period, topic, budget, report).filter(pl.col("weight") >= threshold)
    spelled = one_spelling(pl.concat([rows["outlet"], sample["outlet"]]))
    voices, coverage = (
        frame.with_columns(names, pl.col("score").fill_nan(None))
        for frame, names in ((rows, spelled.head(len(rows))), (sample, spelled.tail(len(sample))))
    )
    table = compare_outlets(voices_of(voices), coverage)
    return table.with_columns(exploratory=bool(topic or period.since or period.until))


def _all_coverage(
    workspace: Workspace, period: Period, topic: str | None, budget: Budget, report: Report
) -> pl.DataFrame:
    """For the naive means, a random sample of all the news: the index's or, if that is thin, some of each outlet's."""
    sheet, within = workspace.sheet(), period.holds(pl.col("published"))
    sample, known = sheet.sample(topic).filter(within), sheet.scorable.filter(within).with_columns(window="outlet")
    largest = pl.col("outlet").is_in(known["outlet"].value_counts(sort=True)["outlet"].head(_NAIVE_OUTLETS).implode())
    own = scoring_order(known.filter(largest, pl.col("rank").rank().over("outlet") <= _NAIVE_SAMPLE))
    if len(sample) < len(own):
        questions = [sheet.plan.tone, *([sheet.plan.topics[topic]] if topic else [])]
        own = own.join(score_on_demand(workspace, own["id"], questions, budget, report), on="id")
        sample = max(sample, own.filter(below_frontier(pl.col("answered"))), key=len)
    return sample.select("outlet", "score", "weight")


def _shared_stories(workspace: Workspace, period: Period) -> pl.DataFrame:
    """The independent headlines of stories with enough newsrooms that began in the period, under the story's rank."""
    began, first = pl.col("published").min().over("story"), pl.col("rank").sort_by("id").first().over("story")
    return (
        _members(workspace, period, MIN_NEWSROOMS)
        .with_columns(began=began, rank=first, window=began.dt.truncate("1w"))
        .filter("independent", period.holds(pl.col("began")))
        .filter(pl.col("outlet").n_unique().over("story") >= MIN_NEWSROOMS)
    )
