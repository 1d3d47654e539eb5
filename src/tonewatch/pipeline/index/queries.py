"""The headlines that a query matches, scored on demand."""

import json

import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.core.calendar import Calendar
from tonewatch.core.progress import OnProgress
from tonewatch.model.adjust.sums import with_keys
from tonewatch.model.method import Method
from tonewatch.pipeline.index.samples import with_copies
from tonewatch.pipeline.score.on_demand import score_on_demand
from tonewatch.scoring.backlog import below_frontier, scoring_order
from tonewatch.settings import Settings
from tonewatch.store import articles, cache, days, search
from tonewatch.store.database import Database

# The doubt goes to the match.
_LEAST_RELEVANCE = 0.25


def matching(database: Database, query: search.Query, calendar: Calendar) -> pl.DataFrame:
    """A row per match."""
    found = _in_titles(database, query) if query.within == "title" else _in_texts(database, query, calendar)
    return with_keys(found, calendar)


def _in_titles(database: Database, query: search.Query) -> pl.DataFrame:
    """The full-text index catches up first, unless that would mean waiting for a writer."""
    while not _is_indexed(database):
        with database.try_write() as writer:
            if writer is None:
                break
            search.index_more(writer)
    with database.transaction() as connection:
        return search.title_matches(connection, query)


def _in_texts(database: Database, query: search.Query, calendar: Calendar) -> pl.DataFrame:
    """Each window's matches are kept, so that only the windows that have changed are searched again."""
    key = cache.key_for("matches", query.terms, query.exclude, query.within, calendar)
    with database.transaction() as connection:
        stamps = days.window_versions(connection, calendar)
        kept = cache.current(connection, key, stamps)
        fresh = {
            window: json.dumps(search.text_matches(connection, query, calendar.span(window, window)).to_list()).encode()
            for window in stamps
            if window not in kept
        }
        ids = [article for listed in (kept | fresh).values() for article in json.loads(listed)]
        found = articles.by_id(connection, pl.Series(ids, dtype=pl.Int64))
    cache.save_if_free(database, key, stamps, fresh)
    return found


def _is_indexed(database: Database) -> bool:
    with database.transaction() as connection:
        return search.is_current(connection)


def scored_matches(
    database: Database,
    settings: Settings,
    query: search.Query,
    matches: pl.DataFrame,
    budget: Budget,
    on_progress: OnProgress,
) -> pl.DataFrame:
    """Adds the answers that the budget allows, and drops the matches that the query's description rules out."""
    answers = score_on_demand(database, settings, scoring_order(matches)["id"], budget, on_progress, query=query)
    rows = matches.join(answers, on="id", maintain_order="left").with_columns(
        sampled=below_frontier(pl.col("answered"))
    )
    fits = pl.col("weight") >= _LEAST_RELEVANCE
    in_sample = fits.filter("sampled").mean()
    rows = rows.with_columns(fitting_share=pl.coalesce(in_sample.over("window"), in_sample, 1.0))
    return rows.filter(fits.fill_null(True)).with_columns(weight=1.0)


def random_sample(scored: pl.DataFrame, name: str, method: Method) -> pl.DataFrame:
    """Of `scored_matches`, as `samples.sample` gives it."""
    sampled = with_copies(scored, method).filter("sampled").drop("sampled", "fitting_share").rename({"id": "article"})
    return sampled.with_columns(topic=pl.lit(name), shortcut_error=pl.col("by_shortcut").cast(pl.Float64))


def likely_matches(scored: pl.DataFrame) -> pl.DataFrame:
    """To count attention. Of a window's unread matches, as many stay as the description is expected to leave."""
    is_unread = ~pl.col("answered")
    expected = (pl.col("fitting_share") * is_unread.sum().over("window")).round()
    return scored.filter(~is_unread | (is_unread.cum_sum().over("window", order_by="rank") <= expected))
