import re
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import altair
import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import tonewatch
from helpers import MONDAY, REFERENCE, cli, from_outlets, scored
from tonewatch.report import charts
from tonewatch.report.direction import isolated, with_runs_isolated
from tonewatch.report.figures import paper_figures
from tonewatch.report.html import environment
from tonewatch.report.wording import latest_changes

HOSTILE = '=</script><img src=x onerror="document.title=1">{{7*7}}'


@pytest.fixture(scope="module")
def fit():
    rising = scored(137, level=lambda day: day / 300).with_columns(topic=pl.lit("rising"))
    articles = pl.concat([rising, scored(137, seed=1).with_columns(topic=pl.lit(HOSTILE))])
    return tonewatch.smooth(
        articles.filter(~pl.col("published").is_between(MONDAY + timedelta(20), MONDAY + timedelta(29)))
    )


def test_charts_are_valid_vega_lite(fit):
    specs = [figure.spec for figure in paper_figures(tonewatch.Study(fit))]
    for spec in [
        *specs,
        charts.topic_card(charts.TimeAxis(True, 20, 140)),
        charts.topic_card(charts.TimeAxis(False, 1, 1), realtime_band=True),
        charts.overlay(charts.TimeAxis(True, 20, 140), ["a", "b"], title="T", unit="u", is_share=True, notes=["n"]),
    ]:
        assert altair.Chart.from_dict(spec, validate=True).to_dict()["data"] == {"name": "rows"}


@pytest.mark.parametrize("width", [1200, 380])
def test_the_report_draws_offline_in_a_real_browser(fit, width, browser):
    tonewatch.write_report(fit, "out")
    page = browser.new_context(offline=True, viewport={"width": width, "height": 900}).new_page()
    requests, problems = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.goto(Path("out/report.html").absolute().as_uri())
    card = page.locator("section").filter(has_text="rising")
    card.locator(".mark-area path").first.wait_for()
    readings, outages, *_ = (layer.locator("path").count() for layer in card.locator(".mark-symbol").all())
    assert (readings, outages) == (19, 2)
    assert card.locator(".mark-line path").count() == 2  # tone and attention
    assert page.locator("section h3").all_inner_texts() == [HOSTILE, "rising"]
    assert page.locator(".tag").all_inner_texts() == ["no detectable movement", "tone moved"]
    assert "which is unfinished" in page.inner_text("main")
    card.locator("svg").hover(position={"x": 150, "y": 60})
    assert "90% band" in page.inner_text("#vg-tooltip-element")
    page.click("#figures summary")
    page.locator("[data-figure=figure-6-traces] svg").wait_for()
    assert page.locator("[data-figure] svg").count() == 6
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert "Mar" in card.locator("svg").text_content()
    # A drawing may be scaled down to fit, but not by enough to make its text small.
    drawn = page.eval_on_selector_all(
        ".chart svg", "all => all.map(svg => svg.clientWidth / svg.viewBox.baseVal.width)"
    )
    assert min(drawn) > 0.9
    assert (len(requests), problems, page.locator("img").count()) == (1, [], 0)


def open_report(browser, **options):
    page = browser.new_context(offline=True, **options).new_page()
    page.goto(Path("out/report.html").absolute().as_uri())
    page.locator(".chart svg").last.wait_for()
    return page


def luminance(colour):
    channels = np.array(re.findall(r"\d+", colour)[:3], float) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_in_charts_and_captions_stands_out_from_its_ground(fit, scheme, browser):
    tonewatch.write_report(fit, "out")
    page = open_report(browser, color_scheme=scheme)
    page.click("#figures summary")
    page.locator("[data-figure=figure-6-traces] svg").wait_for()
    pairs = page.eval_on_selector_all(
        ".chart text, .panel figcaption, .panel .soft",
        """all => all.map(text => [
            getComputedStyle(text)[text instanceof SVGElement ? "fill" : "color"],
            getComputedStyle(text.closest(".panel")).backgroundColor,
        ])""",
    )
    assert len(pairs) > 100
    for pair in set(map(tuple, pairs)):
        darker, lighter = sorted(map(luminance, pair))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5, pair


def test_every_tap_and_the_arrow_keys_read_out_a_window(fit, browser):
    tonewatch.write_report(fit, "out")
    page = open_report(browser, viewport={"width": 380, "height": 800}, has_touch=True)
    card = page.locator("section").filter(has_text="rising")
    windows = card.locator(".over_tone_marks path")
    windows.nth(5).tap()
    expect(card.locator(".readout")).to_contain_text("window: 2024-02-05")
    expect(card.locator(".readout")).to_contain_text("90% band of tone")
    boxes = [mark.bounding_box() for mark in windows.all()]
    assert max(after["x"] - before["x"] - before["width"] for before, after in pairwise(boxes)) < 0.01
    card.locator(".chart").press("ArrowRight")
    expect(card.locator(".readout")).to_contain_text("window: 2024-02-12")


def test_one_window_alone_has_its_level_and_band(fit):
    alone = fit.between("2024-03-04", "2024-03-04")
    assert all(f"mark-{mark} role-mark" in tonewatch.chart(alone) for mark in ("rule", "rect"))
    tonewatch.write_report(alone, "out")
    assert "One week alone cannot show movement." in Path("out/report.html").read_text("utf-8")


def test_right_to_left_names_keep_their_place():
    name = "\u0645\u0635\u0631\u0641 \u062f\u0628\u064a"
    assert with_runs_isolated(f"In {name}, 3 of 8") == f"In \u2068{name}\u2069, 3 of 8"
    assert isolated(f"{name} 24!") == f"\u2068{name} 24!\u2069" and isolated("Acme 24!") == "Acme 24!"


def test_a_command_in_a_message_is_set_as_code_and_the_rest_stays_text():
    page = environment().from_string("{{ message | with_code }}").render(message="<b>Run `tonewatch add <FILE>`")
    assert page == "&lt;b&gt;Run <code>tonewatch add &lt;FILE&gt;</code>"


def test_a_move_s_parts_and_their_remainder_sum_to_it():
    fit = tonewatch.smooth(from_outlets(level=lambda day: day / 300), draws=100)
    ((split,),) = (change.splits for change in latest_changes(fit))
    assert len(split.parts) == 2
    assert split.remainder == pytest.approx(fit.explain("all")["contribution"][2:].sum())


def test_a_query_is_marked_with_the_outages_of_all_the_news_and_not_with_its_own_gaps():
    day = (pl.col("published") - MONDAY).dt.total_days()
    is_match = (day >= 14) & (pl.int_range(pl.len()) % 2 == 0) & (day != 64)
    rows = from_outlets(days=91, per_day=40).filter(day != 30)
    rows = rows.with_columns(
        title=pl.format("{} {}", is_match.replace_strict({True: "Acme", False: "Other"}), pl.row_index())
    )
    with tonewatch.Monitor(topics=[], draws=100) as monitor:
        monitor.add(rows, tonewatch.SourceOptions(score_column="score"))
        marks = monitor.fit(query="Acme").marks
    assert marks["window", "text"].rows() == [(MONDAY.date() + timedelta(28), "no news on 1 day")]


def test_a_notebook_shows_the_chart(fit):
    picture = tonewatch.chart(fit)._repr_svg_()
    assert ">rising</text>" in picture and "<img" not in picture


def test_exports_cannot_run_formulas(fit):
    tonewatch.write_report(fit, "out")
    assert pl.read_csv("out/series.csv")["topic"][0] == "'" + HOSTILE


def test_one_command_writes_every_table_and_figure():
    cli("paper", REFERENCE / "sparse.csv", "--out", "out")
    for suffix, magic in {"png": b"\x89PNG", "svg": b"<svg", "pdf": b"%PDF"}.items():
        files = sorted(Path("out/figures").glob(f"*.{suffix}"))
        assert [file.name[:8] for file in files] == [f"figure-{number}" for number in range(1, 7)]
        assert all(file.read_bytes().startswith(magic) for file in files)
    assert "topic4" in Path("out/figures/figure-5-index.svg").read_text("utf-8")
    assert len(pl.read_csv("out/tables/variant-comparison.csv")) == 4
    assert len(list(Path("out/tables").iterdir())) == 5
    assert len(re.findall("<figcaption>Table [12]", Path("out/report.html").read_text("utf-8"))) == 2
