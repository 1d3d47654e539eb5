"""The server as it is deployed: with its collector, and behind a proxy."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import httpx
import polars as pl
import pytest
from playwright.sync_api import expect

from dashboard_server import behind_nginx, server_process, serving, until, visit
from feed_server import FeedServer, item, rss
from helpers import MONDAY, cli, news
from tonewatch.pipeline.publish.watching import is_watched

TOKEN = "a-long-enough-secret"
WORD_LIST = ("--tone-model", "words", "--language", "any")


def set_up(page, tab):
    page.get_by_role("link", name="Set up").click()
    page.get_by_role("link", name=tab, exact=True).click()


def test_from_one_command_to_an_alert_in_the_browser_alone(open_page):
    title = pl.col("title")
    is_late = pl.col("published") >= MONDAY + timedelta(weeks=10)
    worse = pl.when(is_late).then(title.str.replace("good", "bad") + " crisis").otherwise(title)
    news(days=84, per_day=8).with_columns(title=worse).write_csv("news.csv")
    posts = []

    with FeedServer() as feeds, serving("--watch", *WORD_LIST) as address:
        page = open_page(base=address)
        expect(page.locator("#first-steps")).to_contain_text("Bring in news")

        set_up(page, "Webhook")
        page.get_by_label("address").fill(feeds.serve("/hook", lambda post: posts.append(post.json) or b""))
        page.get_by_role("button", name="Save").click()
        page.get_by_role("button", name="Send a test post").click()
        expect(page.locator(".success")).to_contain_text("was delivered")

        set_up(page, "Sources")
        page.get_by_label("File", exact=True).set_input_files("news.csv")
        page.get_by_role("button", name="Upload").click()
        expect(page.locator(".success")).to_contain_text("Articles added: 2,688")

        page.get_by_role("link", name="Overview").click()  # and nothing more, since it fills in by itself
        expect(page.locator("#events q")).to_contain_text("crisis", timeout=90_000)
        expect(page.locator("#alerts")).to_contain_text("Delivered to the webhook", timeout=90_000)
        headline = page.locator("#alerts .strands a").first
        assert headline.inner_text() in json.dumps(posts[-1]) and "https://" in json.dumps(posts[-1])
        with_its_story = headline.inner_text()
        headline.click()
        expect(page.locator("h1")).to_have_text(with_its_story)

        set_up(page, "Tracked names")
        page.get_by_label("Name", exact=True).fill("superb")
        page.get_by_role("button", name="Preview").click()
        expect(page.locator("#preview li")).to_have_count(10)
        page.get_by_role("button", name="Track").click()
        page.locator("#names .headline").click()
        expect(page.locator(".chart .mark-line path")).to_have_count(2)

        set_up(page, "Outlet groups")
        page.get_by_label("Name", exact=True).fill("alone")
        page.get_by_label("Courier").check()
        page.get_by_role("button", name="Save").click()
        page.locator("#groups .headline").click()
        expect(page.locator("#content")).to_contain_text("Courier")

        set_up(page, "Sources")
        page.get_by_text("Add a feed").click()
        story = item("Markets soar", date="Sun, 24 Mar 2024 10:00:00 GMT")
        page.get_by_label("Address").fill(feeds.serve("/feed", rss(story)))
        page.get_by_role("button", name="Add", exact=True).click()
        expect(page.locator("#sources")).to_contain_text("Good Hope Times")
        expect(page.locator("#collection")).to_contain_text("Collecting")
    expect(page.locator("#collection")).to_contain_text("The server does not answer")


@pytest.mark.slow
def test_the_collector_ends_with_a_server_that_is_killed():
    with server_process("--watch", *WORD_LIST) as (server, _):
        until(lambda: is_watched("tonewatch.db"))
        server.kill()
    assert until(lambda: not is_watched("tonewatch.db"))


@pytest.mark.slow
def test_a_typo_in_the_settings_is_named_on_the_pages_and_stops_no_polling():
    with FeedServer() as feeds:
        cli("add", feeds.serve("/feed", rss(item("Markets soar", date=None))))
        with serving("--watch", "--every", "1s", *WORD_LIST) as address:
            until(lambda: len(feeds.requests["/feed"]) > 1)
            Path("tonewatch.toml").write_text('windw = "day"')
            until(lambda: "last round failed" in httpx.get(address, trust_env=False).text)
            assert "in tonewatch.toml" in httpx.get(address, trust_env=False).text
            polls = len(feeds.requests["/feed"])
            assert until(lambda: len(feeds.requests["/feed"]) > polls + 1)


def test_a_proxy_s_visitors_can_look_but_not_change(open_page, site):
    with behind_nginx(site) as address:
        page = open_page(base=address)
        visit(page, "/search?q=Praise")
        expect(page.locator(".chart .mark-line path")).to_have_count(2)
        visit(page, "/names")
        expect(page.locator("main")).to_contain_text("--allow-remote-changes")
        expect(page.locator("form")).to_have_count(0)
        refused = page.request.post("/change/remove-name", form={"remove": "Praise"}, headers={"Origin": site})
        assert refused.status == 403


def test_the_token_and_the_switch_allow_changes_through_a_proxy(open_page, store):
    flags = "--db", shutil.copy(store, "news.db"), "--token", TOKEN, "--allow-remote-changes"
    news(days=1, seed=3).write_csv("day.csv")
    with serving(*flags) as served, behind_nginx(served, "proxy_set_header Host $http_host;") as address:
        page = open_page("/sources", base=address, http_credentials={"username": "anyone", "password": TOKEN})
        page.get_by_text("Upload an archive").click()
        page.get_by_label("File", exact=True).set_input_files("day.csv")
        page.get_by_role("button", name="Upload").click()
        expect(page.locator(".success")).to_contain_text("Articles added: 48")
        page.on("dialog", lambda question: question.accept())
        page.get_by_role("button", name="day.csv").click()
        expect(page.locator(".success")).to_contain_text("Articles removed: 48")
        assert page.url.startswith(address)
