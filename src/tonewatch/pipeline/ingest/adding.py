"""Telling what kind of source was named, and adding it."""

import os
import warnings
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from os import PathLike, fspath
from os.path import lexists
from pathlib import Path
from typing import Any

from tonewatch.collect import posts
from tonewatch.collect.credentials import without_password
from tonewatch.collect.options import SourceOptions
from tonewatch.collect.sources import telegram_channel
from tonewatch.core.errors import InputError, TonewatchWarning
from tonewatch.pipeline.ingest.fetching import fetch
from tonewatch.pipeline.ingest.importing import import_all
from tonewatch.pipeline.ingest.registry import Registry, is_web_address, register, register_list
from tonewatch.pipeline.ingest.results import Added, total
from tonewatch.settings import Settings
from tonewatch.store.database import Database
from tonewatch.tables.columns import Table
from tonewatch.tables.unpacking import File, files_in

STARTER = "starter"
FRAME = "frame"


@dataclass(frozen=True)
class Address:
    """A feed, a site, a channel or "starter". Unlike a plain string, it is never taken for a path."""

    text: str


@dataclass(frozen=True)
class Upload:
    """A passing copy of a file from another machine. The store knows it by its name and contents, not by this path."""

    copy: Path


def add_sources(
    database: Database, sources: Sequence[Any], options: SourceOptions, settings: Settings, given: Collection[str] = ()
) -> list[Added]:
    """One result for each path, address or frame. One that fails has its `error` set, and the others are still added.

    `given` names the settings that this very call was given, as opposed to those that the store remembers.
    """
    names = [_name(source) for source in sources]
    with ExitStack() as stack:
        parts = [
            _parts(database, source, name, options, settings, stack)
            for source, name in zip(sources, names, strict=True)
        ]
        origins = [part for own in parts for part in own if not isinstance(part, Added)]
        imported = iter(import_all(database, origins, options, settings, given) if origins else ())
    results = []
    for name, own in zip(names, parts, strict=True):
        added = [part if isinstance(part, Added) else next(imported) for part in own]
        results.append(added[0] if len(added) == 1 else total(name, added))
    if any(added.registered for added in results):
        database.protect_keys()
    return results


def _name(source: Any) -> str:
    if isinstance(source, Upload):
        return source.copy.name
    if isinstance(source, Address):
        return without_password(source.text)
    return without_password(fspath(source)) if isinstance(source, str | PathLike) else FRAME


def _parts(
    database: Database, source: Any, name: str, options: SourceOptions, settings: Settings, stack: ExitStack
) -> list[File | Table | Added]:
    """What is to be imported, or else the result."""
    try:
        if isinstance(source, Upload):
            return [_as_uploaded(file, source.copy) for file in files_in(source.copy, stack)]
        if isinstance(source, Address):
            if added := _add_address(database, source.text, options, settings):
                return [added]
            raise InputError(f"{name!r} is no web address or Telegram channel. An address begins with https://.")
        if not isinstance(source, str | PathLike):
            return [Table.of_frame(source, FRAME)]
        text = fspath(source)
        if not text.strip() or "\0" in text:
            raise InputError(f"{name!r} is no file's name or address.")
        if ("://" in text or not lexists(text)) and (added := _add_address(database, text, options, settings)):
            return [added]
    except InputError as error:
        return [Added(name, error=error)]
    return [Added(name, error=file) if isinstance(file, InputError) else file for file in files_in(Path(text), stack)]


def _as_uploaded(file: File | InputError, copy: Path) -> File | Added:
    folder = f"{copy.parent}{os.sep}"
    if isinstance(file, InputError):
        return Added(copy.name, error=InputError(str(file).replace(folder, "")))
    name = file.name.removeprefix(folder)
    return replace(file, name=name, location=f"upload:{file.digest[:12]}/{name}")


def _add_address(database: Database, source: str, options: SourceOptions, settings: Settings) -> Added | None:
    if channel := telegram_channel(source):
        warnings.warn(posts.TERMS, TonewatchWarning, stacklevel=2)
        if not options.dry_run:
            with database.transaction(write=True) as connection:
                register(connection, "telegram", channel, options)
        return Added(channel, registered=1)
    if "://" in source:
        return _add_feed(database, source, options, settings)
    if source.startswith("www."):
        return _add_feed(database, f"https://{source}", options, settings)
    if source == STARTER:
        from tonewatch.collect import opml

        feeds = opml.read_opml(opml.STARTER.read_bytes(), source)
        with database.transaction(write=True) as connection:
            return Added(source, registered=register_list(connection, source, feeds, options))
    return None


def _add_feed(database: Database, url: str, options: SourceOptions, settings: Settings) -> Added:
    """Polled at once, so that a mistake shows now. A feed that is only down for the moment is kept."""
    from tonewatch.collect.feeds import NO_FEED

    name = without_password(url)
    if not is_web_address(url):
        raise InputError(f"{name} is not an http or https address.")
    if options.dry_run:
        return Added(name, registered=1)
    with database.transaction(write=True) as connection:
        source_id = register(connection, "feed", url, options)
    registry = Registry(database)
    fetched = fetch(database, [source for source in registry.all() if source.id == source_id], settings)
    for source in fetched.failed:
        if source.last_error == NO_FEED:
            registry.set_status([source_id], "removed")
            raise InputError(f"{name}: {NO_FEED}. Add the feed's own address.")
        warnings.warn(f"{name} is added, but failed just now: {source.last_error}.", TonewatchWarning, stacklevel=2)
    return Added(name, fetched.added, registered=1)
