"""The manual's examples and lists stay true."""

import io
import re
import runpy
import shlex
import signal
from contextlib import redirect_stdout
from datetime import date
from pathlib import Path

import polars as pl
import pytest
import typer
import uvicorn
from typer.testing import CliRunner

from feed_server import FeedServer, item, rss
from helpers import scored
from tonewatch import Monitor, demo
from tonewatch.cli import commands, options, running
from tonewatch.core.budget import Budget
from tonewatch.pipeline.publish import watching
from tonewatch.settings import Settings, load_settings

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]}
CRASH = date(2024, 2, 26)  # of the markets in the demo's archive
MARKETS = "bank shares|stock markets|bond markets|lenders"

pytestmark = pytest.mark.filterwarnings("ignore::tonewatch.TonewatchWarning")


def blocks(page, languages, section=None):
    text = PAGES[ROOT / "docs" / page]
    if section:
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    return re.findall(f"^```({languages})\n(.*?)```", text, re.DOTALL | re.MULTILINE)


def command(line):
    result = CliRunner().invoke(commands.app, shlex.split(line, comments=True)[1:], catch_exceptions=False)
    assert result.exit_code == 0, (line, result.output)
    return result.output


def follow(page, section=None, edit=lambda code: code):
    """Do as a page says. Returns what each command printed, and the names that its Python left."""
    printed, names = [], {}
    for language, code in blocks(page, "sh|python", section):
        if language == "python":
            with redirect_stdout(io.StringIO()):
                exec(code, names)
        else:
            printed += map(command, edit(code).splitlines())
    return printed, names


def table(path):
    return pl.read_csv(path, try_parse_dates=True)


def level(series, window):
    return series.filter(pl.col("window") == window)["mean"].item()


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    """A budget counts from its command's start, `watch` does one round, and `serve` stops once it listens."""
    for module in (running, options):
        monkeypatch.setattr(module, "STARTED", None)
    monkeypatch.setattr(watching, "repeat", lambda cycle, *_: cycle(Budget(None)))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(uvicorn.Server, "run", lambda *_: None)
    monkeypatch.setenv("COLUMNS", "200")


@pytest.fixture
def news(tiny_nli, monkeypatch):
    """The tiny topic model weighs at random, so the news is nearly all of one topic."""
    settings = {"TONE_MODEL": "words", "STORY_MODEL": "words", "TOPIC_MODEL": str(tiny_nli), "CHECK_MODEL": "false"}
    for name, value in settings.items():
        monkeypatch.setenv(f"TONEWATCH_{name}", value)
    rows = demo.archive().filter(pl.col("title").str.contains(f"{MARKETS}|chip makers"))
    rows.write_csv("news.csv")
    return rows


@pytest.fixture
def store(news):
    command("tonewatch run news.csv --topic economy --out economy")
    return table("economy/series.csv")


@pytest.fixture
def reviews():
    """Three stars for five weeks, then four."""
    rows = scored(level=lambda day: 0.5 * (day >= 35))
    rows.select("published", stars=(pl.col("score") * 2 + 3).round()).write_csv("reviews.csv")


@pytest.mark.slow
def test_the_default_models_find_the_crash_in_the_tutorial(monkeypatch):
    monkeypatch.setenv("TONEWATCH_STORY_MODEL", "words")
    demo.archive().filter(pl.col("title").str.contains("Velmark (bank|stock|bond|lenders|music)")).write_csv("news.csv")
    follow("tutorial.md", "A weekly economy index for a regression")
    series = table("economy/series.csv")
    assert series.filter(pl.col("window") < CRASH)["mean"].min() - level(series, CRASH) > 0.1
    on_markets = Monitor().export("articles").select(pl.col("title").str.contains(MARKETS), "economy")
    assert (on_markets["title"] == (on_markets["economy"] > 0.25)).mean() > 0.9


def test_an_index_for_a_regression(news):
    (_, _, changes), names = follow("tutorial.md", "A weekly economy index for a regression")
    series, regressors = table("economy/series.csv"), names["regressors"]
    assert level(series, date(2024, 2, 12)) - level(series, date(2024, 3, 4)) > 0.2
    assert len(regressors) > 18 and regressors["last_week"][1:].equals(regressors["realtime_mean"][:-1])
    assert re.search(MARKETS, changes)


def test_a_company_with_an_alert(news, store):
    with FeedServer() as server:
        feed = server.serve("/feed", rss(item("Velmark Bank thrives", date="Mon, 24 Jun 2024 10:00:00 GMT")))
        site = feed.removesuffix("/feed")
        printed, _ = follow(
            "tutorial.md",
            "A company across feeds, with an alert",
            lambda code: code.replace("https://example.org", site).replace(" serve", " serve --port 0"),
        )
    matches = news["title"].str.contains("Velmark (bank|lenders)").sum() + 1  # with the feed's
    assert f"{matches} headlines" in printed[1]
    assert "Wrote tonewatch-report" in printed[2]
    assert "Velmark Bank" in table("tonewatch-report/companions.csv")["topic"]


def test_an_outlet_comparison(news, store):
    follow("tutorial.md", "An outlet comparison")
    outlets = table("outlets.csv")
    assert set(outlets["outlet"]) == set(news["outlet"]) and not outlets["differs"].any()
    printed, _ = follow("stories.md")
    first = Monitor().story(1)
    assert first["title"][0] in printed[2] and first["outlet"][0] in printed[2]


def test_your_own_scores(reviews):
    _, names = follow("tutorial.md", "Your own scores in a notebook")
    assert names["stars"]["mean"].to_list() == pytest.approx([3] * 5 + [4] * 5, abs=0.15)
    assert (table("reviews/series.csv")["mean"] * 2 + 3).to_list() == pytest.approx(names["stars"]["mean"].to_list())


def test_only_building_commands_change_the_definition(news, store, caplog):
    with caplog.at_level("INFO", "tonewatch"):
        follow("publishing.md", "The definition")
    assert ["month" in message for message in caplog.messages] == [True, True]
    for folder in ("weekly", "tonewatch-report"):
        assert table(f"{folder}/series.csv")["mean"].equals(store["mean"])
    spring = table("spring/series.csv")
    assert 12 <= len(spring) <= 14 and spring["mean"].equals(store.join(spring, on="window", how="semi")["mean"])
    assert len(table("february.csv")) == (news["published"].dt.month() == 2).sum()


def test_real_time_and_vintages(store):
    printed, _ = follow("publishing.md", "Real time and vintages")
    assert table("as-of-may/series.csv")["window"].max() == date(2024, 4, 29)
    newest = table("tonewatch-report/series.csv").row(-1, named=True)
    assert newest["realtime_mean"] == pytest.approx(newest["mean"], abs=0.02)
    assert table(printed[-1].encode())["mean"].equals(store["mean"])


def test_the_reference_mix_and_what_changed(news, store):
    printed, _ = follow("publishing.md", "What changed")
    assert all(outlet in printed[1] for outlet in news["outlet"].unique())
    printed, _ = follow("publishing.md", "The reference mix")
    assert "5 outlets, from 2024-04-01 to 2024-06-30" in printed[0]
    assert "5 outlets, from 2024-01-01 to 2024-03-31" in printed[1]


def test_other_series(news, store):
    store.select(date="window", value="y").write_csv("survey.csv")
    follow("publishing.md", "Other series")
    for folder, words in (("chips", "chip makers"), ("stocks", "stock markets"), ("overall", "")):
        share = table(f"{folder}/series.csv")["n"].sum() / news["title"].str.contains(words).sum()
        assert 0.7 < share <= 1  # less the copies, and those in which no word matched


@pytest.mark.slow
def test_the_python_example(reviews):
    _, names = follow("reference.md")
    assert names["tones"]["score"][0] > 0 > names["tones"]["score"][1]
    assert names["tones"]["trade"][1] > 0.5 > names["tones"]["trade"][0]
    series = table("report/series.csv")
    assert len(series) == 70 and series["mean"][-1] - series["mean"][0] == pytest.approx(0.5, abs=0.15)


def test_the_settings_example_is_valid_and_whole():
    Path("tonewatch.toml").write_text(blocks("reference.md", "toml")[0][1])
    assert set(Settings.model_fields) - load_settings({}).model_fields_set == {"telegram_api_id", "telegram_api_hash"}


def test_the_generated_pages_are_current():
    for name, text in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        assert PAGES[ROOT / "docs" / name] == text, "Run python docs/generate.py."


def test_every_flag_exists():
    def flags(command):
        nested = [flags(child) for child in getattr(command, "commands", {}).values()]
        return {name for parameter in command.params for name in parameter.opts + parameter.secondary_opts}.union(
            *nested
        )

    named = set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", "".join(PAGES.values())))
    assert named - flags(typer.main.get_command(commands.app)) <= {"--help", "--user", "--now"}


def test_every_link_leads_somewhere():
    for path, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = path.parent / file if file else path
            headings = [
                re.sub(r"[^\w -]", "", line).strip().lower().replace(" ", "-")
                for line in re.findall("(?m)^#+ .*", PAGES.get(target, ""))
            ]
            assert target.exists() and anchor in ["", *headings], (path.name, file, anchor)
