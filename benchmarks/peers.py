"""The same hierarchical model in NumPyro and in JAGS. Each returns draws as (quantities, chains, draws).

As a script, it is the whole NumPyro process that `sampling.py` times: python benchmarks/peers.py FILE DRAWS
"""

import csv
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

CHAINS = 2
PRIORS = {"theta": (0.0, 0.7), "sigma_eta": (np.log(0.05), 0.5), "sigma": (np.log(0.15), 0.5)}


def numpyro_draws(y, n, draws):
    """NUTS over a Kalman likelihood. Returns the draws, the seconds with compiling, and the seconds without."""
    import numpyro

    numpyro.set_host_device_count(CHAINS)
    numpyro.enable_x64()
    import jax
    import jax.numpy as jnp
    from numpyro import distributions as dist
    from numpyro.infer import MCMC, NUTS

    def model():
        values = {}
        for name, (mean, spread) in PRIORS.items():
            centre = numpyro.sample(f"{name}_mean", dist.Normal(mean, 1))
            width = numpyro.sample(f"{name}_spread", dist.LogNormal(np.log(spread), 0.35))
            if name == "sigma":  # well measured, so centred
                raw = numpyro.sample("sigma_raw", dist.Normal(centre, width).expand([y.shape[1]]))
            else:
                raw = centre + width * numpyro.sample(f"{name}_raw", dist.Normal().expand([y.shape[1]]))
            values[name] = numpyro.deterministic(name, jax.nn.sigmoid(raw) if name == "theta" else jnp.exp(raw))
        mu = numpyro.sample("mu", dist.Uniform(-1, 1).expand([y.shape[1]]))
        theta = values["theta"]
        q = values["sigma_eta"] ** 2
        r = values["sigma"] ** 2

        def step(state, reading):
            level, variance = state
            y_now, n_now = reading
            total = variance + r / n_now
            miss = y_now - mu - level
            gain = variance / total
            following = theta * (level + gain * miss), theta**2 * variance * (1 - gain) + q
            return following, -0.5 * (jnp.log(total) + miss**2 / total)

        _, log_densities = jax.lax.scan(step, (jnp.zeros_like(q), q), (y, n))
        numpyro.factor("y", log_densities.sum())

    compiling = []

    def note_compiling(event, seconds, **_):
        if event.endswith(("backend_compile_duration", "to_mlir_module_duration")):
            compiling.append(seconds)

    jax.monitoring.register_event_duration_secs_listener(note_compiling)
    start = time.perf_counter()
    mcmc = MCMC(NUTS(model), num_warmup=1_000, num_samples=draws, num_chains=CHAINS, progress_bar=False)
    mcmc.run(jax.random.key(0))
    samples = {
        name: np.asarray(value) for name, value in mcmc.get_samples(group_by_chain=True).items() if "raw" not in name
    }
    seconds = time.perf_counter() - start
    stacked = np.concatenate([np.atleast_3d(value) for value in samples.values()], axis=2)
    return stacked.transpose(2, 0, 1), seconds, seconds - sum(compiling)


JAGS_MODEL = """
model {
  for (k in 1:3) {
    m[k] ~ dnorm(centre[k], 1)
    s[k] ~ dlnorm(log(spread[k]), pow(0.35, -2))
    for (j in 1:J) { u[k, j] ~ dnorm(m[k], pow(s[k], -2)) }
  }
  for (j in 1:J) {
    mu[j] ~ dunif(-1, 1)
    theta[j] <- ilogit(u[1, j])
    scale[j] <- exp(u[2, j])
    precision[j] <- exp(-2 * u[3, j])
    x[1, j] <- mu[j] + scale[j] * e[1, j]
    for (t in 2:T) { x[t, j] <- mu[j] + theta[j] * (x[t - 1, j] - mu[j]) + scale[j] * e[t, j] }
    for (t in 1:T) {
      e[t, j] ~ dnorm(0, 1)
      y[t, j] ~ dnorm(x[t, j], n[t, j] * precision[j])
    }
  }
}
"""


def jags_draws(y, n, draws):
    """Explicit non-centred states, as the paper fits them, a process per chain. Returns the draws and the seconds."""

    def dump(values):
        values = np.asarray(values)
        listed = f"c({','.join(map(repr, values.ravel('F').tolist()))})"
        return f"structure({listed}, .Dim=c{values.shape})" if values.ndim == 2 else listed

    centres, spreads = zip(*PRIORS.values(), strict=True)
    data = {"y": y, "n": n, "T": len(y), "J": y.shape[1], "centre": centres, "spread": spreads}

    def chain(seed):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "model").write_text(JAGS_MODEL)
            (folder / "data").write_text("".join(f'"{key}" <- {dump(value)}\n' for key, value in data.items()))
            (folder / "start").write_text(f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {seed + 1}\n')
            (folder / "script").write_text(
                f'model in "model"\ndata in "data"\ncompile\nparameters in "start"\ninitialize\nupdate {draws // 5}\n'
                f"monitor m\nmonitor s\nmonitor u\nmonitor mu\nupdate {draws}\ncoda *\nexit\n"
            )
            subprocess.run(["jags", "script"], cwd=folder, check=True, capture_output=True)
            return np.loadtxt(folder / "CODAchain1.txt", usecols=1).reshape(-1, draws)

    start = time.perf_counter()
    with ThreadPoolExecutor(CHAINS) as pool:
        chains = list(pool.map(chain, range(CHAINS)))
    return np.stack(chains, axis=1), time.perf_counter() - start


def read_arrays(path):
    """y and n as (windows, topics), from a full window table in window order."""
    with Path(path).open() as file:
        rows = list(csv.DictReader(file))
    topics = len({row["topic"] for row in rows})
    return [np.array([float(row[name]) for row in rows]).reshape(-1, topics) for name in "yn"]


if __name__ == "__main__":
    numpyro_draws(*read_arrays(sys.argv[1]), int(sys.argv[2]))
