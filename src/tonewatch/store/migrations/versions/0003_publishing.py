"""The reference mix, vintages, saved queries with their full-text index, and alerts."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "reference_mix",
        sa.Column("topic", sa.Text),
        sa.Column("outlet", sa.Text),
        sa.Column("share", sa.Double, nullable=False),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.Column("until", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("topic", "outlet", name="pk_reference_mix"),
    )
    op.create_table(
        "vintages",
        sa.Column("id", sa.Integer),
        sa.Column("made", sa.BigInteger, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("as_of", sa.Text),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("settings", sa.Text, nullable=False),
        sa.Column("series", sa.LargeBinary, nullable=False),
        sa.Column("parameters", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_vintages"),
    )
    op.create_table(
        "queries",
        sa.Column("name", sa.Text),
        sa.Column("terms", sa.JSON, nullable=False),
        sa.Column("exclude", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_queries"),
    )
    op.create_table(
        "alerts",
        sa.Column("key", sa.Text),
        sa.Column("raised", sa.BigInteger, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("day", sa.Text, nullable=False),
        sa.Column("found", sa.Double),
        sa.Column("expected", sa.Double),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("sent", sa.BigInteger),
        sa.PrimaryKeyConstraint("key", name="pk_alerts"),
    )
    if op.get_bind().dialect.name == "sqlite":
        op.execute("CREATE VIRTUAL TABLE headline_words USING fts5(words, tokenize=ascii, detail=none, columnsize=0)")
    else:
        op.execute("CREATE TABLE headline_words (rowid integer PRIMARY KEY, words text NOT NULL)")
        op.execute(
            "CREATE INDEX ix_headline_words ON headline_words "
            "USING gin (array_to_tsvector(string_to_array(words, ' ')))"
        )
