"""How far the shortcuts agree with the full model, on the user's own randomly checked articles."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl
from sqlalchemy import Connection

from tonewatch.pipeline.score.scorers import Scorers
from tonewatch.scoring.questions import Shortcut
from tonewatch.store import shortcuts
from tonewatch.tables.inputs import ALL

# A shortcut is judged on its newest checks, so that a change in the news shows.
RECENT = 1_000
MOST_ROUNDING_ERROR = 0.05
_LEAST_MASS = 20
_TABLE = {
    "shortcut": pl.String,
    "topic": pl.String,
    "on": pl.Boolean,
    "checks": pl.Int64,
    "rms_error": pl.Float64,
    "error_in_band": pl.Float64,
}


class Verdict(NamedTuple):
    checks: int
    agreement: float | None
    fails: bool


def rounding(tone_checks: pl.DataFrame, topic_checks: list[pl.DataFrame]) -> Verdict:
    """The larger RMS difference, of tone or of relevance, between 8 bits and the full model."""
    tone, *topics = (
        rows.filter("counts", shortcut=Shortcut.INT8).head(RECENT) for rows in (tone_checks, *topic_checks)
    )
    count = max(map(len, [tone, *topics]))
    if not count:
        return Verdict(0, None, False)
    kinds = [tone, pl.concat(topics)] if topics else [tone]
    rms_gap = (pl.col("quick") - pl.col("exact")).fill_nan(1).pow(2).mean().sqrt()
    worst = max(rows.select(rms_gap).item() for rows in kinds if len(rows))
    # One article can be far off by chance, but not several.
    return Verdict(count, worst, worst > MOST_ROUNDING_ERROR * max(1, math.sqrt(50 / count)))


def shortcut_table(connection: Connection, scorers: Scorers) -> pl.DataFrame:
    """For `audit`."""
    calibrations = shortcuts.calibrations(connection)
    if scorers.tone not in calibrations:
        return pl.DataFrame(schema=_TABLE)
    tone_checks, *topic_checks = (shortcuts.checked(connection, question) for question in scorers.questions)
    verdict = rounding(tone_checks, topic_checks)
    row = {
        "shortcut": "8-bit",
        "topic": ALL,
        "on": calibrations[scorers.tone] is not None,
        "checks": verdict.checks,
        "rms_error": verdict.agreement,
        "error_in_band": max(shared_errors(connection, scorers).values()),
    }
    return pl.DataFrame([row], _TABLE)


def shared_errors(connection: Connection, scorers: Scorers) -> dict[str, float]:
    """For each topic, the size of the bias that the shortcuts may put in every window alike.

    It is the gap between the two means over the checked articles, together with that gap's standard error.
    """
    tone = shortcuts.checked(connection, scorers.tone).select("id", "exact", "quick")
    relevance = pl.col("exact", "quick")
    weight = (relevance * (relevance >= scorers.standard.threshold)).name.suffix("_weight")
    by_topic = {
        topic: tone.join(shortcuts.checked(connection, question).select("id", weight), on="id", maintain_order="left")
        for topic, question in scorers.topics.items()
    }
    return biases(tone.with_columns(exact_weight=1.0, quick_weight=1.0), by_topic)


def biases(overall: pl.DataFrame, by_topic: Mapping[str, pl.DataFrame]) -> dict[str, float]:
    """From checks with `exact, quick, exact_weight, quick_weight`.

    Among a handful of relevant articles, one that crosses the threshold would pass for a large bias. So a topic with
    few is judged by all the checks together.
    """
    pooled = pl.concat(by_topic.values() or [overall])
    errors = {ALL: _bias(overall)}
    for topic, rows in by_topic.items():
        judged = next((part for part in (rows, pooled) if part["exact_weight"].sum() >= _LEAST_MASS), overall)
        errors[topic] = max(_bias(judged), errors[ALL])
    return errors


def _bias(rows: pl.DataFrame) -> float:
    """Rounded up, so that each further check does not outdate every real-time value."""
    exact, quick, exact_weight, quick_weight = rows["exact", "quick", "exact_weight", "quick_weight"].to_numpy().T
    mass = exact_weight.sum()
    if not mass:
        return 0.0
    level = exact_weight @ exact / mass
    gaps = (quick_weight * (quick - level) - exact_weight * (exact - level)) / mass
    return math.ceil(1_000 * math.sqrt(gaps.sum() ** 2 + (gaps**2).sum())) / 1_000
