"""The manual's examples and lists stay true."""

import re
from pathlib import Path

import polars as pl
import typer

from helpers import scored
from tonewatch.cli.commands import app
from tonewatch.settings import Settings, load_settings

ROOT = Path(__file__).parents[1]
REFERENCE = (ROOT / "docs" / "reference.md").read_text("utf-8")


def block(language):
    return re.search(f"```{language}\n(.*?)```", REFERENCE, re.DOTALL)[1]


def test_the_python_example_runs():
    scored().select("published", stars=(pl.col("score") * 2 + 3).round()).write_csv("reviews.csv")
    exec(block("python"), {})
    assert len(pl.read_csv("report/series.csv")) == 70


def test_the_settings_example_is_valid_and_whole():
    Path("tonewatch.toml").write_text(block("toml"))
    assert set(Settings.model_fields) - load_settings({}).model_fields_set == {"telegram_api_id", "telegram_api_hash"}


def test_every_command_is_listed_and_every_flag_exists():
    def flags(command):
        nested = [flags(child) for child in getattr(command, "commands", {}).values()]
        return {name for parameter in command.params for name in parameter.opts}.union(*nested)

    root = typer.main.get_command(app)
    assert [name for name in root.commands if f"| `{name}" not in REFERENCE] == []
    manual = "".join(path.read_text("utf-8") for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")])
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]+", manual)) - flags(root) <= {"--help", "--user", "--now"}
