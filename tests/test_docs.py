"""The manual's examples and lists stay true."""

import io
import re
import runpy
import shlex
from contextlib import redirect_stdout
from datetime import date
from pathlib import Path

import polars as pl
import pytest
import typer
from typer.testing import CliRunner

from feed_server import FeedServer, item, rss
from helpers import scored
from tonewatch import Monitor, demo
from tonewatch.cli import commands, options, running
from tonewatch.scoring.questions import PAPER_TOPICS
from tonewatch.settings import Settings, load_settings

ROOT = Path(__file__).parents[1]
ROOT_COMMAND = typer.main.get_command(commands.app)
PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]}
CRASH = date(2024, 2, 26)  # of the markets in the demo's archive
MARKETS = "bank shares|stock markets|bond markets|lenders|Orrin Savings"
ARCHIVE = demo.archive_with_events()
NAMES = sorted({*ARCHIVE["title"], *ARCHIVE["outlet"]}, key=len, reverse=True)
VARYING = re.compile(
    "|".join([*map(re.escape, NAMES), r"(?:under |over |[-+\u2212])?\d[\d.,]*(?: (?:Feb|Mar|Apr|May))?"])
)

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


def form(text):
    """Without what depends on the scorer: numbers, months, and the archive's headlines and outlets."""
    return " ".join(VARYING.sub("#", text).split()).partition("; no word matched")[0]


def assert_printed(shown, printed):
    """Each line that a page shows has the form of one that was printed. `...` leaves lines or a line's end out."""
    lines = [form(line) for line in printed.splitlines()]
    for line in shown.splitlines():
        start = form(line.removesuffix("..."))
        assert any(one.startswith(start) if line.endswith("...") else one == start for one in lines), (line, printed)


def follow(page, section=None, edit=lambda code: code):
    """Do as a page says. Returns what each command printed, and the names that its Python left."""
    printed, names = [], {}
    for language, code in blocks(page, "sh|console|python", section):
        if language == "python":
            with redirect_stdout(io.StringIO()):
                exec(code, names)
        elif language == "sh":
            printed += map(command, edit(code).splitlines())
        else:
            for example in re.split(r"(?m)^\$ ", edit(code))[1:]:
                line, _, shown = example.partition("\n")
                printed.append(command(line))
                assert_printed(shown, printed[-1])
    return printed, names


def for_the_word_list(code):
    return code.replace(" --towards", "")


def table(path):
    return pl.read_csv(path, try_parse_dates=True)


def level(series, window):
    return series.filter(pl.col("window") == window)["mean"].item()


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    """A budget counts from its command's start."""
    for module in (running, options):
        monkeypatch.setattr(module, "STARTED", None)
    monkeypatch.setenv("COLUMNS", "200")


@pytest.fixture
def news(tiny_nli, monkeypatch):
    """The tiny topic model weighs at random, so the news is nearly all of one topic."""
    settings = {"TONE_MODEL": "words", "STORY_MODEL": "words", "TOPIC_MODEL": str(tiny_nli), "CHECK_MODEL": "false"}
    for name, value in settings.items():
        monkeypatch.setenv(f"TONEWATCH_{name}", value)
    rows = ARCHIVE.filter(pl.col("title").str.contains(f"{MARKETS}|chip makers"))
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
    command(blocks("tutorial.md", "console")[0][1].splitlines()[0].removeprefix("$ "))
    series = table("economy/series.csv")
    assert series.filter(pl.col("window") < CRASH)["mean"].min() - level(series, CRASH) > 0.1
    on_markets = Monitor().export("scores").select(pl.col("title").str.contains(MARKETS), "weight")
    assert (on_markets["title"] == (on_markets["weight"] > 0.25)).mean() > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("page", "name"), [("scoring.md", "tones"), ("queries.md", "both")])
def test_the_default_model_gives_the_scores_shown(page, name):
    ((_, code),) = blocks(page, "python")
    names = {}
    exec(code, names)
    shown = re.findall(r"(\w+): (-?[\d.]+), (-?[\d.]+)", code.partition("# ")[2])
    assert [column for column, *_ in shown] == names[name].columns
    for column, *values in shown:
        assert names[name][column].to_list() == pytest.approx(list(map(float, values)), abs=0.05)


def test_an_index_for_a_regression(news):
    _, names = follow("tutorial.md", "An economy index for a regression")
    series, regressors = table("economy/series.csv"), names["regressors"]
    assert level(series, date(2024, 2, 12)) - level(series, date(2024, 3, 4)) > 0.2
    assert len(regressors) > 18 and regressors["last_week"][1:].equals(regressors["realtime_mean"][:-1])


def test_a_company(news, store):
    printed, _ = follow("tutorial.md", "A company", for_the_word_list)
    assert f"{news['title'].str.contains(demo.COMPANY).sum()} headlines" in printed[0]
    assert "bank run" in printed[1]
    assert Path("orrin.png").read_bytes().startswith(b"\x89PNG")


def test_the_outlets_wording_is_as_shown():
    ARCHIVE.write_csv("news.csv")
    (_, printed), _ = follow("tutorial.md", "Which outlets word the news more coldly")
    ((_, code),) = blocks("tutorial.md", "console", "Which outlets word the news more coldly")
    rows = re.findall(r"(?m)^(\d .*) \.\.\.$", code)
    assert rows and all(row in printed for row in rows)


def test_your_own_scores(reviews):
    _, names = follow("tutorial.md", "Your own scores")
    assert names["stars"].to_list() == pytest.approx([3] * 5 + [4] * 5, abs=0.15)
    assert (table("reviews/series.csv")["mean"] * 2 + 3).to_list() == pytest.approx(names["stars"].to_list())


def test_importing_and_undoing(news, reviews):
    command("tonewatch add news.csv")
    (undone,), _ = follow("sources.md", "Undo an import")
    assert f"Articles removed: {len(news):,}." in undone
    ((_, code),) = blocks("sources.md", "console")
    line, _, shown = code.removeprefix("$ ").partition("\n")
    assert_printed(shown, command(line))


def test_ready_made_scores(reviews):
    follow("sources.md", "Ready-made scores")
    assert table("tonewatch-report/series.csv")["mean"].to_list() == pytest.approx([0] * 5 + [0.5] * 5, abs=0.08)


def test_a_feed_and_its_alerts(store):
    (replayed,), _ = follow("unattended.md", "Alerts")
    assert "fell" in replayed
    with FeedServer() as server:
        feed = server.serve("/feed", rss(item("Orrin Savings thrives", date="Mon, 24 Jun 2024 10:00:00 GMT")))
        printed, _ = follow("feeds.md", edit=lambda code: code.replace("https://example.org/feed", feed))
    assert feed in printed[-1] and len(Monitor().matches("thrives")) == 1


def test_queries_and_a_panel(news, store):
    ((_, saving), (_, panel)) = blocks("queries.md", "sh")
    for line in for_the_word_list(saving + panel).splitlines():
        command(line)
    chips = news["title"].str.contains("chip makers").sum()
    assert len(table("chips.csv")) == chips
    rows = table("panel.csv")
    assert len(rows) == 2 * demo.WEEKS and rows.filter(topic="chip makers")["matches"].sum() == chips


def test_a_briefing(store):
    store.select(date="window", value=pl.col("y_adjusted").shift()).drop_nulls().write_csv("survey.csv")
    (events, *_), _ = follow("events.md")
    assert re.search(MARKETS, events)
    assert Path("tone.pdf").read_bytes().startswith(b"%PDF")
    leads = table("tonewatch-report/leads-and-lags.csv").filter("distinct", measure="tone")
    assert leads.sort("correlation")["lead"][-1] == 1


def test_stories_and_outlets(news, store):
    follow("stories.md")
    outlets = table("outlets.csv")
    assert set(outlets["outlet"]) == set(news["outlet"]) and not outlets["differs"].any()
    named = set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^\| `(.*?)`", PAGES[ROOT / "docs" / "stories.md"]))))
    assert named == set(outlets.columns) - {"outlet", "unmatched_share"}


def test_checking_the_numbers(news, store):
    labels = news.unique("title").select(
        "title", label=-pl.col("title").str.contains("plunge|tumble|bank run").cast(int)
    )
    labels.write_csv("labels.csv")
    (audit, *_), _ = follow("trust.md")
    assert float(re.search(r"Spearman (\S+)", audit)[1]) > 0.5
    assert table("robustness.csv")["correlation"].min() > 0.8
    assert Path("checks/tables/one-step-coverage.csv").exists()


def test_only_building_commands_change_the_definition(store, caplog):
    with caplog.at_level("INFO", "tonewatch"):
        command("tonewatch report --window day")
        assert not caplog.messages
        follow("publishing.md", "The definition", lambda code: re.sub("The store's.*\n", "", code))
    assert len(caplog.messages) == 1 and caplog.messages[0] in PAGES[ROOT / "docs" / "publishing.md"]
    assert len(table("tonewatch-report/series.csv")) == 6
    spring = table("spring/series.csv")
    assert 12 <= len(spring) <= 14 and spring["mean"].equals(store.join(spring, on="window", how="semi")["mean"])


def test_real_time_vintages_and_the_mix(store):
    printed, _ = follow("publishing.md", "Real time and vintages")
    assert table("as-of-may/series.csv")["window"].max() == date(2024, 4, 29)
    newest = table("tonewatch-report/series.csv").row(-1, named=True)
    assert newest["realtime_mean"] == pytest.approx(newest["mean"], abs=0.02)
    assert table(printed[-1].encode())["mean"].equals(store["mean"])
    (rebased,), _ = follow("publishing.md", "The reference mix")
    assert "5 outlets, from 2024-04-01 to 2024-06-30" in rebased


def test_the_python_example(reviews):
    follow("reference.md")
    series = table("report/series.csv")
    assert len(series) == 70 and series["mean"][-1] - series["mean"][0] == pytest.approx(0.5, abs=0.15)


def test_the_reference_names_every_column(store):
    named = set(re.findall(r"\w+", " ".join(re.findall("`(.*?)`", PAGES[ROOT / "docs" / "reference.md"]))))
    monitor = Monitor()
    for name in ("articles", "scores", "series", "parameters", "events", "stories"):
        assert set(monitor.export(name).columns) <= named, name
    assert set(table("economy/changes.csv").columns) <= named


def test_every_setting_is_a_flag_or_in_the_example():
    Path("tonewatch.toml").write_text(blocks("reference.md", "toml")[0][1])
    flags = {parameter.name for parameter in ROOT_COMMAND.commands["watch"].params}
    unnamed = set(Settings.model_fields) - load_settings({}).model_fields_set - flags
    assert unnamed == {"telegram_api_id", "telegram_api_hash"}


def test_the_default_topics_are_as_listed():
    assert dict(re.findall(r"(?m)^- `(\w+)`: (.*)", PAGES[ROOT / "docs" / "scoring.md"])) == PAPER_TOPICS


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
    assert named - flags(ROOT_COMMAND) <= {"--help", "--user", "--now"}


def test_every_command_and_flag_is_listed():
    listed = PAGES[ROOT / "docs" / "commands.md"].replace("[no-]", "")
    for path, command in runpy.run_path(str(ROOT / "docs" / "generate.py"))["all_commands"](ROOT_COMMAND):
        assert f"## {' '.join(path)}" in listed
        for parameter in command.params:
            assert not parameter.opts[0].startswith("-") or re.search(f"(?m)^- `{parameter.opts[0]}[ `]", listed)


def test_every_link_leads_somewhere():
    for path, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = path.parent / file if file else path
            headings = [
                re.sub(r"[^\w -]", "", line).strip().lower().replace(" ", "-")
                for line in re.findall("(?m)^#+ .*", PAGES.get(target, ""))
            ]
            assert target.exists() and anchor in ["", *headings], (path.name, file, anchor)
