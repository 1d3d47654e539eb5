"""XML as it is really published."""

import re
from typing import TypeAlias

from lxml import etree

Element: TypeAlias = etree._Element

# A recovering parser drops the text around a bare & or <, and HTML's entities. Escaping them first keeps it, and
# leaves a document's own entities, which could expand without bound, as text.
_BARE = re.compile(
    r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)|<(?![A-Za-z_/!?])", re.DOTALL
)
_ESCAPED = {"&": "&amp;", "<": "&lt;"}


def parse_xml(text: str) -> Element | None:
    repaired = _BARE.sub(lambda match: _ESCAPED.get(match[0], match[0]), text[max(0, text.find("<")) :])
    parser = etree.XMLParser(
        recover=True, encoding="utf-8", resolve_entities=False, no_network=True, remove_comments=True
    )
    try:
        return etree.fromstring(repaired.encode(errors="replace"), parser)
    except etree.XMLSyntaxError:
        return None


def local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2].lower() if isinstance(element.tag, str) else ""


def text_of(element: Element | None) -> str | None:
    if element is None:
        return None
    text = etree.tostring(element, method="text", encoding="unicode", with_tail=False) if len(element) else element.text
    return (text or "").strip() or None
