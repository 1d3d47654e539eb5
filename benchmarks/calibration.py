"""Simulation-based calibration: if the sampler is right, a true value's rank among its draws is uniform.

Usage: python benchmarks/calibration.py [DATA_SETS]
"""

import sys
import warnings

import numpy as np
from scipy import stats

import tonewatch
from tonewatch.model.priors import VARIANTS

BINS = 20


def calibrate(variant, data_sets, windows=60, topics=4, first_seed=0):
    """Test the hyperparameters, and one topic's parameters and first, middle and last states, over many data sets."""
    ranks, covered, unconverged = [], [], 0
    for seed in range(first_seed, first_seed + data_sets):
        rng = np.random.default_rng(seed)
        n = rng.lognormal(rng.uniform(0, 4, topics), rng.uniform(0.2, 1.5), (windows, topics))
        n *= rng.random(n.shape) > rng.uniform(0, 0.3)
        truth = tonewatch.simulate(windows, topics, n=n, variant=variant, seed=seed)
        with warnings.catch_warnings(action="ignore", category=tonewatch.TonewatchWarning):
            fit = tonewatch.smooth(truth.table, variant=variant, seed=seed, scale="unbounded")
        draws = fit.posterior.values.reshape(len(truth.parameters), -1)
        below = (draws < truth.parameters["value"].to_numpy()[:, None]).mean(axis=1)
        moments, x = [0, windows // 2, -1], truth.table["x"].to_numpy().reshape(windows, topics)
        states = (fit.posterior.states(0)[moments] < x[moments, :1]).mean(axis=1)
        ranks.append([*below[:-6:topics], *below[-6:], *states])
        covered.append(truth.table["x"].is_between(fit.series["lower"], fit.series["upper"]).mean())
        unconverged += not fit.converged
    p_values = [stats.chisquare(np.histogram(column, BINS, (0, 1))[0]).pvalue for column in np.transpose(ranks)]
    return {
        "quantities": len(p_values),
        "smallest_p": min(p_values),
        "band_coverage": float(np.mean(covered)),
        "unconverged": unconverged,
    }


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1_000
    for name in VARIANTS:
        print(name, count, {key: round(float(value), 4) for key, value in calibrate(name, count).items()}, flush=True)
