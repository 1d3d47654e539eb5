"""What the checks say of a fit, in words."""

import math
from typing import NamedTuple

import polars as pl

from tonewatch.model.analysis.checks import MIN_HISTORY
from tonewatch.model.fit import Fit
from tonewatch.report.numbers import percent
from tonewatch.report.provenance import Provenance

_NOMINAL = 0.8
# With fewer, bands half as wide as they should be could pass.
_FEWEST_FORECASTS = 20


class Finding(NamedTuple):
    passed: bool | None  # None where it cannot be told yet, or is no test
    text: str


class Verdict(NamedTuple):
    text: str
    findings: list[Finding]


def verdict(fit: Fit, provenance: Provenance, checks: dict[str, pl.DataFrame]) -> Verdict:
    """`checks` are those of `Study`'s tables that the data allowed."""
    calibration = _calibration(fit, checks.get("forecast_coverage"))
    findings = [_convergence(fit), calibration, *_variant(fit, checks.get("comparison")), *_sample(provenance)]
    if not fit.converged:
        text = "Do not publish these bands: the computation did not settle."
    elif any(finding.passed is False for finding in findings):
        text = "Use these bands with care: not every check passes."
    elif calibration.passed is None:
        text = "The computation settled, but there is too little history to test the bands."
    else:
        text = "The model passes its checks on this news."
    return Verdict(text, findings)


def _convergence(fit: Fit) -> Finding:
    if fit.converged:
        return Finding(True, "The computation settled: independent runs of the sampler agree.")
    return Finding(False, "Independent runs of the sampler disagree. Start with more `--draws`.")


def _calibration(fit: Fit, coverage: pl.DataFrame | None) -> Finding:
    noun = fit.readings.noun
    if coverage is None:
        return Finding(None, f"Forecasts can be tested once there are more than {MIN_HISTORY} {noun}s.")
    forecasts = pl.col("forecasts")
    held, windows = coverage.select((pl.col("coverage_80") * forecasts).sum() / forecasts.sum(), forecasts.max()).row(0)
    text = f"Forecasting each {noun} from earlier ones alone, the 80% intervals held in {percent(held)} of cases."
    # Topics share their news, so only the windows count as separate trials.
    chance = 2 * math.sqrt(_NOMINAL * (1 - _NOMINAL) / windows)
    if held < _NOMINAL - chance:
        return Finding(False, f"{text} That is too few, so the bands are likely too narrow.")
    if windows < _FEWEST_FORECASTS:
        return Finding(None, f"{text} Only {windows} could be forecast, and it takes {_FEWEST_FORECASTS} to tell.")
    if held > _NOMINAL + chance:
        return Finding(True, f"{text} That is more than promised, so the bands err on the wide side.")
    return Finding(True, f"{text} Over {windows:,} {noun}s, that is within chance of what they promise.")


def _variant(fit: Fit, comparison: pl.DataFrame | None) -> list[Finding]:
    if comparison is None:
        return []
    own = comparison.row(by_predicate=pl.col("variant") == fit.method.variant, named=True)
    if own["difference_se"] is None or -own["difference"] <= 2 * own["difference_se"]:
        return [Finding(True, "No other variant of the model forecasts clearly better.")]
    best = comparison["variant"][0]
    return [Finding(False, f"The {best} variant forecasts clearly better. Try `--variant {best}`.")]


def _sample(provenance: Provenance) -> list[Finding]:
    if provenance.readers:
        return [Finding(None, provenance.readers)]
    if provenance.scored is None or not provenance.articles:
        return []
    return [Finding(None, f"The index rests on {provenance.scored:,} scored articles of {provenance.articles:,}.")]
