import json
from datetime import timedelta

import polars as pl
import pytest

import tonewatch
from helpers import MONDAY, cli, news

OUTLETS = ["Courier", "Ledger", "Post", "Daily", "Wire"]


@pytest.fixture
def monitor():
    """Five newsrooms cover a bank's failure on 2 January, and two of them go on with it the next day."""
    told = [(1, outlet) for outlet in OUTLETS] + [(2, outlet) for outlet in OUTLETS[:2]]
    rows = [
        (
            MONDAY + timedelta(days=day, hours=9),
            outlet,
            f"Tarnby Savings Bank collapse shocks depositors {outlet}{day}x",
        )
        for day, outlet in told
    ]
    bank = pl.DataFrame(rows, ["published", "outlet", "title"], orient="row")
    with tonewatch.Monitor(tone_model="words", story_model="words", language="any") as opened:
        opened.add(pl.concat([news(days=4).select(bank.columns), bank]))
        opened.cluster()
        yield opened


def bank_story(monitor, day):
    return monitor.stories(day, day).filter(pl.col("title").str.contains("Tarnby")).row(0, named=True)


def test_a_day_is_ranked_by_its_own_newsrooms_under_its_own_headline(monitor):
    first, second = bank_story(monitor, "2024-01-02"), bank_story(monitor, "2024-01-03")
    assert (first["newsrooms"], first["title"][-2:]) == (5, "1x")
    assert (second["newsrooms"], second["title"][-2:]) == (2, "2x")
    strands = monitor.stories("2024-01-03", "2024-01-03", strands=True)
    assert set(strands["running"]) == set(monitor.stories("2024-01-03", "2024-01-03")["story"])


def test_a_story_is_followed_day_by_day(monitor):
    story = bank_story(monitor, "2024-01-02")["story"]
    days = json.loads(cli("stories", story, "--follow", "--json").stdout)
    assert [(day["day"], day["newsrooms"]) for day in days] == [("2024-01-02", 5), ("2024-01-03", 2)]
    assert monitor.follow(story, "2024-01-03")["newsrooms"].to_list() == [2]
    assert monitor.follow(story, "2024-02-01", "2024-02-02").is_empty()
    assert "Tarnby" in cli("stories", story, "--follow").stdout
    assert "Tarnby" in cli("stories", "--since", "2024-01-02", "--until", "2024-01-02").stdout
