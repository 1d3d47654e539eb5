import io
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from helpers import COMMAND, REFERENCE, cli, headlines
from tonewatch import demo
from tonewatch.core.budget import Budget
from tonewatch.scoring.questions import DEFAULT_MODEL


@pytest.mark.parametrize(
    "arguments", [["-c", "import tonewatch"], ["-m", "tonewatch", "--help"], ["-m", "tonewatch", "run", "--help"]]
)
def test_starting_loads_nothing_heavy(arguments):
    log = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True
    ).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "tonewatch" in loaded
    assert not loaded & {"torch", "numba", "transformers", "polars", "sqlalchemy"}


@pytest.mark.slow
def test_the_demo_finds_the_story_that_was_planted():
    Path("tonewatch.toml").write_text('window = "month"\ndb = "mine.db"')
    output = cli("demo", "--budget", "10m", own_process=True).stdout
    assert "3 of 4 topics: economy, energy, technology" in output
    assert not Path("mine.db").exists()
    series = pl.read_csv("tonewatch-demo/series.csv")
    for topic in ("economy", "energy", "technology"):
        truth = [demo.true_tone(topic, week) for week in range(demo.WEEKS)]
        assert series.filter(topic=topic).select(pl.corr("mean", pl.Series(truth))).item() > 0.75
    model, revision = cli("--db", "tonewatch-demo/demo.db", "pin").stdout.split()[:2]
    assert model == DEFAULT_MODEL
    assert revision in Path("tonewatch-demo/report.html").read_text("utf-8")


def test_run_then_export_then_smooth_gives_the_same_series(tiny_finbert, tiny_nli):
    headlines().write_csv("news.csv")
    models = [
        "--tone-model",
        tiny_finbert,
        "--topic-model",
        tiny_nli,
        "--no-check-model",
        "--topic",
        "a=markets",
        "--topic",
        "football, mostly",
    ]
    result = cli("run", "news.csv", "--out", "out", "--window", "3d", "--budget", "5m", *models)
    assert "240 added" in result.stderr
    assert "All 240 articles" in result.stdout
    series = Path("out/series.csv").read_text()
    assert cli("export", "series").stdout == series
    assert cli("export", "parameters").stdout == Path("out/parameters.csv").read_text()
    for name in ("scores.csv", "scores.parquet", "scores.json"):
        cli("export", "scores", "--out", name)
        cli("smooth", name, "--window", "3d", "--out", "again")
        assert Path("again/series.csv").read_text() == series
    articles = pl.read_csv(io.StringIO(cli("export", "articles").stdout))
    assert articles.columns == [
        "id",
        "published",
        "outlet",
        "title",
        "url",
        "score",
        "story",
        "first_seen",
        "forwarded",
    ]
    assert articles["published"][0] == "2024-01-01T00:00:00Z"


@pytest.mark.slow
def test_ctrl_c_keeps_what_was_scored():
    headlines(20_000).write_csv("news.csv")
    cli("add", "news.csv")
    with subprocess.Popen([*COMMAND, "score"], stderr=subprocess.PIPE, text=True) as process:
        first = next(line for line in process.stderr if line.startswith("Scored"))
        process.send_signal(signal.SIGINT)
        rest = process.stderr.read()
    assert "ETA" in first
    assert process.returncode == 130
    assert "run again to go on" in rest
    assert pl.read_csv(io.StringIO(cli("export", "articles").stdout), infer_schema=False)["score"].count() >= 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report"], "There is no store"),
        (["add", "missing.csv"], "No such file"),
        (["run", "missing.csv", "--budget", "soon"], "such as 90s"),
        (["run", "missing.csv", "--window", "hour"], "not day, week, month"),
        (["smooth", REFERENCE / "sparse.csv", "--scale", "stars"], "such as 1..5"),
        (["smooth", REFERENCE / "sparse.csv", "--out", REFERENCE / "sparse.csv"], "File exists"),
        (["smooth", "series.csv", "--out", "."], "would overwrite"),
    ],
)
def test_bad_input_is_a_message(arguments, message):
    result = cli(*arguments, ok=False)
    assert message in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("10m", 600), ("1h30m", 5400), ("1.5 hours", 5400)])
def test_budgets(text, seconds):
    assert Budget(text).seconds == seconds
