"""The paper's tables, with their captions."""

from typing import NamedTuple

import polars as pl

from tonewatch.core.errors import NotEnoughDataError
from tonewatch.model.analysis.study import Study

# Each table's file name, its caption, and the attribute of `Study` that makes it.
PAPER_TABLES = {
    "table-1-band-width": (
        "Table 1. The 90% band's width regressed on 1/sqrt(n), with topic fixed effects and the homoscedastic variant. "
        "Neighbouring widths are not independent, so the errors and p-values, which are the paper's, are optimistic.",
        "width_regression",
    ),
    "table-2-predictive-checks": (
        "Table 2. Posterior predictive checks. They reuse the data, so coverage runs high.",
        "predictive_checks",
    ),
    "one-step-coverage": (
        "Coverage of intervals for the next window, with states and parameters from earlier windows only.",
        "forecast_coverage",
    ),
    "variant-comparison": (
        "The variants by one-step-ahead log score, best first. A gap under two standard errors may be chance.",
        "comparison",
    ),
}


class Table(NamedTuple):
    name: str
    caption: str
    rows: pl.DataFrame


def paper_tables(study: Study) -> tuple[list[Table], list[str]]:
    """The tables that the data allows, and why it does not allow the others."""
    tables = []
    notes = []
    for name, (caption, attribute) in PAPER_TABLES.items():
        try:
            tables.append(Table(name, caption, getattr(study, attribute)))
        except NotEnoughDataError as error:
            notes.append(f"A check of the model is left out. {error}")
    return tables, list(dict.fromkeys(notes))
