"""Each path through the dashboard, in Chromium."""

import polars as pl
import pytest
from playwright.sync_api import expect

import tonewatch
from dashboard_server import serving, visit
from feed_server import FeedServer, item, rss
from helpers import cli, news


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
    expect(page.locator("#stories h2")).to_have_text("The top stories of 24 Mar 2024")
    expect(page.locator(".chart .mark-symbol").first.locator("path")).to_have_count(2)
    again = open_page(page.url)
    with again.expect_download() as download:
        again.get_by_role("link", name="series (CSV)").click()
    series = pl.read_csv(download.value.path())
    assert series["window"].to_list() == ["2024-02-01", "2024-03-01"] and "realtime_mean" in series


def test_a_window_leads_to_its_stories_and_a_story_to_its_headlines(open_page):
    page = open_page()
    page.locator(".chart .mark-rect.role-mark").nth(2).locator("path").nth(10).click()
    expect(page.locator("h1")).to_have_text("All headlines: the week of 11 Mar 2024")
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
    paths = "/window /search?q=bad /stories /story/1 /follow/1 /outlets /sources /alerts /method /topic"
    paths += " /compare?q=bad&story=1 /names?name=superb /topics /groups /webhook /"
    for path in paths.split():
        visit(page, path)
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


def test_a_wrong_choice_is_explained_beside_its_form_and_real_time_keeps_what_was_typed(open_page):
    page = open_page("/topic")
    page.get_by_role("textbox", name="From").fill("2024-03-01")
    page.get_by_role("textbox", name="To").fill("2024-02-01")
    page.get_by_label("Real time").check()
    expect(page.get_by_role("alert")).to_contain_text("before it begins")
    expect(page.get_by_role("textbox", name="From")).to_have_value("2024-03-01")
    page.get_by_role("textbox", name="To").fill("2024-03-20")
    page.get_by_role("button", name="Show").click()
    expect(page.locator(".chart .mark-line path")).to_have_count(2)


def test_names_and_a_running_story_are_compared_and_the_picture_downloads(open_page):
    page = open_page("/alerts")
    visit(page, "/follow/1")
    page.get_by_role("button", name="Compare").click()
    page.get_by_label("Praise").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".role-legend-label")).to_have_count(3)
    with page.expect_download() as download:
        page.get_by_role("link", name="PNG of comparison").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")


def test_a_tap_and_the_arrow_keys_read_out_a_window(open_page):
    page = open_page(viewport={"width": 360, "height": 700}, has_touch=True)
    visit(page, "/")
    page.locator(".over_tone_marks path").nth(10).tap()
    expect(page.locator(".readout")).to_contain_text(["smoothed tone"])
    page.locator(".chart").press("ArrowLeft")
    page.get_by_role("link", name="The stories behind it").tap()
    expect(page.locator("h1")).to_contain_text("the week of 4 Mar 2024")

    visit(page, "/compare?topic=all&q=Praise")
    expect(page.locator(".over_tone_marks path")).to_have_count(12)
    page.locator(".chart").press("End")
    expect(page.locator(".readout")).to_contain_text("Praise, attention")


# The text of each element that falls short of WCAG's 4.5 to 1 against what lies behind it.
FAINT_TEXT = """(elements) => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (value) => (value <= 10 ? value / 3294 : (value / 269 + 0.0521) ** 2.4);
  const luminance = ([red, green, blue]) => 0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue);
  const behind = (element) => {
    const colour = channels(getComputedStyle(element).backgroundColor);
    return colour[3] === 0 ? behind(element.parentElement) : colour;
  };
  const contrast = (element) => {
    const style = getComputedStyle(element);
    const ink = channels(element instanceof SVGElement ? style.fill : style.color);
    const [dark, light] = [ink, behind(element)].map(luminance).sort((one, other) => one - other);
    return (light + 0.05) / (dark + 0.05);
  };
  return elements.filter((each) => each.textContent.trim() && contrast(each) < 4.5).map((each) => each.textContent);
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_stands_out_from_its_background(open_page, scheme):
    page = open_page("/alerts", color_scheme=scheme)
    for path in ("/", "/search?q=Praise", "/compare?topic=all&q=Praise&story=1", "/follow/1", "/method"):
        visit(page, path)
        assert page.locator(".chart text").count() > 10
        assert page.locator(".chart text, main :is(p, a, span, td, button)").evaluate_all(FAINT_TEXT) == [], path
    label = page.locator(".role-legend-label text").first
    label.evaluate("(text) => (text.style.fill = '#808080')")
    assert label.evaluate_all(FAINT_TEXT)  # the check can fail


def test_right_to_left_text_runs_its_own_way_and_leaves_its_line_in_order(open_page):
    outlet = "\u05d4\u05d0\u05e8\u05e5"
    rows = news(days=15, per_day=2).with_columns(
        outlet=pl.col("outlet").replace("Courier", outlet), title=f"{outlet} " + pl.col("title")
    )
    with tonewatch.Monitor(tone_model="words", language="any") as monitor:
        monitor.run(rows)
    with serving() as address:
        page = open_page("/alerts", base=address)
        visit(page, "/topic")
        row = page.locator("#headlines li", has=page.locator("bdi", has_text=outlet)).first
        expect(row.locator(".headline")).to_have_css("direction", "rtl")
        name, link = (row.locator(part).bounding_box() for part in ("bdi", ".soft a"))
        assert name["x"] == row.locator(".soft").bounding_box()["x"] < link["x"]


def test_search_on_postgresql(open_page, postgres, store):
    url = postgres.new_database()
    with tonewatch.Monitor(store) as monitor:
        monitor.copy_to(url)
        matches = len(monitor.matches("supe* NOT crisis"))
    with serving("--db", url) as address:
        page = open_page("/search", base=address)
        page.get_by_label("Phrase").press_sequentially("supe* NOT crisis\n")
        expect(page.locator(".pager")).to_contain_text(f"{matches} in all")
        expect(page.locator(".chart .mark-line path")).to_have_count(2)
