"""The store's articles and scores as whole tables."""

import warnings

import polars as pl

from tonewatch.core.calendar import Period, parse_day
from tonewatch.core.errors import NotEnoughDataError, TonewatchWarning
from tonewatch.pipeline.index import samples
from tonewatch.pipeline.index.indexer import Indexer
from tonewatch.pipeline.index.views import View
from tonewatch.pipeline.score.scorers import Scorers, stored_scorers
from tonewatch.settings import Settings
from tonewatch.store import articles, scores
from tonewatch.store.database import Database
from tonewatch.store.search import Query

_SCORE = pl.col("score").fill_nan(None)
_ONLY_SAMPLE = (
    "The quick reader's estimates are no scores, so this table holds only the full model's plain random sample. "
    "`smooth` makes a series with wider bands from it; `export series` has the index itself."
)


def _matched(scorers: Scorers) -> dict[str, pl.Expr]:
    """A word list's empty score may mean that no word matched."""
    return {"matched": pl.col("score").is_not_nan()} if scorers.tone_scorer.abstains else {}


def articles_table(
    database: Database, settings: Settings, period: Period, wanted: pl.Series | None = None, query: Query | None = None
) -> pl.DataFrame:
    with database.transaction() as connection:
        scorers = stored_scorers(connection, settings, query)
        details = articles.details(connection, period, wanted)
        tones = scores.answers(connection, scorers.tone, details["id"], scores.Standard()).rename({"value": "score"})
    rows = details.join(tones, on="id", how="left", maintain_order="left")
    columns = "id", "published", "outlet", "title", "url", _SCORE, "story", "first_seen", "forwarded"
    return rows.select(*columns, **_matched(scorers))


def scores_table(indexer: Indexer, view: View) -> pl.DataFrame:
    """The rows that a series is made from, with all that `smooth` needs to make it again."""
    evidence, rows = indexer.material(view)
    period = indexer.method.calendar.period(view.since, view.until)
    sums = evidence.sums
    sampled = sums.scores.group_by("window", "topic").agg(pl.col("sampled").sum())
    if rows is None:
        rows = indexer.with_measured_errors(_random_sample(indexer, view, period), "shortcut_error", view)
    rows = rows.filter(period.holds(pl.col("published")))
    if view.as_of:
        rows = rows.filter(pl.col("known_day") < view.as_of_day)
    with indexer.database.transaction() as connection:
        stories = articles.links(connection, rows["article"])

    if sums.has_estimates:
        warnings.warn(_ONLY_SAMPLE, TonewatchWarning, stacklevel=3)
        sampled = rows.group_by("window", "topic").len("sampled")
    shares = sampled.join(sums.articles.group_by("window").agg(pl.col("articles").sum()), on="window")
    rows = rows.join(stories, on="article").join(shares, on=["window", "topic"])
    extras = []
    if (mix := evidence.mix(sums, view.as_of_day)) is not None:
        rows = rows.join(mix, on=["topic", "outlet_key"], how="left")
        extras.append(pl.col("share").fill_null(0.0).alias("reference_share"))
    if rows["shortcut_error"].max():
        extras.append(pl.col("shortcut_error"))
    copies = {"copy": pl.col("copy")} if indexer.method.merges_copies else {}
    topic_order = pl.col("topic").cast(pl.Enum(evidence.topics or []))
    return rows.sort("article", topic_order).select(
        *("published", _SCORE, "topic", "weight"),
        pl.col("outlet_key").replace(sums.outlet_names()).alias("outlet"),
        *("article", "title"),
        (pl.col("sampled") / pl.col("articles")).alias("scored_share"),
        *("story", "known"),
        *extras,
        **_matched(indexer.scorers),
        **copies,
    )


def _random_sample(indexer: Indexer, view: View, period: Period) -> pl.DataFrame:
    selection = view.selection(indexer.settings)
    calendar = indexer.method.calendar
    scorers = indexer.scorers
    with indexer.database.transaction() as connection:
        parts = [
            samples.random_sample(samples.selected(rows, selection, indexer.method), scorers, selection.topics(scorers))
            for rows in samples.read_period(connection, period, calendar, scorers)
        ]
    if not parts:
        raise NotEnoughDataError("The store has no article of that period.")
    return pl.concat(parts)


def windows_within(table: pl.DataFrame, view: View) -> pl.DataFrame:
    """A vintage's rows in the windows that overlap the view's days, whatever their length was."""
    if "window" not in table:
        return table
    window = pl.col("window")
    if view.since:
        table = table.filter(window >= window.filter(window <= parse_day(view.since)).max().fill_null(window.min()))
    return table.filter(window <= parse_day(view.until)) if view.until else table
