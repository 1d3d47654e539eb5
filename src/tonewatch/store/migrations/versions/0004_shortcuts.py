"""Bodies, languages, and the scorer's shortcuts with their checks."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("articles", sa.Column("body", sa.Text))
    op.add_column("articles", sa.Column("language", sa.Text))
    op.add_column("scores", sa.Column("way", sa.SmallInteger, nullable=False, server_default="0"))
    op.create_table(
        "shortcuts",
        sa.Column("question_id", sa.Integer, sa.ForeignKey("questions.id", name="fk_shortcuts_question_id")),
        sa.Column("state", sa.LargeBinary),
        sa.Column("threshold", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("question_id", name="pk_shortcuts"),
    )
    op.create_table(
        "checks",
        sa.Column("id", sa.Integer),
        sa.Column(
            "question_id", sa.Integer, sa.ForeignKey("questions.id", name="fk_checks_question_id"), nullable=False
        ),
        sa.Column("article_id", sa.Integer, sa.ForeignKey("articles.id", name="fk_checks_article_id"), nullable=False),
        sa.Column("exact", sa.Double, nullable=False),
        sa.Column("quick", sa.Double, nullable=False),
        sa.Column("way", sa.SmallInteger, nullable=False),
        sa.Column("screening", sa.Boolean, nullable=False),
        sa.Column("counts", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_checks"),
    )
