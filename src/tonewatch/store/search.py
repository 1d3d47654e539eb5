"""Keyword queries. Each engine's full-text index only narrows the field; one rule decides what matches."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, get_args

import polars as pl
from sqlalchemy import ColumnElement, Connection, cast, delete, func, literal_column, select
from sqlalchemy.dialects.postgresql import TSQUERY

from tonewatch.core.calendar import Period
from tonewatch.core.defaults import TextField
from tonewatch.core.errors import InputError
from tonewatch.core.expressions import AllOf, AnyOf, Expression, Not, holds, parse, required, subjects, taken_literally
from tonewatch.core.text import searchable, spellings
from tonewatch.scoring.questions import MAX_DESCRIPTION
from tonewatch.scoring.targets import Names, target_names
from tonewatch.store.articles import FOR_INDEX, published_in, read_for_index, text_of
from tonewatch.store.frames import Query as Select
from tonewatch.store.frames import among, insert, is_sqlite, read_frame, stream_frames
from tonewatch.store.schema.collecting import articles
from tonewatch.store.schema.publishing import headline_words, queries

MAX_TERMS = 200
MAX_TERM_LENGTH = 500
_CHUNK = 100_000
_LONG_TEXTS_AT_ONCE = 2_000


class _IndexSyntax(NamedTuple):
    quote: str
    both: str
    either: str
    any_ending: str

    def of_phrase(self, phrase: str) -> str:
        """Words hold only letters and digits, so quoting keeps them from being read as operators."""
        alternatives = []
        for spelling in spellings(phrase):
            every_word = self.both.join(self.quote + word + self.quote for word in spelling.words.split())
            alternatives.append(f"({every_word}{self.any_ending if spelling.any_ending else ''})")
        return f"({self.either.join(alternatives)})"


_SQLITE = _IndexSyntax(quote='"', both=" AND ", either=" OR ", any_ending="*")
_POSTGRESQL = _IndexSyntax(quote="'", both=" & ", either=" | ", any_ending=":*")


@dataclass(frozen=True)
class Query:
    """Headlines with any of `terms` and none of `exclude`, or with `within`, also their summaries or bodies.

    A term is whole words in order, and a last `*` is any ending. It may join such phrases by AND, OR and NOT, with
    brackets and double quotes; `=Apple` asks for exact case. With a `description`, such as "the technology company",
    a model leaves out the matches in which the name means something else. With `towards`, tone is towards what the
    terms name.
    """

    name: str
    terms: Sequence[str] = ()
    exclude: Sequence[str] = ()
    within: TextField = "title"
    description: str | None = None
    towards: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.terms, str) or isinstance(self.exclude, str):
            raise InputError("A query's terms and exclusions are lists of words or phrases.")
        object.__setattr__(self, "name", " ".join(self.name.split()))
        object.__setattr__(self, "terms", tuple(self.terms or [self.name]))
        object.__setattr__(self, "exclude", tuple(self.exclude))
        every = [*self.terms, *self.exclude]
        too_long = max(map(len, [self.name, *every])) > MAX_TERM_LENGTH
        if len(every) > MAX_TERMS or too_long or not self.name or not self.name.isprintable():
            raise InputError(
                f"A query has a printable name and at most {MAX_TERMS} terms of {MAX_TERM_LENGTH} characters."
            )
        object.__setattr__(self, "description", " ".join((self.description or "").split()) or None)
        if len(self.description or "") > MAX_DESCRIPTION:
            raise InputError(f"A query's description has at most {MAX_DESCRIPTION} characters.")
        if self.within not in get_args(TextField):
            raise InputError(f"A query searches within the title, summary or body, not {self.within!r}.")
        if required(_expression(self), str, " ", " ") is None:
            raise InputError(f"The query {self.name!r} would match headlines by what they lack. Name what to look for.")
        if self.towards:
            target_of(self)


def why_no_match(query: Query) -> str:
    """A hint, if the query may have been meant as several terms."""
    if any(re.search(r",| (?:and|or|not) ", term) for term in query.terms):
        return " It was read as one phrase: to join several, write AND, OR or NOT in capitals."
    return ""


def target_of(query: Query) -> Names:
    return target_names(subjects(_expression(query)))


def _expression(query: Query) -> Expression:
    wanted = AnyOf(tuple(map(parse, query.terms)))
    return AllOf((wanted, *(Not(parse(term)) for term in query.exclude)))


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


def title_matches(connection: Connection, wanted: Sequence[Query]) -> list[pl.DataFrame]:
    """Each query's matches, as `articles.in_period` gives them. An article is read once, however many may match it.

    Articles that are not indexed yet are all read.
    """
    expressions = [_expression(query) for query in wanted]
    rules = [holds(expression, pl.col("title"), pl.col("words")) for expression in expressions]
    candidates = [_candidates(connection, expression) for expression in expressions]
    indexed = FOR_INDEX.add_columns(headline_words.c.words).join(
        headline_words, headline_words.c.rowid == articles.c.id
    )
    is_candidate = among(connection, articles.c.id, pl.concat(candidates))
    rows = read_for_index(connection, indexed.where(is_candidate)).sort("id").rechunk()
    found = []
    for ids, rule in zip(candidates, rules, strict=True):
        own = ids.to_frame().join(rows, on="id")
        found.append([own.filter(rule)])

    last_read = _last_indexed(connection)
    while len(rows := read_for_index(connection, _next_chunk(last_read))):
        rows = _with_words(rows)
        for parts, rule in zip(found, rules, strict=True):
            parts.append(rows.filter(rule))
        last_read = rows["id"][-1]
    return [pl.concat(parts).drop("words").sort("id") for parts in found]


def _candidates(connection: Connection, expression: Expression) -> pl.Series:
    ids = select(headline_words.c.rowid.label("id")).where(_may_match(connection, expression))
    return read_frame(connection, ids)["id"]


def _next_chunk(after: int) -> Select:
    return FOR_INDEX.where(articles.c.id > after).order_by(articles.c.id).limit(_CHUNK)


def text_matches(connection: Connection, query: Query, period: Period) -> pl.Series:
    """The ids of a period's matches, by reading every summary or body, since only titles are indexed."""
    is_match = holds(_expression(query), pl.col("text"), pl.col("words"))
    texts = select(articles.c.id, text_of(query.within)).where(*published_in(period))
    found = [pl.Series("id", dtype=pl.Int64)]
    for rows in stream_frames(connection, texts, _LONG_TEXTS_AT_ONCE):
        found.append(rows.with_columns(words=searchable(pl.col("text"))).filter(is_match)["id"])
    return pl.concat(found)


def _may_match(connection: Connection, expression: Expression) -> ColumnElement[bool]:
    syntax = _SQLITE if is_sqlite(connection) else _POSTGRESQL
    condition = required(expression, syntax.of_phrase, syntax.both, syntax.either)
    if is_sqlite(connection):
        return literal_column("headline_words").bool_op("MATCH")(condition)
    vector = func.array_to_tsvector(func.string_to_array(headline_words.c.words, literal_column("' '")))
    return vector.bool_op("@@")(cast(condition, TSQUERY))


def saved(connection: Connection) -> list[Query]:
    return _read_queries(connection, select(queries))


def _read_queries(connection: Connection, chosen: Select) -> list[Query]:
    """Of older queries whose names differ only in case and that ask the same, one is enough."""
    stored = sorted(
        (_stored_query(**row._asdict()) for row in connection.execute(chosen)), key=lambda query: query.name
    )
    distinct: dict[object, Query] = {}
    for query in stored:
        meaning = query.name.casefold(), *(tuple(map(str.casefold, terms)) for terms in (query.terms, query.exclude))
        distinct.setdefault(meaning, query)
    return list(distinct.values())


def _stored_query(terms: list[str], exclude: list[str], **fields: Any) -> Query:
    """One that was saved before some syntax was refused keeps its meaning."""
    return Query(terms=list(map(taken_literally, terms)), exclude=list(map(taken_literally, exclude)), **fields)


def named(connection: Connection, query: str | Query) -> Query:
    """A saved query by its name, or else that phrase."""
    if isinstance(query, Query):
        return query
    namesakes = _read_queries(connection, select(queries).where(_is_named(connection, query)))
    return min(namesakes, key=lambda other: other.name != query) if namesakes else Query(query)


def save(connection: Connection, query: Query) -> None:
    _delete_named(connection, query.name)
    connection.execute(insert(connection, queries).values(asdict(query)))


def remove(connection: Connection, name: str) -> None:
    if not _delete_named(connection, name):
        raise InputError(f"There is no saved query {name!r}. `tonewatch queries` lists them.")


def _delete_named(connection: Connection, name: str) -> int:
    return connection.execute(delete(queries).where(_is_named(connection, name))).rowcount


def _is_named(connection: Connection, name: str) -> ColumnElement[bool]:
    """In any letter case, which SQLite can ignore only in ASCII."""
    spellings = [other for other in connection.scalars(select(queries.c.name)) if other.casefold() == name.casefold()]
    return queries.c.name.in_(spellings)
