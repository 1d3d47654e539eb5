"""The view of one window's move, split by story and by outlet."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import polars as pl
from fastapi import APIRouter

from tonewatch.core.errors import InputError, NotEnoughDataError
from tonewatch.model.fit import Fit
from tonewatch.monitor import Monitor
from tonewatch.report.wording import change_sentence, signed
from tonewatch.web.access import Access, Pending
from tonewatch.web.index import Chosen
from tonewatch.web.pages import Day, Name, Page, view
from tonewatch.web.rendering import window_title
from tonewatch.web.tone_views import Phrase

router = APIRouter()


@dataclass(frozen=True, eq=False)
class _Move:
    fit: Fit
    change: pl.DataFrame  # of one row
    outlets: pl.DataFrame


@view(router, "/window", "stories", "outlets", "change")
def window(access: Access, choice: Chosen, topic: Name = "", day: Day = "", q: Phrase = "") -> Page:
    """A topic's move into the window that holds a day, split by story and by outlet. Each split sums to the move."""
    q = q.strip()
    index = replace(choice, mode="smoothed").index(access, q)  # a real-time move needs only its own two refits
    windows = index.windows
    noun = index.fit.readings.noun
    topic = index.check_topic(topic)
    position = index.fit.readings.position(day) if day else len(windows) - 1
    since, until = windows.slice(max(0, position - 1), 2)  # the first window has only a move out of it

    def find_move(monitor: Monitor) -> _Move:
        if choice.realtime:
            fit, change = _real_time_move(monitor, choice.view(q), topic, since, until)
        else:
            fit, change = index.fit, index.change(since, until).filter(topic=topic)
        return _Move(fit, change, _summing_to(change, monitor.explain(fit, topic, "outlet", since, until)))

    def by_story(monitor: Monitor, **limit: Any) -> pl.DataFrame:
        return _summing_to(found.change, monitor.explain(found.fit, topic, "story", since, until, **limit))

    key = choice, q, topic, until
    found = access.read(("move", *key), find_move, index.made, **choice.settings)
    tables = {"outlets": found.outlets, "change": found.change}
    with suppress(Pending):  # the rest need not wait for the clustering
        tables["stories"] = access.work(("move by story", *key), by_story, found, **choice.settings)
    move = tables["change"].row(0, named=True)
    context = {
        "index": index,
        "topic": topic,
        "noun": noun,
        "realtime": choice.realtime,
        "day": windows[position],
        "earlier": windows[position - 1] if position else None,
        "later": windows[position + 1] if position + 1 < len(windows) else None,
        "sentence": _real_time_sentence(move, noun) if choice.realtime else change_sentence(move, noun),
    }
    return Page(tables, context)


def _real_time_move(
    monitor: Monitor, chosen: dict[str, Any], topic: str, since: date, until: date
) -> tuple[Fit, pl.DataFrame]:
    """The fit as it was at the later window's end, and the step of the real-time line."""
    step = monitor.settings.method.calendar.step
    try:
        fits = [monitor.fit(as_of=step.after(window), budget=0, **chosen) for window in (since, until)]
    except NotEnoughDataError:
        fits = []
    levels = [
        fit.series.filter(topic=topic, window=window)["mean"] for fit, window in zip(fits, (since, until), strict=False)
    ]
    if not levels or not all(map(len, levels)):
        raise InputError("The real-time line has no move here, for want of news by then. The smoothed line has one.")
    before, after = (level.item() for level in levels)
    change = {"topic": topic, "since": since, "until": until, "before": before, "after": after}
    return fits[1], pl.DataFrame([change | {"change": after - before}])


def _summing_to(change: pl.DataFrame, parts: pl.DataFrame) -> pl.DataFrame:
    """The last row is whatever the parts leave unexplained."""
    rest = change["change"][0] - float(parts["contribution"][:-1].sum())
    return parts.with_columns(parts["contribution"].clone().scatter(len(parts) - 1, rest))


def _real_time_sentence(move: dict[str, Any], noun: str) -> str:
    return (
        f"In real time, tone went from {signed(move['before'], 3)} at the end of "
        f"{window_title(move['since'], noun)} to {signed(move['after'], 3)} one {noun} later: "
        f"a move of {signed(move['change'], 3)}."
    )
