"""Effective draws per second: Tonewatch, NumPyro and JAGS side by side, then whole processes.

Needs the bench extra and `jags` on PATH. Usage: python benchmarks/sampling.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import arviz
import numpy as np
import polars as pl

import tonewatch
from peers import jags_draws, numpyro_draws, read_arrays

PAPER_SHAPE = Path(__file__).parents[1] / "tests" / "reference" / "paper_shape.csv"
SEEDS = 5


def smallest_ess(draws):
    """ArviZ counts for every sampler."""
    return min(float(arviz.ess(quantity)) for quantity in draws)


def like_the_paper(windows, topics):
    rng = np.random.default_rng(1)
    bounds = {"mu": (-0.3, 0.3), "theta": (0.7, 0.9), "sigma_eta": (0.02, 0.05), "sigma": (0.3, 0.5)}
    parameters = {name: rng.uniform(low, high, topics) for name, (low, high) in bounds.items()}
    return tonewatch.simulate(windows, topics, seed=1, **parameters).table


def ours(table):
    """Total ESS over total time for several seeds. Unlike the peers, it also draws the states and counts their ESS."""
    tonewatch.smooth(table, scale="unbounded").series  # noqa: B018
    ess = []
    seconds = []
    for seed in range(SEEDS):
        start = time.perf_counter()
        fit = tonewatch.smooth(table, seed=seed, scale="unbounded")
        fit.series, fit.parameters  # noqa: B018
        seconds.append(time.perf_counter() - start)
        shape = fit.posterior.values.shape[1:]
        states = [smallest_ess(fit.posterior.states(topic).reshape(-1, *shape)) for topic in range(len(fit.topics))]
        ess.append(min(smallest_ess(fit.posterior.values), *states))
    return np.mean(ess), np.mean(seconds)


def process_seconds(*command):
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, command)], check=True, capture_output=True)
    return time.perf_counter() - start


def compare(name, table, jags_iterations, folder):
    table.write_csv(folder / "table.csv")
    y, n = read_arrays(folder / "table.csv")
    ess, seconds = ours(table)
    print(f"{name}\n  Tonewatch  ESS {ess:6.0f} in {seconds:7.3f} s = {ess / seconds:9.1f}/s")
    draws, total, uncompiled = numpyro_draws(y, n, 10_000)
    numpyro_ess = smallest_ess(draws)
    peers = [("NumPyro", numpyro_ess, total), ("  less its compiling", numpyro_ess, uncompiled)]
    if jags_iterations:
        draws, total = jags_draws(y, n, jags_iterations)
        peers.append(("JAGS", smallest_ess(draws), total))
    for peer, peer_ess, peer_seconds in peers:
        rate = peer_ess / peer_seconds
        print(
            f"  {peer:10} ESS {peer_ess:6.0f} in {peer_seconds:7.3f} s = {rate:9.2f}/s,",
            f"ratio {ess / seconds / rate:,.0f}",
            flush=True,
        )
    return ess, numpyro_ess


def main(folder):
    ess, peer_ess = compare("101 x 6", pl.read_csv(PAPER_SHAPE), 10_000, folder)
    command = ["-m", "tonewatch", "smooth", PAPER_SHAPE, "--out", folder]
    process_seconds(*command)
    own = np.median([process_seconds(*command) for _ in range(5)])
    draws_for_equal_ess = round(10_000 * ess / peer_ess)
    peer_command = [Path(__file__).with_name("peers.py"), PAPER_SHAPE, draws_for_equal_ess]
    peer = np.median([process_seconds(*peer_command) for _ in range(3)])
    print(
        f"  whole process at ESS {ess:.0f}: Tonewatch {own:.2f} s, NumPyro {peer:.2f} s, share {own / peer:.3f}",
        flush=True,
    )
    compare("20 x 1", like_the_paper(20, 1), 100_000, folder)
    compare("520 x 30", like_the_paper(520, 30), 150, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
