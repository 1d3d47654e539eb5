"""The index's definition, and what has been published."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
)

from tonewatch.store.schema.base import metadata

settings = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", JSON, nullable=False),
)

# Every reported series. The two tables are Parquet, packed as `store.vintages` says, and the settings JSON.
vintages = Table(
    "vintages",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("made", BigInteger, nullable=False),
    Column("subject", Text, nullable=False),
    Column("as_of", Text),
    Column("digest", Text, nullable=False),
    Column("settings", Text),  # null if as in the previous one
    Column("series", LargeBinary, nullable=False),
    Column("parameters", LargeBinary, nullable=False),
    Column("previous", Integer),  # the vintage that this one is stored as a change to
    Index(None, "subject", "id"),
)

queries = Table(
    "queries",
    metadata,
    Column("name", Text, primary_key=True),
    Column("terms", JSON, nullable=False),
    Column("exclude", JSON, nullable=False),
    Column("within", Text, nullable=False, server_default="title"),
    Column("description", Text),
    Column("towards", Boolean, nullable=False, server_default=false()),
)

# The full-text index. Each engine builds it its own way, and it can be rebuilt from the titles.
headline_words = Table("headline_words", MetaData(), Column("rowid", Integer, primary_key=True), Column("words", Text))

# When the articles or scores of each day (in UTC, counted from 1970) last changed, as a number that only grows.
days = Table(
    "days",
    metadata,
    Column("day", BigInteger, primary_key=True, autoincrement=False),
    Column("version", BigInteger, nullable=False, index=True),
)

# What has been worked out for each window, and can be again. It holds for as long as its stamp is current.
cache = Table(
    "cache",
    metadata,
    Column("key", Text, primary_key=True),
    Column("window_day", BigInteger, primary_key=True),
    Column("stamp", Text, nullable=False),
    Column("saved", BigInteger, nullable=False),
    Column("value", LargeBinary, nullable=False),
)
