"""Each path through the dashboard, in Chromium."""

import polars as pl
import pytest
from playwright.sync_api import expect

from dashboard_server import serving
from feed_server import FeedServer, item, rss
from helpers import cli, news

expect.set_options(timeout=15_000)


@pytest.fixture
def open_page(browser, site):
    """Pages must raise no error, and load nothing from elsewhere."""
    problems, contexts = [], []

    def opened(path="/", base=site, **options):
        contexts.append(browser.new_context(base_url=base, **options))
        page = contexts[-1].new_page()
        page.on("request", lambda request: request.url.startswith(base) or problems.append(request.url))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.goto(path)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert problems == []


def test_the_overview_switches_to_real_time_and_downloads_the_range_it_shows(open_page):
    page = open_page()
    expect(page.locator("#events li")).to_contain_text("11 to 24 Mar 2024. The tone of all headlines was low")
    expect(page.locator("#events q")).to_contain_text("crisis")
    expect(page.locator(".chart .mark-text.role-mark text")).to_have_text("1")
    expect(page.locator("#alerts")).to_contain_text("The tone of all news fell")
    expect(page.locator(".chart .mark-line path")).to_have_count(1)
    page.get_by_label("Real time").check()
    expect(page.locator(".chart .mark-line path")).to_have_count(2)
    page.get_by_label("Window").select_option("month")
    page.get_by_role("textbox", name="From").fill("2024-02-01")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("h1")).to_have_text("Tone by month")
    expect(page.locator(".chart .mark-symbol").first.locator("path")).to_have_count(2)
    again = open_page(page.url)
    with again.expect_download() as download:
        again.get_by_role("link", name="series (CSV)").click()
    series = pl.read_csv(download.value.path())
    assert series["window"].to_list() == ["2024-02-01", "2024-03-01"] and "realtime_mean" in series


def test_a_window_leads_to_its_stories_and_a_story_to_its_headlines(open_page):
    page = open_page()
    page.locator(".chart .mark-rect.role-mark").nth(2).locator("path").nth(10).click()
    expect(page.locator("h1")).to_have_text("all: the week of 11 Mar 2024")
    expect(page.locator("#stories li").first).to_contain_text("\u2212")
    page.locator("#stories .headline").first.click()
    expect(page.locator(".rows li")).to_have_count(4)
    expect(page.locator(".rows li").first).to_contain_text("\u22120.")
    assert page.locator(".rows a").first.get_attribute("href").startswith("https://")


def test_the_same_path_by_keyboard(open_page):
    def press_on(text):
        for _ in range(60):
            page.keyboard.press("Tab")
            if text in page.evaluate("document.activeElement.outerHTML").partition(">")[0]:
                with page.expect_navigation():
                    return page.keyboard.press("Enter")
        pytest.fail(f"Tab does not reach {text}")

    page = open_page()
    press_on("Stories behind")
    press_on("day=2024-03-11")
    press_on('href="/story/')
    expect(page.locator(".rows li")).to_have_count(4)


def test_the_front_page_ranks_stories_and_steps_back_a_day(open_page):
    page = open_page("/stories")
    expect(page.locator(".count").first).to_have_text("4 newsrooms")
    page.get_by_role("link", name="23 Mar 2024").click()
    expect(page.locator("h1")).to_have_text("Front page, 23 Mar 2024")
    expect(page.locator(".stories > li")).to_have_count(8)
    page.get_by_role("link", name="follow it").first.click()
    expect(page.locator(".stories > li")).to_contain_text("23 Mar 2024")


def test_outlets_have_intervals_or_wait_without_a_number(open_page):
    page = open_page("/outlets")
    expect(page.locator("#ranked-1 li:not(.scale)").first).to_contain_text("Courier differs")
    expect(page.locator("#ranked-1 .interval")).to_have_count(5)
    assert [text.split()[0] for text in page.locator("#waiting li").all_inner_texts()] == ["=Small", "@Tiny"]
    assert "0." not in page.inner_text("#waiting")
    page.get_by_role("textbox", name="From").fill("2024-02-01")
    page.get_by_role("button", name="Show").click()
    expect(page.locator(".caution")).to_contain_text("Exploratory")


def test_a_typed_phrase_gets_its_index_and_its_windows(open_page):
    page = open_page("/search")
    page.get_by_label("Phrase").press_sequentially("superb\n")
    expect(page.locator("#content")).to_contain_text("not tone towards it")
    expect(page.locator(".chart .mark-symbol").first.locator("path")).to_have_count(12)
    expect(page.locator(".chart .mark-line path")).to_have_count(2)  # tone and attention
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("Page 2")
    page.get_by_role("link", name="Stories behind").click()
    expect(page.locator("#outlets li")).to_have_count(1)


def test_headlines_stay_text(open_page):
    page = open_page("/search?q=zqxv")
    page.get_by_role("link", name="its story").first.click()
    expect(page.locator("h1")).to_contain_text("{{7*7}}")
    assert page.locator("main img, main b, [href^=javascript]").count() == 0
    page = open_page("/search?q=</script><img src=x>")
    assert page.locator("main img").count() == 0 and "<img src=x>" in page.inner_text("h1")


def test_sources_show_their_health_with_trouble_first_and_no_passwords(open_page):
    with FeedServer() as feeds:
        cli(
            "add",
            feeds.serve("/feed", rss(item("Markets soar", date=None))).replace("//", "//ann:secret@"),
            feeds.serve("/down", (503, {}, b"")),
        )
    with serving() as address:
        page = open_page("/sources", base=address)
    expect(page.locator(".rows .tag")).to_have_text(["failing", "ok"])
    expect(page.locator(".rows li")).to_contain_text(["HTTP 503", "Good Hope Times"])
    assert "secret" not in page.content()


def test_method_has_the_audit_the_checks_and_the_figures(open_page):
    page = open_page("/method", color_scheme="dark")
    expect(page.locator("[data-figure] svg")).to_have_count(6)
    expect(page.locator(".role-legend-label text").first).to_have_attribute("fill", "#e7ebf0")
    for text in ("The word list", "Warmest", "Table 1", "Table 2"):
        expect(page.locator("main")).to_contain_text(text)


def test_every_page_fits_a_phone_and_follows_the_dark_scheme(open_page):
    page = open_page(viewport={"width": 360, "height": 700}, color_scheme="dark")
    paths = "/window /search?q=bad /stories /story/1 /follow/1 /outlets /sources /alerts /method /"
    for path in paths.split():
        page.goto(path)
        expect(page.locator(".chart:not(:has(svg))")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 28)")
    expect(page.locator(".mark-line path")).to_have_attribute("stroke", "#6db3f7")
    page.emulate_media(color_scheme="light")
    expect(page.locator(".mark-line path")).to_have_attribute("stroke", "#1f62a8")


def test_no_store_and_a_first_day_say_what_to_do(open_page):
    with serving() as address:
        page = open_page(base=address)
        expect(page.locator("main")).to_contain_text("tonewatch add starter")
        news(days=1).write_csv("day.csv")
        cli("run", "day.csv", "--tone-model", "words", "--language", "any", ok=False)
        page.reload()
        expect(page.locator(".stories li")).to_have_count(5)
        expect(page.locator("main")).to_contain_text("What is still to come")
