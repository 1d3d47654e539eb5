"""Data drawn from the model, with the truth beside it."""

from dataclasses import astuple, dataclass
from datetime import date

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy.special import expit

from tonewatch.core.calendar import Step
from tonewatch.core.compiled import Array
from tonewatch.core.errors import InputError
from tonewatch.model.inference.posterior import HYPERPARAMETERS, TOPIC_PARAMETERS, random_stream
from tonewatch.model.method import check_size
from tonewatch.model.priors import Priors, Variant, shared_parameters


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
    variant: Variant = "hierarchical",
    priors: Priors | None = None,
    start: date = date(2024, 1, 1),
    window: str = "week",
    seed: int = 0,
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
    given = {
        "mu": (mu, -1, 1),
        "theta": (theta, 0, 1),
        "sigma_eta": (sigma_eta, 0, np.inf),
        "sigma": (sigma, 0, np.inf),
    }
    for name, (value, lowest, highest) in given.items():
        if value is not None:
            truth[name] = _checked(name, value, (topics,), lowest, highest)
    drawn_n = rng.gamma(4, 0.25, (windows, topics)) * rng.uniform(3, 27, topics)
    mass = drawn_n if n is None else _checked("n", n, (windows, topics), 0, np.inf)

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
        **{name: values.ravel() for name, values in (("y", y), ("n", mass), ("x", x))},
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
    u, hyperparameters = [], []
    for index, (mean, sd, spread, spread_sd) in enumerate(astuple(priors)):
        hyperparameters += [rng.normal(mean, sd), spread * np.exp(rng.normal(0, spread_sd))]
        values = rng.normal(
            hyperparameters[-2], hyperparameters[-1], 1 if index < shared_parameters(variant) else topics
        )
        u.append(np.broadcast_to(values, topics))
    drawn = rng.uniform(-1, 1, topics), expit(u[0]), np.exp(u[1]), np.exp(u[2])
    return dict(zip(TOPIC_PARAMETERS, drawn, strict=True)), hyperparameters


def _checked(name: str, value: ArrayLike, shape: tuple[int, ...], lowest: float, highest: float) -> Array:
    try:
        values = np.broadcast_to(np.asarray(value, dtype=float), shape)
    except ValueError:
        raise InputError(f"{name} must be one number, or numbers that broadcast to the shape {shape}.") from None
    if not (np.isfinite(values) & (values >= lowest) & (values <= highest)).all():
        raise InputError(f"{name} must be finite and between {lowest} and {highest}.")
    return values
