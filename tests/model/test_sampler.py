import os
import subprocess
import sys

import arviz
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonewatch
from helpers import REFERENCE
from ranks import calibrate
from tonewatch.model.inference.diagnostics import ess_and_rhat, mean_and_band
from tonewatch.model.priors import VARIANTS

PAPER_SHAPE = pl.read_csv(REFERENCE / "paper_shape.csv")


@pytest.mark.parametrize("path", sorted(REFERENCE.glob("*.posterior.csv")), ids=lambda path: path.stem)
def test_matches_jags(path):
    name, variant, _ = path.stem.split(".")
    fit = tonewatch.smooth(pl.read_csv(REFERENCE / f"{name}.csv"), variant=variant)
    reference = pl.read_csv(path, schema_overrides={"window": pl.Date})
    parameters = reference.join(fit.parameters, on=["parameter", "topic"])
    states = reference.join(fit.series, on=["window", "topic"])
    assert len(parameters) + len(states) == len(reference)
    for table in (parameters, states):
        assert ((table["mean_right"] - table["mean"]).abs() / table["sd"]).max() < 0.15
    assert ((states["upper_right"] - states["lower_right"]) / (states["upper"] - states["lower"]) - 1).abs().max() < 0.1
    assert fit.parameters["ess"].min() >= 2_000
    assert fit.parameters["rhat"].max() <= 1.01


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
def test_calibrated_on_data_from_the_prior(variant):
    result = calibrate(variant, data_sets=120, windows=25, topics=3)
    assert result["smallest_p"] > 1e-4
    assert 0.87 < result["band_coverage"] < 0.93


EDGES = {
    "theta near 0": {"theta": 0.001},
    "theta near 1": {"theta": 0.999},
    "mu near a bound": {"mu": [0.995, -0.995, 0.97]},
    "nearly constant": {"sigma_eta": 1e-8, "sigma": 1e-7},
    "n from 0.25 to 100,000": {"n": np.geomspace(0.25, 1e5, 120)[np.random.default_rng(0).permutation(120), None]},
    "long gaps": {"n": np.where((np.arange(120) % 60) < 40, 0, 20)[:, None]},
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("edge", EDGES)
def test_holds_up_at_the_edges(edge, variant):
    truth = {"mu": 0.2, "theta": 0.7, "sigma_eta": 0.05, "sigma": 0.2} | EDGES[edge]
    table = tonewatch.simulate(120, 3, variant=variant, seed=1, **truth).table
    fit = tonewatch.smooth(table, variant=variant, scale="unbounded")
    assert fit.converged
    assert table["x"].is_between(fit.series["lower"], fit.series["upper"]).mean() > 0.7
    assert np.abs(fit.posterior.values[:3]).max() <= 1


@pytest.mark.slow
def test_a_seed_gives_one_answer_at_any_thread_count():
    code = (
        "import polars, sys, tonewatch; fit = tonewatch.smooth(polars.read_csv(sys.argv[1]), seed=5);"
        "print(fit.series.write_csv(), fit.parameters.write_csv())"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", code, REFERENCE / "sparse.csv"],
            env=os.environ | dict.fromkeys(["NUMBA_NUM_THREADS", "POLARS_MAX_THREADS", "OMP_NUM_THREADS"], threads),
        )
        for threads in ("1", "5")
    }
    assert len(outputs) == 1


def test_row_order_does_not_matter_but_the_seed_does():
    series = tonewatch.smooth(PAPER_SHAPE).series
    assert series.equals(tonewatch.smooth(PAPER_SHAPE.reverse()).series)
    assert not series.equals(tonewatch.smooth(PAPER_SHAPE, seed=1).series)


def test_arviz_gets_the_draws_behind_both_tables():
    fit = tonewatch.smooth(PAPER_SHAPE, variant="noise-only", draws=301)
    data = fit.to_arviz()
    assert dict(data.posterior["x"].sizes) == {"chain": 8, "draw": 301, "window": 101, "topic": 6}
    np.testing.assert_allclose(data.posterior["x"].mean(["chain", "draw"]).values.ravel(), fit.series["mean"])
    np.testing.assert_allclose(
        data.posterior["x"].quantile(0.05, ["chain", "draw"]).values.ravel(), fit.series["lower"]
    )
    names = fit.parameters["parameter"].unique(maintain_order=True).to_list()
    for column, theirs in (("ess", arviz.ess(data, var_names=names)), ("rhat", arviz.rhat(data, var_names=names))):
        expected = np.concatenate([theirs[name].values.ravel() for name in names])
        np.testing.assert_allclose(fit.parameters[column], expected, rtol=0.01 if column == "ess" else 1e-3)
    assert fit.parameters.filter(parameter="theta")["mean"].n_unique() == 1
    assert fit.parameters.filter(parameter="sigma")["mean"].n_unique() == 6


@given(st.floats(-0.5, 0.95), st.integers(100, 400), st.integers(0, 1000))
def test_diagnostics_match_arviz_on_sticky_chains_with_ties(memory, length, seed):
    draws = np.random.default_rng(seed).standard_normal((4, length))
    for t in range(1, length):
        draws[:, t] += memory * draws[:, t - 1]
    draws = draws.round(1)
    ess, rhat = ess_and_rhat(draws[None])
    assert ess[0] == pytest.approx(arviz.ess(draws), rel=0.03)
    assert rhat[0] == pytest.approx(arviz.rhat(draws), abs=2e-3)
    expected = [draws.mean(axis=1), *np.quantile(draws, [0.05, 0.95], axis=1)]
    np.testing.assert_allclose(mean_and_band(draws.copy()), expected, atol=1e-12)


def test_says_so_when_it_has_not_converged():
    with pytest.warns(tonewatch.TonewatchWarning, match="did not converge"):
        assert not tonewatch.smooth(PAPER_SHAPE, draws=8).converged


def test_priors_can_be_set():
    tight = tonewatch.Priors(theta=tonewatch.Hyperprior(mean=-3, sd=0.01, spread=0.01))
    theta = tonewatch.smooth(PAPER_SHAPE, priors=tight).parameters.filter(parameter="theta")["mean"]
    np.testing.assert_allclose(theta, 1 / (1 + np.exp(3)), rtol=0.02)
    with pytest.raises(tonewatch.InputError, match="positive sd"):
        tonewatch.Hyperprior(0, sd=0)


@given(st.integers(1, 365))
def test_rescaled_priors_keep_the_half_life_and_the_stationary_variance(days):
    priors = tonewatch.Priors().for_window(days)
    theta = 1 / (1 + np.exp(-priors.theta.mean))
    assert theta ** (7 / days) == pytest.approx(0.5)
    assert np.exp(2 * priors.sigma_eta.mean) / (1 - theta**2) == pytest.approx(0.05**2 / 0.75)
