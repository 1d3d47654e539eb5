"""Stories, recent embeddings, and scores that are unmatched or were made on demand."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("articles", sa.Column("story", sa.Integer))
    op.create_index("ix_articles_published", "articles", ["published"])
    op.create_index("ix_articles_story_published", "articles", ["story", "published"])
    op.create_table(
        "embeddings",
        sa.Column("article_id", sa.Integer, sa.ForeignKey("articles.id", name="fk_embeddings_article_id")),
        sa.Column("revision", sa.Text, nullable=False),
        sa.Column("vector", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("article_id", name="pk_embeddings"),
    )
    with op.batch_alter_table("scores", table_kwargs={"sqlite_with_rowid": False}) as scores:
        scores.alter_column("value", nullable=True)
        scores.add_column(sa.Column("on_demand", sa.Boolean, nullable=False, server_default=sa.false()))
