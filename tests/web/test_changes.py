"""Setting things up from pages, and who may."""

import html
import os
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonewatch
from dashboard_server import settled
from feed_server import FeedServer, item, rss
from helpers import cli, news
from tonewatch.pipeline.score.definition import store_definition
from tonewatch.store import sources as stored_sources
from tonewatch.web import changes
from tonewatch.web.actions import ACTIONS
from tonewatch.web.guard import Guard

pytestmark = pytest.mark.filterwarnings("ignore::tonewatch.TonewatchWarning")  # the pages show them
TOKEN = "a-long-enough-secret"
EVERY_CHANGE = [*ACTIONS, "upload", "collect"]


def change(client, action, **form):
    """The page that follows."""
    reply = client.post(f"/change/{action}", data=form, follow_redirects=False)
    return html.unescape(settled(client, reply.headers["location"]).text)


def upload(client, name, content, **form):
    reply = client.post("/change/upload", params={"file": name, **form}, content=content)
    return html.unescape(settled(client, reply.json()["next"]).text)


@pytest.fixture
def feeds():
    with FeedServer() as server:
        yield server


@pytest.fixture
def monitor():
    with tonewatch.Monitor() as opened:
        yield opened


def test_a_feed_is_added_paused_and_removed(local, feeds):
    client = local()
    address = feeds.serve("/feed", rss(item("Markets soar"), item("Rain falls")))
    assert "articles added: 1" in change(client, "add-source", address=address, outlet="Hope", keywords="market, bank")
    assert "HTTP 404" in change(client, "add-source", address=address + "less")
    for do, health in (("Pause", ["paused", "failing"]), ("Remove", ["failing"])):
        change(client, "source", source=1, do=do)
        assert [row["health"] for row in client.get("/api/sources").json()["sources"]] == health
    assert "1 articles now belong to Times" in change(client, "rename-outlet", old="Hope", new="Times")


def test_an_address_is_never_a_path_on_the_server(local, monitor):
    client = local()
    for name in ("secret.csv", "@channel"):
        news(days=1).write_csv(name)
    path = Path("secret.csv").resolve()
    for address in ("secret.csv", str(path), path.as_uri(), ".", ""):
        page = change(client, "add-source", address=address)
        assert 'role="alert"' in page and f'value="{address}"' in page
    change(client, "add-source", address="@channel")
    assert [source.kind for source in monitor.sources.all()] == ["telegram"]
    assert monitor.export("articles").is_empty()


def test_a_feed_cannot_lead_on_to_another_private_host(local, feeds):
    inner = feeds.serve("/inner", rss(item("Private"))).replace("127.0.0.1", "localhost")
    page = change(local(), "add-source", address=feeds.serve("/out", (302, {"Location": inner}, b"")), allow_private=1)
    assert "private address" in page and not feeds.requests["/inner"]


def test_an_upload_is_the_same_import_as_a_file_and_can_be_undone(engine, local, tmp_path):
    client = local()
    rows = news(days=2).rename({"title": "words"})
    content = rows.write_csv().encode()
    failed = upload(client, "../../news.csv", content, file_outlet="Kept")
    assert "news.csv has no 'title' column" in failed and 'value="Kept"' in failed and "tonewatch-" not in failed
    assert f"Articles added: {len(rows)}" in upload(client, "C:\\mine\\news.csv", content, title_column="words")
    assert f"already stored: {len(rows)}" in upload(client, "news.csv", content, title_column="words")
    (source,) = client.get("/api/sources").json()["sources"]
    assert source["source"].endswith("/news.csv") and not list(tmp_path.parent.glob("news.csv"))
    assert f"Articles removed: {len(rows)}" in change(client, "source", source=source["id"], do="Undo")


def test_an_upload_past_the_limit_is_refused_whether_or_not_it_says_its_size(local, monkeypatch):
    monkeypatch.setattr(changes, "MAX_UPLOAD_MB", 1)
    for content in (b"x" * 1_000_001, iter([b"x" * 600_000] * 2)):
        reply = local().post("/change/upload?file=big.csv", content=content)
        assert reply.status_code == 413 and "1 MB" in reply.json()["detail"]
    assert not Path("tonewatch.db").exists()


@given(st.text(max_size=20) | st.lists(st.sampled_from(["..", "/", "\\", "C:", "a", ".", "\0"])).map("".join))
def test_no_file_name_leaves_its_folder(given_name):
    try:
        name = changes._file_name(given_name)
    except changes.HTTPException as refusal:
        assert refusal.status_code == 400
    else:
        assert Path("/uploads", name).resolve().parent == Path("/uploads")


def test_names_topics_and_groups_are_stored_as_the_terminal_stores_them(local, monitor):
    monitor.add(news(days=2))
    client = local()
    assert "headlines match" in settled(client, "/names?name=Praise&terms=superb").text
    assert monitor.queries() == []
    change(client, "save-name", name="Praise", terms="superb\r\n splendid ", exclude="bad")
    assert monitor.queries() == [tonewatch.Query("Praise", ["superb", "splendid"], ["bad"])]
    page = change(client, "save-name", name="Broken", terms="NOT good")
    assert "by what they lack" in page and ">NOT good</textarea>" in page

    change(client, "save-topic", name="housing", description="house prices")
    change(client, "remove-topic", remove="culture")
    assert monitor.topics()[-2:] == ["society", "housing"]
    change(client, "save-group", name="pair", outlet=["Courier", "Post"])
    assert monitor.settings.groups == {"pair": ["Courier", "Post"]}
    assert "at least one outlet" in change(client, "save-group", name="none")
    change(client, "remove-group", remove="pair")
    change(client, "remove-name", remove="praise")
    assert not monitor.settings.groups and not monitor.queries()


def test_a_setting_that_the_file_gives_is_not_changed_to_no_effect(local, monitor):
    Path("tonewatch.toml").write_text('topics = ["energy"]')
    client = local()
    assert "/change/save-topic" not in settled(client, "/topics").text
    assert "comes from tonewatch.toml, which overrides" in change(client, "save-topic", name="housing")


def test_a_round_that_began_earlier_does_not_undo_a_change(monitor):
    monitor.configure(topics=["energy"])
    with tonewatch.Monitor(window="day") as collector:
        loaded = collector.settings
        monitor.configure(topics=["housing"])
        store_definition(collector._database, loaded)
    assert (monitor.topics(), monitor.settings.window) == (["housing"], "day")


def test_the_webhook_is_stored_tested_and_never_shown(local, feeds, monitor, caplog):
    client = local()
    assert "http or https" in change(client, "save-webhook", url="file:///etc/passwd")
    pages = [change(client, "save-webhook", url=feeds.serve("/hook-secret", (500, {}, b"")))]
    pages.append(change(client, "test-webhook"))
    assert "not delivered (HTTP 500)" in pages[-1]
    feeds.serve("/hook-secret", b"")
    assert "was delivered" in change(client, "test-webhook") and len(feeds.requests["/hook-secret"]) == 2
    assert "hook-secret" not in "".join([*pages, client.get("/api/webhook").text, caplog.text])
    change(client, "remove-webhook")
    assert monitor.settings.webhook is None
    if os.name == "posix":
        monitor.path.chmod(0o644)
        assert "everyone may read" in change(client, "save-webhook", url=feeds.serve("/hook", b""))


@pytest.mark.parametrize(
    ("guard", "headers"),
    [
        (Guard(), {"Origin": "https://evil.example"}),
        (Guard(), {"Origin": "http://localhost:1"}),
        (Guard(), {"Origin": "null"}),
        (Guard(), {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}),
        (Guard(), {}),
        (Guard(), {"Origin": "http://localhost", "X-Forwarded-For": "192.0.2.1"}),
        (Guard(read_only=True), {"Origin": "http://localhost"}),
        (Guard(TOKEN, on_loopback=False), {"Origin": "http://localhost"}),
        (Guard(TOKEN), {"Origin": "http://news.example", "Host": "news.example"}),
        (Guard(TOKEN, remote_changes=True), {"Origin": "https://evil.example"}),
    ],
)
def test_no_change_is_made_for_those_who_may_not(local, guard, headers):
    client = local(guard)
    client.headers = headers | {"Authorization": f"Bearer {TOKEN}"}
    assert {client.post(f"/change/{name}", data={"name": "x"}).status_code for name in EVERY_CHANGE} == {403}
    assert client.get("/change/save-name?name=x").status_code in (403, 405)
    assert not Path("tonewatch.db").exists()


def test_the_switches_are_checked_at_the_start():
    assert "needs a token" in cli("serve", "--allow-remote-changes", ok=False).stderr
    assert "not both" in cli("serve", "--allow-remote-changes", "--read-only", ok=False).stderr


@pytest.mark.parametrize("on_loopback", [True, False])
def test_a_public_view_has_no_forms_and_tells_no_paths(local, feeds, monitor, tmp_path, on_loopback):
    news(days=1).write_csv("day.csv")
    monitor.add_many(["day.csv", feeds.serve("/private-feed", rss(item("Markets soar")))])
    monitor.configure(webhook=feeds.serve("/hook", b""))
    client = local(Guard(on_loopback=on_loopback, read_only=True))
    client.headers = {"Host": "news.example"}
    texts = [settled(client, path).text for path in ("/sources", "/names", "/topics", "/groups", "/webhook", "/alerts")]
    text = "".join([*texts, *(client.get(f"/api/{name}").text for name in ("sources", "alerts", "webhook"))])
    assert "day.csv" in text
    assert not [secret for secret in ("/change/", str(tmp_path), "private-feed", "/hook") if secret in text]


def test_every_page_says_when_collection_has_stopped(local, feeds, monitor):
    monitor.add(feeds.serve("/feed", rss(item("Markets soar", date=None))))
    client = local(tone_model="words")
    assert "No collector is running" in client.get("/sources").text
    with monitor._database.transaction(write=True) as connection:
        stored_sources.change(connection, [{"source": 1, "last_success": int(time.time()) - 2 * 86_400}])
    for path in ("/", "/stories", "/search", "/method", "/names", "/nowhere"):
        assert "Collection has stopped.</b>" in client.get(path).text
    assert monitor.sources.health()["health"].to_list() == ["unpolled"]
    monitor.sources.set_status([1], "paused")
    assert "has stopped" not in client.get("/").text
