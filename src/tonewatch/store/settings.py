"""The settings that a store remembers from one command to the next."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, delete, insert, select

from tonewatch.store.schema.publishing import settings


def recall(connection: Connection) -> dict[str, Any]:
    return dict(connection.execute(select(settings)).all())


def remember(connection: Connection, values: Mapping[str, Any]) -> None:
    connection.execute(delete(settings))
    for name, value in values.items():
        connection.execute(insert(settings).values(name=name, value=value))
