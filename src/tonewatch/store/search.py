"""Keyword queries. Each engine's full-text index only narrows the field; one rule decides what matches."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl
from sqlalchemy import ColumnElement, Connection, cast, delete, func, literal_column, select
from sqlalchemy.dialects.postgresql import TSQUERY

from tonewatch.core.errors import InputError
from tonewatch.core.text import has_any_term, is_prefix, searchable, searchable_terms
from tonewatch.store.articles import FOR_INDEX, read_for_index
from tonewatch.store.frames import Query as Select
from tonewatch.store.frames import insert, is_sqlite, read_frame
from tonewatch.store.schema.collecting import articles
from tonewatch.store.schema.publishing import headline_words, queries

MAX_TERMS = 200
MAX_TERM_LENGTH = 200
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
        too_long = max(map(len, [self.name, *every])) > MAX_TERM_LENGTH
        if len(every) > MAX_TERMS or too_long or not self.name.isprintable():
            raise InputError(
                f"A query has a printable name and at most {MAX_TERMS} terms of {MAX_TERM_LENGTH} characters."
            )
        for term, words in zip(every, searchable_terms(every), strict=True):
            if not words or not self.name:
                raise InputError(f"A query needs a name, and each term a letter or digit, unlike {term!r}.")


def is_current(connection: Connection) -> bool:
    return _last_indexed(connection) >= (connection.scalar(select(func.max(articles.c.id))) or 0)


def _last_indexed(connection: Connection) -> int:
    return connection.scalar(select(headline_words.c.rowid).order_by(headline_words.c.rowid.desc()).limit(1)) or 0


def index_more(connection: Connection) -> None:
    """Index some of the articles that came since the last search. Imports stay fast for those who never search."""
    query = select(*articles.c["id", "title"]).where(articles.c.id > _last_indexed(connection))
    _index(connection, read_frame(connection, query.order_by(articles.c.id).limit(_CHUNK)))


def reindex(connection: Connection, article: int, title: str) -> None:
    if connection.execute(delete(headline_words).filter_by(rowid=article)).rowcount:
        _index(connection, pl.DataFrame({"id": [article], "title": [title]}))


def _with_words(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.lazy().with_columns(words=searchable(pl.col("title"))).collect(engine="streaming")


def _index(connection: Connection, titles: pl.DataFrame) -> None:
    if len(titles):
        placeholders = "?, ?" if is_sqlite(connection) else "%s, %s"
        statement = f"INSERT INTO headline_words (rowid, words) VALUES ({placeholders})"
        connection.exec_driver_sql(statement, _with_words(titles)["id", "words"].rows())


def matches(connection: Connection, query: Query) -> pl.DataFrame:
    """The matches, as `articles.in_period` gives them. Articles that are not indexed yet are all read."""
    words = pl.col("words")
    is_match = has_any_term(words, query.terms) & ~has_any_term(words, query.exclude)
    indexed = FOR_INDEX.add_columns(headline_words.c.words).join(
        headline_words, headline_words.c.rowid == articles.c.id
    )
    found = [read_for_index(connection, indexed.where(_has_every_word(connection, query.terms))).filter(is_match)]
    last_read = _last_indexed(connection)
    while len(rows := read_for_index(connection, _next_chunk(last_read))):
        found.append(_with_words(rows).filter(is_match))
        last_read = rows["id"][-1]
    return pl.concat(found).drop("words").sort("id")


def _next_chunk(after: int) -> Select:
    return FOR_INDEX.where(articles.c.id > after).order_by(articles.c.id).limit(_CHUNK)


def _has_every_word(connection: Connection, terms: Sequence[str]) -> ColumnElement[bool]:
    """Words hold only letters and digits, so quoting keeps them from being read as operators."""

    def spelled(quote: str, both: str, either: str, any_ending: str) -> str:
        alternatives = []
        for term, words in zip(terms, searchable_terms(terms), strict=True):
            every_word = both.join(quote + word + quote for word in words.split())
            alternatives.append(f"({every_word}{any_ending if is_prefix(term) else ''})")
        return either.join(alternatives)

    if is_sqlite(connection):
        expression = spelled(quote='"', both=" AND ", either=" OR ", any_ending="*")
        return literal_column("headline_words").bool_op("MATCH")(expression)
    expression = spelled(quote="'", both=" & ", either=" | ", any_ending=":*")
    vector = func.array_to_tsvector(func.string_to_array(headline_words.c.words, literal_column("' '")))
    return vector.bool_op("@@")(cast(expression, TSQUERY))


def saved(connection: Connection) -> list[Query]:
    """Of older queries whose names differ only in case and that ask the same, one is enough."""
    stored = sorted((Query(*row) for row in connection.execute(select(queries))), key=lambda query: query.name)
    distinct: dict[object, Query] = {}
    for query in stored:
        meaning = query.name.casefold(), *(tuple(map(str.casefold, terms)) for terms in (query.terms, query.exclude))
        distinct.setdefault(meaning, query)
    return list(distinct.values())


def named(connection: Connection, query: str | Query) -> Query:
    """A saved query by its name, or else that phrase."""
    if isinstance(query, Query):
        return query
    namesakes = [other for other in saved(connection) if other.name.casefold() == query.casefold()]
    return min(namesakes, key=lambda other: other.name != query) if namesakes else Query(query)


def save(connection: Connection, query: Query) -> None:
    _delete_named(connection, query.name)
    row = {"name": query.name, "terms": list(query.terms), "exclude": list(query.exclude)}
    connection.execute(insert(connection, queries).values(row))


def remove(connection: Connection, name: str) -> None:
    if not _delete_named(connection, name):
        raise InputError(f"There is no saved query {name!r}. `tonewatch queries` lists them.")


def _delete_named(connection: Connection, name: str) -> int:
    """In any letter case, which SQLite can ignore only in ASCII."""
    spellings = [other for other in connection.scalars(select(queries.c.name)) if other.casefold() == name.casefold()]
    return connection.execute(delete(queries).where(queries.c.name.in_(spellings))).rowcount
