"""Alerts sent to loopback servers that hold each chat service's documented rules."""

import json
import os
import re
import sys
import time
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from tonewatch import TonewatchWarning
from tonewatch.pipeline.publish import webhook
from tonewatch.pipeline.publish.chat import message_for
from tonewatch.pipeline.publish.webhook import deliver, send_test
from tonewatch.store.alerts import listed_alerts, raise_alerts
from tonewatch.store.database import Database
from tonewatch.store.locks import job_lock

TEXT = "Hope & Co @everyone <!channel> <users/all> *bold* _it_ `code` [here](https://a.example) {{DATE(x)}} fell."
FIELDS = {"key", "raised", "kind", "subject", "day", "found", "expected", "text", "headlines"}
OK = (200, {}, b"")


@pytest.fixture
def database():
    with closing(Database(os.environ.get("TONEWATCH_DB", "store.db"), create=True)) as database:
        yield database


@pytest.fixture
def on_each_engine(engine, request):
    return request.getfixturevalue("database")


def alert_of(database, *texts):
    keys = [str(number) for number in range(len(texts))]
    rows = pl.DataFrame({"key": keys, "kind": "move", "subject": "s", "day": "2026-07-06", "text": texts})
    with database.transaction(write=True) as connection:
        raise_alerts(connection, rows.with_columns(found=0.1, expected=0.2))


def posted(database, server, path, text=TEXT):
    received = []

    def receive(request):
        assert request.headers["Content-Type"] == "application/json"
        received.append(request.json)
        return OK

    alert_of(database, text)
    url = server.serve(path, receive)
    assert [deliver(database, url), deliver(database, url)] == [1, 0]
    return received[0]


def unescaped_markdown(text):
    return re.findall(r"[*_`~|\[\]<>]|@\w|://", re.sub(r"\\.", "", text))


def test_slack(database, server):
    message = posted(database, server, "/services/T000/B000/XXXX")
    assert message["mrkdwn"] is False
    assert "Hope &amp; Co" in message["text"]
    assert not re.search(r"[<>]|@\w|://", message["text"])


def test_mattermost(database, server):
    message = posted(database, server, "/hooks/" + "a1" * 13)
    assert set(message) == {"text"}
    assert "bold" in message["text"] and not unescaped_markdown(message["text"])


@pytest.mark.parametrize("text", [TEXT, "Hope " + "*" * 5_000])
def test_discord(database, server, text):
    message = posted(database, server, "/api/webhooks/123456789012345678/to-ken?thread_id=1", text)
    assert set(message) == {"content", "allowed_mentions", "flags"}
    assert message["allowed_mentions"] == {"parse": []}
    assert message["content"].startswith("Hope") and len(message["content"]) <= 2_000
    assert not unescaped_markdown(message["content"])


def test_google_chat(database, server):
    message = posted(database, server, "/v1/spaces/AAAA/messages?key=k&token=t%3D")
    assert set(message) == {"text"}
    assert re.fullmatch(r"```Hope & Co [^`<>]+```", message["text"])


def test_teams_workflows(database, server):
    message = posted(database, server, "/workflows/0a1b/triggers/manual/paths/invoke?sp=%2Ftriggers%2Fmanual&sig=s")
    (attachment,) = message["attachments"]
    assert (message["type"], attachment["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    card = attachment["content"]
    assert (card["type"], card["version"], card["body"][0]["type"]) == ("AdaptiveCard", "1.2", "RichTextBlock")
    (run,) = card["body"][0]["inlines"]
    assert run["type"] == "TextRun" and "{{" not in run["text"]
    assert run["text"].replace("\u200b", "") == TEXT


def test_any_other_address_gets_the_alert_s_fields(database, server):
    message = posted(database, server, "/api/webhooks/1/news")
    assert set(message) == FIELDS
    assert not re.search(r"[<>]|@\w", message["text"])


@pytest.mark.parametrize(
    ("host", "field"),
    [
        ("canary.discord.com", "content"),
        ("x.environment.api.powerplatform.com", "attachments"),
        ("notdiscord.com", "key"),
    ],
)
def test_services_are_known_by_their_domains(host, field):
    assert field in message_for(f"https://{host}/x", {"key": "1", "text": "Hope"})


@pytest.mark.parametrize("status", [400, 500, 302])
def test_a_refused_alert_holds_back_no_other(database, server, status):
    alert_of(database, "first", "refused", "last")
    refusal = (status, {"Location": server.serve("/elsewhere", OK)}, b"")
    url = server.serve("/secret", lambda request: refusal if request.json["text"] == "refused" else OK)
    with pytest.warns(TonewatchWarning, match=rf"\(HTTP {status}\); the alert will be tried again"):
        assert deliver(database, url) == 2
    assert deliver(database, server.serve("/secret", OK)) == 1
    assert not server.requests["/elsewhere"]


def deliveries(database):
    with database.transaction() as connection:
        return {text: tuple(rest) for text, *rest in listed_alerts(connection)["text", "delivery", "error"].rows()}


def test_the_table_says_what_was_delivered(database, server):
    alert_of(database, "taken", "refused")
    assert set(deliveries(database).values()) == {("not sent", None)}
    url = server.serve("/hook", lambda request: (400, {}, b"") if request.json["text"] == "refused" else OK)
    with pytest.warns(TonewatchWarning):
        deliver(database, url)
    assert deliveries(database) == {"taken": ("delivered", None), "refused": ("retrying", "HTTP 400")}
    with database.transaction(write=True) as connection:
        connection.exec_driver_sql("UPDATE alerts SET raised = raised - 4 * 86400")
    assert deliver(database, url) == 0 and deliveries(database)["refused"] == ("failed", "HTTP 400")


def test_an_alert_that_gets_no_answer_goes_to_the_back(database, server, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT", 0.3)
    alert_of(database, "slow", "quick")
    url = server.serve("/hook", lambda request: time.sleep(0.6 * (request.json["text"] == "slow")) or OK)
    with pytest.warns(TonewatchWarning, match="no answer"):
        assert [deliver(database, url), deliver(database, url)] == [0, 1]


def test_a_test_post_says_why_it_failed(server):
    received = []
    assert send_test(server.serve("/hook", lambda request: received.append(request.json) or OK)) is None
    assert set(received[0]) == FIELDS and received[0]["kind"] == "test"
    assert send_test(server.serve("/gone", (404, {}, b""))) == "HTTP 404"


@pytest.mark.parametrize(
    "path",
    [
        "/services/T000/B000/XXXX",
        "/hooks/" + "a1" * 13,
        "/api/webhooks/123456789012345678/token",
        "/v1/spaces/AAAA/messages",
        "/workflows/0a1b/triggers/manual/paths/invoke",
        "/other",
    ],
)
def test_headlines_are_linked_and_stay_text(path):
    headlines = [
        {"title": "Acme <!channel> @all", "outlet": "Post", "url": "https://a.example/x_(1)|<b> @all`"},
        {"title": "Scripted", "outlet": "Post", "url": "javascript:go()"},
        {"title": "Disguised", "outlet": "Post", "url": "https://a.example@b.example/"},
    ]
    message = json.dumps(message_for(f"https://chat.example{path}", {"text": "Fell.", "headlines": headlines}))
    assert "https://a.example/x%5F%281%29%7C%3Cb%3E%20%40all%60" in message
    assert "Acme" in message and "Scripted" in message
    assert not re.search(r"javascript|b\.example|@all|[^\\]<!channel", message)


def test_a_request_to_slow_down_is_obeyed(database, server):
    alert_of(database, "first", "second", "third")
    replies = iter([(429, {"Retry-After": "1"}, b""), OK, (429, {"Retry-After": "600"}, b"")])
    with pytest.warns(TonewatchWarning, match="HTTP 429"):
        assert deliver(database, server.serve("/hook", lambda _: next(replies))) == 1
    assert len(server.requests["/hook"]) == 3


def test_while_one_process_posts_others_may_write_but_not_post(on_each_engine, server):
    meanwhile = []

    def receive(_):
        with closing(Database(on_each_engine.location, create=False)) as other:
            with other.try_write() as connection:
                meanwhile.append(connection is not None)
            meanwhile.append(deliver(other, url))
        return OK

    alert_of(on_each_engine, "once")
    url = server.serve("/hook", receive)
    assert deliver(on_each_engine, url) == 1
    assert meanwhile == [True, 0]


@pytest.mark.skipif(sys.platform != "linux", reason="only here can a test add to the system's certificates")
def test_https(database, secure_server, monkeypatch):
    alert_of(database, "news")
    url = secure_server.serve("/secret", OK)
    with pytest.warns(TonewatchWarning, match="Certificate") as warned:
        assert deliver(database, url) == 0
    assert "secret" not in str(warned[0].message)
    monkeypatch.setenv("SSL_CERT_FILE", "authority.pem")
    assert deliver(database, url) == 1


def test_a_server_s_lock_is_in_the_database_and_has_one_holder_after_a_restart(postgres):
    location = postgres.new_database()
    with closing(job_lock(location, "watch")) as first, closing(job_lock(location, "watch")) as second:
        assert [first.hold(), second.hold(), first.hold()] == [True, False, True]
        postgres.control("restart")
        assert [second.hold(), first.hold()] == [True, False]
        second.close()
        with closing(job_lock(location, "webhook")) as other_job:
            assert other_job.hold()
    assert not list(Path().iterdir())
