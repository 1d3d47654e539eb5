"""Stored sums, a base period in place of a frozen mix, and vintages as changes."""

from datetime import datetime
from zoneinfo import ZoneInfo

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_SETTINGS = sa.table("settings", sa.column("name", sa.Text), sa.column("value", sa.JSON))
_SCREENED = 2


def upgrade() -> None:
    op.add_column("articles", sa.Column("unnamed", sa.Boolean, nullable=False, server_default=sa.false()))
    _note_days()
    op.create_table(
        "cache",
        sa.Column("key", sa.Text),
        sa.Column("window_day", sa.BigInteger),
        sa.Column("stamp", sa.Text, nullable=False),
        sa.Column("saved", sa.BigInteger, nullable=False),
        sa.Column("value", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("key", "window_day", name="pk_cache"),
    )
    settings = {row.name: row.value for row in op.get_bind().execute(sa.select(_SETTINGS))}
    _keep_base_period(settings.get("timezone", "UTC"))
    _note_screens_thresholds(settings.get("threshold", 0.25))
    with op.batch_alter_table("vintages") as vintages:
        vintages.alter_column("settings", nullable=True)
        vintages.add_column(sa.Column("previous", sa.Integer))
    op.create_index("ix_vintages_subject_id", "vintages", ["subject", "id"])


def _note_days() -> None:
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


def _keep_base_period(timezone: str) -> None:
    """The shares follow from the period, so the published level stays where it was."""
    period = op.get_bind().execute(sa.text('SELECT since, "until" FROM reference_mix')).first()
    if period and period.since > 0:
        days = [
            datetime.fromtimestamp(second, ZoneInfo(timezone)).date() for second in (period.since, period.until - 1)
        ]
        op.bulk_insert(_SETTINGS, [{"name": "base_period", "value": [day.isoformat() for day in days]}])
    op.drop_table("reference_mix")


def _note_screens_thresholds(usual: float) -> None:
    for table in ("scores", "checks"):
        op.execute(f"ALTER TABLE {table} RENAME COLUMN way TO shortcut")
    op.add_column("scores", sa.Column("screened_below", sa.Double))
    fitted = "SELECT threshold FROM shortcuts WHERE shortcuts.question_id = scores.question_id"
    op.execute(f"UPDATE scores SET screened_below = COALESCE(({fitted}), {float(usual)}) WHERE shortcut = {_SCREENED}")
