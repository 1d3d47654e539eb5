"""Events in plain words, numbered as the charts label them."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Any

import polars as pl

from tonewatch.model.analysis.episodes import FEWEST_WINDOWS
from tonewatch.model.fit import Fit
from tonewatch.report.wording import is_query, signed, window_label
from tonewatch.tables.inputs import ALL

# A page opens with this many, and folds the rest away.
LEADING_EVENTS = 12
# A great affair has many stories. Headlines of the same weeks that share so many long words tell of one.
_SHARED_WORDS = 2


def numbered_events(fits: Iterable[tuple[str, Fit]]) -> pl.DataFrame:
    """The events of these fits in one order, with `subject, number, is_leading, when, text`.

    Each fit comes with its `subject`, which stands in place of its topic's name unless it is empty.
    """
    tables = (fit.events.with_columns(subject=pl.lit(subject)) for subject, fit in fits)
    events = pl.concat(tables, how="vertical_relaxed").sort("since", maintain_order=True)
    rows = events.to_dicts()
    events = events.with_columns(
        number=pl.int_range(1, pl.len() + 1),
        when=pl.Series([span_label(event["since"], event["until"]) for event in rows], dtype=pl.String),
        text=pl.Series([event_sentence(event) for event in rows], dtype=pl.String),
    )
    # The leading ones come first, so that the list that a page opens with has no gaps.
    is_leading = pl.col("is_leading")
    number = pl.when(is_leading).then(is_leading.cum_sum()).otherwise(is_leading.sum() + (~is_leading).cum_sum())
    return with_leading(events).with_columns(number=number.cast(pl.Int64))


def with_leading(events: pl.DataFrame) -> pl.DataFrame:
    """The strongest lead, but one affair takes one place, under a topic if any of them shows it."""
    strongest_first = events.sort("z", descending=True, maintain_order=True).to_dicts()
    specific = [event for event in strongest_first if event["topic"] != ALL]
    leading: list[dict[str, Any]] = []
    for event in strongest_first:
        rivals = leading + specific if event["topic"] == ALL else leading
        if len(leading) < LEADING_EVENTS and not any(_is_one_affair(event, other) for other in rivals):
            leading.append(event)
    return events.with_columns(is_leading=pl.col("number").is_in([event["number"] for event in leading]))


def _is_one_affair(event: dict[str, Any], other: dict[str, Any]) -> bool:
    overlap = event["since"] <= other["until"] and other["since"] <= event["until"]
    same_series = (event["subject"], event["topic"]) == (other["subject"], other["topic"])
    same_story = event["story"] is not None and event["story"] == other["story"]
    same_words = len(_long_words(event["title"]) & _long_words(other["title"])) >= _SHARED_WORDS
    return bool(overlap and (same_series or same_story or same_words))


def _long_words(title: str | None) -> set[str]:
    return set(re.findall(r"\w{5,}", (title or "").casefold()))


def span_label(since: date | int, until: date | int) -> str:
    if since == until:
        return window_label(since)
    if isinstance(since, date) and isinstance(until, date) and since.year == until.year:
        start = f"{since.day}" if since.month == until.month else f"{since.day} {since:%b}"
        return f"{start} to {window_label(until)}"
    return f"{window_label(since)} to {window_label(until)}"


def event_sentence(event: dict[str, Any]) -> str:
    name = event["subject"].removeprefix("query ") or event["topic"]
    if name in (ALL, "overall"):
        name = "all headlines"
    usual = event["usual"]
    level = usual + event["size"]
    if event["kind"] == "attention":
        digits = 1 if level >= 0.01 else 2
        size, lower, upper = (f"{100 * event[column]:z.{digits}f}" for column in ("size", "lower", "upper"))
        return (
            f"Attention to {name} was high: {level:.{digits}%} of the news against a usual {usual:.{digits}%}, "
            f"or {size} points more ({lower} to {upper})."
        )
    direction = "low" if event["size"] < 0 else "high"
    return (
        f"The tone of {name} was {direction}: {signed(level)} against a usual {signed(usual)}, "
        f"a gap of {signed(event['size'])} ({signed(event['lower'])} to {signed(event['upper'])})."
    )


def no_events(fit: Fit) -> str:
    noun = fit.readings.noun
    if fit.readings.has_news.any(axis=1).sum() < FEWEST_WINDOWS:
        return f"Events need {FEWEST_WINDOWS} {noun}s of news, to know what is usual."
    if is_query(fit):
        return f"Among the {noun}s since the first match, none stands out."
    return f"No {noun} stands out from those before it."
