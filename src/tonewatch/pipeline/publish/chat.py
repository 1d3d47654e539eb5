"""An alert as each chat service takes it. Publishers write part of its text, which must mention and format nothing."""

import html
import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tonewatch.collect.addresses import host_of

Json = dict[str, Any]

_INVISIBLE = "\u200b"
# Discord takes 2,000 characters, and escaping may double the text.
_LONGEST_TEXT = 950
_NO_LINK_PREVIEWS = 4  # Discord's SUPPRESS_EMBEDS


def message_for(url: str, alert: Json) -> Json:
    host = f".{host_of(url)}"
    path = urlsplit(url).path.rstrip("/")
    for service in _SERVICES:
        if host.endswith(service.domains) or re.search(service.path, path):
            return service.message(alert)
    return _plain_json(alert)


def _plain_json(alert: Json) -> Json:
    """The receiver may pass the text on to a chat."""
    return alert | {"text": html.escape(alert["text"], quote=False).replace("@", f"@{_INVISIBLE}")}


def _slack(alert: Json) -> Json:
    return {"text": html.escape(_inert(alert), quote=False), "mrkdwn": False, "unfurl_links": False}


def _mattermost(alert: Json) -> Json:
    """It always reads Markdown, and also Slack's <!channel>."""
    return {"text": html.escape(re.sub(r"[\\`*_~|\[\]#]", r"\\\g<0>", _inert(alert)), quote=False)}


def _discord(alert: Json) -> Json:
    content = re.sub(r"[\\`*_~|\[\]#<>]|^-", r"\\\g<0>", _inert(alert))
    return {"content": content, "allowed_mentions": {"parse": []}, "flags": _NO_LINK_PREVIEWS}


def _google_chat(alert: Json) -> Json:
    """It refuses unknown fields, and has no way to escape a character, so the text goes in a code block."""
    text = _inert(alert).translate(str.maketrans("`<>", "'\u2039\u203a"))
    return {"text": f"```{text}```"}


def _teams(alert: Json) -> Json:
    """A TextRun reads no Markdown. The alert's own fields stay, since any other flow has the same kind of address."""
    text = _inert(alert).replace("{{", f"{{{_INVISIBLE}{{").replace("<", f"<{_INVISIBLE}")
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text}]}],
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return _plain_json(alert) | {"type": "message", "attachments": [attachment]}


def _inert(alert: Json) -> str:
    """One line, in which no @name is a mention and no address becomes a link."""
    text = " ".join(alert["text"].split()).replace("@", f"@{_INVISIBLE}").replace("://", f":{_INVISIBLE}//")
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "\u2026"


class _Service(NamedTuple):
    """Known by its domain or, when it is self-hosted or behind a relay, by the form of its path."""

    message: Callable[[Json], Json]
    domains: tuple[str, ...]
    path: str


_SERVICES = (
    # Slack's workflow triggers, on the same host, take any fields.
    _Service(_slack, (), r"^/services/T\w+/B\w+/\w+$|^/api/webhooks/\d+/[\w-]+/slack$"),
    _Service(_mattermost, (), r"/hooks/[a-z0-9]{26}$"),
    _Service(_discord, (".discord.com", ".discordapp.com"), r"^/api(?:/v\d+)?/webhooks/\d{17,}/[\w-]+$"),
    _Service(_google_chat, (".chat.googleapis.com",), r"^/v1/spaces/[\w-]+/messages$"),
    _Service(
        _teams,
        (".logic.azure.com", ".api.powerplatform.com", ".webhook.office.com"),
        r"/workflows/\w+/triggers/manual/paths/invoke$",
    ),
)
