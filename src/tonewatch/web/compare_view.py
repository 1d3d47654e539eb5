"""The view of several topics, names and running stories on one chart."""

import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, NamedTuple

import polars as pl
from fastapi import APIRouter, Query

from tonewatch.core.calendar import Calendar
from tonewatch.core.errors import InputError, NotEnoughDataError
from tonewatch.model.fit import Fit
from tonewatch.report import wording
from tonewatch.report.charts import PALETTE
from tonewatch.report.events import numbered_events, with_leading
from tonewatch.web import overlays
from tonewatch.web.access import Access, Pending, StoreAccess
from tonewatch.web.index import Choice, Chosen
from tonewatch.web.news_views import followed, story_title
from tonewatch.web.pages import Day, Page, view

router = APIRouter()
_OF_FITS = "Shading is the 90% band."
_OF_STORIES = "A story's values are plain means and shares, neither smoothed nor adjusted for the mix of outlets."


class _Series(NamedTuple):
    name: str
    rows: pl.DataFrame
    fit: Fit | None = None
    story: int | None = None


@view(router, "/compare", "series", "events")
def compare(
    access: Access,
    choice: Chosen,
    topic: Annotated[Sequence[str], Query(description="Repeat for more.")] = (),
    q: Annotated[Sequence[str], Query(description="A saved query's name, or any phrase; repeat for more.")] = (),
    story: Annotated[Sequence[int], Query(description="A running story, by any of its ids; repeat for more.")] = (),
    since: Day = "",
    until: Day = "",
) -> Page:
    """The tone and attention of several topics, phrases and running stories, with their events."""
    calendar = replace(access.monitor.settings.method.calendar, **choice.settings)
    calendar.period(since, until)
    phrases = filter(None, map(str.strip, q))
    wanted: list[Callable[[], _Series]] = [
        *(partial(_of_index, access, choice, name, "") for name in dict.fromkeys(topic)),
        *(partial(_of_index, access, choice, "", phrase) for phrase in dict.fromkeys(phrases)),
        *(partial(_of_story, access, calendar, number, since, until) for number in dict.fromkeys(story)),
    ]
    if len(wanted) > len(PALETTE):
        raise InputError(f"A chart keeps at most {len(PALETTE)} series apart, not {len(wanted)}.")
    if story and (choice.realtime or choice.group):
        raise InputError("A running story has no real-time series, and none for a group of outlets.")
    found = _named_apart(_available(access, wanted))
    if not found:
        return Page(context={"compared": []})

    rows = pl.concat(series.rows.with_columns(topic=pl.lit(series.name)) for series in found).drop_nulls("value")
    period = calendar.period(since, until)
    rows = rows.filter(
        pl.col("window").is_in([day for day in rows["window"].unique() if calendar.overlaps(day, period)])
    )
    if rows.is_empty():
        raise InputError("None of these series has a value on these days.")
    events = _events(found, rows)
    fits = [series.fit for series in found if series.fit]
    notes = [_OF_FITS, *["Each value is as it seemed at the time."] * choice.realtime, *[_OF_STORIES] * bool(story)]
    chart = overlays.overlay(
        f"Tone and attention by {calendar.step.noun}",
        rows,
        calendar.step,
        None if events is None else events.filter("is_leading"),
        [" ".join(["Source: Tonewatch.", *notes])],
        wording.tone_limits(*fits)[1],
    )
    tables = {"series": rows} if events is None else {"series": rows, "events": events}
    context = {"compared": found, "remarks": notes, "card": chart.spec, "rows": chart.rows, "has_events": bool(fits)}
    return Page(tables, context, {"comparison": chart})


def _available(access: StoreAccess, wanted: list[Callable[[], _Series]]) -> list[_Series]:
    """All are begun at once, and those that are ready are shown."""
    found = []
    for make in wanted:
        try:
            with suppress(Pending):
                found.append(make())
        except NotEnoughDataError as reason:
            access.notes.append(str(reason))
    return found


def _named_apart(found: list[_Series]) -> list[_Series]:
    """A phrase may be spelt like a topic, and a legend must tell them apart."""
    names = [series.name for series in found]
    return [
        series._replace(name=f"{series.name} ({position + 1})") if series.name in names[:position] else series
        for position, series in enumerate(found)
    ]


def _of_index(access: StoreAccess, choice: Choice, topic: str, phrase: str) -> _Series:
    index = choice.index(access, phrase)
    name = index.check_topic(topic)
    return _Series(name, overlays.of_fit(index.fit).filter(topic=name), index.fit)


def _of_story(access: StoreAccess, calendar: Calendar, story: int, since: str, until: str) -> _Series:
    running, days = followed(access, story, since, until, calendar.window)
    name = textwrap.shorten(story_title(days) or f"story {story}", 60, placeholder="\u2026")
    return _Series(name, overlays.of_story(running.series(calendar), name), story=story)


def _events(found: list[_Series], rows: pl.DataFrame) -> pl.DataFrame | None:
    tables = [
        numbered_events([(series.name, series.fit)]).filter(topic=series.rows["topic"][0]).with_columns(topic="subject")
        for series in found
        if series.fit
    ]
    if not tables:
        return None
    events = pl.concat(tables, how="vertical_relaxed").filter(pl.col("peak").is_in(rows["window"].implode()))
    return with_leading(events.sort("since", maintain_order=True).with_columns(number=pl.int_range(1, pl.len() + 1)))
