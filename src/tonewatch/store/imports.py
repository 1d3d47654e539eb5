"""The record of imports: which article each row of a file is, and what each import changed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl
from sqlalchemy import Connection, Integer, Table, cast, delete, func, insert, literal, select, true, update

from tonewatch.scoring.questions import READY_MADE, Question
from tonewatch.store import frames
from tonewatch.store.frames import among, insert_rows, read_frame, read_matching, update_rows
from tonewatch.store.schema.collecting import additions, articles, claimed_scores, claims, imports, moves, sightings
from tonewatch.store.schema.scoring import questions, scores
from tonewatch.store.scores import id_of

_EFFECTS = (claims, claimed_scores, moves, additions)
_IS_CLAIMED = claims.c.article == articles.c.identity
IS_SCORED = (claims.c.key == claimed_scores.c.key) & (claims.c.source_id == claimed_scores.c.source_id)


@dataclass
class Import:
    """A row of the imports table."""

    label: str
    digest: str | None
    options: str | None
    timezone: str | None
    outlet: str | None
    id: int = 0
    source_id: int = 0
    command: int = 0
    articles: int = 0
    stray_days: list[int] = field(default_factory=list)
    topics: list[str] = field(default_factory=list)
    implied_settings: dict[str, Any] = field(default_factory=dict)
    displaced_settings: dict[str, Any] = field(default_factory=dict)


def listed(connection: Connection) -> list[Import]:
    return [Import(**row) for row in connection.execute(select(imports).order_by(imports.c.id)).mappings()]


def latest(connection: Connection, source_ids: Sequence[int]) -> dict[int, Import]:
    """Each source's last import."""
    wanted = among(connection, imports.c.source_id, pl.Series(source_ids, dtype=pl.Int64))
    last = select(func.max(imports.c.id)).where(wanted).group_by(imports.c.source_id)
    rows = connection.execute(select(imports).where(imports.c.id.in_(last))).mappings()
    return {row["source_id"]: Import(**row) for row in rows}


def last_command(connection: Connection) -> int:
    return connection.scalar(select(imports.c.command).order_by(imports.c.id.desc()).limit(1)) or 0


def record(connection: Connection, new: Sequence[Import]) -> None:
    """Gives each its id. Writers take turns, so the newest rows are these."""
    connection.execute(
        insert(imports), [{name: value for name, value in vars(each).items() if name != "id"} for each in new]
    )
    newest = connection.scalars(select(imports.c.id).order_by(imports.c.id.desc()).limit(len(new))).all()
    for each, number in zip(new, reversed(newest), strict=True):
        each.id = number


def claimed(connection: Connection, keys: pl.Series) -> pl.DataFrame:
    """`key, source_id`, and the article's `identity, published, outlet, unnamed` with the prefix `old_`."""
    old = (articles.c[name].label(f"old_{name}") for name in ("identity", "published", "outlet", "unnamed"))
    query = select(*claims.c["key", "source_id"], *old).join_from(claims, articles, _IS_CLAIMED)
    return read_matching(connection, query, claims.c.key, keys)


def claim(connection: Connection, rows: pl.DataFrame) -> None:
    """A row that its source has claimed before stays as it is."""
    if rows["import_id"].n_unique() == 1 and rows["source_id"].n_unique() == 1 and rows["key"].equals(rows["article"]):
        # The usual case is one list of numbers, which the engine takes three times as fast as rows.
        key = frames.listed(connection, rows["key"])
        source_id, import_id = (cast(literal(rows[name][0]), Integer) for name in ("source_id", "import_id"))
        claimed = select(key, source_id, key.label("article"), import_id).where(true())
        connection.execute(
            frames.insert(connection, claims).from_select(claims.c.keys(), claimed).on_conflict_do_nothing()
        )
    else:
        insert_rows(connection, claims, rows.select(claims.c.keys()).sort("key"))


def move_claims(connection: Connection, rows: pl.DataFrame) -> None:
    """`source_id`'s row that had `old_key` now has `key`, and is `article`."""
    keys = {"key": "old_key", "source_id": "source"}
    rows = rows.select("old_key", "key", "article", source="source_id")
    update_rows(connection, claims, keys, rows)
    update_rows(connection, claimed_scores, keys, rows.filter(pl.col("key") != pl.col("old_key")).drop("article"))


def record_moves(connection: Connection, rows: pl.DataFrame) -> None:
    old = (pl.col(f"old_{name}").alias(name) for name in ("identity", "published", "outlet", "unnamed"))
    insert_rows(connection, moves, rows.select("import_id", "key", "old_key", *old))


def record_additions(connection: Connection, rows: pl.DataFrame, name: str) -> None:
    insert_rows(connection, additions, rows.select("import_id", "article", field=pl.lit(name)))


def moves_of(connection: Connection, import_ids: pl.Series) -> pl.DataFrame:
    query = select(moves, imports.c.source_id).join_from(moves, imports, moves.c.import_id == imports.c.id)
    return read_matching(connection, query, moves.c.import_id, import_ids)


def additions_of(connection: Connection, import_ids: pl.Series) -> pl.DataFrame:
    return read_matching(connection, select(additions), additions.c.import_id, import_ids)


def scores_given(connection: Connection, keys: pl.Series) -> pl.DataFrame:
    return read_matching(connection, select(claimed_scores), claimed_scores.c.key, keys)


def give_scores(connection: Connection, rows: pl.DataFrame) -> None:
    insert_rows(connection, claimed_scores, rows.select(claimed_scores.c.keys()).sort("key"))


def having_score(connection: Connection, question: Question, ids: pl.Series) -> pl.Series:
    query = select(scores.c.article_id).where(scores.c.question_id == id_of(question))
    return read_matching(connection, query, scores.c.article_id, ids).to_series()


def latest_scores(connection: Connection, identities: pl.Series) -> pl.DataFrame:
    """`article_id, question_id, value`: what the imports that remain say of these articles."""
    query = select(articles.c.id.label("article_id"), *claimed_scores.c["question_id", "value", "import_id"])
    query = query.join_from(claims, claimed_scores, IS_SCORED).join(articles, _IS_CLAIMED)
    rows = read_matching(connection, query, claims.c.article, identities)
    return rows.sort("import_id").unique(["article_id", "question_id"], keep="last").drop("import_id")


def ready_made_questions(connection: Connection) -> dict[Question, int]:
    rows = connection.execute(select(questions).where(questions.c.model.startswith(READY_MADE)))
    return {Question(row.model, row.revision, row.prompt): row.id for row in rows}


def respell_topic(connection: Connection, question_id: int, spelling: str) -> None:
    connection.execute(update(questions).filter_by(id=question_id).values(prompt=spelling))


def has_effect(connection: Connection, import_ids: pl.Series) -> bool:
    queries = (select(table.c.import_id).where(among(connection, table.c.import_id, import_ids)) for table in _EFFECTS)
    return any(connection.scalar(query.limit(1)) for query in queries)


def forget(connection: Connection, import_ids: pl.Series) -> pl.Series:
    """Delete all record of imports. Returns the identities of the articles that they claimed or scored."""

    def of_these(table: Table) -> Any:
        return among(connection, table.c.import_id, import_ids)

    brought = select(claims.c.article).where(of_these(claims))
    rescored = select(claims.c.article).join_from(claimed_scores, claims, IS_SCORED).where(of_these(claimed_scores))
    touched = pl.concat([read_frame(connection, query)["article"] for query in (brought, rescored)]).unique()
    # A saved feed's sightings are under the same identities as its claims.
    own = (claims.c.key == sightings.c.article) & (claims.c.source_id == sightings.c.source_id)
    connection.execute(delete(sightings).where(select(claims.c.key).where(own, of_these(claims)).exists()))
    for table in _EFFECTS:
        connection.execute(delete(table).where(of_these(table)))
    connection.execute(delete(imports).where(among(connection, imports.c.id, import_ids)))
    # Another file may hold a summary or a body that has just been taken back.
    connection.execute(update(imports).values(options=None))
    return touched
