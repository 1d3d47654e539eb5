"""Keys and passwords in web addresses, and hiding them.

Nothing marks a key as one, so a part of an address is taken for a key by its name or because it looks random.
"""

import hashlib
import re
from collections.abc import Mapping
from urllib.parse import unquote

MASK = "***"
_LOGIN = re.compile(r"://(?:[^/\s?#]*|[^/\s:@]*:(?!\d+[/?#])[^\s@]{0,200})@")
_PARAMETER = re.compile(r"(?<=[?&;#])(?P<name>[\w.%\[\]-]{1,64})=(?P<value>[^&#\s]+)")
_ADDRESS = re.compile(r"(?:://|\bwww\.)(?P<host>[^/?#\s]*)(?P<rest>\S*)")
_KEY_NAME = re.compile(
    r"(?:key|token|secret|passw(?:or)?d|passcode|passphrase|pwd|auth|authori[sz]ation|signature|credentials?|hash|"
    r"hmac|jwt|appid|(?:session|sess)_?id|(?:access|auth|api)_?(?:code|id)|"
    r"(?:^|[\W_])(?:k|pw|pass|pin|sig|sid|tok|api|access|session|licen[cs]e))(?:[\W_]|\d|$)"
)
_KEY_FOLDERS = ("key", "apikey", "api_key", "api-key", "token", "secret")
# Long ids that anyone may know.
_PUBLIC_NAMES = ("channel_id", "playlist_id")
_PUBLIC_HOSTS = ("news.google.com", "www.youtube.com")
_EXTENSION = re.compile(r"\.(?:xml|rss|atom|json|rdf)$")
_CLOSING_PUNCTUATION = ")'\".,:"
_SHORTEST_ECHO = 8


def without_password(text: str, echoed: Mapping[str, str] | None = None) -> str:
    """The text with every key in its web addresses replaced by asterisks, and any login left out."""
    text = _LOGIN.sub("://", text)
    text = _PARAMETER.sub(_masked_parameter, text)
    text = _ADDRESS.sub(_masked_path, text)
    for echo, replacement in (echoed or {}).items():
        text = text.replace(echo, replacement)
    return text


def echoes(*addresses: str | None) -> dict[str, str]:
    """How a server may repeat these addresses' keys, in its links or its errors, and what to put in their place."""
    replacements = {}
    for address in filter(None, addresses):
        for parameter in _PARAMETER.finditer(address):
            value = parameter["value"]
            if _is_key_name(parameter["name"]) and len(value) >= _SHORTEST_ECHO:  # a short one could be a word
                replacements[value] = MASK
                replacements[unquote(value)] = MASK
        shown = without_password(address)
        for part in re.findall(r"[\w%-]+", address):
            # In a link's path, what only looks random is more likely a public id, which the link needs.
            if part not in shown and _looks_random(part):
                replacements[f"={part}"] = f"={MASK}"
    return replacements


def _masked_parameter(match: re.Match[str]) -> str:
    name = match["name"]
    value = match["value"].rstrip(_CLOSING_PUNCTUATION)
    punctuation = match["value"].removeprefix(value)
    if value.startswith(MASK) or name in _PUBLIC_NAMES:
        return match[0]
    decoded = unquote(value)
    holds_key = _LOGIN.search(decoded) or any(_is_key_name(inner) for inner in re.findall(r"[?&;](\w+)=", decoded))
    if _is_key_name(name) or holds_key:  # a value may be another feed's address
        return f"{name}={MASK}{punctuation}"
    if _looks_random(decoded):
        return f"{name}={_fingerprinted(value)}{punctuation}"
    return match[0]


def _masked_path(match: re.Match[str]) -> str:
    if match["host"] in _PUBLIC_HOSTS:
        return match[0]
    rest = match["rest"].rstrip(_CLOSING_PUNCTUATION)
    punctuation = match["rest"].removeprefix(rest)
    path, question_mark, query = rest.partition("?")
    segments = path.split("/")
    shown = [_masked_part(segment, folder) for folder, segment in zip(["", *segments], segments, strict=False)]
    parameters = [part if re.search("=[^=]", part) else _masked_part(part) for part in query.split("&")]
    return match[0].removesuffix(match["rest"]) + "/".join(shown) + question_mark + "&".join(parameters) + punctuation


def _masked_part(part: str, folder: str = "") -> str:
    stem = _EXTENSION.sub("", part)
    extension = part.removeprefix(stem)
    if not stem or MASK in stem:
        return part
    if _looks_random(unquote(stem)):
        return _fingerprinted(stem) + extension
    return MASK + extension if folder.lower() in _KEY_FOLDERS else part


def _fingerprinted(value: str) -> str:
    """It may be a harmless id, and two feeds must not look alike. Four digits of a hash do not give a long key away."""
    return MASK + hashlib.sha256(value.encode(errors="replace")).hexdigest()[:4]


def _is_key_name(name: str) -> bool:
    return bool(_KEY_NAME.search(unquote(name).lower()))


def _looks_random(text: str) -> bool:
    """Unlike words, slugs, dates and ordinary numbers."""
    for word in re.findall(r"[A-Za-z0-9]{16,}", text):
        is_name = len(word) < 32 and re.fullmatch(r"[A-Z]{0,4}[a-z]{2,}(?:[A-Z][a-z]{2,}){0,4}\d{0,4}", word)
        if not is_name:
            return True
    for word in re.findall(r"[\w-]{12,}", text, re.ASCII):
        letters_meet_digits = len(re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])", word))
        stray_capitals = len(re.findall(r"[a-z][A-Z](?![a-z]{2})", word))
        if letters_meet_digits + stray_capitals >= 4:
            return True
    return bool(re.search(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-", text, re.IGNORECASE))
