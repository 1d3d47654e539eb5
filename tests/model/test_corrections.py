"""The index against a changing mix of outlets, wire copy, later data and shocks."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import tonewatch
from helpers import MONDAY, REFERENCE, from_outlets, scored
from tonewatch.model.adjust.levels import Expectation, compare, crossed, estimate_levels
from tonewatch.model.panel import ERROR_DRAWS, error_draws

HALF = MONDAY + timedelta(weeks=10)
LATER, published, outlet = pl.col("published") >= HALF, pl.col("published"), pl.col("outlet")


def rise(fit):
    return fit.series["mean"][10:].mean() - fit.series["mean"][:10].mean()


def width(fit):
    return fit.series["upper"] - fit.series["lower"]


@pytest.mark.parametrize(
    ("kept", "mark"),
    [
        ((outlet != "Gloom") | ~LATER, "stops"),
        ((outlet != "Gloom") | LATER, "joins"),
        ((outlet != "Gloom") | LATER | (pl.int_range(pl.len()) % 7 == 0), "grows"),
    ],
)
def test_losing_adding_or_growing_an_outlet_moves_the_papers_index_but_not_ours(kept, mark):
    rows = from_outlets().filter(kept)
    fit = tonewatch.smooth(rows)
    assert abs(rise(fit)) < 0.015 and not fit.movement["moved"].item()
    assert abs(rise(tonewatch.smooth(rows, preset="paper"))) > 0.08 < abs(rise(tonewatch.smooth(rows, fixed_mix=False)))
    assert fit.marks["window", "kind", "outlet"].rows() == [(HALF.date(), mark, "Gloom")]
    assert fit.series["mean"].mean() == pytest.approx(rows["score"].mean(), abs=0.01)


def test_real_movement_survives_a_change_of_outlets_at_the_same_time():
    rows = from_outlets(level=lambda day: -0.2 * (day >= 70)).filter((outlet != "Gloom") | ~LATER)
    assert rise(tonewatch.smooth(rows)) == pytest.approx(-0.2, abs=0.025)


def test_a_swap_with_no_overlap_widens_the_band_and_is_not_called_movement():
    rows = from_outlets(levels={"Old": 0.0, "New": 0.12}, per_day=80).filter((outlet == "New") == LATER)
    ours, blind = tonewatch.smooth(rows), tonewatch.smooth(rows, fixed_mix=False)
    assert blind.movement["moved"].item() and not ours.movement["moved"].item()
    assert width(ours).mean() > 2 * width(blind).mean()


def test_outages_and_effective_outlets():
    day = (published - MONDAY).dt.total_days()
    fit = tonewatch.smooth(from_outlets().filter(~day.is_in([30, 31]), (outlet != "Cheer") | (day // 7 != 15)))
    assert fit.marks["window", "text"].rows() == [
        (date(2024, 1, 29), "no news on 2 days"),
        (date(2024, 4, 15), "Cheer is silent"),
    ]
    assert fit.series["effective_outlets"].round().to_list() == [3] * 15 + [2] + [3] * 4


def test_reach_weights_the_level():
    fit = tonewatch.smooth(from_outlets(), reach={"gloom": 8, "Plain": 1, "Cheer": 1})
    assert fit.series["mean"].mean() == pytest.approx(0.8 * -0.3 + 0.1 * 0.2, abs=0.015)
    with pytest.warns(tonewatch.TonewatchWarning, match="no reach.*Cheer, Plain"):
        tonewatch.smooth(from_outlets(), reach={"Gloom": 8})


def test_levels_match_dense_algebra():
    rng = np.random.default_rng(0)
    group, category = rng.integers(6, size=400), rng.choice(4, 400, p=[0.6, 0.3, 0.09, 0.01])
    score = rng.normal(0, 0.3, 400) + rng.normal(0, 0.3, 6)[group] + np.array([0.2, -0.2, 0, 0.3])[category]
    comparison = compare(*(crossed(group, category, values, (6, 4)) for values in (np.ones(400), score)))
    (levels,) = estimate_levels([comparison], Expectation(0.1, 1.0, np.array([score.var()])))
    covariance, design = levels.factor @ levels.factor.T, np.hstack([np.eye(6)[group], np.eye(4)[category]])
    # Along the levels' mean the data say nothing, which gives away the prior; one more direction gives the noise.
    prior, dummies = (
        covariance.sum() / 4,
        design[:, 6:] - design[:, :6] @ np.linalg.lstsq(design[:, :6], design[:, 6:])[0],
    )
    noise = (dummies.T @ dummies)[0, 0] / (np.linalg.inv(covariance)[0, 0] - 1 / prior)
    joint = np.linalg.inv(design.T @ design / noise + np.diag([0] * 6 + [1 / prior] * 4))
    np.testing.assert_allclose(covariance, joint[6:, 6:], atol=1e-9)
    np.testing.assert_allclose(levels.mean, (joint @ design.T @ score / noise)[6:], atol=1e-9)
    assert 0.05 < noise < 0.15


@given(st.integers(0, 99), st.integers(1, ERROR_DRAWS))
def test_error_draws_have_the_covariance_asked_for(seed, rank):
    loadings = np.random.default_rng(seed).normal(size=(30, rank))
    draws = error_draws(loadings, np.arange(1, 31.0))
    np.testing.assert_allclose(draws @ draws.T / ERROR_DRAWS, loadings @ loadings.T, atol=1e-4)


@pytest.mark.parametrize("label", ["title", "article", "nothing"])
def test_ten_copies_of_a_week_add_no_evidence(label):
    rows = from_outlets(level=lambda day: 0.2 * np.sin(day / 20), per_day=12).with_row_index("article")
    rows = rows.with_columns(title=pl.format("Port news number {}", "article"))
    week = rows.filter(published.is_between(HALF, HALF + timedelta(6)))
    shouted = "UPDATE 1-" + pl.col("title").str.to_uppercase()
    copies = [
        week.with_columns(published + timedelta(minutes=k), outlet=pl.lit(f"copier {k}"), title=shouted)
        for k in range(1, 11)
    ]
    columns = "published", "score", "outlet", f"^{label}$"
    alone, copied = (tonewatch.smooth(frame.select(columns)) for frame in (rows, pl.concat([rows, *copies])))
    assert width(copied)[10] == pytest.approx(width(alone)[10], rel=0.03)
    assert copied.series["n"][10] > 9 * alone.series["n"][10]


def test_equal_star_ratings_are_not_copies():
    rows = from_outlets().with_columns((pl.col("score") * 2).round() / 2, published.dt.date())
    assert tonewatch.smooth(rows).series["n_effective"].sum() == len(rows)


@given(st.integers(0, 999), st.integers(20, 130))
@settings(max_examples=8)
def test_nothing_after_the_as_of_date_matters(seed, day):
    rows, date = from_outlets(per_day=9).with_columns(topic=pl.lit("a")), MONDAY + timedelta(day)
    future = (
        from_outlets(levels={"New": 0.5, "Gloom": 0.4}, seed=seed)
        .filter(published >= date)
        .with_columns(topic=pl.lit("b"))
    )
    frames = rows, pl.concat([future, rows.filter(published < date)]), rows.filter(published < date)
    first, *others = (tonewatch.smooth(frame, as_of=date.date(), draws=150) for frame in frames)
    for other in others:
        assert other.series.equals(first.series) and other.parameters.equals(first.parameters)


def test_real_time_is_the_as_of_fit_at_each_windows_end_and_never_sees_a_later_collapse():
    calm, crash = (from_outlets(level=lambda day, fall=fall: fall * (day >= 133), per_day=9) for fall in (0, -0.5))
    before, after = (tonewatch.smooth(rows, realtime=True).series for rows in (calm, crash))
    assert before["realtime_mean"][:19].equals(after["realtime_mean"][:19]) and before["mean"][18] != after["mean"][18]
    assert after["realtime_mean"][0] is None and after["realtime_mean"][19] < after["realtime_mean"][18] - 0.1
    then = tonewatch.smooth(crash, as_of=HALF.date()).series.row(-1, named=True)
    assert after["realtime_mean", "realtime_lower", "realtime_upper"].row(9) == (
        then["mean"],
        then["lower"],
        then["upper"],
    )


def test_a_window_table_as_of_a_date_keeps_only_finished_windows():
    table = tonewatch.simulate(12, 2, start=date(2024, 1, 1), seed=1).table
    fit = tonewatch.smooth(table, as_of="2024-02-07")
    assert_frame_equal(fit.series, tonewatch.smooth(table.filter(pl.col("window") < date(2024, 2, 5))).series)
    assert tonewatch.smooth(table, realtime=True).series["realtime_mean"][8:10].equals(fit.series["mean"][-2:])
    for bad, error in (("soon", tonewatch.InputError), ("2023-01-01", tonewatch.NotEnoughDataError)):
        with pytest.raises(error):
            tonewatch.smooth(table, as_of=bad)


def test_student_noise_keeps_a_shock_out_of_the_line():
    rows = scored(days=210, level=lambda day: -0.4 * (day // 7 == 15))
    gaussian, student = (tonewatch.smooth(rows, noise=noise) for noise in ("gaussian", "student"))
    assert student.converged and gaussian.series["mean"][15] < -0.25 and abs(student.series["mean"][15]) < 0.03


def test_student_noise_matches_jags():
    fit = tonewatch.smooth(pl.read_csv(REFERENCE / "shocks.csv"), noise="student", draws=1_000)
    reference = pl.read_csv(REFERENCE / "shocks.student.csv")
    ours = fit.to_arviz().posterior
    for name in ("mu", "theta", "sigma_eta", "sigma", "x"):
        rows = reference.filter(parameter=name)
        draws = ours[name].to_numpy().reshape(8_000, -1)
        assert np.abs((draws.mean(axis=0) - rows["mean"].to_numpy()) / rows["sd"].to_numpy()).max() < 0.15, name
        np.testing.assert_allclose(draws.std(axis=0), rows["sd"], rtol=0.15)


def test_a_move_has_a_probability_a_forecast_and_parts_that_sum_to_it():
    rows = from_outlets(level=lambda day: 0.15 * np.sin(day / 15)).with_columns(story=pl.int_range(pl.len()) // 5)
    crash = rows.tail(80).with_columns(pl.col("score") / 10 - 0.8, story=pl.lit(-1, pl.Int64), outlet=pl.lit("Plain"))
    fit = tonewatch.smooth(pl.concat([rows, crash]))
    move, mean = fit.change().row(0, named=True), fit.series["mean"]
    assert move["change"] == pytest.approx(mean[-1] - mean[-2]) and move["p_fell"] > 0.99
    assert fit.change("2024-01-03", "2024-01-24")["p_fell"].item() < 0.05
    for by, culprit in (("story", -1), ("outlet", "Plain")):
        parts = fit.explain("all", by)
        assert parts["contribution"].sum() == pytest.approx(move["change"]) and parts[by][0] == culprit
        assert abs(parts["contribution"][-1]) < 0.15 * abs(move["change"])
    ahead = fit.forecast().row(0, named=True)
    assert ahead["window"] == date(2024, 5, 20) and ahead["upper"] - ahead["lower"] > width(fit)[-1]
    with pytest.raises(tonewatch.InputError, match="outside the index"):
        fit.change(until="2030-01-01")
