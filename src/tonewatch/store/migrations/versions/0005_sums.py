"""Stored sums, and what they need."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("articles", sa.Column("unnamed", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_table(
        "days",
        sa.Column("day", sa.BigInteger, autoincrement=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("day", name="pk_days"),
    )
    op.create_index("ix_days_version", "days", ["version"])
    # SQL's division rounds towards zero, and days before 1970 must round down.
    day = "(published - (published % 86400 + 86400) % 86400) / 86400"
    op.execute(f"INSERT INTO days (day, version) SELECT DISTINCT {day}, 1 FROM articles")
