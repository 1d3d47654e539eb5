import re
from datetime import timedelta
from pathlib import Path

import altair
import polars as pl
import pytest

import tonewatch
from helpers import MONDAY, REFERENCE, cli, scored
from tonewatch.report import charts
from tonewatch.report.figures import paper_figures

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
    assert (len(requests), problems, page.locator("img").count()) == (1, [], 0)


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
    assert len(re.findall("<caption>Table [12]", Path("out/report.html").read_text("utf-8"))) == 2
