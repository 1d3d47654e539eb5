"""Servers that are slow, broken or hostile, and the list of sources."""

import asyncio
import gzip
import json
import threading
import time
from email.utils import formatdate
from pathlib import Path

import pytest

from feed_server import FeedServer, item, rss
from helpers import cli
from tonewatch import InputError, Monitor, SourceOptions
from tonewatch.collect.addresses import is_public_ip
from tonewatch.collect.download import open_downloader

pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.filterwarnings("ignore::tonewatch.TonewatchWarning")]
GOOD = rss(item("Port reopens"))


def add_list(monitor, urls):
    Path("feeds.opml").write_text(
        "<opml><body>" + "".join(f'<outline text="A & B" xmlUrl="{url}"/>' for url in urls) + "</body></opml>"
    )
    return monitor.add("feeds.opml")


def trickle(_):
    def chunks():
        for _ in range(40):
            time.sleep(0.1)
            yield b" "

    return chunks()


def test_one_bad_feed_never_stops_the_rest(monitor, server):
    with FeedServer("127.0.0.2") as elsewhere:
        broken = {
            "HTTP 500": (500, {}, b""),
            "No whole reply within 1": trickle,
            "over 15 MiB": (200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * 2**26, 1)),
            "Bad reply": (200, {"Content-Encoding": "gzip"}, b"not gzip"),
            "cut off": GOOD[:-40],
            "not a feed": b"",
            "not valid JSON": b'{"version": ' + b"[" * 100_000,
            "redirects": lambda request: (302, {"Location": request.path}, b""),
            "not a web address": (302, {"Location": Path("feeds.opml").absolute().as_uri()}, b""),
            "127.0.0.2 is a private address": (301, {"Location": elsewhere.serve("/inside", GOOD)}, b""),
        }
        add_list(
            monitor,
            [*(server.serve(f"/{n}", reply) for n, reply in enumerate(broken.values())), server.serve("/good", GOOD)],
        )
        assert monitor.fetch().added == 1
        assert not elsewhere.requests
    health = monitor.sources.health()
    assert health["health"].to_list()[:-1] == ["failing"] * len(broken)
    for expected, error in zip(broken, health["last_error"], strict=False):
        assert expected in error


def test_a_name_that_resolves_to_a_private_address_is_refused_at_the_socket(server):
    async def get():
        async with open_downloader(1, 1) as downloader:
            await downloader.guarded.get(server.serve("/inside", GOOD).replace("127.0.0.1", "localhost"))

    with pytest.raises(OSError, match="private address"):
        asyncio.run(get())
    assert not server.requests


def test_a_proxy_from_the_environment_carries_public_requests(monitor, server, monkeypatch):
    monkeypatch.setattr("urllib.request.getproxies", lambda: {"http": server.serve("/", b"")})
    monkeypatch.setattr("urllib.request.proxy_bypass", lambda host: False)
    server.routes["http://goodhope.example/feed"] = GOOD
    assert monitor.add("http://goodhope.example/feed").added == 1


def test_which_addresses_are_public():
    private = [
        "10.1.2.3",
        "169.254.0.1",
        "100.64.0.1",
        "0.0.0.0",
        "::1",
        "fe80::1%eth0",
        "::ffff:127.0.0.1",
        "64:ff9b::a00:1",
        "224.0.0.1",
    ]
    assert not any(map(is_public_ip, private))
    assert is_public_ip("93.184.215.14")


def test_requests_to_one_host_are_limited_and_queueing_is_no_timeout(monitor, server):
    lock, active, peak = threading.Lock(), [], []

    def slow(request):
        with lock:
            active.append(1)
            peak.append(len(active))
        time.sleep(0.2)
        active.pop()
        return rss(item(request.path))

    add_list(monitor, [server.serve(f"/{n}", slow) for n in range(42)])
    assert monitor.fetch().added == 42
    assert max(peak) == 6


def test_a_server_that_says_not_modified_for_ever(monitor, server):
    body = [GOOD]
    validators = {"ETag": '"v1"', "Last-Modified": "Mon, 06 Jul 2026 10:00:00 GMT"}
    monitor.add(
        server.serve(
            "/feed", lambda request: (304, {}, b"") if request.headers["If-None-Match"] else (200, validators, body[0])
        )
    )
    body[0] = rss(item("Hidden news"))
    assert [monitor.fetch().added for _ in range(7)] == [0, 0, 0, 0, 0, 1, 0]
    assert server.requests["/feed"][1]["If-Modified-Since"] == validators["Last-Modified"]


def test_retry_after_in_seconds_then_as_a_date_then_recovery(monitor, server, skip_ahead):
    replies = iter(
        [
            (429, {"Retry-After": "120"}, b""),
            (429, {"Retry-After": formatdate(time.time() + 1e8, usegmt=True)}, b""),
            GOOD,
        ]
    )
    add_list(monitor, [server.serve("/busy", lambda _: next(replies)), server.serve("/other", rss())])
    for wait in (120, 86_400):  # the second request is for years, and is cut to a day
        assert len(monitor.fetch().failed) == 1
        skip_ahead(wait - 10)
        fetched = monitor.fetch(force=True)
        assert (fetched.polled, fetched.waiting, monitor.sources.health()["health"][0]) == (1, 1, "waiting")
        skip_ahead(11)
    assert monitor.fetch().added == 1


def test_back_off_is_bounded_and_ends_with_recovery(monitor, server, skip_ahead):
    add_list(monitor, [server.serve("/feed", (503, {}, b""))])
    polled = []
    for _ in range(24):
        polled.append(monitor.fetch().polled)
        skip_ahead(3_600)
    assert "".join(map(str, polled)) == "111101000100000100000100"
    server.serve("/feed", GOOD)
    assert monitor.fetch(force=True).added == 1
    assert monitor.fetch().polled == 1


def test_the_feed_behind_a_site(monitor, server):
    links = '<link rel="alternate" type="application/rss+xml" href="/comments.xml"><link rel=alternate type="application/rss+xml" href="a/news.xml">'
    feed = server.serve("/a/news.xml", GOOD)
    assert monitor.add(server.serve("/", f"<!doctype html><head>{links}</head>".encode())).added == 1
    monitor.fetch()
    assert (len(server.requests["/"]), len(server.requests["/a/news.xml"])) == (1, 2)
    with pytest.raises(InputError, match="announces no feed"):
        monitor.add(server.serve("/plain", b"<html><p>Hello"))
    assert monitor.sources.health()["source"].to_list() == [feed]
    server.serve("/rss.xml", rss(item("Found by habit")))
    assert monitor.add(server.serve("/plain", b"<html><p>Hello")).added == 1


def test_fetching_works_inside_a_notebook_s_event_loop(monitor, server):
    async def cell():
        return monitor.add(server.serve("/feed", GOOD)).added

    assert asyncio.run(cell()) == 1


def test_health_rate_and_silence(monitor, server, skip_ahead):
    monitor.add(
        server.serve("/feed", rss(*(item(f"Story {n}", date=formatdate(time.time() - n * 7_200)) for n in range(48))))
    )
    row = monitor.sources.health().row(0, named=True)
    assert (row["health"], row["outlet"], round(row["items_per_day"])) == ("ok", "Good Hope Times", 12)
    skip_ahead(4 * 86_400)
    monitor.fetch()
    assert monitor.sources.health()["health"][0] == "quiet"


def test_managing_sources_on_the_command_line(server):
    url = server.serve("/feed", rss(item("Port reopens"), title="[bold]Hope&#157;31m"))
    shown = cli("add", url.replace("//", "//me:secret@")).stdout + cli("sources").stdout + cli("sources", "opml").stdout
    assert server.requests["/feed"][0]["Authorization"].startswith("Basic")
    assert "[bold]Hope 31m" in shown
    assert "secret" not in shown
    cli("sources", "pause", "1")
    assert "No feed or channel is active" in cli("fetch").stdout
    cli("sources", "resume", url)
    assert "1 polled" in cli("fetch").stdout
    cli("sources", "remove", "1")
    assert json.loads(cli("sources", "--json").stdout) == []
    assert "Port reopens" in cli("export", "articles").stdout


def test_the_starter_list_survives_a_trip_through_opml(monitor):
    assert monitor.add("starter").registered == 35  # registering contacts nobody
    Path("mine.opml").write_bytes(monitor.sources.opml())
    with Monitor("other.db") as other:
        other.add("mine.opml", SourceOptions())
        assert other.sources.health().equals(monitor.sources.health())
        assert other.sources.health()["outlet"].n_unique() == 35
