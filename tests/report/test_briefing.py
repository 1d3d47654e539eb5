import json
import shutil
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tonewatch
from helpers import MONDAY, cli, scored
from newsrooms import bursty_news
from tonewatch.pipeline.index import samples
from tonewatch.report import wording
from tonewatch.report.events import with_leading
from tonewatch.report.figures import series_rows

HOSTILE = "Tarnby Savings fails <img src=x> & \x1b[31m \uffff \u0628\u0646\u0643 fi \u05d1\u05e0\u05e7 \u9280\u884c \U0001f4c9"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    rows, _ = bursty_news(weeks=16, per_day=60, peak=10, slump=13)
    rows = rows.with_columns(
        pl.col("title").str.replace("The latest w1", "Good w1") + " " + pl.col("article").cast(str)
    )
    path = tmp_path_factory.mktemp("briefing") / "news.db"
    with tonewatch.Monitor(path, language="any") as monitor:
        monitor.add(rows.drop("article"), tonewatch.SourceOptions(score_column="score"))
    return path


@pytest.fixture
def monitor(made):
    with tonewatch.Monitor(shutil.copy(made, "tonewatch.db")) as opened:
        yield opened


def test_events_are_the_same_in_python_the_terminal_and_the_report(monitor):
    events = monitor.events()
    assert events.columns == ["topic", "kind", "since", "until", "size", "lower", "upper", "story", "title"]
    banks = events.filter(topic="banks")
    assert banks["kind"].to_list() == ["attention", "tone"]
    assert monitor.story(banks["story"][0])["title"].to_list() == [banks["title"][0]]
    assert [event["title"] for event in json.loads(cli("events", "--json").stdout)] == events["title"].to_list()
    assert pl.read_csv(cli("export", "events").stdout.encode()).shape == events.shape
    assert "11 to 17 Mar 2024: Attention to banks was high" in cli("events").stdout
    monitor.report("out")
    page = Path("out/report.html").read_text("utf-8")
    assert page.index("What happened") < page.index(banks["title"][0]) < page.index('class="cards"')
    assert "property of wording" not in page


def test_exported_scores_give_the_same_attention_and_events(monitor):
    fit, again = monitor.fit(), tonewatch.smooth(monitor.export("scores"))
    assert_frame_equal(fit.series, again.series)
    assert_frame_equal(fit.events.drop("url"), again.events.drop("url"))


def test_a_headline_is_kept_until_its_window_changes(monitor, monkeypatch):
    events = monitor.events()
    with monkeypatch.context() as patched:
        patched.setattr(samples, "read_windows", lambda _, windows, *rest: [1 / 0 for _ in windows])
        assert monitor.events().equals(events)
    more = {"published": MONDAY + timedelta(weeks=10, days=1), "outlet": "Ledger", "topic": "banks", "score": 0.0}
    titles = pl.DataFrame({"title": [f"Orrin Trust raided {number}" for number in range(300)]})
    monitor.add(
        titles.with_columns(**{name: pl.lit(value) for name, value in more.items()}),
        tonewatch.SourceOptions(score_column="score"),
    )
    assert monitor.events().filter(topic="banks", kind="attention")["title"][0].startswith("Orrin Trust raided")


def test_a_chart_holds_every_topic_and_query_with_its_events_and_source(monitor):
    cli("chart", "banks", "--query", "Tarnby", "--query", "good", "--measure", "attention", "--out", "a.svg")
    picture = Path("a.svg").read_text("utf-8")
    for text in (
        ">banks<",
        ">Tarnby<",
        ">good<",
        "banks, 11 to 17 Mar 2024: Tarnby Savings fails",
        "Source: Tonewatch",
    ):
        assert text in picture
    assert ">sport<" not in picture
    rows = monitor.chart("a.csv", query=["Tarnby", "good"], standardise=True)
    assert rows["topic"].unique(maintain_order=True).to_list() == ["Tarnby", "good"]
    assert pl.read_csv("a.csv").shape == rows.shape


@pytest.mark.parametrize(("suffix", "magic"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<svg")])
def test_a_chart_is_written_in_each_format_and_text_stays_text(suffix, magic):
    rows = scored(84, level=lambda day: -0.4 * (day // 7 == 9)).with_columns(title=pl.lit(HOSTILE), topic=pl.lit("<b>"))
    outside = pl.DataFrame({"date": rows["published"].dt.date(), "value": rows["score"]})
    tonewatch.write_chart(tonewatch.smooth(rows), f"a.{suffix}", compare=outside, title="A & <B>\x07")
    written = Path(f"a.{suffix}").read_bytes()
    assert written.startswith(magic)
    if suffix == "svg":
        assert b"&lt;b&gt;" in written and b"<b>" not in written


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["chart", "--out", "a.gif"], "end it in one of .png"),
        (["chart", "war"], "no topic 'war'"),
        (["chart", "--overall", "--measure", "attention"], "no attention"),
        (["changes", "--query", "a", "--query", "b"], "one query at a time"),
        (["changes", "banks", "--period", "month"], "not both"),
        (["alerts", "--since", "2024-03-01"], "--as-of"),
        (["alerts", "--since", "2024-03-01", "--as-of", "2024-02-01"], "runs forward"),
        (["stories", "--follow"], "which story"),
    ],
)
def test_a_mistake_is_told_its_cause(monitor, arguments, cause):
    assert cause in cli(*arguments, ok=False).stderr


def test_a_report_of_two_queries_drops_neither(monitor):
    cli("report", "--query", "Tarnby", "--query", "good", "--out", "out")
    assert set(pl.read_csv("out/series.csv")["topic"]) == {"Tarnby"}
    assert set(pl.read_csv("out/companions.csv")["topic"]) == {"good"}
    assert set(monitor.export("series", query=["Tarnby", "good"])["topic"]) == {"Tarnby", "good"}


def test_a_query_shows_its_true_volume_and_says_when_its_last_week_is_empty(monitor):
    fit = monitor.fit(query="Tarnby")
    assert series_rows(fit)["volume"].sum() == len(monitor.matches("Tarnby"))
    assert "has no scored news" in wording.topic_summaries(fit)[0].text


def test_nothing_is_drawn_beyond_the_scale():
    fit = tonewatch.smooth(scored(56, per_day=1, level=lambda day: -1.4 if day > 20 else 0.5))
    assert fit.series["lower"].min() < -1 == series_rows(fit)["lower"].min()


def test_periods_in_the_terminal(monitor):
    assert "month that begins on 2024-03-01 to that of 2024-04-01" in cli("changes", "--period", "month").stdout


def test_a_replay_finds_the_alert_on_its_day_and_stores_nothing(monitor):
    assert monitor.replay_alerts("2024-04-01").filter(kind="move").is_empty()
    replayed = monitor.replay_alerts("2024-04-08", "2024-04-02").filter(kind="move", subject="banks")
    assert replayed["day"].to_list() == ["2024-04-01"] and replayed["raised"][0].day < 8
    assert "tone of banks news fell" in cli("alerts", "--as-of", "2024-04-08").stdout
    assert monitor.alerts(look=False).is_empty()


def test_the_referees_table_matches_real_refits_and_changes_nothing(monitor):
    default, before = monitor.fit().series, monitor.settings
    table = monitor.robustness().filter(topic="banks")
    assert table["variant"].to_list()[:4] == [
        "the word list",
        "without the fixed mix",
        "without merging copies",
        "without any correction",
    ]
    assert set(table["variant"][4:]) == {"without Ledger", "without Courier"}
    with tonewatch.Monitor(fixed_mix=False) as unmixed:
        both = default.join(unmixed.fit().series, on=["window", "topic"]).filter(topic="banks")
    assert table["correlation"][1] == pytest.approx(both.select(pl.corr("mean", "mean_right")).item())
    assert table["correlation"][0] < 0.9 < table["correlation"][1:4].min()
    assert monitor.settings == before and monitor.fit().series.equals(default)
    assert "without Ledger" in cli("robustness").stdout


def test_a_querys_attention_does_not_rise_when_a_keen_outlet_joins():
    rows, _ = bursty_news(weeks=20, per_day=150)
    rows = rows.select("published", "outlet", "score", title=pl.format("{} report {}", "topic", "article"))
    joins = MONDAY + timedelta(weeks=14)
    with tonewatch.Monitor(language="any") as monitor:
        monitor.add(
            rows.remove(pl.col("published") < joins, outlet="Ledger"), tonewatch.SourceOptions(score_column="score")
        )
        fit = monitor.fit(query="banks")
        assert fit.series["coverage_share"][14:].mean() == pytest.approx(0.15, abs=0.02)
        assert fit.series["attention"][14:].mean() == pytest.approx(0.06, abs=0.015)
        assert fit.events.is_empty()


def test_one_affair_leads_once_even_under_two_stories():
    titles = ["Orrin Savings collapses", "Shares slide after Orrin Savings fails", "Floods close the ports"]
    events = pl.DataFrame({"topic": list("abc"), "title": titles, "z": [5, 6, 4], "number": [1, 2, 3]})
    events = events.with_columns(subject=pl.lit(""), story="number", since=10, until=12)
    assert with_leading(events)["is_leading"].to_list() == [False, True, True]
    overall = events.with_columns(pl.col("topic").replace("b", "all"))
    assert with_leading(overall)["is_leading"].to_list() == [True, False, True]
    later = pl.col("since", "until") + 5 * pl.col("number")
    assert with_leading(events.with_columns(later))["is_leading"].all()
