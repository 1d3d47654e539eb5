"""A fit in plain words, for the report and the terminal."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl

from tonewatch.core.budget import spoken_duration
from tonewatch.model.fit import Fit
from tonewatch.report import numbers
from tonewatch.report.provenance import Provenance

FEW_WINDOWS = 10
_MOST_EXPLAINED = 30
# The relevance mass of all of a window's articles, estimated from those that are scored.
VOLUME = pl.when(pl.col("scored_share") > 0).then(pl.col("n") / pl.col("scored_share")).otherwise("n") / (
    1 - pl.col("unmatched_share")
).replace(0, None).fill_null(1)


@dataclass(frozen=True)
class TopicSummary:
    topic: str
    moved: bool
    latest: float
    lower: float
    upper: float
    text: str
    unmatched_share: float | None


def signed(value: float | None, digits: int = 2) -> str:
    """With a true minus sign."""
    return numbers.signed(value, digits).replace("-", "\u2212")


def window_label(window: date | int) -> str:
    return f"{window.day} {window:%b %Y}" if isinstance(window, date) else f"window {window}"


def _when(window: date | int, noun: str) -> str:
    if not isinstance(window, date):
        return f"in {window_label(window)}"
    if noun == "month" and window.day == 1:
        return f"in {window:%B %Y}"
    return f"on {window_label(window)}" if noun == "day" else f"in the {noun} from {window_label(window)}"


def _level(row: dict[str, Any]) -> str:
    return f"{signed(row['mean'])} ({signed(row['lower'])} to {signed(row['upper'])})"


def topic_summaries(fit: Fit) -> list[TopicSummary]:
    noun, summaries = fit.readings.noun, []
    for rows, (topic, factor, moved) in zip(fit.series.partition_by("topic"), fit.movement.rows(), strict=True):
        latest, busiest = rows.row(-1, named=True), rows["window"][rows.select(VOLUME.arg_max()).item()]
        unfinished = "" if latest["complete"] else ", which is unfinished,"
        text = (
            f"{_movement(rows, noun) if moved else _no_movement(factor)} The latest {noun}{unfinished} stands at "
            f"{_level(latest)}. Volume was highest {_when(busiest, noun)}."
        )
        unmatched = latest["unmatched_share"] if fit.series["unmatched_share"].max() else None
        if unmatched is not None:
            text += f" In the latest {noun} no word matched in {unmatched:.0%} of its news, which is left out."
        summaries.append(TopicSummary(topic, moved, latest["mean"], latest["lower"], latest["upper"], text, unmatched))
    return summaries


def _movement(rows: pl.DataFrame, noun: str) -> str:
    """Highs and lows are named only for a topic that moved."""
    low, high = (rows.row(index or 0, named=True) for index in (rows["mean"].arg_min(), rows["mean"].arg_max()))
    text = (
        f"Tone moved. The line is lowest {_when(low['window'], noun)}, at {_level(low)}, and highest "
        f"{_when(high['window'], noun)}, at {_level(high)}."
    )
    overlap = f" Those bands overlap: the evidence is in the series as a whole, not in any one {noun}."
    return text + overlap if low["upper"] > high["lower"] else text


def _no_movement(bayes_factor: float) -> str:
    if bayes_factor >= 2:
        return f"No detectable movement, though weak evidence ({int(bayes_factor)} to 1) points to some."
    return "No detectable movement."


def headline(fit: Fit) -> str:
    moved, count = fit.movement.filter("moved")["topic"].to_list(), len(fit.topics)
    if count == 1:
        return "Tone moved detectably." if moved else "Tone shows no detectable movement."
    if not moved:
        return f"All {count} topics show no detectable movement."
    if len(moved) == count:
        return f"Tone moved detectably in all {count} topics."
    names = f": {', '.join(moved)}" if len(moved) <= 8 else ""
    rest = "other shows" if count - len(moved) == 1 else "others show"
    return f"Tone moved detectably in {len(moved)} of {count} topics{names}. The {rest} no detectable movement."


def change_sentence(move: dict[str, Any], noun: str) -> str:
    """From a row of `Fit.change`."""
    text = (
        f"Tone {_when(move['until'], noun)} differs from that {_when(move['since'], noun)} by "
        f"{_level(move | {'mean': move['change']})}; the probability that it fell is {numbers.chance(move['p_fell'])}."
    )
    return text if move["moved"] else f"{text} The series shows no detectable movement, so read little into that."


def latest_changes(fit: Fit) -> list[dict[str, Any]]:
    """For each topic, its last move in words, its forecast, and the stories and outlets that pulled hardest."""
    noun = fit.readings.noun
    moves = fit.change()
    explained = moves.filter("moved")["topic"].to_list() if len(fit.topics) <= _MOST_EXPLAINED else []
    parts = fit.leading_parts(explained, {"story": 3, "outlet": 2})
    changes = []
    for move, ahead in zip(moves.to_dicts(), fit.forecast().to_dicts(), strict=True):
        text = change_sentence(move, noun)
        if shows_the_end(fit):
            text += f" The forecast for the next {noun} is {_level(ahead)}."
        topic = move["topic"]
        changes.append({"topic": topic, "text": text, "parts": parts[topic].to_dicts() if topic in parts else []})
    return changes


def shows_the_end(fit: Fit) -> bool:
    """A forecast is for the window after the last that was fitted, so it belongs only beside that one."""
    return bool(fit.windows[-1] == fit.whole.windows[-1])


def tracking(fit: Fit, provenance: Provenance) -> pl.DataFrame:
    """How each topic follows the outside series, if there is one."""
    if provenance.outside is None:
        return pl.DataFrame()
    return fit.compare(provenance.outside).with_columns(name=pl.lit(provenance.outside["name"][0]))


def tracking_sentence(row: dict[str, Any]) -> str:
    if None in row.values():
        return f"{row['topic']} shares too few windows with {row['name']} for a correlation."
    return (
        f"{row['topic']} correlates {_level(row | {'mean': row['correlation']})} with {row['name']} over "
        f"{row['windows']} windows, and {signed(row['change_correlation'])} in changes."
    )


def scoring_status(provenance: Provenance) -> str | None:
    """How much is scored, and what the rest would take."""
    if provenance.scored is None or not provenance.articles:
        return None
    if provenance.scored == provenance.articles:
        return f"All {provenance.articles:,} articles (100%) are scored."
    share = min(provenance.scored / provenance.articles, 0.999)
    text = f"{provenance.scored:,} of {provenance.articles:,} articles ({share:.1%}) are scored"
    if not provenance.seconds_left:
        return f"{text}."
    return (
        f"{text}, a random sample of every window. The rest would take about "
        f"{spoken_duration(provenance.seconds_left)} and narrow the bands; `tonewatch run` goes on with it."
    )


def cautions(fit: Fit) -> list[str]:
    notes, readings = list(fit.warnings), fit.readings
    if (with_news := int((readings.n > 0).any(axis=1).sum())) < FEW_WINDOWS:
        notes.append(f"With only {with_news} {readings.noun}s of news, the line and its band lean on the priors.")
    return notes
