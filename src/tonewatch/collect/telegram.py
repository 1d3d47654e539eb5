"""Telegram channels, through Telethon."""

import asyncio
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock, Timeout

from tonewatch.collect.posts import flat_text, post_item
from tonewatch.collect.sources import Item, Poll, Source, SourceError
from tonewatch.core.errors import InputError, TonewatchWarning

# Each poll reads this many ids behind its cursor again, which is how edits are seen.
OVERLAP = 50
POSTS_PER_POLL = 3_000
PAGE = 100
# How many seconds to wait for another process that is using the login.
LOGIN_PATIENCE = 60
_TIMEOUT = 300
_IN_USE = "Another Tonewatch is using the Telegram login."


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


def _login_lock() -> FileLock:
    """Telethon cannot share its login file, so processes take turns."""
    return FileLock(login_file().with_suffix(".lock"), timeout=LOGIN_PATIENCE)


async def log_in(account: Account) -> None:
    """Asks on the terminal for the phone number and the code."""
    try:
        with _login_lock():
            await _sign_in(new_client(account))
    except Timeout:
        raise InputError(f"{_IN_USE} Try again when it has finished.") from None


async def _sign_in(client: Any) -> None:
    from telethon.errors import RPCError

    try:
        await client.start()
    except (RPCError, RuntimeError, ValueError) as error:  # three wrong codes are a RuntimeError
        raise InputError(f"Telegram refused the login: {error}. Run `tonewatch telegram-login` again.") from None
    except OSError as error:
        raise InputError(f"Telegram cannot be reached: {error}") from None
    finally:
        await client.disconnect()


async def poll_channels(sources: Sequence[Source], save: Callable[[list[Poll]], None], account: Account) -> None:
    waiting = list(sources)
    async with AsyncExitStack() as cleanup:
        try:
            cleanup.enter_context(_login_lock())
            client = new_client(account)
            cleanup.push_async_callback(client.disconnect)
            await _connect(client)
        except Timeout:  # no failure of the channels, whose posts will still be there
            warnings.warn(f"{_IN_USE} The channels are left for the next fetch.", TonewatchWarning, stacklevel=2)
            return
        except Exception as error:  # no channel can be read, but the feeds still can
            _fail_all(waiting, _explained(error), save)
            return
        while waiting:
            if flood_wait := await _poll(client, waiting.pop(0), save):
                _fail_all(waiting, flood_wait, save)
                return


async def _connect(client: Any) -> None:
    async with asyncio.timeout(_TIMEOUT):
        await client.connect()
        if not await client.is_user_authorized():
            raise InputError("Not logged in to Telegram; run `tonewatch telegram-login`.")


def _fail_all(sources: Sequence[Source], cause: SourceError, save: Callable[[list[Poll]], None]) -> None:
    save([Poll(source.failed(cause, int(time.time())), [], failed=True) for source in sources])


async def _poll(client: Any, source: Source, save: Callable[[list[Poll]], None]) -> SourceError | None:
    """Read a channel oldest first, so that the cursor never passes an unread post. Returns a flood wait, if any."""
    from telethon import errors

    items: list[Item] = []
    start = source.cursor
    new_posts = 0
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
                if message.id > source.cursor:
                    source = replace(source, cursor=message.id)
                    new_posts += 1
                if len(items) >= PAGE:
                    save([Poll(source, items)])
                    items = []
                if new_posts >= POSTS_PER_POLL:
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
