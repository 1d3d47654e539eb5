"""Feeds' keys leave the alerts, errors and links that earlier releases stored. The feeds' own addresses keep them."""

import hashlib
from collections.abc import Mapping

import sqlalchemy as sa
from alembic import op

from tonewatch.collect.credentials import echoes, without_password

revision = "0007"
down_revision = "0006"

_SOURCES = sa.table("sources", *map(sa.column, ("id", "kind", "location", "feed_url", "last_error")))
_ARTICLES = sa.table("articles", *map(sa.column, ("source_id", "url", "summary")))
_ALERTS = sa.table("alerts", *map(sa.column, ("key", "kind", "subject", "day", "text")))


def upgrade() -> None:
    connection = op.get_bind()
    all_echoes: dict[str, str] = {}
    for feed in connection.execute(sa.select(_SOURCES).filter_by(kind="feed")).all():
        echoed = echoes(feed.location, feed.feed_url)
        all_echoes |= echoed
        if feed.last_error:
            error = without_password(feed.last_error, echoed)
            connection.execute(sa.update(_SOURCES).filter_by(id=feed.id).values(last_error=error))
        for echo, mask in echoed.items():
            masked = {name: sa.func.replace(_ARTICLES.c[name], echo, mask) for name in ("url", "summary")}
            connection.execute(sa.update(_ARTICLES).filter_by(source_id=feed.id).values(masked))
    _mask_alerts(connection, all_echoes)


def _mask_alerts(connection: sa.Connection, echoed: Mapping[str, str]) -> None:
    """An alert is known by a hash of its subject. That must follow, or the same silence would be announced again."""
    alerts = connection.execute(sa.select(_ALERTS).filter_by(kind="silence")).all()
    taken = {alert.key for alert in alerts}
    for alert in alerts:
        subject = without_password(alert.subject)
        changes = {"subject": subject, "text": without_password(alert.text, echoed)}
        key = hashlib.sha256("\x1f".join((alert.kind, subject, alert.day)).encode()).hexdigest()[:16]
        if subject != alert.subject and key not in taken:
            changes["key"] = key
            taken.add(key)
        connection.execute(sa.update(_ALERTS).filter_by(key=alert.key).values(changes))
