"""Items from RSS, RDF, Atom and JSON Feed, and feed addresses from web pages."""

import html
import io
import json
import re
from typing import Any, NamedTuple
from urllib.parse import urljoin

import feedparser
from lxml import etree

from tonewatch.collect.addresses import host_of, site_of, without_password
from tonewatch.collect.markup import declared_text
from tonewatch.collect.outlets import newsroom_name
from tonewatch.collect.sources import Item, SourceError
from tonewatch.tables.decoding import json_text

SUMMARY_LENGTH = 2_000
_AGGREGATORS = ("news.google.com", "www.bing.com", "news.yahoo.com")
_FEED_TYPES = ("application/rss+xml", "application/atom+xml", "application/feed+json", "application/rdf+xml")
_USUAL_PATHS = ("/feed", "/rss", "/feed.xml", "/rss.xml", "/atom.xml", "/index.xml")
_ROOT = re.compile(r"<((?:\w{1,20}:)?(?:rss|rdf|feed)|html|body)[\s>]", re.IGNORECASE)
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")
_SURELY_HTML = re.compile(r"</\w+>|&#?\w+;")
# CDATA is matched first, so that what it holds is left alone.
_PITFALL = re.compile(
    r"<!\[CDATA\[.*?(?:\]\]>|\Z)"
    r"|(?P<bare_ampersand>&)(?!#?\w{1,32};)"
    r"|(?P<numbered_character>&#(?:x[0-9a-f]+|[0-9]+);)"
    r"|(?P<unused_element></?(?:[\w.-]{1,40}[:_])?"
    r"(?:author|creator|publisher|owner|managingeditor|webmaster|category|keywords|subject|tags))(?![\w.:-])",
    re.DOTALL | re.IGNORECASE,
)


class NotAFeedError(SourceError):
    pass


class _Entry(NamedTuple):
    title: str | None
    plain_title: bool
    published: str | None
    link: str | None
    guid: str | None
    summary: str | None
    origin: str | None = None  # the publisher that an aggregator credits
    origin_url: str | None = None


class _Feed(NamedTuple):
    title: str | None
    home: str | None
    entries: list[_Entry]


def parse_feed(data: bytes | str, url: str, charset: str | None = None) -> list[Item]:
    """`charset` is the one in the HTTP header, if any. Pass text only where the user has named the encoding."""
    text = data if isinstance(data, str) else declared_text(data, charset)
    url = without_password(url)  # a relative link would inherit the key
    feed = _read_json(text) if text.lstrip().startswith("{") else _read_xml(text, url)
    home = _web_link(url, feed.home) or url
    site = site_of(home)
    outlet = newsroom_name(without_password(feed.title or ""), site) or site or host_of(url)
    aggregator = host_of(home) in _AGGREGATORS or host_of(url) in _AGGREGATORS
    return [_item(entry, url, outlet, site, aggregator) for entry in feed.entries]


def _item(entry: _Entry, base: str, outlet: str, site: str | None, aggregator: bool) -> Item:
    title = entry.title or ""
    summary = (entry.summary or "")[:SUMMARY_LENGTH]
    if not title:  # a microblog's post
        title = summary
        summary = ""
    headline, _, suffix = title.rpartition(" - ")
    credited = entry.origin
    if aggregator and headline and not credited:
        credited = suffix
    if credited and (aggregator or title.endswith(f" - {credited}")):
        outlet = credited
        site = site_of(entry.origin_url)
        summary = ""  # only a link to the article
    # An outlet's name at the end of a title is not the headline's wording.
    title = title.removesuffix(f" - {outlet}").removesuffix(f" | {outlet}")
    return Item(
        title=title or None,
        published=entry.published,
        url=_web_link(base, entry.link),
        guid=entry.guid,
        summary=summary or None,
        outlet=outlet,
        site=site,
        plain_title=entry.plain_title,
    )


def _web_link(base: str, link: str | None) -> str | None:
    if not link or link.startswith(("http://", "https://")):
        return link
    try:
        joined = urljoin(base, link)
    except ValueError:
        return None
    return joined if joined.lower().startswith(("http://", "https://")) else None


def _read_xml(text: str, url: str) -> _Feed:
    headers = {"content-type": "application/xml; charset=utf-8"}
    if "xml:base" in text:  # given an address, feedparser also turns an id such as "1" into a link
        headers["content-location"] = url
    document = _PITFALL.sub(_avoid, _root_element(text)).encode(errors="replace")
    try:
        # As a stream, since feedparser would try anything else as a file's name. Markup is removed later.
        parsed = feedparser.parse(
            io.BytesIO(document), response_headers=headers, sanitize_html=False, resolve_relative_uris=False
        )
    except Exception as error:  # its lenient parser has no error type of its own
        raise SourceError(f"The feed is malformed: {type(error).__name__}: {error}") from None
    entries = [_xml_entry(entry, parsed.version) for entry in parsed.entries]
    return _Feed(_text(parsed.feed, "title"), _page_link(parsed.feed), entries)


def _avoid(pitfall: re.Match[str]) -> str:
    """Spare feedparser what it gets wrong, and work that is of no use here."""
    if pitfall["bare_ampersand"]:  # it would turn AT&T into AT&T;
        return "&amp;"
    if pitfall["numbered_character"] and html.unescape(pitfall[0][:12]) == "\ufffd":  # it would give up the feed
        return "\ufffd"
    if pitfall["unused_element"]:  # its time on these grows with the square of their length
        return f"{pitfall[0]}-unused"
    return pitfall[0]


def _root_element(text: str) -> str:
    """The feed without what comes before it, so that no entity that it defines can expand."""
    root = _ROOT.search(text)
    if root is None or root[1].lower() in ("html", "body"):
        raise NotAFeedError("The reply is not a feed")
    # The last item of a cut-off feed would be stored with half a title or no date, for good.
    if not re.search(rf"</{root[1]}\s*>", text[-65_536:], re.IGNORECASE):
        raise SourceError("The feed is cut off")
    return text[root.start() :]


def _xml_entry(entry: dict[str, Any], version: str) -> _Entry:
    entry = dict(entry)  # feedparser's own dictionary is slow, and answers for keys that it lacks
    title = _text(entry, "title")
    declared_plain = version.startswith("atom") and entry.get("title_detail", {}).get("type") == "text/plain"
    guid = entry.get("id") or None
    link = _first(entry, "feedburner_origlink") or _page_link(entry)
    if not link and guid and guid.startswith("http"):
        link = guid
    source = entry.get("source") or {}
    is_credit = not version.startswith("atom")  # Atom's source describes a feed, not a newsroom
    return _Entry(
        title=title,
        plain_title=bool(title and declared_plain and not _SURELY_HTML.search(title)),
        # As written: feedparser reads a zone that it does not know as UTC.
        published=_first(entry, "published", "updated", "date"),
        link=link,
        guid=None if version == "rss10" else guid,  # RDF's is only the link again
        summary=_text(entry, "summary"),
        origin=_first(source, "title") if is_credit else None,
        origin_url=_first(source, "href"),
    )


def _text(fields: dict[str, Any], name: str) -> str | None:
    """Elements inside an element are markup, whatever their names."""
    text = _first(fields, name)
    if text and fields.get(f"{name}_detail", {}).get("type") == "application/xhtml+xml":
        return _TAG.sub("", re.sub(r"<br\b", " <br", text))
    return text


def _page_link(fields: dict[str, Any]) -> str | None:
    for link in fields.get("links", ()):
        if link.get("rel") == "alternate" and link.get("href"):
            return str(link["href"]).strip()
    return None


def _first(fields: dict[str, Any], *names: str) -> str | None:
    return next((json_text(fields[name]) for name in names if fields.get(name)), None)


def _read_json(text: str) -> _Feed:
    try:
        feed = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise SourceError(f"The feed is not valid JSON: {error}") from None
    if "jsonfeed.org" not in str(feed.get("version")) or not isinstance(feed.get("items"), list):
        raise NotAFeedError("The reply is JSON, but not a JSON Feed")
    entries = [
        _Entry(
            title=_first(item, "title"),
            plain_title=bool(_first(item, "title", "summary", "content_text")),  # only content_html is HTML
            published=_first(item, "date_published", "date_modified"),
            link=_first(item, "url", "external_url"),
            guid=_first(item, "id"),
            summary=_first(item, "summary", "content_text", "content_html"),
        )
        for item in feed["items"]
        if isinstance(item, dict)
    ]
    return _Feed(_first(feed, "title"), _first(feed, "home_page_url"), entries)


def feed_candidates(page: bytes, url: str) -> tuple[list[str], list[str]]:
    """Where a site's feed may be: those that the page announces, comment feeds aside; and the usual places."""
    root = etree.fromstring(b"<html>" + page, etree.HTMLParser(encoding="utf-8"))
    base = _web_link(url, next((element.get("href") for element in root.iter("base")), None)) or url
    announced = [
        _web_link(base, (link.get("href") or "").strip())
        for link in root.iter("link")
        if link.get("type", "").lower() in _FEED_TYPES
        and "comments" not in f"{link.get('title')}{link.get('href')}".lower()
    ]
    return list(filter(None, announced[:3])), [urljoin(url, path) for path in _USUAL_PATHS]
