"""The manual's examples and lists stay true."""

import re
import runpy
import shlex
from pathlib import Path

import polars as pl
import pytest
import typer
import uvicorn
from typer.testing import CliRunner

from feed_server import FeedServer, item, rss
from helpers import scored
from tonewatch import demo
from tonewatch.cli import collecting, commands, options, running
from tonewatch.core.budget import Budget
from tonewatch.pipeline.publish import watching
from tonewatch.settings import Settings, load_settings

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]}


def blocks(page, languages):
    return re.findall(f"^```({languages})\n(.*?)```", PAGES[ROOT / "docs" / page], re.DOTALL | re.MULTILINE)


@pytest.fixture
def reviews():
    scored().select("published", stars=(pl.col("score") * 2 + 3).round()).write_csv("reviews.csv")


@pytest.mark.filterwarnings("ignore::tonewatch.TonewatchWarning")
def test_the_tutorial_and_guides_run_with_the_default_models(reviews, monkeypatch):
    """example.org is a loopback server, `watch` does one round, and `serve` stops once it listens."""
    monkeypatch.setattr(watching, "repeat", lambda cycle, *_: cycle(Budget(None)))
    monkeypatch.setattr(collecting.signal, "signal", lambda *_: None)
    monkeypatch.setattr(uvicorn.Server, "run", lambda *_: None)
    news = demo.archive().filter(pl.col("title").str.contains("Velmark (bank|stock|chip|lenders)"))
    news.write_csv("news.csv")
    news.select("title", label=pl.int_range(pl.len()) % 3).head(9).write_csv("labels.csv")
    news.select(date=pl.col("published").dt.date(), value=pl.int_range(pl.len())).write_csv("survey.csv")
    with FeedServer() as server:
        site = server.serve(
            "/feed", rss(item("Velmark Bank thrives", date="Mon, 24 Jun 2024 10:00:00 GMT"))
        ).removesuffix("/feed")
        for page in ("tutorial.md", "publishing.md", "stories.md", "scoring.md"):
            for language, code in blocks(page, "sh|python"):
                if language == "python":
                    exec(code, {})
                    continue
                for line in code.replace("https://example.org", site).replace(" serve", " serve --port 0").splitlines():
                    for module in (running, options):
                        monkeypatch.setattr(module, "STARTED", None)
                    result = CliRunner().invoke(
                        commands.app, shlex.split(line, comments=True)[1:], catch_exceptions=False
                    )
                    assert result.exit_code == 0, (line, result.output)
    assert pl.read_parquet("economy.parquet")["realtime_mean"].count() > 20
    assert "Velmark Bank" in Path("tonewatch-report/report.html").read_text("utf-8")
    assert len(pl.read_csv("outlets.csv")) == 6 and len(pl.read_csv("reviews/series.csv")) == 10


def test_the_python_example_runs(reviews):
    exec(blocks("reference.md", "python")[0][1], {})
    assert len(pl.read_csv("report/series.csv")) == 70


def test_the_settings_example_is_valid_and_whole():
    Path("tonewatch.toml").write_text(blocks("reference.md", "toml")[0][1])
    assert set(Settings.model_fields) - load_settings({}).model_fields_set == {"telegram_api_id", "telegram_api_hash"}


def test_the_generated_pages_are_current():
    for name, text in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]().items():
        assert PAGES[ROOT / "docs" / name] == text, "Run python docs/generate.py."


def test_every_flag_exists():
    def flags(command):
        nested = [flags(child) for child in getattr(command, "commands", {}).values()]
        return {name for parameter in command.params for name in parameter.opts}.union(*nested)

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
