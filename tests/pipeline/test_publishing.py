"""The stored index: its reference mix, vintages, queries and alerts, on both engines."""

import json
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sqlalchemy import update

import tonewatch
from helpers import MONDAY, cli, from_outlets
from tonewatch.store import schema

pytestmark = pytest.mark.usefixtures("engine")
published = pl.col("published")


def add(monitor, rows, name="news"):
    titled = (
        rows if "title" in rows else rows.with_columns(title=pl.format(f"{name} item {{}}", pl.int_range(pl.len())))
    )
    titled.write_parquet(f"{name}.parquet")
    monitor.add(f"{name}.parquet", tonewatch.SourceOptions(score_column="score"))


@pytest.fixture
def monitor(engine):
    with tonewatch.Monitor(topics=[]) as opened:
        yield opened


def test_the_reference_mix_holds_until_a_rebase_and_travels_with_the_export(monitor):
    add(monitor, from_outlets())
    level = monitor.fit().series["mean"].mean()
    add(monitor, from_outlets({"Sunny": 0.6}, seed=1).filter(published >= MONDAY + timedelta(91)), "more")
    fit = monitor.fit()
    assert fit.series["mean"].mean() == pytest.approx(level, abs=0.005) and fit.series["y"][-1] > level + 0.25
    assert_frame_equal(tonewatch.smooth(monitor.export("scores")).series, fit.series)
    monitor.sources.rename_outlet("Gloom", "Doom")
    assert monitor.fit().series["mean"].mean() == pytest.approx(level, abs=0.005)
    assert "4 outlets" in cli("rebase").stdout
    base = fit.series.tail(13)
    assert monitor.fit().series["mean"].mean() == pytest.approx(base["y"].dot(base["n"]) / base["n"].sum(), abs=0.02)


def test_as_of_goes_by_first_sight_for_feeds_and_ignores_everything_later(monitor):
    rows, day = from_outlets(), MONDAY + timedelta(60)
    add(monitor, rows.filter(published < day))
    then = monitor.fit(as_of=day.date()).series
    add(monitor, from_outlets({"Late": 0.5}, days=50), "feed")
    with monitor._database.transaction(write=True) as connection:  # as if a feed had brought these today
        connection.execute(update(schema.collecting.sources).filter_by(id=2).values(kind="feed", status="paused"))
    add(monitor, rows.filter(published >= day), "later")
    monitor.rebase()
    assert monitor.fit(as_of=day.date()).series.equals(then)
    realtime = monitor.fit(realtime=True).series
    assert realtime["realtime_mean"][7] == pytest.approx(monitor.fit(as_of="2024-02-26").series["mean"][-1], abs=1e-12)


def test_a_reported_series_can_be_had_again(monitor):
    add(monitor, from_outlets(days=70))
    first = monitor.report("out")
    assert monitor.report("out").provenance.vintage == first.provenance.vintage == 1
    add(monitor, from_outlets(seed=1), "more")
    second = monitor.report("out").fit.series
    assert monitor.export("series", vintage=1).equals(first.fit.series)
    assert monitor.export("series", vintage="2999-01-01").equals(second)
    listed = json.loads(cli("vintages", "--json").stdout)
    assert [row["settings"]["tone"]["model"] for row in listed] == ["column:score"] * 2
    assert "no vintage 2020-01-01" in cli("export", "series", "--vintage", "2020-01-01", ok=False).stderr
    assert monitor.vintages.drop("2999-01-01") == 1


def test_queries_groups_and_an_outside_series_stand_beside_the_index_without_moving_it():
    rows = from_outlets(per_day=12).with_row_index()
    about_acme, slump = pl.col("index") % 4 == 0, published >= MONDAY + timedelta(70)
    word = (
        pl.when(about_acme & slump)
        .then(pl.lit("terrible"))
        .when(pl.col("score") > 0)
        .then(pl.lit("good"))
        .otherwise(pl.lit("weak"))
    )
    rows.select(
        "published",
        "outlet",
        title=pl.format("{} {} {}", pl.when(about_acme).then(pl.lit("Acme")).otherwise(pl.lit("Other")), word, "index"),
    ).write_csv("news.csv")
    cli("run", "news.csv", "--tone-model", "words", "--out", "plain")
    Path("tonewatch.toml").write_text('[groups]\n"<b>bright" = ["cheer"]\n')
    Path("survey.csv").write_text(
        "DATE;Survey\n"
        + "".join(f"{MONDAY + timedelta(day):%d.%m.%Y};{50 - 9 * (day >= 70) + day % 3},5\n" for day in range(140))
    )
    assert "420 headlines" in cli("queries", "add", "Acme Corp", "acme").stdout
    assert "correlates +0." in cli("report", "--out", "full", "--compare", "survey.csv").stdout
    assert Path("full/series.csv").read_text() == Path("plain/series.csv").read_text()
    others = pl.read_csv("full/companions.csv")
    acme = others.filter(subject="query Acme Corp")
    assert acme["coverage_share"].to_list() == [0.25] * 20 and acme["mean"][-1] < acme["mean"][0] - 0.3
    assert others.filter(subject="overall, group <b>bright")["effective_outlets"].to_list() == [1] * 20
    page = Path("full/report.html").read_text()
    assert "not tone towards it" in page and "<b>bright" not in page
    parts = json.loads(cli("changes", "Acme Corp", "--query", "acme corp", "--until", "2024-03-11", "--json").stdout)
    assert parts[0]["title"].startswith("Acme") and sum(part["contribution"] for part in parts) < -0.2
    assert (
        "forecast for 2024-05-20" in cli("changes").stdout
        and "(other windows)" in cli("changes", "all", "--by", "outlet").stdout
    )
    assert "No headline mentions" in cli("report", "--query", "zebra", ok=False).stderr


@pytest.fixture
def webhook():
    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            status = server.statuses.pop(0) if server.statuses else 204
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.received += [body] * (status == 204)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.statuses, server.received, server.url = [], [], f"http://127.0.0.1:{server.server_port}/secret"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_alerts_are_raised_for_moves_spikes_and_silence_and_sent_once(webhook):
    with tonewatch.Monitor(topics=[], webhook=webhook.url) as monitor:
        add(monitor, from_outlets())
        monitor.save_query(tonewatch.Query("<!channel> @all", ["acme"]))
        assert monitor.alerts().is_empty()
        add(
            monitor,
            from_outlets({"Newcomer": 0.0}, days=140, per_day=60, seed=2).filter(published > MONDAY + timedelta(130)),
            "feed",
        )
        assert monitor.alerts().is_empty()

        bad_day = from_outlets(days=1, per_day=25, level=lambda _: -0.5).with_columns(published + timedelta(140))
        add(monitor, bad_day, "acme")
        with monitor._database.transaction(write=True) as connection:
            connection.execute(update(schema.collecting.sources).filter_by(id=3).values(kind="feed", last_success=1))
            connection.execute(
                update(schema.collecting.articles).values(first_seen=schema.collecting.articles.c.published)
            )
        for status in (500, 302):
            webhook.statuses = [status] * 3
            with pytest.warns(tonewatch.TonewatchWarning, match="tried again") as warned:
                assert monitor.alerts()["sent"].is_null().all()
            assert "secret" not in str(warned[0].message)
        monitor.alerts()
        assert monitor.alerts()["sent"].is_not_null().all()
    by_kind = {alert["kind"]: alert for alert in webhook.received}
    assert len(webhook.received) == len(json.loads(cli("alerts", "--json").stdout)) == len(by_kind) == 3
    assert "fell" in by_kind["move"]["text"] and by_kind["spike"]["found"] == 25
    assert "<" not in by_kind["spike"]["text"] and "@all" not in by_kind["spike"]["text"]


def test_a_copy_to_the_other_engine_is_whole(monitor, engine, postgres):
    rows = from_outlets(days=70, per_day=6)
    add(monitor, rows.with_columns(title=pl.format('Acme\'s \\ "ünï" {} 🙂', pl.int_range(pl.len()) // 3)))
    monitor.save_query(tonewatch.Query("acme"))
    monitor.run(out="out")
    target = "copy.db" if engine == "postgresql" else postgres.new_database()
    assert "420 articles" in cli("copy", target).stdout and "not empty" in cli("copy", target, ok=False).stderr
    with tonewatch.Monitor(target) as copy:
        for table in ("articles", "scores", "series", "stories", "outlets"):
            assert_frame_equal(copy.export(table), monitor.export(table))
        assert copy.vintages.all().equals(monitor.vintages.all()) and copy.fit(query="acme").topics == ["acme"]
        add(copy, from_outlets(days=1, per_day=2, seed=5), "more")
        assert np.array_equal(copy.export("articles")["id"], np.arange(1, 423))
