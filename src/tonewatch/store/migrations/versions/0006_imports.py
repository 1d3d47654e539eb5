"""A record of imports and of the sources' activity; and which outlets are only a file's name.

Each file that is already in the store gets one import, which claims its articles under their identities.
"""

import time
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from hashlib import blake2b
from pathlib import PureWindowsPath
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

# An identity was made from the time as written, which is off the stored time by some zone's offset.
_OFFSETS = sorted(range(-12 * 3_600, 14 * 3_600 + 1, 900), key=abs)
_SAMPLE = 30
_IDS_A_QUERY = 900
_PUNCTUATION = str.maketrans("\u2010\u2011\u2012\u2013\u2014", "-----", "'\"\u2018\u2019\u201c\u201d")
_READY_MADE = "SELECT id FROM questions WHERE model LIKE 'column:%'"
_ARTICLES = """
    SELECT id, identity, published, text_hash, outlet, (
        SELECT min(value) FROM scores WHERE article_id = articles.id AND articles.title IS NULL
        AND question_id IN (SELECT id FROM questions WHERE model LIKE 'column:%' AND model != 'column:topic')
    ) AS score FROM articles WHERE id IN :ids
"""


def upgrade() -> None:
    op.add_column("articles", sa.Column("item", sa.BigInteger))
    op.create_index("ix_sightings_article", "sightings", ["article"])
    imports = _create_tables()
    _merge_topics()
    _record_files(imports)
    op.execute("UPDATE articles SET item = identity WHERE title IS NULL")
    op.execute(
        "INSERT INTO claims (key, source_id, article, import_id) "
        "SELECT identity, imports.source_id, identity, imports.id "
        "FROM articles JOIN imports ON imports.source_id = articles.source_id ORDER BY identity"
    )
    op.execute(
        "INSERT INTO claims (key, source_id, article, import_id) "
        "SELECT DISTINCT article, sightings.source_id, article, imports.id FROM sightings "
        "JOIN articles ON identity = article LEFT JOIN imports ON imports.source_id = sightings.source_id "
        "WHERE sightings.source_id != articles.source_id"
    )
    op.execute(
        "INSERT INTO claimed_scores (key, source_id, question_id, import_id, value) "
        "SELECT identity, articles.source_id, question_id, COALESCE(imports.id, 0), value FROM scores "
        "JOIN articles ON articles.id = article_id LEFT JOIN imports ON imports.source_id = articles.source_id "
        f"WHERE value IS NOT NULL AND question_id IN ({_READY_MADE})"
    )
    day = f"CASE WHEN published / 86400 >= {int(time.time()) // 86_400 - 14} THEN published / 86400 ELSE 0 END"
    op.execute(
        "INSERT INTO activity (source_id, day, articles, oldest, newest, outlet) "
        f"SELECT source_id, {day}, count(*), min(published), max(published), "
        "CASE WHEN min(outlet) = max(outlet) THEN min(outlet) END FROM ("
        "SELECT source_id, published, outlet FROM articles UNION ALL SELECT claims.source_id, published, outlet "
        "FROM claims JOIN articles ON identity = article WHERE claims.source_id != articles.source_id"
        ") AS shown GROUP BY 1, 2"
    )


def _create_tables() -> sa.Table:
    def required(kind: Any, *names: str) -> list[sa.Column[Any]]:
        return [sa.Column(name, kind, nullable=False) for name in names]

    def source_id(table: str) -> sa.Column[Any]:
        source = sa.ForeignKey("sources.id", name=f"fk_{table}_source_id")
        return sa.Column("source_id", sa.Integer, source, nullable=False)

    op.create_table(
        "activity",
        source_id("activity"),
        *required(sa.BigInteger, "day", "articles", "oldest", "newest"),
        sa.Column("outlet", sa.Text),
        sa.PrimaryKeyConstraint("source_id", "day", name="pk_activity"),
    )
    op.create_table(
        "claims",
        *required(sa.BigInteger, "key"),
        *required(sa.Integer, "source_id"),
        *required(sa.BigInteger, "article"),
        sa.Column("import_id", sa.Integer),
        sa.PrimaryKeyConstraint("key", "source_id", name="pk_claims"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "claimed_scores",
        *required(sa.BigInteger, "key"),
        *required(sa.Integer, "source_id", "question_id", "import_id"),
        *required(sa.Double, "value"),
        sa.PrimaryKeyConstraint("key", "source_id", "question_id", "import_id", name="pk_claimed_scores"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "moves",
        *required(sa.Integer, "import_id"),
        *required(sa.BigInteger, "key", "old_key", "identity", "published"),
        *required(sa.Text, "outlet"),
        *required(sa.Boolean, "unnamed"),
        sa.PrimaryKeyConstraint("import_id", "key", name="pk_moves"),
    )
    op.create_table(
        "additions",
        *required(sa.Integer, "import_id"),
        *required(sa.Text, "field"),
        *required(sa.BigInteger, "article"),
        sa.PrimaryKeyConstraint("import_id", "field", "article", name="pk_additions"),
    )
    imports = op.create_table(
        "imports",
        sa.Column("id", sa.Integer),
        source_id("imports"),
        *required(sa.Integer, "command"),
        *required(sa.Text, "label"),
        *(sa.Column(name, sa.Text) for name in ("digest", "options", "timezone", "outlet")),
        *required(sa.BigInteger, "articles"),
        *required(sa.JSON, "stray_days", "topics", "implied_settings", "displaced_settings"),
        sa.PrimaryKeyConstraint("id", name="pk_imports"),
    )
    op.create_index("ix_imports_source_id", "imports", ["source_id"])
    return imports


def _query(sql: str) -> Sequence[Any]:
    return op.get_bind().execute(sa.text(sql)).all()


def _with_ids(sql: str, ids: Sequence[int]) -> Any:
    return op.get_bind().execute(sa.text(sql).bindparams(sa.bindparam("ids", list(ids), expanding=True)))


def _merge_topics() -> None:
    """Ready-made topics that differ only in letter case are one, under the first spelling in sorted order."""
    kept: dict[str, int] = {}
    for prompt, question in sorted(_query("SELECT prompt, id FROM questions WHERE model = 'column:topic'")):
        first = kept.setdefault(prompt.casefold(), question)
        if first != question:
            op.execute(
                f"UPDATE scores SET question_id = {first} WHERE question_id = {question} "
                f"AND article_id NOT IN (SELECT article_id FROM scores WHERE question_id = {first})"
            )
            op.execute(f"DELETE FROM scores WHERE question_id = {question}")
            op.execute(f"DELETE FROM questions WHERE id = {question}")


def _record_files(imports: sa.Table) -> None:
    table = sa.table("settings", sa.column("name", sa.Text), sa.column("value", sa.JSON))
    settings: dict[str, Any] = dict(op.get_bind().execute(sa.select(table)).all())
    implied = {name: value for name, value in settings.items() if str(value).startswith("column:")}
    files = _query("SELECT id, location, outlet FROM sources WHERE kind = 'file' ORDER BY id")
    ids: dict[int, dict[str, list[int]]] = {file.id: {} for file in files}
    of_files = (
        "SELECT id, source_id, outlet FROM articles WHERE source_id IN (SELECT id FROM sources WHERE kind = 'file')"
    )
    for article, source, outlet in op.get_bind().execute(sa.text(of_files)):
        ids[source].setdefault(outlet, []).append(article)
    saved_feeds = {source for (source,) in _query("SELECT DISTINCT source_id FROM sightings")}
    asked = _query(
        "SELECT DISTINCT source_id, model, prompt FROM questions JOIN scores ON question_id = questions.id "
        f"JOIN articles ON articles.id = article_id WHERE questions.id IN ({_READY_MADE})"
    )
    for command, file in enumerate(files, 1):
        name = PureWindowsPath(file.location).name  # which knows both kinds of slash
        label = name.partition(".")[0] or name
        by_outlet = ids[file.id]
        if label in by_outlet and file.id not in saved_feeds:
            _mark_unnamed(by_outlet[label], probably=len(by_outlet) == 1 and file.outlet != label)
        own = [row for row in asked if row.source_id == file.id]
        sample = _sample(sorted(article for articles in by_outlet.values() for article in articles))
        values = {
            "source_id": file.id,
            "command": command,
            "label": label[:200],
            "timezone": _zone(sample, settings.get("timezone", "UTC")),
            "outlet": file.outlet,
            "articles": sum(map(len, by_outlet.values())),
            "stray_days": [],
            "topics": [row.prompt for row in own if row.model == "column:topic"],
            "implied_settings": {name: model for name, model in implied.items() if any(r.model == model for r in own)},
            "displaced_settings": {},
        }
        op.get_bind().execute(sa.insert(imports).values(values))


def _sample(ids: Sequence[int]) -> Sequence[Any]:
    return _with_ids(_ARTICLES, ids[:: max(1, len(ids) // _SAMPLE)]).all()  # type: ignore[no-any-return]


def _offset(article: Any, outlet: str, offsets: Sequence[int] = _OFFSETS) -> int | None:
    """The offset under which this outlet gives the article its identity, if any does."""
    folded = unicodedata.normalize("NFKC", outlet).lower().translate(_PUNCTUATION)
    item = "" if article.score is None else f"\x1f{article.score}#0"
    for offset in offsets:
        key = f"{folded}\x1f{article.published + offset}\x1f{article.text_hash}{item}"
        if int.from_bytes(blake2b(key.encode(), digest_size=8).digest()) >> 1 == article.identity:
            return offset
    return None


def _mark_unnamed(ids: Sequence[int], *, probably: bool) -> None:
    """These have the file's name as their outlet. An outlet that the file did not give was no part of the identity."""
    sample = _sample(ids)
    named = {_offset(article, article.outlet) for article in sample} - {None}
    unnamed = {_offset(article, "") for article in sample} - {None}
    offsets = [offset for offset in _OFFSETS if offset in named | unnamed]
    # A rating's own id was part of its identity, and is not stored, so some identities prove nothing.
    if named or unnamed:
        probably = not named

    def is_unnamed(article: Any) -> bool:
        if probably:
            return _offset(article, article.outlet, offsets) is None
        return _offset(article, "", offsets) is not None

    for start in range(0, len(ids), _IDS_A_QUERY):
        marked = [
            article.id for article in _with_ids(_ARTICLES, ids[start : start + _IDS_A_QUERY]) if is_unnamed(article)
        ]
        _with_ids("UPDATE articles SET unnamed = TRUE WHERE id IN :ids", marked)


def _zone(sample: Sequence[Any], stored_zone: str) -> str | None:
    """The store's zone or UTC, if the file's identities agree with it."""
    offsets = {}
    for article in sample:
        for outlet in (article.outlet, ""):
            if article.published > 0 and (offset := _offset(article, outlet)) is not None:
                offsets[article.published] = offset
                break
    for zone in (stored_zone, "UTC"):
        shifts = {moment: datetime.fromtimestamp(moment, ZoneInfo(zone)).utcoffset() for moment in offsets}
        if all(shift is not None and shift.total_seconds() == offsets[moment] for moment, shift in shifts.items()):
            return zone
    return None
