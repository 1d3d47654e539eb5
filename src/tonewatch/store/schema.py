"""The tables as they are today. Times are Unix seconds. A change here needs a migration."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
)

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "pk": "pk_%(table_name)s",
    }
)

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
    Index(None, "story", "published"),
)

# Of the newest days' headlines only, as little-endian 16-bit floats.
embeddings = Table(
    "embeddings",
    metadata,
    Column("article_id", ForeignKey("articles.id"), primary_key=True),
    Column("revision", Text, nullable=False),
    Column("vector", LargeBinary, nullable=False),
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

# The revision of each model that this store scores with.
pins = Table(
    "pins",
    metadata,
    Column("model", Text, primary_key=True),
    Column("revision", Text, nullable=False),
    Column("kind", Text, nullable=False),
)

# What was asked of whom. Scores under different questions never meet in one series.
questions = Table(
    "questions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("model", Text, nullable=False),
    Column("revision", Text, nullable=False),
    Column("prompt", Text, nullable=False),
    Column("seconds_per_text", Double),
    UniqueConstraint("model", "revision", "prompt"),
)

scores = Table(
    "scores",
    metadata,
    Column("question_id", ForeignKey("questions.id"), primary_key=True),
    Column("article_id", ForeignKey("articles.id"), primary_key=True),
    Column("value", Double),  # null where a word list matched no word
    # Made for a story or a query, and so no part of the index's random sample until the backlog reaches it.
    Column("on_demand", Boolean, nullable=False, server_default=false()),
    sqlite_with_rowid=False,
)

settings = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)
