"""Articles, their sources and their scores."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "sources",
        sa.Column("id", sa.Integer),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("location", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("outlet", sa.Text),
        sa.Column("keywords", sa.JSON, nullable=False),
        sa.Column("private", sa.Boolean, nullable=False),
        sa.Column("since", sa.BigInteger),
        sa.Column("feed_url", sa.Text),
        sa.Column("etag", sa.Text),
        sa.Column("modified", sa.Text),
        sa.Column("unchanged_polls", sa.Integer, nullable=False),
        sa.Column("last_full", sa.BigInteger),
        sa.Column("cursor", sa.BigInteger, nullable=False),
        sa.Column("last_success", sa.BigInteger),
        sa.Column("last_failure", sa.BigInteger),
        sa.Column("last_error", sa.Text),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("retry_at", sa.BigInteger),
        sa.PrimaryKeyConstraint("id", name="pk_sources"),
        sa.UniqueConstraint("location", name="uq_sources_location"),
    )
    op.create_table(
        "articles",
        sa.Column("id", sa.Integer),
        sa.Column("identity", sa.BigInteger, nullable=False),
        sa.Column("source_id", sa.Integer, sa.ForeignKey("sources.id", name="fk_articles_source_id"), nullable=False),
        sa.Column("published", sa.BigInteger, nullable=False),
        sa.Column("first_seen", sa.BigInteger, nullable=False),
        sa.Column("text_hash", sa.BigInteger, nullable=False),
        sa.Column("outlet", sa.Text, nullable=False),
        sa.Column("title", sa.Text),
        sa.Column("url", sa.Text),
        sa.Column("summary", sa.Text),
        sa.Column("forwarded", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_articles"),
        sa.UniqueConstraint("identity", name="uq_articles_identity"),
    )
    op.create_index("ix_articles_text_hash", "articles", ["text_hash"])
    op.create_table(
        "sightings",
        sa.Column("key", sa.BigInteger),
        sa.Column("source_id", sa.Integer, sa.ForeignKey("sources.id", name="fk_sightings_source_id")),
        sa.Column(
            "article", sa.BigInteger, sa.ForeignKey("articles.identity", name="fk_sightings_article"), nullable=False
        ),
        sa.Column("guid", sa.BigInteger),
        sa.PrimaryKeyConstraint("key", "source_id", name="pk_sightings"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "outlet_aliases",
        sa.Column("alias", sa.Text),
        sa.Column("outlet", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("alias", name="pk_outlet_aliases"),
    )
    op.create_table(
        "pins",
        sa.Column("model", sa.Text),
        sa.Column("revision", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("model", name="pk_pins"),
    )
    op.create_table(
        "questions",
        sa.Column("id", sa.Integer),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("revision", sa.Text, nullable=False),
        sa.Column("prompt", sa.Text, nullable=False),
        sa.Column("seconds_per_text", sa.Double),
        sa.PrimaryKeyConstraint("id", name="pk_questions"),
        sa.UniqueConstraint("model", "revision", "prompt", name="uq_questions_model_revision_prompt"),
    )
    op.create_table(
        "scores",
        sa.Column("question_id", sa.Integer, sa.ForeignKey("questions.id", name="fk_scores_question_id")),
        sa.Column("article_id", sa.Integer, sa.ForeignKey("articles.id", name="fk_scores_article_id")),
        sa.Column("value", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("question_id", "article_id", name="pk_scores"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "settings",
        sa.Column("name", sa.Text),
        sa.Column("value", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_settings"),
    )
