"""Simulation-based calibration: if the sampler is right, a true value's rank among its draws is uniform."""

import warnings

import numpy as np
from scipy import stats

import tonewatch
from tonewatch.model.inference.posterior import HYPERPARAMETERS

BINS = 20


def calibrate(variant, data_sets, windows=60, topics=4):
    """Test the hyperparameters, and one topic's parameters and first, middle and last states, over many data sets."""
    ranks = []
    covered = []
    unconverged = 0
    for seed in range(data_sets):
        truth = tonewatch.simulate(windows, topics, n=uneven_news(windows, topics, seed), variant=variant, seed=seed)
        with warnings.catch_warnings(action="ignore", category=tonewatch.TonewatchWarning):
            fit = tonewatch.smooth(truth.table, variant=variant, seed=seed, scale="unbounded")
        ranks.append([*parameter_ranks(truth, fit), *state_ranks(truth, fit)])
        covered.append(truth.table["x"].is_between(fit.series["lower"], fit.series["upper"]).mean())
        unconverged += not fit.converged
    p_values = [stats.chisquare(np.histogram(column, BINS, (0, 1))[0]).pvalue for column in np.transpose(ranks)]
    return {
        "quantities": len(p_values),
        "smallest_p": min(p_values),
        "band_coverage": float(np.mean(covered)),
        "unconverged": unconverged,
    }


def uneven_news(windows, topics, seed):
    rng = np.random.default_rng(seed)
    n = rng.lognormal(rng.uniform(0, 4, topics), rng.uniform(0.2, 1.5), (windows, topics))
    return n * (rng.random(n.shape) > rng.uniform(0, 0.3))


def parameter_ranks(truth, fit):
    draws = fit.posterior.values.reshape(len(truth.parameters), -1)
    below = (draws < truth.parameters["value"].to_numpy()[:, None]).mean(axis=1)
    of_topics, of_hyperparameters = np.split(below, [-len(HYPERPARAMETERS)])
    return [*of_topics[:: len(fit.topics)], *of_hyperparameters]


def state_ranks(truth, fit):
    x = truth.table["x"].to_numpy().reshape(-1, len(fit.topics))
    moments = [0, len(x) // 2, -1]
    return (fit.posterior.states(0)[moments] < x[moments, :1]).mean(axis=1)
