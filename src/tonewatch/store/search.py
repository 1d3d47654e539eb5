"""Keyword queries. Each engine's full-text index only narrows the field; one rule here decides what matches."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl
from sqlalchemy import ColumnElement, Connection, cast, delete, func, literal_column, select
from sqlalchemy.dialects.postgresql import TSQUERY

from tonewatch.core.errors import InputError
from tonewatch.core.text import has_any_term, is_prefix, searchable, searchable_terms
from tonewatch.store.articles import TIMELINE, read_timeline
from tonewatch.store.frames import insert, is_sqlite, read_frame
from tonewatch.store.schema.collecting import articles
from tonewatch.store.schema.publishing import headline_words, queries

MAX_TERMS, MAX_TERM = 200, 200
_CHUNK = 100_000


@dataclass(frozen=True)
class Query:
    """Headlines with any of `terms` and none of `exclude`. A term is whole words in order; a last `*` is any ending."""

    name: str
    terms: Sequence[str] = ()
    exclude: Sequence[str] = ()

    def __post_init__(self) -> None:
        if isinstance(self.terms, str) or isinstance(self.exclude, str):
            raise InputError("A query's terms and exclusions are lists of words or phrases.")
        object.__setattr__(self, "name", " ".join(self.name.split()))
        object.__setattr__(self, "terms", tuple(self.terms or [self.name]))
        object.__setattr__(self, "exclude", tuple(self.exclude))
        every = [*self.terms, *self.exclude]
        if len(every) > MAX_TERMS or max(map(len, [self.name, *every])) > MAX_TERM or not self.name.isprintable():
            raise InputError(f"A query has a printable name and at most {MAX_TERMS} terms of {MAX_TERM} characters.")
        for term, words in zip(every, searchable_terms(every), strict=True):
            if not words or not self.name:
                raise InputError(f"A query needs a name, and each term a letter or digit, unlike {term!r}.")


def is_current(connection: Connection) -> bool:
    return _indexed(connection) >= (connection.scalar(select(func.max(articles.c.id))) or 0)


def _indexed(connection: Connection) -> int:
    return connection.scalar(select(headline_words.c.rowid).order_by(headline_words.c.rowid.desc()).limit(1)) or 0


def index_more(connection: Connection) -> None:
    """Index some of the articles that came since the last search. Imports stay fast for those who never search."""
    query = select(*articles.c["id", "title"]).where(articles.c.id > _indexed(connection))
    _index(connection, read_frame(connection, query.order_by(articles.c.id).limit(_CHUNK)))


def reindex(connection: Connection, article: int, title: str) -> None:
    if connection.execute(delete(headline_words).filter_by(rowid=article)).rowcount:
        _index(connection, pl.DataFrame({"id": [article], "title": [title]}))


def _index(connection: Connection, titles: pl.DataFrame) -> None:
    rows = titles.lazy().select(rowid="id", words=searchable(pl.col("title"))).collect(engine="streaming")
    if len(rows):
        statement = (
            f"INSERT INTO headline_words (rowid, words) VALUES ({'?, ?' if is_sqlite(connection) else '%s, %s'})"
        )
        connection.exec_driver_sql(statement, rows.rows())


def matches(connection: Connection, query: Query) -> pl.DataFrame:
    """The timeline of the indexed headlines that match."""
    joined = TIMELINE.add_columns(headline_words.c.words).join(headline_words, headline_words.c.rowid == articles.c.id)
    near = read_timeline(connection, joined.where(_has_every_word(connection, query.terms)))
    words = pl.col("words")
    return near.filter(has_any_term(words, query.terms), ~has_any_term(words, query.exclude)).drop("words")


def _has_every_word(connection: Connection, terms: Sequence[str]) -> ColumnElement[bool]:
    """Words hold only letters and digits, so quoting keeps them from being read as operators."""
    quote, both, either, prefix = ('"', " AND ", " OR ", "*") if is_sqlite(connection) else ("'", " & ", " | ", ":*")
    expression = either.join(
        f"({both.join(quote + word + quote for word in words.split())}{prefix * is_prefix(term)})"
        for term, words in zip(terms, searchable_terms(terms), strict=True)
    )
    if is_sqlite(connection):
        return literal_column("headline_words").bool_op("MATCH")(expression)
    vector = func.array_to_tsvector(func.string_to_array(headline_words.c.words, literal_column("' '")))
    return vector.bool_op("@@")(cast(expression, TSQUERY))


def saved(connection: Connection) -> list[Query]:
    return sorted((Query(*row) for row in connection.execute(select(queries))), key=lambda query: query.name)


def save(connection: Connection, query: Query) -> None:
    values = {"name": query.name, "terms": list(query.terms), "exclude": list(query.exclude)}
    connection.execute(
        insert(connection, queries).values(values).on_conflict_do_update(index_elements=["name"], set_=values)
    )


def remove(connection: Connection, name: str) -> None:
    if not connection.execute(delete(queries).filter_by(name=name)).rowcount:
        raise InputError(f"There is no saved query {name!r}. `tonewatch queries` lists them.")
