"""The estimator that joins both readers, on archives whose complete reading is known."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from simulated_readers import archive, fitted, plain_sample, read_by_both
from tonewatch.model.adjust import two_readers

SMALL = {"weeks": 30, "per_week": 1_200}


def rms(fit, complete):
    return ((fit.series["mean"] - complete.series["mean"]) ** 2).mean() ** 0.5


def test_the_band_covers_and_more_answers_come_nearer_until_they_are_the_complete_reading():
    errors, covered = [], []
    for seed in range(5):
        rows = archive(seed, **SMALL)
        complete = fitted(rows, rows)
        few, many = (fitted(rows, read_by_both(rows, count)) for count in (60, 500))
        errors.append([rms(fit, complete) for fit in (fitted(rows, plain_sample(rows, 130)), few, many)])
        levels = complete.posterior.states(0).T
        covered.append(((few.series["lower"].to_numpy() <= levels) & (levels <= few.series["upper"].to_numpy())).mean())
    plain, few, many = np.mean(errors, axis=0)
    assert many < 0.7 * few < 0.7 * 0.8 * plain
    assert 0.85 < np.mean(covered) < 0.97
    assert_frame_equal(fitted(rows, read_by_both(rows, SMALL["per_week"])).series, complete.series, abs_tol=1e-6)


def test_a_shift_that_the_quick_reader_cannot_see_is_followed():
    rows = archive(0, movement=0, unseen=-0.2 * (np.arange(30) >= 20), **SMALL)
    fit = fitted(rows, read_by_both(rows, 100))
    line = fit.series["mean"]
    assert line[22:].mean() - line[:18].mean() == pytest.approx(-0.2, abs=0.04) and fit.movement["moved"].all()


def test_a_passing_shift_that_it_cannot_see_is_covered():
    during = (np.arange(30) >= 14) & (np.arange(30) < 18)
    covered = []
    for seed in range(4):
        rows = archive(seed, unseen=-0.12 * during, **SMALL)
        both, complete = fitted(rows, read_by_both(rows, 150)).series, fitted(rows, rows).series
        covered.append(complete["mean"].is_between(both["lower"], both["upper"]).filter(during).mean())
    assert np.mean(covered) >= 0.7


def test_movement_that_a_complete_reading_shows_is_shown():
    archives = [archive(seed, weeks=50, per_week=1_200) for seed in range(4)]
    factors = [fitted(rows, read_by_both(rows, 100)).movement["bayes_factor"][0] for rows in archives]
    assert min(factors) > 3 and np.median(factors) > 100


def test_later_windows_correct_no_earlier_date():
    rows, later = archive(0, **SMALL), archive(0, unseen=-0.3 * (np.arange(30) >= 20), **SMALL)
    as_of = date(2024, 5, 20)  # the start of week 20
    assert_frame_equal(*(fitted(news, read_by_both(news, 100), as_of).series for news in (rows, later)))


def test_news_that_never_moves_is_not_said_to():
    fits = []
    for seed in range(12):
        rows = archive(seed, movement=0, stories=0, **SMALL)
        fits.append(fitted(rows, read_by_both(rows, 100)))
    assert sum(fit.movement["moved"][0] or len(fit.episodes) > 0 for fit in fits) <= 1


@settings(max_examples=5)
@given(st.integers(0, 999), st.integers(20, 150))
def test_the_odds_make_an_unbiased_total_wherever_the_sample_stops(seed, count):
    rows = read_by_both(archive(seed, weeks=300, per_week=300), count)
    gap = pl.col("odds") * pl.col("quick_weight") - pl.col("estimated") * pl.col("quick_weight")
    gaps = rows.group_by("window").agg(gap=gap.sum())["gap"]
    assert abs(gaps.mean()) < 4 * gaps.std() / 300**0.5


def test_the_sizes_are_those_of_dense_algebra():
    rng = np.random.default_rng(0)
    direct, articles = rng.normal(0, 0.3, 12), rng.uniform(5, 50, 12)
    fixed, waves = np.column_stack([np.ones(12), rng.normal(size=12)]), two_readers._waves(12)
    sizes = two_readers._SIZES
    chances = np.empty((len(sizes), len(sizes)))
    for row, story in enumerate(sizes):
        for column, drift in enumerate(sizes):
            covariance = fixed @ fixed.T + drift**2 * waves @ waves.T + np.diag(1 / articles + story**2)
            prior = (np.log(story / two_readers._USUAL_STORY) / two_readers._STORY_DOUBT) ** 2
            prior += (np.log(drift / two_readers._USUAL_DRIFT) / two_readers._DRIFT_DOUBT) ** 2
            squares = direct @ np.linalg.solve(covariance, direct) + prior
            chances[row, column] = np.exp(-squares / 2) / np.linalg.det(covariance) ** 0.5
    expected = [np.average(sizes**2, weights=chances.sum(axis=axis)) ** 0.5 for axis in (1, 0)]
    np.testing.assert_allclose(two_readers._likely_sizes(direct, articles, fixed, waves), expected, rtol=1e-8)
