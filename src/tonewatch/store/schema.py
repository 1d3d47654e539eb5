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
    SmallInteger,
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
    Column("body", Text),
    Column("language", Text),  # null until examined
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
    Column("way", SmallInteger, nullable=False, server_default="0"),  # see scoring.questions.Way
    sqlite_with_rowid=False,
)

shortcuts = Table(
    "shortcuts",
    metadata,
    Column("question_id", ForeignKey("questions.id"), primary_key=True),
    Column("state", LargeBinary),
    Column("threshold", Double, nullable=False),
)

# Random articles that were scored both exactly and by the shortcuts.
checks = Table(
    "checks",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("question_id", ForeignKey("questions.id"), nullable=False),
    Column("article_id", ForeignKey("articles.id"), nullable=False),
    Column("exact", Double, nullable=False),
    Column("quick", Double, nullable=False),
    Column("way", SmallInteger, nullable=False),
    Column("screening", Boolean, nullable=False),  # whether a screen had a say
    Column("counts", Boolean, nullable=False),  # false once the shortcuts have been reset
)

settings = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)

# Each outlet's share of each topic in the base period, which runs from `since` to just before `until`.
reference_mix = Table(
    "reference_mix",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("outlet", Text, primary_key=True),
    Column("share", Double, nullable=False),
    Column("since", BigInteger, nullable=False),
    Column("until", BigInteger, nullable=False),
)

# Every reported series. The two tables are Parquet, and the settings JSON.
vintages = Table(
    "vintages",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("made", BigInteger, nullable=False),
    Column("subject", Text, nullable=False),
    Column("as_of", Text),
    Column("digest", Text, nullable=False),
    Column("settings", Text, nullable=False),
    Column("series", LargeBinary, nullable=False),
    Column("parameters", LargeBinary, nullable=False),
)

queries = Table(
    "queries",
    metadata,
    Column("name", Text, primary_key=True),
    Column("terms", JSON, nullable=False),
    Column("exclude", JSON, nullable=False),
)

alerts = Table(
    "alerts",
    metadata,
    Column("key", Text, primary_key=True),  # the same event always has the same key
    Column("raised", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("day", Text, nullable=False),
    Column("found", Double),
    Column("expected", Double),
    Column("text", Text, nullable=False),
    Column("sent", BigInteger),
)

# The full-text index. Each engine builds it its own way, and it can be rebuilt from the titles.
headline_words = Table("headline_words", MetaData(), Column("rowid", Integer, primary_key=True), Column("words", Text))
