"""What models have said of the articles."""

from sqlalchemy import (
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
    false,
)

from tonewatch.store.schema.base import metadata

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
    Column("shortcut", SmallInteger, nullable=False, server_default="0"),  # see scoring.questions.Shortcut
    Column("screened_below", Double),  # for a screened pair, the threshold that it is thought to fall under
    sqlite_with_rowid=False,
)

# The calibration for 8 bits, under the question of tone. Without a state, they have been turned off.
shortcuts = Table(
    "shortcuts",
    metadata,
    Column("question_id", ForeignKey("questions.id"), primary_key=True),
    Column("state", LargeBinary),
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
    Column("shortcut", SmallInteger, nullable=False),
    Column("counts", Boolean, nullable=False),  # false once the shortcuts have been reset
)

# What the quick reader has been taught. The guide is an earlier lesson, by which the full model's sample is drawn.
lessons = Table(
    "lessons",
    metadata,
    Column("question_id", ForeignKey("questions.id"), primary_key=True),
    Column("encoder", Text, nullable=False),  # the revision of the vectors that it reads, the same in every row
    Column("newest", LargeBinary, nullable=False),
    Column("guide", LargeBinary, nullable=False),
)

# See scoring.vectors. Those that were made for stories alone are kept for a few days, and do not enter the index.
embeddings = Table(
    "embeddings",
    metadata,
    Column("article_id", ForeignKey("articles.id"), primary_key=True),
    Column("revision", Text, primary_key=True),
    Column("vector", LargeBinary, nullable=False),
    Column("for_index", Boolean, nullable=False),
    Index("ix_embeddings_for_index", "for_index"),
)
