"""Telling what kind of source was named, and registering feeds and channels."""

import re
import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tonewatch.collect import posts
from tonewatch.collect.addresses import host_of, without_password
from tonewatch.collect.files import column_names, read_articles
from tonewatch.collect.options import SourceOptions
from tonewatch.collect.sources import telegram_channel
from tonewatch.core.errors import InputError, TonewatchWarning
from tonewatch.pipeline.ingest.fetching import fetch
from tonewatch.pipeline.ingest.importing import Added, import_items, import_table
from tonewatch.pipeline.ingest.registry import Registry, register
from tonewatch.settings import Settings
from tonewatch.store.database import Database
from tonewatch.tables.read import load, parse_table

STARTER = "starter"
_TELEGRAM_EXPORT = r'(?s)\s*\{(?:.{0,2000}?"messages"\s*:\s*\[|\s*"(?:about|personal_information|chats)"\s*:)'


def add_sources(
    database: Database, sources: Sequence[Any], options: SourceOptions, settings: Settings, given: Collection[str] = ()
) -> list[Added]:
    """A source that fails has its `error` set, and the others are still added."""
    results = []
    for source in sources:
        try:
            results.append(add_source(database, str(source), options, settings))
        except InputError as error:
            results.append(Added(without_password(str(source)), error=error))
    return results


def add_source(database: Database, source: str, options: SourceOptions, settings: Settings) -> Added:
    if "://" in source or not Path(source).exists():
        if channel := telegram_channel(source):
            warnings.warn(posts.TERMS, TonewatchWarning, stacklevel=3)
            with database.transaction(write=True) as connection:
                register(connection, "telegram", channel, options)
            return Added(channel, registered=1)
        if "://" in source or source.startswith("www."):
            return _add_feed(database, source if "://" in source else f"https://{source}", options, settings)
        if source == STARTER:
            from tonewatch.collect import opml

            return _add_list(database, source, opml.STARTER.read_text("utf-8"), options)
    return _add_file(database, source, options, settings)


def _add_file(database: Database, source: str, options: SourceOptions, settings: Settings) -> Added:
    content = load(path := Path(source), options.encoding)
    if isinstance(content, str):
        opening = content.lstrip()[:2_000]
        if opening.startswith("<") and "<opml" in opening.lower():
            return _add_list(database, source, content, options)
        is_feed = opening.startswith("<") or (opening.startswith("{") and "jsonfeed.org" in opening)
        if is_feed or re.match(_TELEGRAM_EXPORT, content):
            return import_items(database, path, content, options, settings, is_feed=is_feed)
    table = parse_table(path, content, column_names(options), options.sheet)
    del content
    collected = read_articles(
        table, path.name.partition(".")[0] or path.name, options, settings.timezone, datetime.now(UTC)
    )
    del table
    return import_table(database, source, collected, options)


def _is_web_address(url: str) -> bool:
    return url.lower().startswith(("http://", "https://")) and bool(host_of(url)) and url.isprintable()


def _add_feed(database: Database, url: str, options: SourceOptions, settings: Settings) -> Added:
    """Polled at once, so that a mistake shows now. A feed that is only down for the moment is kept."""
    from tonewatch.collect.feeds import NO_FEED

    name, registry = without_password(url), Registry(database)
    if not _is_web_address(url):
        raise InputError(f"{name} is not an http or https address.")
    with database.transaction(write=True) as connection:
        source_id = register(connection, "feed", url, options)
    fetched = fetch(database, [source for source in registry.all() if source.id == source_id], settings)
    for source in fetched.failed:
        if source.last_error == NO_FEED:
            registry.set_status([source_id], "removed")
            raise InputError(f"{name}: {NO_FEED}. Add the feed's own address.")
        warnings.warn(f"{name} is added, but failed just now: {source.last_error}.", TonewatchWarning, stacklevel=4)
    return Added(name, fetched.added, registered=1)


def _add_list(database: Database, name: str, text: str, options: SourceOptions) -> Added:
    from tonewatch.collect.opml import read_opml

    feeds = read_opml(text, name)
    usable = {url: outlet for url, outlet in feeds.items() if _is_web_address(url)}
    for url in feeds.keys() - usable.keys():
        warnings.warn(f"{name}: {without_password(url)!r} is not a web address, and is left out.", TonewatchWarning, 4)
    with database.transaction(write=True) as connection:
        for url, outlet in usable.items():
            register(connection, "feed", url, replace(options, outlet=options.outlet or outlet))
    return Added(name, registered=len(usable))
