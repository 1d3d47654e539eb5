"""What feeds say, and which of their items are the same article."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feed_server import item, rss
from tonewatch import InputError, Monitor, SourceOptions
from tonewatch.collect.addresses import same_page
from tonewatch.collect.outlets import newsroom_name

SITE = "https://goodhope.example"
NEXT_DAY = "Tue, 07 Jul 2026 10:00:00 GMT"

ANYTHING = (
    st.none() | st.integers() | st.floats() | st.text(st.characters(exclude_categories=())) | st.lists(st.integers())
    | st.sampled_from(["http://[", "0001-01-01", "9999-12-31T23:59:59-23:00", "1 Jan 99999", "&#0;", "?", "<b>", " - "])
)  # fmt: skip


def articles(monitor, *columns):
    rows = monitor.export("articles").select(columns or ["title"]).rows()
    return rows if len(columns) > 1 else [row[0] for row in rows]


def poll_in_turn(monitor, server, *bodies):
    monitor.add(server.serve("/feed", bodies[0]))
    for body in bodies[1:]:
        server.serve("/feed", body)
        assert not monitor.fetch().failed
    return articles(monitor)


FORMATS = {
    "rss": rss(
        item("Port reopens", f"{SITE}/port", extra='<m:title xmlns:m="http://search.yahoo.com/mrss/">A crane</m:title>')
    ),
    "rdf": f"""<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/"
        xmlns:dc="http://purl.org/dc/elements/1.1/"><channel><title>Good Hope Times</title></channel>
        <item><title>Port reopens</title><link>{SITE}/port</link><dc:date>2026-07-06T12:00:00+02:00</dc:date></item></rdf:RDF>""".encode(),
    "atom": f"""\n<?xml version="1.0"?><feed xmlns="http://www.w3.org/2005/Atom" xml:base="{SITE}/"><title>Good Hope Times</title><entry>
        <title type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml">Port <em>reopens</em></div></title>
        <link rel="replies" href="talk"/><link href="port"/><updated>2026-07-09T00:00:00Z</updated>
        <published>2026-07-06T10:00:00Z</published></entry></feed>""".encode("utf-16"),
    "json": json.dumps(
        {
            "version": "https://jsonfeed.org/version/1.1",
            "title": "Good Hope Times",
            "items": [
                {
                    "id": 1,
                    "content_text": "Port reopens",
                    "url": f"{SITE}/port",
                    "date_published": "2026-07-06T10:00:00Z",
                }
            ],
        }
    ).encode(),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_live_or_saved(monitor, server, name):
    monitor.add(server.serve("/feed", FORMATS[name]))
    Path("saved").write_bytes(FORMATS[name])
    assert monitor.add("saved").known == 1
    expected = [("Port reopens", datetime(2026, 7, 6, 10, tzinfo=UTC), "Good Hope Times", f"{SITE}/port")]
    assert articles(monitor, "title", "published", "outlet", "url") == expected


def test_dates(monitor, server):
    dates = ["Mon, 06 Jul 2026 00:30:00 CEST", "2026/3/27 14:05:00", "Seg, 24 Set 2018 19:42:40 -0300"]
    unusable = ["Thu, 01 Jan 2099 00:00:00 GMT", None, "yesterday", "03/04/2026", "Thu, 01 Jan 1970 00:00:00 GMT"]
    body = rss(*(item(f"Story {number}", date=date) for number, date in enumerate(dates + unusable)))
    poll_in_turn(monitor, server, body, body)
    rows = articles(monitor, "published", "first_seen")
    assert [f"{row[0]:%F %R}" for row in rows[:3]] == ["2026-07-05 22:30", "2026-03-27 14:05", "2018-09-24 22:42"]
    assert [published == seen for published, seen in rows[3:]] == [True] * 5
    assert datetime.now(UTC) - rows[0][1] < timedelta(minutes=1)


@pytest.mark.parametrize(
    ("written", "expected", "encoding"),
    [
        ("Bank won&amp;#x27;t fail", "Bank won't fail", "utf-8"),
        ("Growth &lt;1% as debt &gt;90% of GDP", "Growth <1% as debt >90% of GDP", "utf-8"),
        ("&lt;b&gt;Oil&lt;/b&gt; falls", "Oil falls", "utf-8"),
        ("AT&T caf&eacute; costs <5 <b>euros</b> now", "AT&T caf\u00e9 costs <5 euros now", "utf-8"),
        ("<![CDATA[S&P <i>slips</i>]]>", "S&P slips", "utf-8"),
        ("\u0160koda zv\u00fd\u0161ila tr\u017eby", "\u0160koda zv\u00fd\u0161ila tr\u017eby", "windows-1250"),
    ],
)
def test_titles(monitor, server, written, expected, encoding):
    assert poll_in_turn(monitor, server, rss(item(written), encoding=encoding)) == [expected]


def test_entities_are_neither_expanded_nor_read_from_disk(monitor, server):
    Path("secret").write_text("hidden")
    doctype = f'<!DOCTYPE rss [<!ENTITY a "lol"><!ENTITY b "&a;&a;"><!ENTITY f SYSTEM "{Path("secret").absolute().as_uri()}">]><rss'
    body = rss(item("One &b; &f;", "javascript:alert(1)")).replace(b"<rss", doctype.encode())
    assert poll_in_turn(monitor, server, body) == ["One &b; &f;"]
    assert articles(monitor, "url") == [None]


def five(link, date):
    return rss(*(item(f"Story {n}", link.format(n), link.format(n), date) for n in range(5)))


@pytest.mark.parametrize("date", [NEXT_DAY, None])
def test_changed_ids_and_tracking_parameters(monitor, server, date):
    links = [
        "http://goodhope.example/{}",
        "https://www.goodhope.example/{}/",
        SITE + "/{}?utm_source=rss&amp;ref=x#top",
    ]
    assert len(poll_in_turn(monitor, server, *(five(link, date) for link in links))) == 5


def test_one_id_or_one_link_for_different_items(monitor, server):
    body = rss(
        *(item(f"Story {n}", f"{SITE}/view?id={n}", "1") for n in range(3)),
        *(item(f"Flash {n}", f"{SITE}/live") for n in range(2)),
    )
    assert len(poll_in_turn(monitor, server, body, body, rss(item("Story 9", f"{SITE}/view?id=9", "1")))) == 6


def test_an_edited_or_redated_item_is_the_same_article(monitor, server):
    versions = [
        item("Port shuts", f"{SITE}/port-shuts", "post-1001"),
        item("Port shuts for a week", f"{SITE}/port-shuts-for-a-week", "post-1001"),
        item("Port shuts: latest", f"{SITE}/port-shuts-for-a-week", "post-1001", NEXT_DAY),
    ]
    assert poll_in_turn(monitor, server, *map(rss, versions)) == ["Port shuts"]


def test_bulletins_that_take_turns_at_one_link_are_all_kept(monitor, server):
    bulletins = [
        item(f"Alert {n}", f"{SITE}/alerts", f"alert-{n}", f"Mon, 06 Jul 2026 1{n}:00:00 GMT") for n in (1, 2, 2, 3)
    ]
    assert poll_in_turn(monitor, server, *map(rss, bulletins)) == ["Alert 1", "Alert 2", "Alert 3"]


@pytest.mark.parametrize("second_link", ["/briefing/monday", "/briefing/tuesday"])
def test_a_recurring_title_on_another_day_is_another_article(monitor, server, second_link):
    monday, tuesday = (
        item("Briefing", f"{SITE}/briefing/monday", "post-1001"),
        item("Briefing", SITE + second_link, "post-1002", NEXT_DAY),
    )
    assert len(poll_in_turn(monitor, server, rss(monday), rss(tuesday), rss(tuesday, monday), rss(tuesday))) == 2


@pytest.mark.parametrize("credit", ["", f'<source url="{SITE}">Good Hope Times</source>'])
@pytest.mark.parametrize("order", [1, -1])
def test_an_aggregator_s_copies_are_the_newsroom_s_article(monitor, server, credit, order):
    title = "Port strike ends - for now"
    copies = [
        item(f"{title} - Good Hope Times", f"https://news.google.com/rss/articles/{code}?oc=5", code, extra=credit)
        for code in ("CBMiAA", "CBMiBB")
    ]
    feeds = [
        server.serve("/google", rss(*copies, title="Top stories - Google News", site="https://news.google.com/")),
        server.serve("/own", rss(item(title, f"{SITE}/strike", date="Mon, 06 Jul 2026 09:41:00 GMT"))),
    ]
    for url in feeds[::order]:
        monitor.add(url)
    monitor.fetch()
    assert articles(monitor, "title", "outlet") == [(title, "Good Hope Times")]


def test_feeds_of_one_newsroom_share_an_outlet_and_wire_copy_elsewhere_does_not(monitor, server):
    shared = item("Port reopens", f"{SITE}/port")
    monitor.add(server.serve("/world", rss(shared, title="World news | Good Hope Times")))
    monitor.add(
        server.serve(
            "/ships",
            rss(
                shared, item("New crane", f"{SITE}/crane"), title="Shipping", site="https://www.goodhope.example/ships"
            ),
        )
    )
    monitor.add(
        server.serve(
            "/other",
            rss(item("Port reopens", "https://tarnby.example/1"), title="Tarnby Ledger", site="https://tarnby.example"),
        )
    )
    assert articles(monitor, "outlet") == ["Good Hope Times", "Good Hope Times", "Tarnby Ledger"]
    assert monitor.sources.health()["articles"].to_list() == [1, 2, 1]


def test_renames_and_merges_hold_for_later_articles(monitor, server):
    Path("old.csv").write_text("date,outlet,title\n2024-01-01,GHT,An old story")
    monitor.add("old.csv")
    poll_in_turn(monitor, server, rss(item("One", f"{SITE}/1")))
    assert monitor.sources.rename_outlet("good hope times", "Hope") == 1
    assert monitor.sources.rename_outlet("GHT", "Hope") == 1
    Path("old.csv").write_text("date,outlet,title\n2024-01-01,GHT,An old story\n2024-01-02,GHT,Another")
    monitor.add("old.csv")
    poll_in_turn(monitor, server, rss(item("One", f"{SITE}/1"), item("Two", f"{SITE}/2")))
    assert articles(monitor, "outlet") == ["Hope"] * 4
    with pytest.raises(InputError, match="no outlet 'Nope'"):
        monitor.sources.rename_outlet("Nope", "Hope")


def test_keywords_filter_any_source(monitor, server):
    titles, options = (
        ["Tariffs bite", "Market turmoil", "OIL slips", "C++ (finally) wins"],
        SourceOptions(keywords=["tariff", "oil", "c++ ("]),
    )
    monitor.add(server.serve("/feed", rss(*map(item, titles))), options)
    pl.DataFrame({"date": "2024-01-01", "title": titles}).write_csv("a.csv")
    assert monitor.add("a.csv", options).filtered == 1
    monitor.fetch()
    assert articles(monitor) == [titles[0], *titles[2:]] * 2


@settings(max_examples=15)
@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 7), st.sampled_from(["", "?utm_medium=rss", "/"])), max_size=6),
        min_size=1,
        max_size=3,
    )
)
def test_any_replay_stores_each_article_once(server, tmp_path_factory, polls):
    bodies = [rss(*(item(f"Story {n}", f"{SITE}/{n}{tail}") for n, tail in poll)) for poll in polls]
    with Monitor(tmp_path_factory.mktemp("replay") / "store.db") as monitor:
        assert sorted(poll_in_turn(monitor, server, *bodies)) == sorted(
            {f"Story {n}" for poll in polls for n, _ in poll}
        )


@pytest.mark.parametrize(
    ("title", "site", "name"),
    [
        ("BBC News - Africa", "bbc.example", "BBC News"),
        ("Opinion | The Tarnby Ledger", "tarnby.example", "The Tarnby Ledger"),
        ("Orrin Daily > Top Stories", None, "Orrin Daily"),
        ("Latest world news", "orrin.example", None),
    ],
)
def test_newsroom_names(title, site, name):
    assert newsroom_name(title, site) == name


def test_parameters_that_choose_the_page_are_kept():
    assert pl.select(same_page(pl.lit("https://a.example/p/?b=2&utm_x=1&a=1#c"))).item() == "a.example/p?a=1&b=2"


@given(
    st.lists(
        st.fixed_dictionaries(dict.fromkeys(["title", "url", "id", "date_published", "summary"], ANYTHING)), max_size=4
    ),
    ANYTHING,
)
def test_no_item_can_stop_a_batch_from_being_stored(monitor, server, items, title):
    feed = {"version": "https://jsonfeed.org/version/1", "title": title, "items": items}
    monitor.add(server.serve("/feed", json.dumps(feed).encode()))
    assert not monitor.fetch().failed
