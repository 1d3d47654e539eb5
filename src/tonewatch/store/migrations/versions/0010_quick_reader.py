"""The quick reader takes the place of the topics' screens. The scores that they made stay, as do their checks."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "lessons",
        sa.Column("question_id", sa.Integer, nullable=False),
        sa.Column("encoder", sa.Text, nullable=False),
        sa.Column("newest", sa.LargeBinary, nullable=False),
        sa.Column("guide", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("question_id", name="pk_lessons"),
        sa.ForeignKeyConstraint(["question_id"], ["questions.id"], name="fk_lessons_question_id"),
    )
    # These only spared the last days' headlines a second embedding, and are now kept in another form.
    op.drop_table("embeddings")
    op.create_table(
        "embeddings",
        sa.Column("article_id", sa.Integer, nullable=False),
        sa.Column("revision", sa.Text, nullable=False),
        sa.Column("vector", sa.LargeBinary, nullable=False),
        sa.Column("for_index", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("article_id", "revision", name="pk_embeddings"),
        sa.ForeignKeyConstraint(["article_id"], ["articles.id"], name="fk_embeddings_article_id"),
    )
    op.create_index("ix_embeddings_for_index", "embeddings", ["for_index"])
    op.execute("DELETE FROM shortcuts WHERE threshold > 0")  # a screen had one, and 8 bits did not
    op.drop_column("shortcuts", "threshold")
    op.drop_column("checks", "screening")
