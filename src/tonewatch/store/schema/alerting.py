"""Alerts, and whether they were delivered."""

from sqlalchemy import BigInteger, Column, Double, Table, Text

from tonewatch.store.schema.base import metadata

alerts = Table(
    "alerts",
    metadata,
    Column("key", Text, primary_key=True),  # the same event always has the same key
    Column("raised", BigInteger, nullable=False),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("day", Text, nullable=False),
    Column("found", Double),
    Column("expected", Double),
    Column("text", Text, nullable=False),
    Column("sent", BigInteger),
    Column("headlines", Text, nullable=False, server_default="[]"),  # JSON
    Column("tried", BigInteger),  # the last post to the webhook
    Column("error", Text),  # why that failed
)
