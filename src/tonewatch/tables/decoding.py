"""From bytes and JSON values to text."""

from typing import Any

import chardet

# Plain ASCII can happen to be valid UTF-7 or HZ, and text that is called Latin-1 is usually Windows-1252.
_ENCODINGS: dict[str, Any] = {"exclude_encodings": ["utf-7", "hz", "mac-latin2"], "prefer_superset": True}


def decode(data: bytes, encoding: str | None = None) -> str:
    """Raises UnicodeDecodeError for bytes that are not text."""
    encoding = encoding or chardet.detect(data, max_bytes=len(data) + 1, **_ENCODINGS)["encoding"]
    return data.decode(encoding or "utf-8").removeprefix("\ufeff")


def json_text(value: object) -> str | None:
    if isinstance(value, dict):  # news APIs give the source as {"id": ..., "name": ...}
        value = value.get("name")
    # A text cut inside an emoji leaves half a surrogate pair, which UTF-8 cannot hold.
    return None if value is None else str(value).encode(errors="replace").decode()
