"""Sources and their articles."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    false,
)

from tonewatch.store.schema.base import metadata

sources = Table(
    "sources",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("location", Text, nullable=False, unique=True),
    Column("status", Text, nullable=False),  # a removed source keeps its row, since its articles point to it
    Column("outlet", Text),
    Column("keywords", JSON, nullable=False),
    Column("private", Boolean, nullable=False),
    Column("since", BigInteger),
    Column("feed_url", Text),
    Column("etag", Text),
    Column("modified", Text),
    Column("unchanged_polls", Integer, nullable=False),
    Column("last_full", BigInteger),
    Column("cursor", BigInteger, nullable=False),
    Column("last_success", BigInteger),
    Column("last_failure", BigInteger),
    Column("last_error", Text),
    Column("failures", Integer, nullable=False),
    Column("retry_at", BigInteger),
)

articles = Table(
    "articles",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("identity", BigInteger, nullable=False, unique=True),  # a hash, and so also the article's random rank
    Column("source_id", ForeignKey("sources.id"), nullable=False),
    Column("published", BigInteger, nullable=False, index=True),
    Column("first_seen", BigInteger, nullable=False),
    Column("text_hash", BigInteger, nullable=False, index=True),
    Column("outlet", Text, nullable=False),
    Column("title", Text),  # null only beside ready-made scores
    Column("url", Text),
    Column("summary", Text),
    Column("forwarded", Boolean, nullable=False),  # a Telegram forward, which is not independent coverage
    Column("story", Integer),  # the id of the story's first headline; null until clustered
    Column("body", Text),
    Column("language", Text),  # null until examined
    # The outlet is only a file's name, which labels the article but never enters the index.
    Column("unnamed", Boolean, nullable=False, server_default=false()),
    Index(None, "story", "published"),
)

# Under which hashed links and ids each source has shown an article.
sightings = Table(
    "sightings",
    metadata,
    Column("key", BigInteger, primary_key=True),
    Column("source_id", ForeignKey("sources.id"), primary_key=True),
    Column("article", ForeignKey("articles.identity"), nullable=False),
    Column("guid", BigInteger),
    sqlite_with_rowid=False,
)

outlet_aliases = Table(
    "outlet_aliases",
    metadata,
    Column("alias", Text, primary_key=True),
    Column("outlet", Text, nullable=False),
)
