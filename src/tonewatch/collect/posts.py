"""Telegram posts as items, and Telegram Desktop's exports."""

import json
from typing import Any

from tonewatch.collect.sources import Item
from tonewatch.core.errors import InputError
from tonewatch.tables.columns import Unreadable
from tonewatch.tables.decoding import json_text

TERMS = (
    "Telegram's terms forbid using its content to train, benchmark or deploy machine-learning models without the "
    "consent of the users concerned. Read https://telegram.org/tos/content-licensing before you score it."
)
_INLINE, _BLOCKS = ("text", "texts"), ("title", "blocks", "items", "rows", "cells", "content", "caption")


def post_item(
    channel: object, title: str, number: object, text: str, published: str, *, forwarded: bool,
    album: int | None = None, url: str | None = None,
) -> Item:  # fmt: skip
    """The same post has the same identity whether it comes live or from an export."""
    site = f"telegram:{channel}"
    guid = f"{site}/{number}"
    return Item(text, published, url, guid, None, title, site, f"{site}/album/{album}" if album else guid, forwarded)


def flat_text(node: Any, separator: str = "") -> str:
    """The words of formatted text or of a rich post's blocks."""
    if isinstance(node, list):
        return separator.join(flat_text(part, separator) for part in node)
    if isinstance(node, dict):
        parts = [flat_text(node.get(key), "" if key in _INLINE else " ") for key in (*_INLINE, *_BLOCKS)]
        return " ".join(filter(None, parts))
    return (json_text(node) or "") if isinstance(node, str) else ""


def read_export(text: str, name: str) -> tuple[list[Item], list[Unreadable]]:
    """One chat's posts or, from a whole account's export, those of its channels and none of its conversations."""
    items, unreadable = [], []
    try:
        export = json.loads(text)
        chats = (
            [export] if "messages" in export else [c for c in export["chats"]["list"] if "channel" in c.get("type", "")]
        )
        for chat in chats:
            title = json_text(chat.get("name")) or "Telegram"
            for message in chat["messages"]:
                words = flat_text(message.get("text")) or flat_text(message.get("rich_message"))
                published = message.get("date_unixtime") or message.get("date")
                if message.get("type") == "service":
                    continue
                if not published:
                    reason = "the export has no date or text for this kind of post"
                    unreadable.append(Unreadable(int(message.get("id", 0)), reason, json.dumps(message)))
                elif words.strip():
                    forwarded = "forwarded_from" in message
                    items.append(
                        post_item(
                            chat.get("id", title), title, message["id"], words, str(published), forwarded=forwarded
                        )
                    )
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{name} is not a whole Telegram Desktop export: {type(error).__name__}: {error}") from None
    return items, unreadable
