"""A table's columns as a reader meets them. The files keep the names that programs rely on."""

from tonewatch.report import numbers

_HEADINGS = {
    "adjusted_r2": "adjusted R\u00b2",
    "coverage_80": "held by the 80% interval",
    "coverage_95": "held by the 95% interval",
    "difference": "gap to the best",
    "difference_se": "its standard error",
    "error_in_band": "error added to the band",
    "ess": "ESS",
    "mass_kept": "share of the topic kept",
    "p": "p-value",
    "p_mean": "p-value of the mean",
    "p_outside": "mean chance of leaving the scale",
    "p_outside_max": "largest such chance",
    "rhat": "R-hat",
    "rms_error": "typical error",
    "rmse": "typical error",
    "sd": "standard deviation",
    "std_error": "standard error",
    "text": "what happened",
    "unmatched_share": "no word matched",
}
_SHARES = {"coverage_80", "coverage_95", "mass_kept", "subject_share", "unmatched_share"}
_PROBABILITIES = {"p", "p_mean", "p_outside", "p_outside_max"}


def heading(column: str) -> str:
    return _HEADINGS.get(column, column.replace("_", " "))


def cell(value: object, column: str = "") -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if column in _SHARES:
        return numbers.percent(value)
    if column in _PROBABILITIES:
        return "under 0.001" if value < 0.001 else f"{value:.3f}"
    style = ",.1f" if abs(value) >= 100 else ".4g"
    if 0 < abs(value) < 0.001:  # never as a power of ten
        style = "z.4f"
    return format(value, style).replace("-", "\u2212")
