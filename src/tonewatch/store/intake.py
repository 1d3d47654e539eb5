"""Storing articles, and finding those that are stored already."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

import polars as pl
from sqlalchemy import ColumnElement, Connection, delete, func, literal_column, select, update

from tonewatch.collect.identity import MAX_NAME
from tonewatch.scoring.questions import READY_MADE
from tonewatch.store import activity
from tonewatch.store.days import SECONDS_A_DAY, mark_changed, mark_changed_where
from tonewatch.store.frames import among, insert_rows, read_frame, read_matching, small_cache, update_rows
from tonewatch.store.schema.collecting import articles, sources
from tonewatch.store.schema.publishing import days
from tonewatch.store.schema.scoring import embeddings, questions, scores

# What a later file may give to an article that lacks it.
ADDABLE = ("url", "summary", "body", "item")

_GIVEN = ("identity", "source_id", "published", "text_hash", "outlet", "unnamed", "title", "forwarded", *ADDABLE)
_BULK_ROWS = 20_000
_BULK_STORE = 200_000


def newest_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(articles.c.id))) or 0


def add(connection: Connection, rows: pl.DataFrame, now: datetime) -> int:
    """Store the articles that are new, and count them."""
    # PostgreSQL would use up an id for every row that it skips.
    known = by_identity(connection, rows["identity"])
    new = rows.filter(pl.col("identity").is_first_distinct()).join(
        known, on="identity", how="anti", maintain_order="left"
    )
    new = new.with_columns(pl.col("published").dt.epoch("s"), pl.col("outlet").str.head(MAX_NAME))
    insert_new(connection, new, now)
    return len(new)


def insert_new(connection: Connection, rows: pl.DataFrame, now: datetime) -> None:
    """Their times are Unix seconds."""
    if len(rows):
        given = rows.select(name for name in _GIVEN if name in rows)
        insert_rows(connection, articles, given.with_columns(first_seen=int(now.timestamp())))
        mark_changed(connection, rows["published"])
        activity.note(connection, rows)


@contextmanager
def loading(connection: Connection, rows: int) -> Iterator[None]:
    """Building an index by sorting is much faster than keeping it up. A small store can do without meanwhile."""
    stored = newest_id(connection)
    rebuilt = articles.indexes if rows > max(_BULK_ROWS, stored) and stored < _BULK_STORE else set()
    for index in rebuilt:
        index.drop(connection)
    yield
    if rebuilt:
        with small_cache(connection):
            for index in rebuilt:
                index.create(connection)


def by_identity(connection: Connection, identities: pl.Series) -> pl.DataFrame:
    query = select(*articles.c["identity", "id", "published", "outlet", "unnamed", "text_hash"])
    return read_matching(connection, query, articles.c.identity, identities)


def texts_of(connection: Connection, identities: pl.Series) -> pl.DataFrame:
    query = select(*articles.c["identity", "title", "text_hash", "forwarded", *ADDABLE])
    return read_matching(connection, query, articles.c.identity, identities)


def namesakes(connection: Connection, text_hashes: pl.Series) -> pl.DataFrame:
    query = select(*articles.c["outlet", "identity", "published", "text_hash"])
    return read_matching(connection, query, articles.c.text_hash, text_hashes)


def with_title_and_time(connection: Connection, rows: pl.DataFrame, last_id: int) -> pl.DataFrame:
    """In the order of their ids, up to `last_id`, the articles with one of the rows' titles within the rows' period."""
    query = select(*articles.c["identity", "outlet", "unnamed", "published", "text_hash", "item", "id"]).where(
        # The sum keeps the planner from starting at the period, which may be the whole store.
        (articles.c.published + literal_column("0")).between(rows["published"].min(), rows["published"].max()),
        articles.c.id <= last_id,
    )
    return read_matching(connection, query, articles.c.text_hash, rows["text_hash"]).sort("id").drop("id")


def gaps(connection: Connection, identities: pl.Series) -> pl.DataFrame:
    """`article, owner, from_file`, and `lacks_FIELD` for each field that can be added."""
    query = select(
        articles.c.identity.label("article"),
        articles.c.source_id.label("owner"),
        (sources.c.kind == "file").label("from_file"),
        *(articles.c[name].is_(None).label(f"lacks_{name}") for name in ADDABLE),
    )
    return read_matching(connection, query.join_from(articles, sources), articles.c.identity, identities)


def change(connection: Connection, rows: pl.DataFrame) -> None:
    """`article` is the identity, and the other columns are set. Scores of a changed summary or body go."""
    if rows.is_empty():
        return
    update_rows(connection, articles, {"identity": "article"}, rows)
    changed = among(connection, articles.c.identity, rows["article"])
    mark_changed_where(connection, changed)
    if "summary" in rows or "body" in rows:
        read_more = questions.c.prompt.endswith(" [body]")
        if "summary" in rows:
            read_more |= questions.c.prompt.endswith(" [summary]")
        _drop_scores(connection, changed, read_more & ~questions.c.model.startswith(READY_MADE))


def retitle(connection: Connection, identity: int, title: str, text_hash: int) -> int:
    """The old text's scores go with it. Returns the article's id."""
    article = connection.execute(select(articles.c.id).filter_by(identity=identity)).scalar_one()
    connection.execute(update(articles).filter_by(id=article).values(title=title, text_hash=text_hash, language=None))
    _drop_scores(connection, articles.c.id == article)
    connection.execute(delete(embeddings).filter_by(article_id=article))
    mark_changed_where(connection, articles.c.id == article)
    return int(article)


def _drop_scores(connection: Connection, of_articles: ColumnElement[bool], *of_questions: ColumnElement[bool]) -> None:
    # Naming the questions lets the engine use the table's key.
    asked = scores.c.question_id.in_(select(questions.c.id).where(*of_questions))
    connection.execute(delete(scores).where(asked, scores.c.article_id.in_(select(articles.c.id).where(of_articles))))


def copy_scores(connection: Connection, pairs: pl.DataFrame) -> None:
    """From the article with the id `old` to that with the id `new`, unless it has its own."""
    query = select(scores).where(scores.c.question_id.in_(select(questions.c.id)))
    old = read_matching(connection, query, scores.c.article_id, pairs["old"])
    copies = old.join(pairs, left_on="article_id", right_on="old").with_columns(article_id="new")
    insert_rows(connection, scores, copies.select(old.columns))
    mark_changed_where(connection, among(connection, articles.c.id, pairs["new"]))


def published_on(day: ColumnElement[int] | int) -> ColumnElement[bool]:
    return articles.c.published.between(day * SECONDS_A_DAY, (day + 1) * SECONDS_A_DAY - 1)


def day_counts(connection: Connection, most: int) -> pl.DataFrame:
    """`day, articles` for the days that have any, counted only up to `most`."""
    some = select(articles.c.published).where(published_on(days.c.day)).correlate(days).limit(most).subquery()
    count = select(func.count()).select_from(some).scalar_subquery().label("articles")
    return read_frame(connection, select(days.c.day, count)).filter(pl.col("articles") > 0)


def of_day(connection: Connection, day: int) -> pl.DataFrame:
    query = select(*articles.c["identity", "published", "outlet", "title", "url", "summary", "body"])
    return read_frame(connection, query.where(published_on(day)))


def outlets(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(articles.c.outlet).distinct()))
