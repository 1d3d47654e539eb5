from datetime import date, timedelta

import polars as pl
import pytest

import tonewatch
from helpers import MONDAY, REFERENCE, scored
from newsrooms import bursty_news
from tonewatch import demo


def week(number):
    return (MONDAY + timedelta(weeks=number)).date()


def test_a_surge_and_a_slump_are_dated_sized_and_named():
    events = tonewatch.smooth(bursty_news(peak=12, slump=20)[0], merge_copies=False).events.filter(topic="banks")
    assert events["kind", "peak"].rows() == [("attention", week(12)), ("tone", week(20))]
    assert events["title"].str.starts_with("Tarnby Savings fails").all()
    for event, truth in zip(events.to_dicts(), (0.15, -0.35), strict=True):
        assert (event["since"], event["until"]) == (event["peak"], event["peak"] + timedelta(6))
        assert event["lower"] < event["size"] < event["upper"]
        assert event["size"] == pytest.approx(truth, abs=event["upper"] - event["lower"])


@pytest.mark.parametrize("start", [1, 14])
def test_a_long_episode_is_one_event_and_its_end_is_none(start):
    fit = tonewatch.smooth(scored(210, level=lambda day: -0.3 * (start <= day // 7 < start + 6)))
    (event,) = fit.events.to_dicts()
    assert (event["since"], event["title"]) == (week(start), None)
    assert week(start + 5) < event["until"] < week(start + 7)
    assert fit.between(week(start + 7)).events.is_empty()
    assert fit.between(week(start + 5)).events.equals(fit.events)


def test_news_in_which_nothing_happens_seldom_has_an_episode():
    topics = [scored(140, per_day=4, seed=seed).with_columns(topic=pl.lit(f"t{seed}")) for seed in range(100)]
    rows = pl.concat(topics).sample(fraction=0.5, seed=0)
    assert tonewatch.smooth(rows, variant="pooled").episodes["topic"].n_unique() <= 5


def test_events_as_of_a_day_know_nothing_later():
    rows, _ = bursty_news(weeks=16, peak=12)
    assert tonewatch.smooth(rows, as_of=week(12)).events.is_empty()
    assert tonewatch.smooth(rows, as_of=week(13)).events["since"].to_list() == [week(12)]


def test_a_window_table_has_episodes_without_headlines():
    table = pl.read_csv(REFERENCE / "paper_shape.csv")
    is_shock = (pl.col("window") == table["window"].unique().sort()[50]) & (pl.col("topic") == table["topic"][0])
    events = tonewatch.smooth(table.with_columns(y=pl.when(is_shock).then(-0.99).otherwise("y"))).events
    assert events.sort("z")["topic", "kind", "title"].row(-1) == (table["topic"][0], "tone", None)


@pytest.mark.parametrize("seed", range(3))
def test_the_demos_crash_is_an_event(seed):
    rows = demo.archive(seed)
    topics = {subject.removeprefix("{} "): topic for topic, subjects in demo._SUBJECTS.items() for subject in subjects}
    rows = rows.with_columns(
        tonewatch.score(rows["title"], tone_model="words")["score"].fill_null(0),
        topic=pl.col("title").str.extract_many(list(topics)).list.first().replace_strict(topics),
    )
    events = tonewatch.smooth(rows).events
    crash = events.filter(topic="economy", kind="tone").sort("z").row(-1, named=True)
    assert crash["since"] == date(2024, 2, 26) and crash["upper"] < -0.2
    assert any(word in crash["title"] for word in ("plunge", "tumble", "collapse"))
    assert events.filter(topic="culture").is_empty()
