"""The stored definition of the index. Only commands that build the index change it, and they say what they changed."""

import json
import logging
import os
import stat
from collections.abc import Collection, Mapping
from typing import Any

from tonewatch.core import defaults
from tonewatch.core.errors import InputError
from tonewatch.scoring.questions import READY_MADE_TOPICS
from tonewatch.settings import DEFINITION, Settings, load_settings, overriding
from tonewatch.store import settings as stored_settings
from tonewatch.store.database import Database
from tonewatch.store.engines import is_server

log = logging.getLogger("tonewatch")
CONFIGURABLE = ("topics", "groups", "webhook")


def store_definition(database: Database, settings: Settings, names: Collection[str] = DEFINITION) -> None:
    """Make these of the settings the store's own. What another command has changed since they were loaded stays."""
    names = settings.changed.intersection(names)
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


def configure(database: Database, flags: Mapping[str, Any], changes: Mapping[str, Any]) -> None:
    """Store settings that need no model to be tried. One that would have no effect is refused."""
    for name in changes:
        if name not in CONFIGURABLE:
            raise InputError(f"Only {', '.join(CONFIGURABLE)} can be stored this way, not {name!r}.")
        if origin := overriding(name, flags):
            raise InputError(f"The setting {name!r} comes from {origin}, which overrides the store. Change it there.")
    with database.transaction() as connection:
        stored = stored_settings.recall(connection)
    if "topics" in changes and stored.get("topic_model") == READY_MADE_TOPICS:
        raise InputError("This store's topics came with a file's ready-made scores. Change them in that file.")
    settings = load_settings({**flags, **changes}, stored)
    if "webhook" in changes:
        _store_webhook(database, settings.webhook.get_secret_value() if settings.webhook else None)
    store_definition(database, settings, changes.keys())


def _store_webhook(database: Database, url: str | None) -> None:
    is_file = not is_server(database.location)
    if url and is_file and os.name == "posix" and database.path.stat().st_mode & stat.S_IROTH:
        raise InputError(
            f"A webhook's address is a secret, and everyone may read {database.path.name}. Run `chmod o-r` on it first."
        )
    with database.transaction(write=True) as connection:
        others = {name: value for name, value in stored_settings.recall(connection).items() if name != "webhook"}
        stored_settings.remember(connection, others | {"webhook": url} if url else others)


def _described(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    unset = {name: field.default for name, field in Settings.model_fields.items()} | {"window": defaults.WINDOW}
    changes = []
    for name in sorted(old.keys() | new.keys()):
        before, after = (unset[name] if values.get(name) is None else values[name] for values in (old, new))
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
