"""A fit in plain words, for the report and the terminal."""

import math
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tonewatch.core.budget import spoken_duration
from tonewatch.model.analysis.measures import Measure
from tonewatch.model.fit import ATTENTION_COLUMNS, Fit
from tonewatch.report import numbers
from tonewatch.report.provenance import Provenance

FEW_WINDOWS = 10
_MOST_EXPLAINED = 30
_MOST_NAMED = 8
_LIKELY = 0.9


@dataclass(frozen=True)
class TopicSummary:
    topic: str
    moved: bool
    attention_moved: bool
    latest: float
    lower: float
    upper: float
    has_latest_news: bool
    text: str
    unmatched_share: float | None


class LatestChange(NamedTuple):
    topic: str
    text: str
    is_likely: bool
    splits: list["Split"]


class Split(NamedTuple):
    """The largest parts of a move, and what all else adds to them."""

    by: str
    parts: list[dict[str, Any]]
    remainder: float


def is_query(fit: Fit) -> bool:
    return "all_articles" in fit.readings.windows


def tone_limits(*fits: Fit) -> tuple[float, float]:
    """The ends of the scale, unless the scores were declared unbounded and go beyond them."""
    is_bounded = all(np.abs(fit.readings.y).max() <= 1 + 1e-9 for fit in fits)
    return (-1.0, 1.0) if is_bounded else (-math.inf, math.inf)


def shown_series(fit: Fit) -> pl.DataFrame:
    """The series with its `volume`, and with the model's normal bands cut off at the ends of the scale."""
    levels = pl.col("^(realtime_)?(mean|lower|upper)$")
    windows = fit.readings.windows
    if is_query(fit):  # a query's matches are counted whether or not they are scored
        volume = pl.col("window").replace_strict(windows["window"], windows["articles"]).cast(pl.Float64)
    elif fit.readings.is_estimated.any():
        return _with_both_readers(fit).with_columns(levels.clip(*tone_limits(fit)))
    else:
        scored_share = pl.col("scored_share").replace(0, None).fill_null(1)
        matched_share = (1 - pl.col("unmatched_share")).replace(0, None).fill_null(1)
        volume = pl.col("n") / scored_share / matched_share
    return fit.series.with_columns(levels.clip(*tone_limits(fit)), volume=volume)


def _with_both_readers(fit: Fit) -> pl.DataFrame:
    """The full model's sample is small and aimed, so its own mean and mass would misstate the news."""
    assert fit.readings.basis
    mass = fit.readings.basis.sums.scores.group_by("window", "topic").agg(pl.col("relevance").sum())
    rows = fit.series.join(mass, on=["window", "topic"], how="left", maintain_order="left")
    volume = pl.col("relevance").fill_null(0) / pl.col("read_share").replace(0, None).fill_null(1)
    return rows.with_columns(y="y_adjusted", volume=volume).drop("relevance")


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


def _with_band(value: float, row: dict[str, Any]) -> str:
    return f"{signed(value)} ({signed(row['lower'])} to {signed(row['upper'])})"


def _level(row: dict[str, Any]) -> str:
    return _with_band(row["mean"], row)


def topic_summaries(fit: Fit) -> list[TopicSummary]:
    noun = fit.readings.noun
    series = shown_series(fit)
    uses_word_list = bool(series["unmatched_share"].max())
    summaries = []
    for position, rows in enumerate(series.partition_by("topic")):
        movement = fit.movement.row(position, named=True)
        attention_moved = fit.attention_movement["moved"][position]
        has_surge = len(fit.episodes.filter(topic=movement["topic"], kind="attention")) > 0
        latest = rows.row(-1, named=True)
        sentences = [
            _movement(rows, noun) if movement["moved"] else _no_movement(movement["bayes_factor"]),
            _latest_level(latest, noun),
            _amount(rows, noun, attention_moved=attention_moved, has_surge=has_surge),
        ]
        unmatched = latest["unmatched_share"] if uses_word_list else None
        if unmatched:
            share = numbers.percent(unmatched)
            sentences.append(f"In {share} of the latest {noun}'s news no word matched, so that part is left out.")
        summary = TopicSummary(
            topic=movement["topic"],
            moved=movement["moved"],
            attention_moved=attention_moved,
            latest=latest["mean"],
            lower=latest["lower"],
            upper=latest["upper"],
            has_latest_news=latest["y"] is not None,
            text=" ".join(sentences),
            unmatched_share=unmatched,
        )
        summaries.append(summary)
    return summaries


def _latest_level(latest: dict[str, Any], noun: str) -> str:
    unfinished = "" if latest["complete"] else ", which is unfinished,"
    if latest["y"] is not None:
        return f"The latest {noun}{unfinished} stands at {_level(latest)}."
    return f"The latest {noun}{unfinished} has no scored news, so its {_level(latest)} rests on earlier {noun}s."


def _amount(rows: pl.DataFrame, noun: str, *, attention_moved: bool, has_surge: bool) -> str:
    if rows["attention"].is_null().all():
        busiest = rows.row(rows["volume"].arg_max() or 0, named=True)
        return f"Volume was highest {_when(busiest['window'], noun)}."
    if not (attention_moved or has_surge):
        mean = numbers.share(rows.select(pl.mean("attention")).item())
        return f"Attention averaged {mean} of the news, with no detectable movement."
    # By the band's lower end, so that a window of a few articles is no peak.
    peak = rows.row(rows["attention_lower"].arg_max() or 0, named=True)
    share, lower, upper = (numbers.share(peak[name]) for name in ATTENTION_COLUMNS)
    opening = "Attention moved, and peaked" if attention_moved else "Attention stood out, and peaked"
    return f"{opening} {_when(peak['window'], noun)} at {share} of the news ({lower} to {upper})."


def _movement(rows: pl.DataFrame, noun: str) -> str:
    """Highs and lows are named only for a topic that moved."""
    low = rows.row(rows["mean"].arg_min() or 0, named=True)
    high = rows.row(rows["mean"].arg_max() or 0, named=True)
    text = (
        f"Tone moved. The line is lowest {_when(low['window'], noun)}, at {_level(low)}, and highest "
        f"{_when(high['window'], noun)}, at {_level(high)}."
    )
    overlap = f" Those bands overlap: the evidence is in the series as a whole, not in any one {noun}."
    return text + overlap if low["upper"] > high["lower"] else text


def _no_movement(bayes_factor: float) -> str:
    if bayes_factor >= 2:
        return f"No detectable movement in tone, though weak evidence ({int(bayes_factor)} to 1) points to some."
    return "No detectable movement in tone."


def headline(fit: Fit) -> str:
    """Of the series as a whole, not of their latest windows."""
    if len(fit.windows) == 1:
        return f"One {fit.readings.noun} alone cannot show movement."
    count = len(fit.topics)
    tone = _tone_headline(fit.movement.filter("moved")["topic"].to_list(), count)
    attention_moved = fit.attention_movement["moved"].sum()
    if not attention_moved:
        return tone
    return f"{tone} Attention moved." if count == 1 else f"{tone} Attention moved in {attention_moved} of {count}."


def _tone_headline(moved: list[str], count: int) -> str:
    if count == 1:
        return "Tone moved detectably." if moved else "Tone shows no detectable movement."
    if not moved:
        return f"All {count} topics show no detectable movement."
    if len(moved) == count:
        return f"Tone moved detectably in all {count} topics."
    names = f": {', '.join(moved)}" if len(moved) <= _MOST_NAMED else ""
    rest = "other shows" if count - len(moved) == 1 else "others show"
    return f"Tone moved detectably in {len(moved)} of {count} topics{names}. The {rest} no detectable movement."


def change_sentence(move: dict[str, Any], noun: str) -> str:
    """From a row of `Fit.change`."""
    text = (
        f"Tone changed by {_with_band(move['change'], move)} {_when(move['until'], noun)}, against its level "
        f"{_when(move['since'], noun)}. The probability that it fell is {numbers.chance(move['p_fell'])}."
    )
    return text if move["moved"] else f"{text} The series shows no detectable movement, so read little into that."


def latest_changes(fit: Fit) -> list[LatestChange]:
    """For each topic, its last move in words, its forecast, and the stories and outlets that pulled hardest."""
    noun = fit.readings.noun
    moves = fit.change()
    explained = moves.filter("moved")["topic"].to_list() if len(fit.topics) <= _MOST_EXPLAINED else []
    contributions = fit.largest_contributions(explained, {"story": 3, "outlet": 2})
    changes = []
    for move, ahead in zip(moves.to_dicts(), fit.forecast().to_dicts(), strict=True):
        text = change_sentence(move, noun)
        if shows_the_end(fit):
            text += f" The forecast for the next {noun} is {_level(ahead)}."
        topic = move["topic"]
        splits = []
        if topic in contributions:
            for (by,), parts in contributions[topic].partition_by("part", as_dict=True).items():
                splits.append(Split(str(by), parts.to_dicts(), move["change"] - parts["contribution"].sum()))
        is_likely = max(move["p_fell"], 1 - move["p_fell"]) >= _LIKELY
        changes.append(LatestChange(topic, text, is_likely, splits))
    return changes


def shows_the_end(fit: Fit) -> bool:
    """A forecast is for the window after the last that was fitted, so it belongs only beside that one."""
    return bool(fit.windows[-1] == fit.whole.windows[-1])


def compared_measures(fit: Fit) -> list[Measure]:
    return ["tone", "attention"] if fit.has_attention else ["tone"]


def comparison_sentences(fit: Fit, provenance: Provenance) -> list[str]:
    """How each topic follows the outside series, if there is one."""
    outside = provenance.outside
    if outside is None:
        return []
    name = outside["name"][0]
    sentences = []
    for measure in compared_measures(fit):
        leads = fit.leads_and_lags(outside, measure).filter("distinct")
        strongest = leads.sort(pl.col("correlation").abs(), descending=True)
        for row in fit.compare(outside, measure).to_dicts():
            subject = row["topic"] if measure == "tone" else f"Attention to {row['topic']}"
            sentence = _tracking_sentence(subject, name, row)
            own = strongest.filter(topic=row["topic"])
            if len(own) and own["lead"][0]:
                sentence += f" {_lead_sentence(own.row(0, named=True), fit.readings.noun)}"
            sentences.append(sentence)
    return sentences


def _tracking_sentence(subject: str, name: str, row: dict[str, Any]) -> str:
    if None in row.values():
        return f"{subject} shares too few windows with {name} for a correlation."
    return (
        f"{subject} correlates {_with_band(row['correlation'], row)} with {name} over "
        f"{row['windows']} windows, and {signed(row['change_correlation'])} in changes."
    )


def _lead_sentence(row: dict[str, Any], noun: str) -> str:
    count = abs(row["lead"])
    length = f"1 {noun}" if count == 1 else f"{count} {noun}s"
    return f"Its changes {'lead' if row['lead'] > 0 else 'lag'} by {length}, at {signed(row['correlation'])}."


def scoring_status(provenance: Provenance) -> str | None:
    """How much is scored, and what the rest would take."""
    if provenance.scored is None or not provenance.articles:
        return None
    if provenance.readers:
        return f"{provenance.readers} More time narrows them; `tonewatch run` goes on with it."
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
    """The gravest first."""
    notes = sorted(fit.warnings, key=lambda note: "did not converge" not in note)
    readings = fit.readings
    if (with_news := int(readings.has_news.any(axis=1).sum())) < FEW_WINDOWS:
        notes.append(
            f"With only {with_news} {readings.noun}s of scored news, the line and its band lean on the priors."
        )
    return notes
