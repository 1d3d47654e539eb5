"""Sorting by the number and reading the headlines: what do the scores mean?"""

from dataclasses import dataclass
from typing import Any

import polars as pl
from sqlalchemy import Connection

from tonewatch.core.calendar import Period
from tonewatch.core.errors import NotEnoughDataError
from tonewatch.pipeline.index import samples
from tonewatch.pipeline.index.both_readers import has_estimates
from tonewatch.pipeline.index.indexer import Indexer
from tonewatch.pipeline.index.readers import READERS, readers_table
from tonewatch.pipeline.index.stored_sums import stored_sums
from tonewatch.pipeline.index.views import View
from tonewatch.pipeline.score.agreement import shortcut_table
from tonewatch.pipeline.score.labelled import agreement_with_labels
from tonewatch.pipeline.score.scorers import Scorers, stored_scorers
from tonewatch.scoring.questions import Question
from tonewatch.settings import Settings
from tonewatch.store import articles, quick
from tonewatch.store.database import Database
from tonewatch.store.search import Query
from tonewatch.tables.inputs import ALL

# Each end of a scale: its column, and whether the highest values come first.
_ENDS = {
    "warmest": ("score", True),
    "coldest": ("score", False),
    "most relevant": ("relevance", True),
    "least relevant": ("relevance", False),
}
_EXTREMES: dict[str, Any] = {
    "topic": pl.String,
    "end": pl.String,
    "score": pl.Float64,
    "relevance": pl.Float64,
    "published": pl.Datetime("us", "UTC"),
    "outlet": pl.String,
    "title": pl.String,
    "url": pl.String,
}
_SHARES = {"topic": pl.String, "articles": pl.Int64, "mean_tone": pl.Float64, "unmatched_share": pl.Float64}


@dataclass(frozen=True)
class Audit:
    """`shares` and `extremes` describe the articles that the full model has scored for the index."""

    shares: pl.DataFrame  # topic, articles, mean_tone, unmatched_share; `all` comes first
    no_topic_share: float | None
    extremes: pl.DataFrame  # topic, end, score, relevance, published, outlet, title, url, words
    agreement: dict[str, Any] | None
    foreign_share: float | None  # of all articles, those that are not in the scorer's language
    shortcuts: pl.DataFrame  # shortcut, topic, on, checks, rms_error, error_in_band
    readers: pl.DataFrame  # topic, articles, full_model, quick_reader, tone_agreement, relevance_agreement


def audit(database: Database, settings: Settings, top: int, labels: Any = None) -> Audit:
    agreement = None if labels is None else agreement_with_labels(database, settings, labels)
    tallies = []
    candidates = []
    counts = dict.fromkeys(("all", "foreign", "with_every_topic", "without_topic"), 0)
    with database.transaction() as connection:
        scorers = stored_scorers(connection, settings)
        topics: dict[str, Question | None] = {ALL: None, **scorers.topics}
        for rows in samples.read_period(connection, Period(), settings.method.calendar, scorers):
            scorable = samples.with_copies(samples.scorable(rows), None)
            sample = samples.random_sample(scorable, scorers, topics)
            # Shares need a plain random sample, but the ends of a scale are best sought among all that was scored.
            scored = sample
            if has_estimates(scorable, scorers, topics.values()):
                scored = samples.sample(scorable, scorers, topics).remove("estimated").select(sample.columns)
            if len(relevant := _relevant(scored, settings.threshold)):
                tallies.append(_tally(_relevant(sample, settings.threshold)))
                candidates.append(_extremes(relevant, top).drop("end").unique(["topic", "article"]))
            best = _best_relevances(sample, len(scorers.topics))
            counts["all"] += len(rows)
            counts["foreign"] += int(rows["foreign"].sum())
            counts["with_every_topic"] += len(best)
            counts["without_topic"] += int((best < settings.threshold).sum())
        if not tallies and agreement is None:
            raise NotEnoughDataError("No article has been scored yet. Run `tonewatch score`.")

        in_order = pl.col("topic").cast(pl.Enum(list(topics)))
        shares = pl.DataFrame(schema=_SHARES)
        extremes = pl.DataFrame(schema=_EXTREMES)
        if tallies:
            shares = _shares(pl.concat(tallies)).sort(in_order)
            ends = _extremes(pl.concat(candidates), top).sort(in_order, maintain_order=True)
            extremes = _with_links(connection, ends)
        shortcuts = shortcut_table(connection, scorers)

    return Audit(
        shares=shares,
        no_topic_share=counts["without_topic"] / counts["with_every_topic"] if counts["with_every_topic"] else None,
        extremes=_with_words(extremes, scorers),
        agreement=agreement,
        foreign_share=counts["foreign"] / counts["all"] if scorers.language and counts["all"] else None,
        shortcuts=shortcuts,
        readers=_readers(database, settings, scorers),
    )


def _relevant(rows: pl.DataFrame, threshold: float) -> pl.DataFrame:
    relevant = rows.filter(pl.col("weight") >= threshold).rename({"weight": "relevance"})
    return relevant.with_columns(pl.col("score").fill_nan(None))


def _readers(database: Database, settings: Settings, scorers: Scorers) -> pl.DataFrame:
    with database.transaction() as connection:
        if not quick.is_taught(connection):
            return pl.DataFrame(schema=READERS)
    (sums,) = stored_sums(database, settings.method, scorers, [samples.Selection()]).values()
    with database.transaction() as connection:
        return readers_table(connection, scorers, sums)


def audit_query(indexer: Indexer, query: Query, top: int) -> Audit:
    view = View(query=query)
    sample = indexer.material(view).matches
    if sample is None or sample.is_empty():
        raise NotEnoughDataError(f"No match of {query.name!r} has been scored yet. Allow a longer --budget.")
    relevant = sample.with_columns(pl.col("score").fill_nan(None), relevance="weight")
    ends = _extremes(relevant, top).filter(~pl.col("end").str.contains("relevant"))
    with indexer.database.transaction() as connection:
        extremes = _with_words(_with_links(connection, ends), indexer.scorers)
        shortcuts = shortcut_table(connection, indexer.scorers)
    return Audit(_shares(_tally(relevant)), None, extremes, None, None, shortcuts, pl.DataFrame(schema=READERS))


def _with_links(connection: Connection, ends: pl.DataFrame) -> pl.DataFrame:
    links = articles.details(connection, Period(), ends["article"]).select("outlet", "url", article="id")
    return ends.drop("outlet").join(links, on="article", maintain_order="left").select(*_EXTREMES)


def _with_words(extremes: pl.DataFrame, scorers: Scorers) -> pl.DataFrame:
    reasons = scorers.tone_scorer.reasons(extremes["title"].fill_null("").to_list())
    return extremes.with_columns(words=pl.Series(reasons, dtype=pl.String))


def _tally(relevant: pl.DataFrame) -> pl.DataFrame:
    score = pl.col("score")
    relevance = pl.col("relevance")
    return relevant.group_by("topic").agg(
        articles=pl.len().cast(pl.Int64),
        unmatched=score.null_count(),
        total=(score * relevance).sum(),
        mass=relevance.filter(score.is_not_null()).sum(),
    )


def _shares(tallies: pl.DataFrame) -> pl.DataFrame:
    summed = tallies.group_by("topic").sum()
    mean_tone = (pl.col("total") / pl.col("mass")).fill_nan(None)
    return summed.select(
        "topic", "articles", mean_tone=mean_tone, unmatched_share=pl.col("unmatched") / pl.col("articles")
    )


def _best_relevances(sample: pl.DataFrame, topics: int) -> pl.Series:
    """For each article that is in every topic's sample."""
    by_article = sample.filter(pl.col("topic") != ALL).group_by("article").agg(pl.len(), pl.col("weight").max())
    return by_article.filter(len=topics)["weight"]


def _extremes(relevant: pl.DataFrame, top: int) -> pl.DataFrame:
    """A headline that ran many times stands once."""
    ends = []
    for end, (column, highest_first) in _ENDS.items():
        rows = relevant.drop_nulls(column)
        if column == "relevance":
            rows = rows.filter(pl.col("topic") != ALL)
        ordered = rows.sort(column, "published", "article", descending=[highest_first, False, False])
        near = ordered.group_by("topic", maintain_order=True).head(20 * top)
        distinct = near.unique(["topic", "title"], keep="first", maintain_order=True)
        ends.append(distinct.group_by("topic", maintain_order=True).head(top).with_columns(end=pl.lit(end)))
    return pl.concat(ends)
