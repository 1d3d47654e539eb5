"""How far the shortcuts agree with the full model, on the user's own randomly checked articles."""

import math
from typing import NamedTuple

import polars as pl
from sqlalchemy import Connection

from tonewatch.pipeline.score.plan import Plan
from tonewatch.scoring.questions import Way
from tonewatch.store import shortcuts
from tonewatch.tables.inputs import ALL

# A shortcut is judged on its newest checks, so that a change in the news shows.
RECENT = 1_000
MOST_ROUNDING_ERROR, LEAST_KEPT = 0.05, 0.97


class Verdict(NamedTuple):
    checks: int
    agreement: float | None
    fails: bool


def rounding(tone_checks: pl.DataFrame, topic_checks: list[pl.DataFrame]) -> Verdict:
    """The larger RMS difference, of tone or of relevance, between 8 bits and the full model."""
    rounded = [rows.filter("counts", way=Way.ROUNDED).head(RECENT) for rows in (tone_checks, *topic_checks)]
    gap = (pl.col("quick") - pl.col("exact")).fill_nan(1).pow(2).mean().sqrt()
    errors = [rows.select(gap).item() for rows in (rounded[0], pl.concat(rounded[1:] or rounded)) if len(rows)]
    worst, count = max(errors, default=None), max(map(len, rounded))
    # One article can be far off by chance, but not several.
    return Verdict(count, worst, worst is not None and worst > MOST_ROUNDING_ERROR * max(1, math.sqrt(50 / count)))


def screening(checks: pl.DataFrame, threshold: float) -> Verdict:
    """The share of a topic's relevance that its screen kept. It fails when two standard errors cannot excuse it."""
    rows = checks.filter("counts", "screening").head(RECENT)
    relevant = rows.filter(pl.col("exact") >= threshold)
    mass, lost = float(relevant["exact"].sum()), relevant.filter(way=Way.SCREENED)["exact"]
    if not mass:
        return Verdict(len(rows), None, False)
    surely_lost = float(lost.sum()) - 2 * math.sqrt((lost**2).sum())
    return Verdict(len(rows), 1 - float(lost.sum()) / mass, surely_lost > (1 - LEAST_KEPT) * mass)


def shortcut_table(connection: Connection, plan: Plan, threshold: float) -> pl.DataFrame:
    """`shortcut, topic, on, checks, rms_error, mass_kept, error_in_band`, for `audit`."""
    fitted, errors = shortcuts.fitted(connection), shared_errors(connection, plan, threshold)
    checks = {question: shortcuts.checked(connection, question) for question in plan.questions}
    rows: list[tuple[object, ...]] = []
    if plan.tone in fitted:
        count, error, _ = rounding(checks[plan.tone], [checks[question] for question in plan.topics.values()])
        rows.append(("8-bit", ALL, fitted[plan.tone].state is not None, count, error, None, errors[ALL]))
    for topic, question in plan.topics.items():
        if question in fitted:
            count, kept, _ = screening(checks[question], fitted[question].threshold)
            rows.append(("screen", topic, fitted[question].state is not None, count, None, kept, errors[topic]))
    numbers = dict.fromkeys(("rms_error", "mass_kept", "error_in_band"), pl.Float64)
    schema = {"shortcut": pl.String, "topic": pl.String, "on": pl.Boolean, "checks": pl.Int64, **numbers}
    return pl.DataFrame(rows, schema, orient="row")


def shared_errors(connection: Connection, plan: Plan, threshold: float) -> dict[str, float]:
    """For each topic, the size of the bias that the shortcuts may put in every window alike.

    It is the gap between the two means over the checked articles, together with that gap's standard error.
    """
    tone = shortcuts.checked(connection, plan.tone).select("id", "exact", "quick")
    errors = {ALL: _bias(tone.with_columns(exact_weight=1.0, quick_weight=1.0))}
    for topic, question in plan.topics.items():
        value = pl.col("exact", "quick")
        weights = shortcuts.checked(connection, question).select(
            "id", (value * (value >= threshold)).name.suffix("_weight")
        )
        errors[topic] = max(_bias(tone.join(weights, on="id", maintain_order="left")), errors[ALL])
    return errors


def _bias(rows: pl.DataFrame) -> float:
    exact, quick, exact_weight, quick_weight = (
        rows[name].to_numpy() for name in ("exact", "quick", "exact_weight", "quick_weight")
    )
    if not (mass := exact_weight.sum()):
        return 0.0
    level = exact_weight @ exact / mass
    parts = (quick_weight * (quick - level) - exact_weight * (exact - level)) / mass
    return math.sqrt(parts.sum() ** 2 + (parts**2).sum())
