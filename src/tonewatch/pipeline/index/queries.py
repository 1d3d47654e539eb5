"""The headlines that queries match, scored on demand. Many queries share each pass over the store."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.core.calendar import Calendar
from tonewatch.core.progress import OnProgress
from tonewatch.model.adjust.sums import Sums, count_articles, sum_scores, with_keys
from tonewatch.model.method import Method
from tonewatch.pipeline.index.samples import with_copies
from tonewatch.pipeline.score.on_demand import score_on_demand
from tonewatch.scoring.backlog import below_frontier, scoring_order
from tonewatch.settings import Settings
from tonewatch.store import articles, cache, days, search
from tonewatch.store.database import Database

# The doubt goes to the match.
_LEAST_RELEVANCE = 0.25

Matches = dict[search.Query, pl.DataFrame]


class Sampled(NamedTuple):
    """What a query's series is made from."""

    sums: Sums
    rows: pl.DataFrame  # the scored sample, as `samples.sample` gives it


def matching(database: Database, query: search.Query, calendar: Calendar) -> pl.DataFrame:
    """A row per match."""
    return each_matching(database, [query], calendar)[query]


def each_matching(database: Database, queries: Sequence[search.Query], calendar: Calendar) -> Matches:
    of_titles = [query for query in queries if query.within == "title"]
    found = dict(zip(of_titles, _in_titles(database, of_titles), strict=True)) if of_titles else {}
    found |= {query: _in_texts(database, query, calendar) for query in queries if query not in found}
    return {query: with_keys(found[query], calendar) for query in queries}


def _in_titles(database: Database, queries: Sequence[search.Query]) -> list[pl.DataFrame]:
    """The full-text index catches up first, unless that would mean waiting for a writer."""
    while not _is_indexed(database):
        with database.try_write() as writer:
            if writer is None:
                break
            search.index_more(writer)
    with database.transaction() as connection:
        return search.title_matches(connection, queries)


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
    return each_scored(database, settings, {query: matches}, budget, on_progress)[query]


def each_scored(
    database: Database,
    settings: Settings,
    matches: Matches,
    budget: Budget,
    on_progress: OnProgress,
) -> Matches:
    """As `scored_matches`, with an even share of the budget for each query."""
    # Plain queries all ask the store's own question, so an article that several match is looked up once.
    by_question = defaultdict(list)
    for query in matches:
        by_question[query if query.towards or query.description else None].append(query)

    scored: Matches = {}
    for alike in by_question.values():
        share = budget.part(len(alike) / (len(matches) - len(scored)))
        rows = _stacked([matches[query] for query in alike])
        # Every query's every window gets a first article before any gets a second.
        ids = scoring_order(rows.select("id", "rank", "stratum"), "stratum")["id"].unique(maintain_order=True)
        answers = score_on_demand(database, settings, ids, share, on_progress, query=alike[0])
        fitting = _fitting(rows.join(answers, on="id", maintain_order="left"))
        by_table = fitting.partition_by("table", as_dict=True)
        scored |= {query: by_table.get((number,), fitting.clear()) for number, query in enumerate(alike)}
    return scored


def _stacked(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """One table, in which each `stratum` is one window of one of the tables."""
    numbered = pl.concat(rows.with_columns(table=number) for number, rows in enumerate(tables))
    return numbered.with_columns(stratum=pl.col("window").cast(pl.Int64) * len(tables) + pl.col("table")).rechunk()


def _fitting(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(sampled=below_frontier(pl.col("answered"), "stratum"))
    fits = pl.col("weight") >= _LEAST_RELEVANCE
    in_sample = fits.filter("sampled").mean()
    rows = rows.with_columns(fitting_share=pl.coalesce(in_sample.over("stratum"), in_sample.over("table"), 1.0))
    return rows.filter(fits.fill_null(True)).with_columns(weight=1.0)


def random_samples(scored: Matches, method: Method) -> pl.DataFrame:
    """Of `each_scored`, as `samples.sample` gives it. The queries' names, which must differ, are its topics."""
    rows = _stacked([rows.with_columns(topic=pl.lit(query.name)) for query, rows in scored.items()])
    # Copies are sought within a window, and here also within one query's matches.
    copies = with_copies(rows.with_columns(window="stratum"), method)["copy"]
    sampled = rows.with_columns(copies).filter("sampled").drop("sampled", "fitting_share", "table", "stratum")
    return sampled.rename({"id": "article"}).with_columns(shortcut_error=pl.col("by_shortcut").cast(pl.Float64))


def summed(scored: Matches, samples: pl.DataFrame, method: Method) -> dict[search.Query, Sampled]:
    """For each query, from its `random_samples`."""
    scores = sum_scores(samples, method.threshold)
    scores_by_name = scores.partition_by("topic", as_dict=True)
    rows_by_name = samples.partition_by("topic", as_dict=True)
    sampled = {}
    for query, rows in scored.items():
        sums = Sums(count_articles(likely_matches(rows)), scores_by_name.get((query.name,), scores.clear()))
        sampled[query] = Sampled(sums, rows_by_name.get((query.name,), samples.clear()))
    return sampled


def likely_matches(scored: pl.DataFrame) -> pl.DataFrame:
    """To count attention. Of a window's unread matches, as many stay as the description is expected to leave."""
    if scored["answered"].all():
        return scored
    is_unread = ~pl.col("answered")
    expected = (pl.col("fitting_share") * is_unread.sum().over("window")).round()
    return scored.filter(~is_unread | (is_unread.cum_sum().over("window", order_by="rank") <= expected))
