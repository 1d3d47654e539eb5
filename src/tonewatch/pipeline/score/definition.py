"""The stored definition of the index. Only commands that build the index change it, and they say what they changed."""

import json
import logging
from collections.abc import Collection
from typing import Any

from tonewatch.core import defaults
from tonewatch.settings import DEFINITION, Settings
from tonewatch.store import settings as stored_settings
from tonewatch.store.database import Database

log = logging.getLogger("tonewatch")


def store_definition(database: Database, settings: Settings, names: Collection[str] = DEFINITION) -> None:
    """Make these of the settings the store's own."""
    wanted = {name: value for name, value in settings.definition.items() if name in names}
    with database.transaction() as connection:
        stored = stored_settings.recall(connection)
    if {name: value for name, value in stored.items() if name in names} == wanted:
        return
    with database.transaction(write=True) as connection:
        old = stored_settings.recall(connection)
        new = {name: value for name, value in old.items() if name not in names} | wanted
        stored_settings.remember(connection, new)
    if changes := _described(old, new):
        log.info("The store's definition has changed: %s.", "; ".join(changes))


def _described(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    unset = {name: field.default for name, field in Settings.model_fields.items()} | {"window": defaults.WINDOW}
    changes = []
    for name in sorted(old.keys() | new.keys()):
        before = old.get(name, unset[name])
        after = new.get(name, unset[name])
        if before != after:
            was = "" if before is None else f" (it was {_spelled(name, before)})"
            changes.append(f"{name} is now {_spelled(name, after)}{was}")
    return changes


def _spelled(name: str, value: Any) -> str:
    if value is None:
        return "the default"
    if name == "topics":
        return ", ".join(value) or "none"
    if name == "base_period":
        return " to ".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
