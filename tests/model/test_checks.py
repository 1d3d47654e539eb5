import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf

import tonewatch
from helpers import REFERENCE


@pytest.fixture(scope="module")
def study():
    return tonewatch.Study(tonewatch.smooth(pl.read_csv(REFERENCE / "sparse.csv")))


def test_width_regression_matches_statsmodels(study):
    import pandas as pd

    rows = pl.concat(
        study.variant(variant).series.select(
            "topic", width=pl.col("upper") - pl.col("lower"), n=study.fit.series["n"], homo=flag
        )
        for flag, variant in enumerate(["hierarchical", "homoscedastic"])
    ).filter(pl.col("n") > 0)
    frame = pd.DataFrame(rows.with_columns(thin=pl.col("n") ** -0.5).to_dict(as_series=False))
    theirs = smf.ols("width ~ thin * homo + C(topic)", frame).fit()
    order = ["Intercept", "thin", "homo", "thin:homo", *(f"C(topic)[T.topic{j}]" for j in (2, 3, 4))]
    ours = study.width_regression
    for column, values in {
        "estimate": theirs.params,
        "std_error": theirs.bse,
        "t": theirs.tvalues,
        "p": theirs.pvalues,
    }.items():
        np.testing.assert_allclose(ours[column], values[order], rtol=1e-6)
    assert ours["adjusted_r2"][0] == pytest.approx(theirs.rsquared_adj)
    assert ours["observations"][0] == theirs.nobs


def test_predictive_checks_match_simulated_replicates(study):
    data, rng = study.fit.to_arviz(), np.random.default_rng(0)
    for row in study.predictive_checks.rows(named=True):
        draws = data.posterior.sel(topic=row["topic"])
        n, y = (
            data.constant_data["n"].sel(topic=row["topic"]).values,
            data.observed_data["y"].sel(topic=row["topic"]).values,
        )
        x, sigma = draws["x"].values.reshape(-1, len(n))[:, n > 0], draws["sigma"].values.reshape(-1, 1)
        y, replicates = (
            y[n > 0],
            (x + sigma / np.sqrt(n[n > 0]) * rng.standard_normal((10, *x.shape))).reshape(-1, x.shape[1]),
        )
        for level in (80, 95):
            low, high = np.percentile(replicates, [50 - level / 2, 50 + level / 2], axis=0)
            assert row[f"coverage_{level}"] == pytest.approx(((low <= y) & (y <= high)).mean(), abs=0.03)
        assert row["p_mean"] == pytest.approx((replicates.mean(axis=1) >= y.mean()).mean(), abs=0.01)
        assert row["p_outside"] == pytest.approx((np.abs(replicates) > 1).mean(), abs=0.001)


def test_forecasts_never_see_their_window_or_later_ones(study):
    cut = study.forecasts["window"][100]
    later = pl.col("window") >= cut
    changed = study.fit.series.with_columns(y=pl.when(later).then(-pl.col("y")).otherwise("y"))
    other = tonewatch.Study(tonewatch.smooth(changed)).forecasts
    assert other.filter(pl.col("window") <= cut)["mean", "sd"].equals(
        study.forecasts.filter(pl.col("window") <= cut)["mean", "sd"]
    )
    assert not other["mean"].equals(study.forecasts["mean"])


@pytest.mark.slow
def test_forecasts_are_calibrated_and_pick_the_true_variant():
    n = np.random.default_rng(0).lognormal(2, 1.2, (200, 4))
    table = tonewatch.simulate(200, 4, n=n, mu=0, theta=0.8, sigma_eta=0.03, sigma=[0.1, 0.15, 0.3, 0.4]).table
    study = tonewatch.Study(tonewatch.smooth(table, scale="unbounded"))
    assert study.forecast_coverage["coverage_80"].mean() == pytest.approx(0.8, abs=0.05)
    assert study.forecast_coverage["coverage_95"].mean() == pytest.approx(0.95, abs=0.03)
    wrong = study.comparison.tail(2)
    assert set(wrong["variant"]) == {"pooled", "homoscedastic"}
    assert (wrong["difference"] < -2 * wrong["difference_se"]).all()


def test_checks_that_the_data_cannot_support_say_so():
    study = tonewatch.Study(tonewatch.smooth(tonewatch.simulate(8, 2, n=7, mu=0, sigma=0.2).table))
    with pytest.raises(tonewatch.NotEnoughDataError, match="n to vary"):
        _ = study.width_regression
    with pytest.raises(tonewatch.NotEnoughDataError, match="first 10 weeks"):
        _ = study.comparison


def test_simulator_has_the_model_s_moments():
    table = tonewatch.simulate(20_000, 1, n=4, mu=0.3, theta=0.8, sigma_eta=0.06, sigma=0.4, window="day").table
    x, y = table["x"].to_numpy(), table["y"].to_numpy()
    assert (x.mean(), x.std(), (y - x).std()) == pytest.approx((0.3, 0.1, 0.2), rel=0.03)
    assert np.corrcoef(x[1:], x[:-1])[0, 1] == pytest.approx(0.8, abs=0.02)
    with pytest.raises(tonewatch.InputError, match="theta"):
        tonewatch.simulate(theta=1.2)
