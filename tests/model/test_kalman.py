"""The filter and the smoother against dense Gaussian algebra."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logsumexp

from tonewatch.model.analysis import movement
from tonewatch.model.inference.kernels import kalman
from tonewatch.model.panel import ERROR_DRAWS, Panel

CASES = st.fixed_dictionaries(
    {
        "theta": st.floats(0.001, 0.999),
        "sigma_eta": st.floats(0.005, 0.5),
        "sigma": st.floats(0.02, 1.5),
        "seed": st.integers(0, 10_000),
        "length": st.integers(3, 25),
    }
)


def readings(seed, length, level=0.0):
    rng = np.random.default_rng(seed)
    n = np.exp(rng.uniform(np.log(0.25), np.log(1e3), length)) * (rng.random(length) > 0.3)
    n[rng.integers(length)] = 2.0
    return np.where(n > 0, level + rng.normal(0, 0.2, length), 0.0), n


def state_covariance(theta, sigma_eta, length):
    lag = np.subtract.outer(np.arange(length), np.arange(length))
    loadings = np.where(lag >= 0, theta ** np.abs(lag), 0)
    return sigma_eta**2 * loadings @ loadings.T


@numba.njit
def filtered_log_likelihood(y, n, theta, sigma_eta, sigma):
    work = np.zeros(kalman.WORKSPACE)
    work[kalman.THETA], work[kalman.RATIO] = theta, (sigma_eta / sigma) ** 2
    data = np.empty((len(y), 2 * kalman.LANES))
    for t in range(len(y)):
        data[t, : kalman.LANES], data[t, kalman.LANES :] = y[t], n[t]
    kalman.filter_lanes(data, work)
    return kalman.integrate_mu(work, 0, np.log(sigma), float((n > 0).sum()), 0.0)[0]


@given(CASES, st.sampled_from([0.0, 0.95, -1.1]))
def test_likelihood_with_mu_integrated_between_its_bounds(case, level):
    theta, sigma_eta, sigma, seed, length = (case[k] for k in ("theta", "sigma_eta", "sigma", "seed", "length"))
    y, n = readings(seed, length, level)
    seen = n > 0
    covariance = state_covariance(theta, sigma_eta, length)[np.ix_(seen, seen)] + np.diag(sigma**2 / n[seen])
    edges = np.linspace(-1, 1, 100_001)
    mu = (edges[1:] + edges[:-1]) / 2
    dense = logsumexp(stats.multivariate_normal(cov=covariance).logpdf(y[seen] - mu[:, None])) + np.log(2 / len(mu))
    constant = 0.5 * np.log(n[seen]).sum() - 0.5 * (seen.sum() - 1) * np.log(2 * np.pi)
    assert filtered_log_likelihood(y, n, theta, sigma_eta, sigma) + constant == pytest.approx(dense, abs=0.02)


@given(CASES)
def test_the_evidence_of_movement_with_shared_errors_integrated_out(case):
    y, n = readings(case["seed"], case["length"])
    errors = np.random.default_rng(case["seed"]).normal(0, 0.1, (len(y), 1, ERROR_DRAWS)).astype(np.float32)
    sigma, measured_freedom = case["sigma"], 30
    panel = Panel(y[:, None], n[:, None], np.log([sigma]), np.array([2.0 * measured_freedom]), errors)
    seen = n > 0
    draws = panel.possible_errors(0)[:, seen]

    def dense(ratio):
        states = state_covariance(case["theta"], ratio**0.5, len(y))[np.ix_(seen, seen)]
        covariance = states + np.diag(1 / n[seen]) + draws.T @ draws / len(draws) / sigma**2 + 1e5  # a vague mean
        squares = y[seen] @ np.linalg.solve(covariance, y[seen]) + measured_freedom * sigma**2
        return -(np.linalg.slogdet(covariance).logabsdet + (seen.sum() - 1 + measured_freedom) * np.log(squares)) / 2

    moving, flat = movement._log_evidence(panel, 0, np.full(2, case["theta"]), np.array([0.3, 0.0]))
    assert moving - flat == pytest.approx(dense(0.3) - dense(0.0), abs=0.01)


def dense_posterior(y, n, mu, theta, sigma_eta, sigma):
    prior = np.linalg.inv(state_covariance(theta, sigma_eta, len(y)))
    covariance = np.linalg.inv(prior + np.diag(n / sigma**2))
    return mu + covariance @ (n * (y - mu) / sigma**2), covariance


@given(CASES)
def test_filtered_moments(case):
    theta, sigma_eta, sigma = case["theta"], case["sigma_eta"], case["sigma"]
    y, n = readings(case["seed"], case["length"])
    levels, variances = kalman.filter_states(y, n, *np.array([[0.1], [theta], [(sigma_eta / sigma) ** 2]]))
    for t in range(1, len(y) + 1):
        mean, covariance = dense_posterior(y[:t], n[:t], 0.1, theta, sigma_eta, sigma)
        assert 0.1 + levels[t, 0] == pytest.approx(mean[-1], abs=1e-8)
        assert sigma**2 * variances[t, 0] == pytest.approx(covariance[-1, -1], rel=1e-7)


@given(CASES)
def test_state_draws_have_the_exact_joint_distribution(case):
    """Draws are linear in their normal variates, so replaying those gives the mean and covariance with no noise."""
    theta, sigma_eta, sigma, length = case["theta"], case["sigma_eta"], case["sigma"], case["length"]
    y, n = readings(case["seed"], length)
    states = np.empty((length, 100))
    lanes = [np.full(100, value) for value in (-0.2, theta, (sigma_eta / sigma) ** 2, sigma)]
    kalman.sample_states(y[None], n[None], *lanes, np.random.default_rng(1), states)
    variates = np.random.default_rng(1).standard_normal(states.shape)
    coefficients = np.linalg.lstsq(np.vstack([np.ones(100), variates]).T, states.T)[0]
    mean, covariance = dense_posterior(y, n, -0.2, theta, sigma_eta, sigma)
    np.testing.assert_allclose(coefficients[0], mean, atol=1e-8)
    np.testing.assert_allclose(coefficients[1:].T @ coefficients[1:], covariance, atol=1e-9)


def test_a_long_precise_series_neither_overflows_nor_loses_precision():
    """With theta = 0 the readings are independent, which has a closed form at any length."""
    rng = np.random.default_rng(0)
    y, n = rng.normal(0.3, 0.05, 20_000), np.full(20_000, 1e5)
    variance = 0.05**2 + 0.1**2 / 1e5
    exact = -0.5 * (len(y) * np.log(variance * 1e5) + len(y) * y.var() / variance + np.log(len(y) / variance))
    assert filtered_log_likelihood(y, n, 0.0, 0.05, 0.1) == pytest.approx(exact, abs=1e-5)
