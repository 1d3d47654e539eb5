"""Items from RSS, RDF, Atom and JSON Feed, and feed addresses from web pages.

Only a few fields are needed, and they are taken as written. The fast feed libraries lose text after a bare ampersand
or drop the publisher's own date, and feedparser is many times slower than the network.
"""

import json
import re
from typing import Any, NamedTuple
from urllib.parse import urljoin

from lxml import etree

from tonewatch.collect.addresses import host_of, site_of
from tonewatch.collect.markup import Element, local_name, parse_xml, text_of
from tonewatch.collect.outlets import newsroom_name
from tonewatch.collect.sources import Item, SourceError
from tonewatch.tables.decoding import json_text

SUMMARY_LENGTH = 2_000
_AGGREGATORS = ("news.google.com", "www.bing.com", "news.yahoo.com")
_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/feed+json", "application/rdf+xml")
_USUAL_PATHS = ("/feed", "/rss", "/feed.xml", "/rss.xml", "/atom.xml", "/index.xml")
# Extensions whose `title` or `description` is about a picture or an episode, not the item.
_OTHER_VOCABULARIES = ("mrss", "itunes", "media:")


class NotAFeedError(SourceError):
    pass


class _Entry(NamedTuple):
    title: str | None
    published: str | None
    link: str | None
    guid: str | None
    summary: str | None
    origin: str | None = None  # the publisher that an aggregator credits
    origin_url: str | None = None


def parse_feed(text: str, url: str) -> list[Item]:
    title, home, entries = _read_json(text) if text.lstrip().startswith("{") else _read_xml(text)
    home = _web_link(url, home) or url
    site = site_of(home)
    outlet = newsroom_name(title, site) or site or host_of(url)
    aggregator = host_of(home) in _AGGREGATORS or host_of(url) in _AGGREGATORS
    return [_item(entry, url, outlet, site, aggregator) for entry in entries]


def _item(entry: _Entry, base: str, outlet: str, site: str | None, aggregator: bool) -> Item:
    """An outlet's name at the end of a title is not the headline's wording, so it goes."""
    title, summary = entry.title or entry.summary, entry.summary and entry.summary[:SUMMARY_LENGTH]
    if not entry.title:  # a microblog's post
        title, summary = summary, None
    headline, _, suffix = (title or "").rpartition(" - ")
    credited = entry.origin or (suffix if aggregator and headline else None)
    if credited and (aggregator or (title or "").endswith(f" - {credited}")):
        outlet, site, summary = credited, site_of(entry.origin_url), None
    title = title and title.removesuffix(f" - {outlet}").removesuffix(f" | {outlet}")
    return Item(title, entry.published, _web_link(base, entry.link), entry.guid, summary, outlet, site)


def _web_link(base: str, link: str | None) -> str | None:
    if not link or link.startswith(("http://", "https://")):
        return link
    try:
        joined = urljoin(base, link)
    except ValueError:
        return None
    return joined if joined.lower().startswith(("http://", "https://")) else None


def _read_xml(text: str) -> tuple[str | None, str | None, list[_Entry]]:
    root = parse_xml(text)
    if root is None or (kind := local_name(root)) not in ("rss", "rdf", "feed"):
        raise NotAFeedError("The reply is not a feed")
    # The last item of a cut-off feed would be stored with half a title or no date, for good.
    if not re.search(rf"</(?:\w+:)?{kind}\s*>", text[-65_536:], re.IGNORECASE):
        raise SourceError("The feed is cut off")
    channel = _fields(next(root.iter("{*}channel"), root))
    return (
        text_of(channel.get("title")),
        _link(channel),
        [_xml_entry(item) for item in root.iter("{*}item", "{*}entry")],
    )


def _fields(parent: Element) -> dict[str, Element]:
    """The first child of each name, with only the link that leads to the page."""
    fields: dict[str, Element] = {}
    for child in parent:
        name = local_name(child)
        if name and name not in fields and child.get("rel", "alternate") == "alternate":
            tag = str(child.tag)
            if tag == name or not any(vocabulary in tag for vocabulary in _OTHER_VOCABULARIES):
                fields[name] = child
    return fields


def _first(fields: dict[str, Element], *names: str) -> str | None:
    for name in names:
        if name in fields and (text := text_of(fields[name])):
            return text
    return None


def _link(fields: dict[str, Element]) -> str | None:
    link = fields.get("link")
    if link is not None and (href := link.get("href")):
        return _web_link(link.base, href.strip()) if link.base and "://" in link.base else href.strip()
    return _first(fields, "origlink", "link")


def _xml_entry(item: Element) -> _Entry:
    fields = _fields(item)
    guid, source = _first(fields, "guid", "id"), fields.get("source")
    return _Entry(
        title=_first(fields, "title"),
        published=_first(fields, "pubdate", "published", "issued", "date", "updated", "modified"),
        link=_first(fields, "origlink") or _link(fields) or (guid if guid and guid.startswith("http") else None),
        guid=guid,
        summary=_first(fields, "description", "summary", "content", "encoded"),
        origin=None if source is None or len(source) else text_of(source),
        origin_url=None if source is None else source.get("url"),
    )


def _read_json(text: str) -> tuple[str | None, str | None, list[_Entry]]:
    try:
        feed = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SourceError(f"The feed is not valid JSON: {error}") from None
    if "jsonfeed.org" not in str(feed.get("version")) or not isinstance(feed.get("items"), list):
        raise NotAFeedError("The reply is JSON, but not a JSON Feed")

    def first(fields: dict[str, Any], *names: str) -> str | None:
        return next((json_text(fields[name]) for name in names if fields.get(name)), None)

    entries = [
        _Entry(
            first(item, "title"),
            first(item, "date_published", "date_modified"),
            first(item, "url", "external_url"),
            first(item, "id"),
            first(item, "summary", "content_text", "content_html"),
        )
        for item in feed["items"]
        if isinstance(item, dict)
    ]
    return first(feed, "title"), first(feed, "home_page_url"), entries


def feed_candidates(page: str, url: str) -> tuple[list[str], list[str]]:
    """Where a site's feed may be: those that the page announces, comment feeds aside; and the usual places."""
    root = etree.fromstring(b"<html>" + page.encode(errors="replace"), etree.HTMLParser(encoding="utf-8"))
    base = _web_link(url, next((element.get("href") for element in root.iter("base")), None)) or url
    announced = [
        _web_link(base, (link.get("href") or "").strip())
        for link in root.iter("link")
        if link.get("type", "").lower() in _FEED_TYPES
        and "comments" not in f"{link.get('title')}{link.get('href')}".lower()
    ]
    return list(filter(None, announced[:3])), [urljoin(url, path) for path in _USUAL_PATHS]
