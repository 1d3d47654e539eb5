"""The model's variants and priors."""

import math
from dataclasses import astuple, dataclass, replace

from tonewatch.core.defaults import Variant
from tonewatch.core.errors import InputError

# A topic's parameters are ordered theta, sigma_eta, sigma; each variant shares the first few among all topics.
VARIANTS: dict[Variant, int] = {"hierarchical": 0, "pooled": 3, "noise-only": 2, "homoscedastic": 0}


def shared_parameters(variant: Variant) -> int:
    if variant not in VARIANTS:
        raise InputError(f"The variant is one of {', '.join(VARIANTS)}, not {variant!r}.")
    return VARIANTS[variant]


@dataclass(frozen=True)
class Hyperprior:
    """A topic's value is Normal(m, s^2), with m ~ Normal(mean, sd^2) and s ~ Lognormal(log(spread), spread_sd^2)."""

    mean: float
    sd: float = 1.0
    spread: float = 0.5
    spread_sd: float = 0.35

    def __post_init__(self) -> None:
        finite = all(map(math.isfinite, astuple(self)))
        if not finite or min(self.sd, self.spread, self.spread_sd) <= 0:
            raise InputError(f"A prior needs a finite mean and a positive sd, spread and spread_sd, not {self}.")


@dataclass(frozen=True)
class Priors:
    """Priors on logit(theta), log(sigma_eta) and log(sigma). The defaults are the paper's; mu is uniform on -1..1."""

    theta: Hyperprior = Hyperprior(0.0, spread=0.7)
    sigma_eta: Hyperprior = Hyperprior(math.log(0.05))
    sigma: Hyperprior = Hyperprior(math.log(0.15))

    def for_window(self, days: float) -> "Priors":
        """Read these priors as weekly, and restate them for windows of another length.

        The central process keeps its half-life and its stationary variance. The widths on logit(theta) follow
        the slope of that map.
        """
        if days == 7:
            return self
        weeks = days / 7
        log_weekly = -math.log1p(math.exp(-self.theta.mean))
        log_theta = weeks * log_weekly
        slope = weeks * math.expm1(log_weekly) / math.expm1(log_theta)
        variance_ratio = math.expm1(2 * log_theta) / math.expm1(2 * log_weekly)
        logit_theta = log_theta - math.log(-math.expm1(log_theta))
        theta = replace(self.theta, mean=logit_theta, sd=self.theta.sd * slope, spread=self.theta.spread * slope)
        sigma_eta = replace(self.sigma_eta, mean=self.sigma_eta.mean + math.log(variance_ratio) / 2)
        return replace(self, theta=theta, sigma_eta=sigma_eta)


def is_paper(preset: str | None) -> bool:
    """Whether to follow the paper exactly, with none of Tonewatch's corrections."""
    if preset not in (None, "default", "paper"):
        raise InputError(f"The preset is default or paper, not {preset!r}.")
    return preset == "paper"
