"""The index's definition, and what has been published."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

from tonewatch.store.schema.base import metadata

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

# The full-text index. Each engine builds it its own way, and it can be rebuilt from the titles.
headline_words = Table("headline_words", MetaData(), Column("rowid", Integer, primary_key=True), Column("words", Text))

# When the articles or scores of each day (in UTC, counted from 1970) last changed, as a number that only grows.
days = Table(
    "days",
    metadata,
    Column("day", BigInteger, primary_key=True, autoincrement=False),
    Column("version", BigInteger, nullable=False, index=True),
)
