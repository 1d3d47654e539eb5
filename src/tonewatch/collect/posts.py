"""Telegram posts as items, and Telegram Desktop's exports."""

import json
import re
import warnings
from typing import Any

from tonewatch.collect.sources import Item
from tonewatch.core.errors import InputError, TonewatchWarning
from tonewatch.tables.columns import Unreadable
from tonewatch.tables.decoding import json_text

TERMS = (
    "Telegram's terms forbid using its content to train, benchmark or deploy machine-learning models without the "
    "consent of the users concerned. Read https://telegram.org/tos/content-licensing before you score it."
)
_OWN_POSTS_ONLY = (
    "is a whole account's export, in which Telegram puts only the posts that you made yourself in public channels. "
    'For all of a channel\'s posts, open it in Telegram Desktop and choose "Export chat history", as JSON.'
)
_INLINE_KEYS = ("text", "texts")
_BLOCK_KEYS = ("title", "blocks", "items", "rows", "cells", "content", "caption")
# An escaped backslash is matched too, so that an x after it is left alone.
_HEX_ESCAPE = re.compile(r"\\\\|\\x([0-9A-Fa-f]{2})")


def post_item(
    channel: object,
    title: str,
    number: object,
    text: str,
    published: str,
    *,
    forwarded: bool,
    album: int | None = None,
    url: str | None = None,
) -> Item:
    """The same post has the same identity whether it comes live or from an export."""
    site = f"telegram:{channel}"
    guid = f"{site}/{number}"
    return Item(
        title=text,
        published=published,
        url=url,
        guid=guid,
        summary=None,
        outlet=title,
        site=site,
        post=f"{site}/album/{album}" if album else guid,
        forwarded=forwarded,
        plain_title=True,
    )


def flat_text(node: Any, separator: str = "") -> str:
    """The words of formatted text or of a rich post's blocks."""
    if isinstance(node, list):
        return separator.join(flat_text(part, separator) for part in node)
    if isinstance(node, dict):
        inline = [flat_text(node.get(key)) for key in _INLINE_KEYS]
        blocks = [flat_text(node.get(key), " ") for key in _BLOCK_KEYS]
        return " ".join(filter(None, inline + blocks))
    return (json_text(node) or "") if isinstance(node, str) else ""


def read_export(data: bytes | str, name: str) -> tuple[list[Item], list[Unreadable]]:
    """One chat's posts or, from a whole account's export, those of its channels and none of its conversations."""
    text = data if isinstance(data, str) else data.decode("utf-8-sig", errors="replace")
    # Telegram Desktop writes a control character as \x01, which is not JSON.
    text = _HEX_ESCAPE.sub(lambda escape: rf"\u00{escape[1]}" if escape[1] else escape[0], text)
    try:
        export = json.loads(text, strict=False)
        one_chat = "messages" in export
        items, unreadable = _read_chats([export] if one_chat else _channels(export))
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{name} is not a whole Telegram Desktop export: {type(error).__name__}: {error}") from None
    if not one_chat:
        if not items:
            raise InputError(f"{name} {_OWN_POSTS_ONLY}")
        warnings.warn(f"{name} {_OWN_POSTS_ONLY}", TonewatchWarning, stacklevel=2)
    return items, unreadable


def _channels(account: dict[str, Any]) -> list[dict[str, Any]]:
    chats = [chat for section in ("chats", "left_chats") for chat in account.get(section, {}).get("list", [])]
    return [chat for chat in chats if "channel" in chat.get("type", "")]


def _read_chats(chats: list[dict[str, Any]]) -> tuple[list[Item], list[Unreadable]]:
    items = []
    unreadable = []
    for chat in chats:
        title = json_text(chat.get("name")) or "Telegram"
        channel = chat.get("id", title)
        for message in chat["messages"]:
            if message.get("type") == "service":
                continue
            text = flat_text(message.get("text")) or flat_text(message.get("rich_message"))
            published = message.get("date_unixtime") or message.get("date")
            if not published:
                reason = "the export has no date or text for this kind of post"
                unreadable.append(Unreadable(int(message.get("id", 0)), reason, json.dumps(message)))
            elif text.strip():
                forwarded = "forwarded_from" in message
                items.append(post_item(channel, title, message["id"], text, str(published), forwarded=forwarded))
    return items, unreadable
