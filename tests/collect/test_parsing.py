"""The exact text, link and date of feeds that are not quite as the specifications say."""

import json
import time
from contextlib import suppress
from datetime import UTC, datetime
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from feed_server import item, rss
from tonewatch.collect.items import normalise
from tonewatch.collect.opml import read_opml
from tonewatch.collect.outlets import Newsrooms
from tonewatch.collect.parsing import NotAFeedError, parse_feed
from tonewatch.collect.sources import Poll, Source, SourceError

URL = "https://goodhope.example/feeds/all.xml"
TITLE = "Caf\u00e9 won\u2019t pay \u20ac5m"
ERRORS = ["", "\x01", "<br>", "<description>a<br>b</description>", "&#xD83D;", "&#99999999;", "R&D", "<x:y/>"]


def read(body, charset=None):
    poll = Poll(Source("feed", URL), parse_feed(body, URL, charset))
    return normalise([poll], Newsrooms({}), "UTC", datetime(2027, 1, 1, tzinfo=UTC))


def titles(body, charset=None):
    return read(body, charset)["title"].to_list()


def atom(entry, attributes=""):
    return f'<feed xmlns="http://www.w3.org/2005/Atom" {attributes}><title>Hope</title>{entry}</feed>'.encode()


def test_a_stray_byte_costs_only_itself():
    body = rss(item("One X two"), item(TITLE)).replace(b" X ", b" \xff ")
    assert titles(body) == titles(body, "utf-8") == ["One \ufffd two", TITLE]


@pytest.mark.parametrize(
    ("written_in", "declared", "header"),
    [
        ("cp1252", None, None),
        ("cp1252", None, "utf-8"),
        ("cp1252", None, "windows-1252"),
        ("cp1252", "utf-8", "windows-1252"),
        ("cp1252", "iso-8859-1", None),
        ("cp1252", "windows-1252", "utf-8"),
        ("utf-8", "utf-8", "iso-8859-1"),
        ("utf-8", "utf-16", "no-such-charset"),
        ("utf-8", "us-ascii", "zlib"),
        ("utf-8-sig", "iso-8859-1", "iso-8859-2"),
        ("utf-16", "utf-16", "utf-8"),
    ],
)
def test_charsets(written_in, declared, header):
    declaration = f'<?xml version="1.0" encoding="{declared}"?>' if declared else ""
    assert titles(f"{declaration}<rss><channel>{item(TITLE)}</channel></rss>".encode(written_in), header) == [TITLE]


def test_a_charset_in_the_header_alone_counts(monitor, server):
    body = f"<rss><channel>{item('Bank pays €5m')}</channel></rss>".encode("iso-8859-15")
    monitor.add(server.serve("/feed", (200, {"Content-Type": 'text/xml; charset="ISO-8859-15"'}, body)))
    assert monitor.export("articles")["title"].to_list() == ["Bank pays €5m"]


@pytest.mark.parametrize("error", ERRORS)
def test_an_xml_error_changes_no_other_text(error):
    link = "https://goodhope.example/?a=1&amp;copy=2"
    rows = read(rss(item("First", extra=error), item("AT&amp;T won&apos;t buy S&P <![CDATA[& M&S]]>", link)))
    assert rows["title"].to_list() == ["First", "AT&T won't buy S&P & M&S"]
    assert rows["url"][1] == "https://goodhope.example/?a=1&copy=2"
    assert rows["dated"].all()


@given(st.text("ab <>&'\"\u00e9\u2019;#1", min_size=1), st.sampled_from(ERRORS))
def test_a_title_reads_the_same_after_an_error(title, error):
    last = item(f"News {escape(title)}")
    assert titles(rss(item("First", extra=error), last))[-1] == titles(rss(last))[-1]


@given(st.integers(0, 400), st.binary(max_size=6) | st.sampled_from([b"<![", b"<!x", b"&#;", b"</", b"<?", b"<item>"]))
def test_damage_is_survived_or_reported(position, damage):
    body = rss(item("One", URL), item("Two", URL))
    with suppress(SourceError):
        assert len(parse_feed(body[:position] + damage + body[position:], URL)) <= 3


def test_long_fields_that_are_not_used_cost_little():
    extra = f"<author>{'a' * 50_000}</author>" + "".join(f"<category>{n}</category>" for n in range(3_000))
    start = time.process_time()
    assert [entry.title for entry in parse_feed(rss(item("One", extra=extra)), URL)] == ["One"]
    assert time.process_time() - start < 2


def test_plain_text_titles_stay_whole():
    items = [{"id": "1", "title": "Why <b> is back"}, {"id": "2", "content_html": "<p>Oil <b>falls</b></p>"}]
    body = json.dumps({"items": items, "padding": "word " * 1_000, "version": "https://jsonfeed.org/version/1"})
    assert titles(body.encode()) == ["Why <b> is back", "Oil falls"]
    entries = '<entry><title>Why &lt;b> is back</title></entry><entry><title type="html">&lt;b>Oil</title></entry>'
    assert titles(atom(entries)) == ["Why <b> is back", "Oil"]


def test_relative_bases_nest():
    body = atom('<entry xml:base="2026/"><title>One</title><link href="port"/></entry>', 'xml:base="/news/"')
    assert read(body)["url"].to_list() == ["https://goodhope.example/news/2026/port"]


def test_a_date_with_an_undeclared_prefix_counts():
    body = rss(item("One", date=None, extra="<dc:date>2026-07-06T12:00:00+02:00</dc:date>"))
    assert read(body)["published"].to_list() == [datetime(2026, 7, 6, 10, tzinfo=UTC)]


def test_an_id_is_no_link_unless_it_is_an_address():
    items = parse_feed(rss(item("One", guid="1"), item("Two", guid=URL), item("Three", "/3", "/3")), URL)
    assert [(entry.guid, entry.url) for entry in items] == [
        ("1", None),
        (URL, URL),
        ("/3", "https://goodhope.example/3"),
    ]


@pytest.mark.parametrize("body", [b"/etc/hostname", b"<html><!-- <rdf:RDF ></rdf:RDF> --></html>"])
def test_what_is_no_feed(body):
    with pytest.raises(NotAFeedError):
        parse_feed(body, URL)


def test_a_list_with_bare_ampersands_and_many_feeds():
    outlines = "".join(f'<outline outlet="Caf\u00e9 & Co" xmlUrl="{URL}?n={n}&copy=1&amp;b=2"/>' for n in range(600))
    body = f'<?xml version="1.0" encoding="ISO-8859-1"?><opml><head><title/></head><body>{outlines}</body></opml>'
    assert read_opml(body.encode("latin-1"), "list") == {
        f"{URL}?n={n}&copy=1&b=2": "Caf\u00e9 & Co" for n in range(600)
    }
