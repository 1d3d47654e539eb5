"""Lists of feeds, in and out."""

import warnings
from collections.abc import Iterable
from pathlib import Path

from lxml import etree

from tonewatch.collect.markup import declared_text
from tonewatch.collect.sources import Source
from tonewatch.core.errors import InputError, TonewatchWarning

STARTER = Path(__file__).with_name("starter.opml")


def read_opml(data: bytes | str, name: str) -> dict[str, str | None]:
    """Each feed's address, with its outlet if the list is one of ours. Other lists name feeds, not newsrooms."""
    text = data if isinstance(data, str) else declared_text(data)
    # Lists often hold a bare ampersand, which an HTML parser keeps. It also puts names in lower case.
    root = etree.fromstring(b"<html>" + text.encode(errors="replace"), etree.HTMLParser(encoding="utf-8"))
    if root.find(".//opml") is None:
        raise InputError(f"{name} is not an OPML file.")
    feeds = {}
    for outline in root.iter("outline"):
        if address := outline.get("xmlurl", "").strip():
            feeds[address] = outline.get("outlet", "").strip() or None
    if not feeds:
        raise InputError(f"{name} lists no feeds.")
    return feeds


def write_opml(sources: Iterable[Source]) -> bytes:
    root = etree.Element("opml", version="2.0")
    etree.SubElement(etree.SubElement(root, "head"), "title").text = "Tonewatch feeds"
    body = etree.SubElement(root, "body")
    for source in sources:
        if source.name != (source.feed_url or source.location):
            message = f"{source.name} is listed without its key or password. Put that back before you use the list."
            warnings.warn(message, TonewatchWarning, stacklevel=3)
        outline = etree.SubElement(body, "outline", type="rss", text=source.outlet or source.name, xmlUrl=source.name)
        if source.outlet:
            outline.set("outlet", source.outlet)
    return etree.tostring(root, encoding="utf-8", xml_declaration=True, pretty_print=True)
