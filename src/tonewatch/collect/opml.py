"""Lists of feeds, in and out."""

from collections.abc import Iterable
from pathlib import Path

from lxml import etree

from tonewatch.collect.markup import local_name, parse_xml
from tonewatch.collect.sources import Source
from tonewatch.core.errors import InputError

STARTER = Path(__file__).with_name("starter.opml")


def read_opml(text: str, name: str) -> dict[str, str | None]:
    """Each feed's address, with its outlet if the list is one of ours. Other lists name feeds, not newsrooms."""
    root = parse_xml(text)
    if root is None or local_name(root) != "opml":
        raise InputError(f"{name} is not an OPML file.")
    outlines = [
        {str(key).lower(): str(value).strip() for key, value in outline.items()} for outline in root.iter("{*}outline")
    ]
    feeds = {outline["xmlurl"]: outline.get("outlet") for outline in outlines if outline.get("xmlurl")}
    if not feeds:
        raise InputError(f"{name} lists no feeds.")
    return feeds


def write_opml(sources: Iterable[Source]) -> bytes:
    root = etree.Element("opml", version="2.0")
    etree.SubElement(etree.SubElement(root, "head"), "title").text = "Tonewatch feeds"
    body = etree.SubElement(root, "body")
    for source in sources:
        outline = etree.SubElement(body, "outline", type="rss", text=source.outlet or source.name, xmlUrl=source.name)
        if source.outlet:
            outline.set("outlet", source.outlet)
    return etree.tostring(root, encoding="utf-8", xml_declaration=True, pretty_print=True)
