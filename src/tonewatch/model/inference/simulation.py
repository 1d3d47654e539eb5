"""Data drawn from the model, with the truth beside it."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import expit

from tonewatch.core.calendar import Step
from tonewatch.core.compiled import Array
from tonewatch.core.defaults import SEED, VARIANT, WINDOW, Variant
from tonewatch.core.errors import InputError
from tonewatch.model.inference.posterior import HYPERPARAMETERS, TOPIC_PARAMETERS, random_stream
from tonewatch.model.method import check_size
from tonewatch.model.priors import Priors, shared_parameters

_BOUNDS = {"mu": (-1, 1), "theta": (0, 1), "sigma_eta": (0, np.inf), "sigma": (0, np.inf), "n": (0, np.inf)}


@dataclass(frozen=True)
class Simulation:
    """`table` is a window table with the true state `x`; `parameters` is `parameter, topic, value`."""

    table: pl.DataFrame
    parameters: pl.DataFrame


def simulate(
    windows: int = 101,
    topics: int = 6,
    *,
    n: ArrayLike | None = None,
    mu: ArrayLike | None = None,
    theta: ArrayLike | None = None,
    sigma_eta: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    variant: Variant = VARIANT,
    priors: Priors | None = None,
    start: date = date(2024, 1, 1),
    window: str = WINDOW,
    seed: int = SEED,
) -> Simulation:
    """Draw a window table from the model.

    Each parameter is one number, a number per topic, or left to be drawn from its prior. `n` broadcasts to
    (windows, topics) and may hold zeros; by default it averages about 15. Values are not clipped to -1..1:
    pass `scale="unbounded"` to `smooth` if they leave it.
    """
    if min(windows, topics) < 1:
        raise InputError("A simulation needs at least one window and one topic.")
    check_size(windows, topics)
    rng = random_stream(seed, "simulation")
    truth, hyperparameters = _from_prior(topics, variant, priors or Priors(), rng)
    given = {"mu": mu, "theta": theta, "sigma_eta": sigma_eta, "sigma": sigma}
    for name, value in given.items():
        if value is not None:
            truth[name] = _checked(name, value, (topics,))
    # Drawn even if given, so that a seed gives the same states either way.
    mass = rng.gamma(4, 0.25, (windows, topics)) * rng.uniform(3, 27, topics)
    if n is not None:
        mass = _checked("n", n, (windows, topics))

    x = truth["sigma_eta"] * rng.standard_normal((windows, topics))
    for t in range(1, windows):
        x[t] += truth["theta"] * x[t - 1]
    x += truth["mu"]
    weight = np.where(mass > 0, 1.0 if variant == "homoscedastic" else mass, np.nan)
    y = x + truth["sigma"] / np.sqrt(weight) * rng.standard_normal(x.shape)

    step = Step.parse(window)
    names = [f"topic{number:0{len(str(topics))}}" for number in range(1, topics + 1)]
    table = {
        "window": step.grid(start, step.after(start, windows - 1)).gather(np.arange(windows).repeat(topics)),
        "topic": names * windows,
        "y": y.ravel(),
        "n": mass.ravel(),
        "x": x.ravel(),
    }
    rows: list[tuple[str, str | None, float]] = [
        (name, topic, value) for name in TOPIC_PARAMETERS for topic, value in zip(names, truth[name], strict=True)
    ]
    if theta is None and sigma_eta is None and sigma is None:  # otherwise they did not make the topics' values
        rows += [(name, None, value) for name, value in zip(HYPERPARAMETERS, hyperparameters, strict=True)]
    schema = {"parameter": pl.String, "topic": pl.String, "value": pl.Float64}
    return Simulation(pl.DataFrame(table, nan_to_null=True), pl.DataFrame(rows, schema, orient="row"))


def _from_prior(
    topics: int, variant: Variant, priors: Priors, rng: np.random.Generator
) -> tuple[dict[str, Array], list[float]]:
    u = []
    hyperparameters = []
    for index, prior in enumerate([priors.theta, priors.sigma_eta, priors.sigma]):
        mean = rng.normal(prior.mean, prior.sd)
        spread = prior.spread * np.exp(rng.normal(0, prior.spread_sd))
        hyperparameters += [mean, spread]
        distinct = 1 if index < shared_parameters(variant) else topics
        u.append(np.broadcast_to(rng.normal(mean, spread, distinct), topics))
    logit_theta, log_sigma_eta, log_sigma = u
    truth = {
        "mu": rng.uniform(-1, 1, topics),
        "theta": expit(logit_theta),
        "sigma_eta": np.exp(log_sigma_eta),
        "sigma": np.exp(log_sigma),
    }
    return truth, hyperparameters


def _checked(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Array:
    lowest, highest = _BOUNDS[name]
    try:
        values = np.broadcast_to(np.asarray(value, dtype=float), shape)
    except ValueError:
        raise InputError(f"{name} must be one number, or numbers that broadcast to the shape {shape}.") from None
    if not (np.isfinite(values) & (values >= lowest) & (values <= highest)).all():
        raise InputError(f"{name} must be finite and between {lowest} and {highest}.")
    return values
