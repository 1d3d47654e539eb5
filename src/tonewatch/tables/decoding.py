"""From bytes and JSON values to text."""

from typing import Any

from tonewatch.tables.names import VALUE_FIELDS

# What Windows, Macs and spreadsheets write.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "mac-roman", "cp1250", "cp1251", "cp1252",
    "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "cp932", "cp949", "gb18030", "big5",
)  # fmt: skip


def encoding_of(data: bytes) -> str:
    # Detectors rule UTF-8 out at the first stray byte, which would garble every other accent in the text.
    as_utf8 = data.decode(errors="replace")
    beyond_ascii = len(as_utf8) - len(as_utf8.encode("ascii", "ignore"))
    if "\0" not in as_utf8[:100] and 2 * as_utf8.count("\ufffd") <= beyond_ascii:
        return "utf-8"
    import chardet

    return chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def decode(data: bytes, encoding: str | None = None) -> str:
    """A stray byte becomes U+FFFD. In an encoding that is named, it raises UnicodeDecodeError."""
    return data.decode(encoding or encoding_of(data), "strict" if encoding else "replace").removeprefix("\ufeff")


def value_field(value: dict[str, Any]) -> str | None:
    """Which field stands for a whole object, as `name` does for a source."""
    return next((name for name in VALUE_FIELDS if name in value), None)


def json_text(value: object) -> str | None:
    if isinstance(value, dict):
        value = value.get(value_field(value))
    # A text cut inside an emoji leaves half a surrogate pair, which UTF-8 cannot hold.
    return None if value is None else str(value).encode(errors="replace").decode()
