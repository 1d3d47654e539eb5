from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import tonewatch
from helpers import MONDAY, scored
from newsrooms import bursty_news

ATTENTION = ["attention", "attention_lower", "attention_upper"]
HALF_WAY = MONDAY + timedelta(weeks=15)


def smooth(rows, **options):
    return tonewatch.smooth(rows, merge_copies=False, **options)


def banks(fit):
    return fit.series.filter(topic="banks")


@pytest.fixture(scope="module")
def peaked():
    return smooth(bursty_news(peak=20)[0])


@pytest.mark.parametrize(("burst", "per_day"), [(0.0, 20), (0.5, 150)])
def test_the_band_holds_the_true_share_nine_times_in_ten(burst, per_day):
    rows, truth = bursty_news(weeks=150, per_day=per_day, burst=burst)
    series = banks(smooth(rows.drop("title")))
    held = (series["attention_lower"].to_numpy() <= truth) & (truth <= series["attention_upper"].to_numpy())
    assert 0.83 < held.mean() < 0.97


def test_a_peak_keeps_its_height_and_counts_as_movement(peaked):
    series = banks(peaked)
    assert series["attention"][20] == pytest.approx(0.30, abs=0.04)
    assert series["attention"][19:22:2].to_list() == pytest.approx([0.15, 0.15], abs=0.04)
    assert peaked.attention_movement["moved"].all()
    assert series.columns[-4:] == [*ATTENTION, "read_share"]


def test_losing_the_keenest_outlet_moves_the_raw_share_but_not_attention():
    rows, _ = bursty_news(per_day=300)
    rows = rows.remove(pl.col("published") >= HALF_WAY, outlet="Ledger").drop("title")
    fit = smooth(rows)
    late = pl.col("window") >= HALF_WAY.date()
    ratio = banks(fit).select(
        pl.col("attention", "coverage_share").filter(late).mean()
        / pl.col("attention", "coverage_share").filter(~late).mean()
    )
    assert ratio.row(0) == pytest.approx((1, 0.4), abs=0.1)
    assert fit.episodes.is_empty() and not fit.attention_movement["moved"][0]
    paper = banks(smooth(rows, preset="paper"))
    assert paper["attention"].to_list() == pytest.approx(paper["coverage_share"].to_list())


def test_a_quiet_weekend_is_no_fall_in_attention():
    rows, _ = bursty_news(weeks=10, per_day=400)
    is_weekend = pl.col("published").dt.weekday() > 5
    rows = rows.with_columns(
        topic=pl.when(is_weekend & (pl.col("article") % 2 == 0)).then(pl.lit("sport")).otherwise("topic")
    )
    days = banks(smooth(rows.drop("title"), window="day"))
    weekend, weekdays = (
        days.group_by(day=pl.col("window").dt.weekday() <= 5).agg(pl.mean("attention")).sort("day")["attention"]
    )
    assert weekend == pytest.approx(weekdays, rel=0.05)


def test_a_series_that_is_all_the_news_has_no_attention():
    fit = tonewatch.smooth(scored())
    assert not fit.has_attention and fit.series["attention"].is_null().all()
    with pytest.raises(tonewatch.InputError, match="no attention"):
        fit.measure("attention")


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_attention_and_events_ignore_the_order_of_rows(seed):
    rows, _ = bursty_news(weeks=12, per_day=60, seed=seed, peak=9)
    one, other = smooth(rows), smooth(rows.sample(fraction=1, shuffle=True, seed=seed))
    assert_frame_equal(one.series, other.series, check_exact=True)
    assert_frame_equal(one.events, other.events, check_exact=True)


def test_real_time_attention_uses_nothing_later():
    rows, _ = bursty_news(weeks=6, per_day=40, peak=5)
    then = banks(smooth(rows, as_of=(MONDAY + timedelta(weeks=4)).date()))[ATTENTION].row(-1)
    fit = smooth(rows, realtime=True)
    assert banks(fit).select(f"realtime_{name}" for name in ATTENTION).row(3) == pytest.approx(then)
    assert fit.measure("attention").filter(topic="banks")["value"][3] == pytest.approx(then[0])


def test_the_product_and_the_standardised_scale(peaked):
    series, product = peaked.series, peaked.measure("product")
    assert product["value"].to_list() == pytest.approx((series["mean"] * series["attention"]).to_list())
    assert ((product["lower"] < product["value"]) & (product["value"] < product["upper"])).all()
    standard = peaked.measure("attention", standardise=True).filter(topic="banks")
    assert (standard["value"].mean(), standard["value"].std()) == pytest.approx((0, 1))
    part = peaked.between("2024-05-20").measure("attention", standardise=True).filter(topic="banks")
    assert_frame_equal(part, standard[20:])


def test_a_quarter_is_compared_with_the_last(peaked):
    move = peaked.change_by_period("quarter", until="2024-06-30").row(0, named=True)
    series = banks(peaked)  # 2024's first two quarters are 13 whole weeks each
    assert (str(move["since"]), str(move["until"])) == ("2024-01-01", "2024-04-01")
    for change, column in (("change", "mean"), ("attention_change", "attention")):
        assert move[change] == pytest.approx(series[column][13:26].mean() - series[column][:13].mean())
    assert move["attention_lower"] < 0.15 / 13 < move["attention_upper"]
    with pytest.raises(tonewatch.NotEnoughDataError, match="outside 2023-01-01"):
        peaked.change_by_period("year")


def test_a_lead_is_found_at_its_length_from_a_pandas_frame(peaked):
    series = banks(peaked)
    outside = pd.DataFrame({"date": pd.to_datetime(series["window"].to_list()) + pd.Timedelta(weeks=2)})
    outside["value"] = series["attention"].to_numpy()
    strongest = (
        peaked.leads_and_lags(outside, "attention").filter(topic="banks").sort("correlation").row(-1, named=True)
    )
    assert (strongest["lead"], strongest["distinct"]) == (2, True)
    assert peaked.compare(outside, "attention")["correlation"][0] < 0.5
    outside["value"] = np.random.default_rng(0).normal(size=len(outside))
    assert not peaked.leads_and_lags(outside)["distinct"].any()
    with pytest.raises(tonewatch.InputError, match="columns date"):
        peaked.compare(outside.rename(columns={"date": "day"}))
