"""Sources and their articles."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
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
    Column("item", BigInteger),  # a hash of what keeps a rating apart from others of its outlet, second and title
    Index(None, "story", "published"),
)

# Under which hashed links and ids each source has shown an article.
sightings = Table(
    "sightings",
    metadata,
    Column("key", BigInteger, primary_key=True),
    Column("source_id", ForeignKey("sources.id"), primary_key=True),
    Column("article", ForeignKey("articles.identity"), nullable=False, index=True),
    Column("guid", BigInteger),
    sqlite_with_rowid=False,
)

outlet_aliases = Table(
    "outlet_aliases",
    metadata,
    Column("alias", Text, primary_key=True),
    Column("outlet", Text, nullable=False),
)

# What each source has shown, by day for the newest days and in one row of day 0 for the rest.
activity = Table(
    "activity",
    metadata,
    Column("source_id", ForeignKey("sources.id"), primary_key=True),
    Column("day", BigInteger, primary_key=True),
    Column("articles", BigInteger, nullable=False),
    Column("oldest", BigInteger, nullable=False),
    Column("newest", BigInteger, nullable=False),
    Column("outlet", Text),  # null if there are several
)

# Each time that a file was read. The files of one command are undone together.
imports = Table(
    "imports",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("source_id", ForeignKey("sources.id"), nullable=False, index=True),
    Column("command", Integer, nullable=False),
    Column("label", Text, nullable=False),  # for the articles that name no outlet
    Column("digest", Text),  # of the file; null for what was imported before imports were recorded
    Column("options", Text),  # a digest too; null if the file must be read again
    Column("timezone", Text),
    Column("outlet", Text),
    Column("articles", BigInteger, nullable=False),
    Column("stray_days", JSON, nullable=False),
    Column("topics", JSON, nullable=False),  # ready-made ones, as this file spells them
    Column("implied_settings", JSON, nullable=False),
    Column("displaced_settings", JSON, nullable=False),  # the user's own, which the implied ones replaced
)

# Which article each row of a file is. A key is a hash of the row as written, so it holds in any time zone.
# A feed has claims too, on the articles that another source owns. An article stays for as long as it is claimed.
# These tables have no foreign keys, which would slow every import for the sake of a rare undo.
claims = Table(
    "claims",
    metadata,
    Column("key", BigInteger, primary_key=True),
    Column("source_id", Integer, primary_key=True),
    Column("article", BigInteger, nullable=False),  # its identity
    Column("import_id", Integer),  # the first that brought the row
    sqlite_with_rowid=False,
)

# The ready-made scores that each import gave a row. An article's score is the latest of those that claim it.
claimed_scores = Table(
    "claimed_scores",
    metadata,
    Column("key", BigInteger, primary_key=True),
    Column("source_id", Integer, primary_key=True),
    Column("question_id", Integer, primary_key=True),
    Column("import_id", Integer, primary_key=True),
    Column("value", Double, nullable=False),
    sqlite_with_rowid=False,
)

# What a row was, before an import gave it another time or outlet.
moves = Table(
    "moves",
    metadata,
    Column("import_id", Integer, primary_key=True),
    Column("key", BigInteger, primary_key=True),
    Column("old_key", BigInteger, nullable=False),
    Column("identity", BigInteger, nullable=False),
    Column("published", BigInteger, nullable=False),
    Column("outlet", Text, nullable=False),
    Column("unnamed", Boolean, nullable=False),
)

# The links, summaries, bodies and items that an import gave to articles that were stored without.
additions = Table(
    "additions",
    metadata,
    Column("import_id", Integer, primary_key=True),
    Column("field", Text, primary_key=True),
    Column("article", BigInteger, primary_key=True),
)
