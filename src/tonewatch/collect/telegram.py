"""Telegram channels, through Telethon."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import platformdirs

from tonewatch.collect.posts import flat_text, post_item
from tonewatch.collect.sources import Item, Poll, Source, SourceError
from tonewatch.core.errors import InputError

# Each poll reads this many ids behind its cursor again, which is how edits are seen.
OVERLAP = 50
POSTS_PER_POLL, PAGE = 3_000, 100
_TIMEOUT = 300


Account = tuple[int | None, str | None]  # the API id and hash


def login_file() -> Path:
    """Whoever can read this file is logged in as the user, so it is private before anything is written to it."""
    folder = platformdirs.user_config_path("tonewatch")
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    path = folder / "telegram.session"
    path.touch(0o600)
    path.chmod(0o600)
    return path


def new_client(account: Account) -> Any:
    if find_spec("telethon") is None:
        raise InputError('Telegram needs an extra: run pip install ".[telegram]" in the Tonewatch folder.')
    if not all(account):
        raise InputError("Set TONEWATCH_TELEGRAM_API_ID and TONEWATCH_TELEGRAM_API_HASH; my.telegram.org issues them.")
    from telethon import TelegramClient

    return TelegramClient(str(login_file()), *account, receive_updates=False, flood_sleep_threshold=10)


async def log_in(account: Account) -> None:
    """Asks on the terminal for the phone number and the code."""
    client = new_client(account)
    from telethon.errors import RPCError

    try:
        await client.start()
    except RPCError as error:
        raise InputError(f"Telegram refused the login: {error}") from None
    finally:
        await client.disconnect()


async def poll_channels(sources: Sequence[Source], save: Callable[[list[Poll]], None], account: Account) -> None:
    waiting, client = list(sources), None
    try:
        try:
            client = new_client(account)
            async with asyncio.timeout(_TIMEOUT):
                await client.connect()
                if not await client.is_user_authorized():
                    raise InputError("Not logged in to Telegram; run `tonewatch telegram-login`.")
        except Exception as error:  # no channel can be read, but the feeds still can
            cause: SourceError | None = _explained(error)
        else:
            cause = None
            while waiting and not cause:
                cause = await _poll(client, waiting.pop(0), save)
        if cause:
            save([Poll(source.failed(cause, int(time.time())), [], failed=True) for source in waiting])
    finally:
        if client:
            await client.disconnect()


async def _poll(client: Any, source: Source, save: Callable[[list[Poll]], None]) -> SourceError | None:
    """Read a channel oldest first, so that the cursor never passes an unread post. Returns a flood wait, if any."""
    from telethon import errors

    items: list[Item] = []
    start, new = source.cursor, 0
    # With a cursor, the date would make Telegram ignore it.
    since = None if start or not source.since else datetime.fromtimestamp(source.since, UTC)
    try:
        async with asyncio.timeout(_TIMEOUT):
            # By name, Telethon answers from its own cache after the first time.
            posts = client.iter_messages(
                source.location, reverse=True, min_id=max(0, start - OVERLAP), offset_date=since
            )
            async for message in posts:
                if message.date.timestamp() >= (source.since or 0) and (item := _item(message, source)):
                    items.append(item)
                source, new = replace(source, cursor=max(source.cursor, message.id)), new + (message.id > start)
                if len(items) >= PAGE:
                    save([Poll(source, items)])
                    items = []
                if new >= POSTS_PER_POLL:
                    break
    except (errors.RPCError, errors.InvalidBufferError, errors.TypeNotFoundError, ValueError, OSError) as error:
        cause = _explained(error)
        save([Poll(source.failed(cause, int(time.time())), items, failed=True)])
        return cause if cause.wait else None  # the wait binds the whole account
    save([Poll(source.succeeded(int(time.time())), items)])
    return None


def _explained(error: Exception) -> SourceError:
    return SourceError(str(error) or type(error).__name__, getattr(error, "seconds", None))


def _item(message: Any, source: Source) -> Item | None:
    if message.action:  # a service message, such as a new channel photo
        return None
    rich = message.rich_message
    text = message.message or (flat_text(rich.to_dict()) if rich else "")  # `.text` would add formatting marks
    channel = getattr(message.peer_id, "channel_id", None)
    if channel is None:
        raise ValueError(f"{source.location} is a person's chat, not a channel")
    if not text.strip():
        return None
    return post_item(
        channel,
        getattr(message.chat, "title", source.location),
        message.id,
        text,
        message.date.isoformat(),
        forwarded=message.fwd_from is not None,
        album=message.grouped_id,
        url=f"https://t.me/{source.location[1:]}/{message.id}",
    )
