"""What an alert carries, when it is raised, and what is said to be watched."""

import io
import json
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from sqlalchemy import update

import tonewatch
from feed_server import FeedServer, item, rss
from helpers import MONDAY, cli, from_outlets
from tonewatch.pipeline.publish.watchlist import watchlist
from tonewatch.store import schema

published = pl.col("published")
DAYS = 70


def add(monitor, rows, name, title="Quiet day {}"):
    number = pl.int_range(pl.len())
    rows = rows.with_columns(title=pl.format(title, number), url=pl.format(f"https://news.example/{name}/{{}}", number))
    rows.write_parquet(f"{name}.parquet")
    monitor.add(f"{name}.parquet", tonewatch.SourceOptions(score_column="score"))


def next_day(count, outlets=None, **options):
    return from_outlets(outlets, days=1, per_day=count, **options).with_columns(published + timedelta(DAYS))


@pytest.fixture
def monitor():
    with tonewatch.Monitor(topics=[]) as opened:
        add(opened, from_outlets(days=DAYS), "archive")
        add(opened, from_outlets(days=DAYS, per_day=1, seed=3), "usual", "Acme opens shop {}")
        opened.save_query(tonewatch.Query("Acme"))
        yield opened


def test_a_spike_has_its_headlines_and_its_count_grows(engine, monitor):
    add(monitor, next_day(12), "morning", "Acme recalls kettle {}")
    first = monitor.alerts().row(by_predicate=pl.col("subject") == "query Acme", named=True)
    headlines = json.loads(first["headlines"])
    assert len(headlines) == 3 and all("recalls" in headline["title"] for headline in headlines)
    assert first["url"] == headlines[0]["url"] and first["url"].startswith("https://news.example/morning/")

    add(monitor, next_day(150, seed=1), "evening", "Acme kettle fire {}")
    alerts = monitor.alerts()
    later = alerts.row(by_predicate=pl.col("key") == first["key"], named=True)
    assert (first["found"], later["found"], later["raised"]) == (12, 162, first["raised"])
    assert "162 articles" in later["text"]
    alerts.write_csv(io.BytesIO())


def test_run_raises_a_move_with_a_headline_of_its_direction(monitor):
    add(monitor, next_day(30, level=lambda _: -0.8), "bad", "Harbour strike {}")
    add(monitor, next_day(3, level=lambda _: 0.8, seed=1), "good", "Festival opens {}")
    printed = cli("run", "--draws", "100").stderr
    assert "Alert: The tone of all news fell" in printed and "https://news.example/bad/" in printed
    assert "Alert" not in cli("run", "--draws", "100").stderr


@pytest.mark.parametrize(("mentions", "others", "is_raised"), [(42, 30, True), (20, 600, False)])
def test_feeds_that_follow_an_archive_are_watched_by_their_share(monitor, mentions, others, is_raised):
    feeds = {"New feed": 0.0, "Other feed": 0.0}
    add(monitor, next_day(mentions, feeds), "acme", "Acme recalls kettle {}")
    add(monitor, next_day(others, feeds, seed=1), "rest")
    spikes = monitor.alerts().filter(kind="spike")
    assert spikes["subject", "found"].rows() == [("query Acme", mentions)] * is_raised


def test_a_new_outlet_s_usual_fare_is_no_spike(monitor):
    fans = from_outlets({"Acme Fans": 0.0}, days=4, per_day=42).with_columns(published + timedelta(DAYS - 3))
    add(monitor, fans, "fans", "Acme rumour {}")
    assert monitor.alerts().filter(kind="spike").is_empty()


def test_a_feed_with_keywords_is_silent_only_by_failing():
    with FeedServer() as server, tonewatch.Monitor(topics=[]) as monitor:
        monitor.add(server.serve("/feed", rss(item("Other news"))), tonewatch.SourceOptions(keywords=["acme"]))
        monitor.fetch()
        assert monitor.alerts().is_empty()
        with monitor._database.transaction(write=True) as connection:
            connection.execute(update(schema.collecting.sources).values(last_success=1, failures=5))
        assert monitor.alerts()["kind"].to_list() == ["silence"]


def test_the_watchlist_says_from_when(monitor):
    def watched():
        rows = watchlist(monitor._indexer(None, lambda _: None))
        return {(row["kind"], row["subject"]): row for row in rows.to_dicts()}

    now = datetime.now(UTC)
    monitor.save_query(tonewatch.Query("Zenith"))
    stale = watched()
    assert stale["move", "all"]["since"] == MONDAY.date() + timedelta(weeks=8)
    assert "usually has about 7" in stale["move", "query Acme"]["text"]
    assert not stale["move", "query Zenith"]["active"]
    assert (stale["spike", "all"]["active"], stale["spike", "all"]["since"]) == (False, now.date() + timedelta(14))

    shift = timedelta((now - MONDAY).days - 20)
    add(monitor, from_outlets(days=20).with_columns(published + shift), "recent")
    spikes = watched()["spike", "query Acme"]
    assert (spikes["active"], spikes["since"]) == (True, now.date() - timedelta(6))
