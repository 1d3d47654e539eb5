"""HTTPS, and the headers that real sites send."""

import gzip
import sys
import time

import pytest

from feed_server import item, rss
from tonewatch import Monitor

pytestmark = pytest.mark.filterwarnings("ignore::tonewatch.TonewatchWarning")
GOOD = rss(item("Port reopens"))


def behind_a_cookie(request):
    if request.headers["Cookie"] == "consent=a=b/c":
        return GOOD
    return 302, {"Location": request.path, "Set-Cookie": "consent=a=b/c; Path=/"}, b""


REPLIES = {
    "a long header": (200, {"Content-Security-Policy": "x" * 30_000}, GOOD),
    "many headers": (200, {f"X-Note-{n}": "x" for n in range(200)}, GOOD),
    "a cookie": behind_a_cookie,
    "bytes after gzip": (200, {"Content-Encoding": "gzip"}, gzip.compress(GOOD) + b"\n<!-- cached -->"),
}


@pytest.mark.parametrize("name", REPLIES)
def test_real_sites_replies(monitor, server, name):
    assert monitor.add(server.serve("/feed", REPLIES[name])).added == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only here can a test add to the system's certificates")
@pytest.mark.parametrize("platform", ["linux", "elsewhere"])
def test_https_needs_a_certificate_that_the_system_trusts(secure_server, monkeypatch, platform):
    monkeypatch.setattr("tonewatch.collect.download.sys", type("System", (), {"platform": platform}))
    url = secure_server.serve("/feed", GOOD)
    with Monitor() as monitor:
        assert monitor.add(url).added == 0
        assert "does not trust the certificate" in monitor.sources.health()["last_error"][0]
        monkeypatch.setenv("SSL_CERT_FILE", "authority.pem")
        assert monitor.fetch().added == 1
        monitor.add(url.replace("127.0.0.1", "localhost"))
        assert "mismatch" in monitor.sources.health()["last_error"][1]


def test_the_user_agent_can_be_set(server):
    url = server.serve("/feed", GOOD)
    for settings in ({}, {"user_agent": "Harbour Institute"}):
        with Monitor(**settings) as monitor:
            monitor.add(url)
    usual, chosen = (headers["User-Agent"] for headers in server.requests["/feed"])
    assert usual.startswith("Tonewatch/") and chosen == "Harbour Institute"


def test_a_feed_that_asks_to_wait_for_ever_is_failing(monitor, server, skip_ahead):
    monitor.add(server.serve("/feed", rss(item("Port reopens", date=time.ctime()))))
    server.serve("/feed", (503, {"Retry-After": "60"}, b""))
    for _ in range(4):
        monitor.fetch()
        skip_ahead(7 * 3_600)
    assert monitor.sources.health()["health", "silent"].row(0) == ("failing", True)
