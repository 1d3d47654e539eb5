"""The text of a feed or a list of feeds, in the charset that it declares."""

import codecs
import re
from contextlib import suppress

_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_DECLARATION = re.compile(rb"""\s*<\?xml[^>]{0,100}?encoding\s*=\s*["'](?!utf-?(?:16|32))([\w.:-]+)""", re.IGNORECASE)
_AS_WINDOWS = "tonewatch.windows-1252"
# Publishers who name the first use the second, which contains it.
_SUPERSETS = {"ascii": "utf-8", "gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}


def declared_text(data: bytes, header_charset: str | None = None) -> str:
    """A byte-order mark counts first, then the HTTP header, then the XML declaration (RFC 7303). The default is UTF-8.

    feedparser would answer one stray byte by guessing another charset, which garbles all the rest.
    """
    for mark, charset in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return data.decode(charset, errors="replace")
    declaration = _DECLARATION.match(data)
    header = _codec(header_charset)
    own = _codec(declaration[1].decode()) if declaration else None
    if header:
        with suppress(UnicodeError):  # a server's default may not fit the file that it serves
            return data.decode(header)
    if own:
        return data.decode(own, errors="replace")
    return data.decode(header or "utf-8", errors=_AS_WINDOWS)


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    """Old feeds that declare nothing are mostly Windows-1252, whose accented letters are invalid in UTF-8."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", errors="replace"), error.end


codecs.register_error(_AS_WINDOWS, _as_windows)


def _codec(charset: str | None) -> str | None:
    try:
        b"<".decode(charset or "unknown", errors="replace")  # refuses the codecs that are not for text
        name = codecs.lookup(charset or "unknown").name
    except LookupError, ValueError:
        return None
    return _SUPERSETS.get(name, name)
