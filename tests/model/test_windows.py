from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonewatch
from helpers import MONDAY, scored
from tonewatch.core.calendar import WEEKDAYS, Calendar

AWKWARD = [
    datetime(2024, 4, 25, 22, tzinfo=UTC),
    datetime(2026, 3, 29, 1, tzinfo=UTC),
    datetime(2025, 1, 1, tzinfo=UTC),
]


@given(
    st.sampled_from(AWKWARD),
    st.integers(-3000, 3000),
    st.sampled_from(["Africa/Cairo", "Europe/Madrid", "Pacific/Auckland", "UTC"]),
    st.sampled_from(["day", "3d", "week", "2w", "month", "3mo"]),
    st.sampled_from(WEEKDAYS),
)
def test_each_instant_is_in_the_window_that_holds_its_local_day(around, minutes, zone, window, week_start):
    calendar, instant = Calendar(window, zone, week_start), around + timedelta(minutes=minutes)
    first = pl.select(calendar.window_of(pl.lit(instant))).item()
    assert first <= instant.astimezone(ZoneInfo(zone)).date() < calendar.step.after(first)
    if "w" in window:
        assert WEEKDAYS[first.weekday()] == week_start
    assert first.day == 1 or not calendar.step.in_months


def test_y_and_n_are_the_paper_s():
    rows = [(0, 0.5, 0.8), (1, -1.0, 0.25), (2, 1.0, 0.249), (14, 0.2, 1.0), (20, 0.4, 0.5)]
    frame = pl.DataFrame(
        [(MONDAY + timedelta(day), *rest) for day, *rest in rows], ["published", "score", "weight"], orient="row"
    )
    series = tonewatch.smooth(frame, preset="paper").series
    assert series["window"].to_list() == [date(2024, 1, 1), date(2024, 1, 8), date(2024, 1, 15)]
    assert series["n"].to_list() == pytest.approx([1.05, 0, 1.5])
    assert series["y"].to_list() == pytest.approx([0.15 / 1.05, None, 0.4 / 1.5])
    assert series["y_adjusted"].equals(series["y"])
    assert series["n_effective"].equals(series["n"])
    assert series["mean"].equals(tonewatch.smooth(series["window", "topic", "y", "n"]).series["mean"])


def test_a_week_without_news_stays_and_has_a_wider_band():
    articles = scored(140, level=lambda day: 0.3 * np.sin(day / 15)).filter(pl.col("published").dt.week() != 10)
    series = tonewatch.smooth(articles).series
    assert len(series) == 20
    assert (series["n"][9], series["y"][9]) == (0, None)
    assert (series["upper"] - series["lower"]).arg_max() == 9


@pytest.mark.parametrize(
    ("window", "hours", "complete"),
    [("week", 21 * 24, True), ("week", 18 * 24, False), ("day", 18 * 24, True), ("day", 18 * 24 + 9, False)],
)
def test_an_unfinished_last_window_is_marked(window, hours, complete):
    articles = scored(21, per_day=60).filter(pl.col("published") < MONDAY + timedelta(hours=hours))
    marks = tonewatch.smooth(articles, window=window).series["complete"]
    assert marks[:-1].all()
    assert marks[-1] == complete


def test_today_is_unfinished_even_for_bare_dates():
    today = datetime.now(UTC).date()
    frame = pl.DataFrame({"published": [today - timedelta(back) for back in (2, 1, 0)], "score": [0.1, 0.3, -0.2]})
    assert tonewatch.smooth(frame, window="day").series["complete"].to_list() == [True, True, False]


def weekend_lift(day):
    return 0.25 * (day % 7 >= 5)


def test_a_weekday_pattern_is_not_movement():
    articles = scored(84, per_day=80, level=weekend_lift)
    fit = tonewatch.smooth(articles, window="day")
    assert not fit.movement["moved"][0]
    assert fit.series["mean"].std() < 0.01 < 0.1 < fit.series["y"].std()
    assert tonewatch.smooth(articles, window="day", preset="paper").series["y_adjusted"].std() > 0.1


def test_an_unfinished_week_is_not_biased_by_its_missing_weekend():
    last = tonewatch.smooth(scored(75, per_day=400, level=weekend_lift)).series.row(-1, named=True)
    assert last["y"] == pytest.approx(0, abs=0.02)
    assert last["y_adjusted"] == pytest.approx(0.25 * 2 / 7, abs=0.02)


def test_a_shock_in_a_short_archive_is_not_taken_for_a_weekday_pattern():
    fit = tonewatch.smooth(scored(14, per_day=200, level=lambda day: -0.3 * (4 <= day <= 8)), window="day")
    assert (fit.series["y_adjusted"] - fit.series["y"]).abs().max() < 0.03
    assert fit.movement["moved"][0]


def test_noise_is_rarely_called_movement_and_a_trend_is():
    moved = [tonewatch.smooth(scored(70, 5, seed=seed), draws=200).movement["moved"][0] for seed in range(40)]
    assert sum(moved) <= 1
    assert tonewatch.smooth(scored(140, 5, level=lambda day: day / 500)).movement["moved"][0]


def test_sparse_and_constant_topics_are_named_and_change_nothing():
    good = scored().with_columns(topic=pl.lit("good"))
    extra = [good.head(20).with_columns(topic=pl.lit("rare")), good.with_columns(topic=pl.lit("flat"), score=0.1)]
    with pytest.warns(tonewatch.TonewatchWarning) as caught:
        fit = tonewatch.smooth(pl.concat([good, *extra]), preset="paper")
    assert "'flat' is left out as constant" in str(caught[0].message)
    assert "'rare' is left out as too sparse" in str(caught[1].message)
    assert fit.series.drop("coverage_share", "^attention.*$").equals(
        tonewatch.smooth(good, preset="paper").series.drop("coverage_share", "^attention.*$")
    )


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (scored(5), "falls in one week"),
        (scored(5).clear(), "no rows"),
        (scored().with_columns(weight=0.1), "No window has any"),
        (scored().with_columns(score=0.5), "constant"),
        (pl.DataFrame({"window": ["2024-01-01"], "topic": ["a"], "y": [0.1], "n": [3]}), "one window"),
    ],
)
def test_too_little_data_gets_a_message(frame, message):
    with pytest.raises(tonewatch.NotEnoughDataError, match=message):
        tonewatch.smooth(frame)
