"""Alerts keep their headlines, and what came of the last try to deliver them."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("alerts", sa.Column("headlines", sa.Text, nullable=False, server_default="[]"))
    op.add_column("alerts", sa.Column("tried", sa.BigInteger))
    op.add_column("alerts", sa.Column("error", sa.Text))
