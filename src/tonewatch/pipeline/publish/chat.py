"""An alert as each chat service takes it. Publishers write part of its text, which must mention and format nothing."""

import html
import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from tonewatch.collect.addresses import host_of

Json = dict[str, Any]

_INVISIBLE = "\u200b"
_LONGEST_MESSAGE = 2_000  # Discord's limit
# Escaping may double a text.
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
    headlines = [
        headline
        | {"title": _escaped(headline["title"]), "outlet": _escaped(headline["outlet"]), "url": _link(headline)}
        for headline in alert.get("headlines", [])
    ]
    return alert | {"text": _escaped(alert["text"]), "headlines": headlines}


def _escaped(text: str) -> str:
    return html.escape(text, quote=False).replace("@", f"@{_INVISIBLE}")


def _slack(alert: Json) -> Json:
    text = html.escape(_lines(alert, str), quote=False)
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _mattermost(alert: Json) -> Json:
    """It always reads Markdown, and also Slack's <!channel>."""

    def escape(text: str) -> str:
        return html.escape(re.sub(r"[\\`*_~|\[\]#]", r"\\\g<0>", text), quote=False)

    return {"text": _lines(alert, escape)}


def _discord(alert: Json) -> Json:
    content = _lines(alert, lambda text: re.sub(r"[\\`*_~|\[\]#<>]|^-", r"\\\g<0>", text))
    return {"content": content, "allowed_mentions": {"parse": []}, "flags": _NO_LINK_PREVIEWS}


def _google_chat(alert: Json) -> Json:
    """It refuses unknown fields, and has no way to escape a character, so the text goes in a code block."""
    lookalikes = str.maketrans("`<>", "'\u2039\u203a")
    return {"text": _lines(alert, lambda text: f"```{text.translate(lookalikes)}```")}


def _teams(alert: Json) -> Json:
    """A TextRun reads no Markdown. The alert's own fields stay, since any other flow has the same kind of address."""
    body = [_teams_block(alert["text"], None)]
    body += [_teams_block(_credited(headline), _link(headline)) for headline in alert.get("headlines", [])]
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": body,
    }
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
    return _plain_json(alert) | {"type": "message", "attachments": [attachment]}


def _teams_block(text: str, link: str | None) -> Json:
    run: Json = {
        "type": "TextRun",
        "text": _inert(text).replace("{{", f"{{{_INVISIBLE}{{").replace("<", f"<{_INVISIBLE}"),
    }
    if link:
        run["selectAction"] = {"type": "Action.OpenUrl", "url": link}
    return {"type": "RichTextBlock", "inlines": [run]}


def _lines(alert: Json, escape: Callable[[str], str]) -> str:
    """The alert's text, then as many headlines as fit, each above its link."""
    message = escape(_inert(alert["text"]))
    for headline in alert.get("headlines", []):
        longer = "\n".join([message, escape(_inert(f"\u2022 {_credited(headline)}")), _link(headline) or ""]).rstrip()
        if len(longer) <= _LONGEST_MESSAGE:
            message = longer
    return message


def _credited(headline: Json) -> str:
    return f"{headline['title']} ({headline['outlet']})"


def _link(headline: Json) -> str | None:
    """A plain web address, with whatever a chat would read as formatting or a mention percent-encoded."""
    match = re.fullmatch(r"(https?://[\w.-]+(?::\d+)?)([/?#].*)?", headline["url"] or "", re.IGNORECASE)
    if not match:
        return None
    return match[1] + quote(match[2] or "", safe="/?#&=%+,;:").replace("_", "%5F").replace("~", "%7E")


def _inert(text: str) -> str:
    """One line, in which no @name is a mention and no address becomes a link."""
    text = " ".join(text.split()).replace("@", f"@{_INVISIBLE}").replace("://", f":{_INVISIBLE}//")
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
