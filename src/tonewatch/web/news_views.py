"""The views of the news itself: stories, outlets and alerts."""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Query

from tonewatch.core.errors import NotEnoughDataError
from tonewatch.monitor import Monitor
from tonewatch.pipeline.stories.following import RunningStory
from tonewatch.pipeline.stories.listing import HEADLINE_COLUMNS
from tonewatch.report.events import with_leading
from tonewatch.stories.framing import EXPLORATORY
from tonewatch.stories.newsrooms import typical_headlines
from tonewatch.web import overlays, public
from tonewatch.web.access import Access, Pending, StoreAccess
from tonewatch.web.index import Choice
from tonewatch.web.outlet_chart import outlet_chart
from tonewatch.web.pages import Day, Name, Page, view

router = APIRouter()
Title = Annotated[str, Query(description="Which of its headlines stands at the top of the page.")]
_RIVALS = 10
_STORY_KEY = (
    "Tone is the mean of a day's independent headlines, with a 90% interval, on days that have at least three. "
    "Attention is the story's share of that day's articles."
)


@view(router, "/stories", "stories", "strands")
def stories(access: Access, day: Day = "") -> Page:
    """A day's running stories and their strands, by independent newsrooms; by default those of the newest 24 hours."""
    return replace(access.work(("stories", day), partial(front_page, day=day)))


def front_page(monitor: Monitor, day: str, **limit: Any) -> Page:
    rows = monitor.stories(day or None, day or None, **limit)
    strands = monitor.stories(day or None, day or None, strands=True, budget=0)
    calendar = monitor.settings.method.calendar
    newest = monitor.newest()
    moment = pl.lit(calendar.start_of(day)) if day else pl.col("published").max()
    shown = newest.select(calendar.local_day(moment)).item()
    context = {"day": shown, "one_day": timedelta(1), "newest": newest.clear() if day else newest}
    return Page({"stories": rows, "strands": strands}, context)


@view(router, "/story/{story}", "headlines")
def story(access: Access, story: int, title: Title = "") -> Page:
    """Each outlet's headline of one story, with its tone and link."""
    rows = access.work(("story", story), lambda monitor, **limit: monitor.story(story, **limit))
    if title not in rows["title"]:  # an address cannot put words of its own on the page
        title = typical_headlines(rows.with_row_index("id"))["title"][0]
    calendar = access.monitor.settings.method.calendar
    context = {
        "title": title,
        "newsrooms": rows.filter("independent")["outlet"].n_unique(),
        "days": rows.select(calendar.local_day(pl.col("published")).unique().sort()).to_series().to_list(),
    }
    return Page({"headlines": rows}, context)


def followed(access: StoreAccess, story: int, since: str, until: str, window: str) -> tuple[RunningStory, pl.DataFrame]:
    """A running story in whole windows, and its days."""

    def follow(monitor: Monitor, **limit: Any) -> tuple[RunningStory, pl.DataFrame]:
        running = monitor.running_story(story, since or None, until or None, **limit)
        return running, running.days()

    return access.work(("follow", story, since, until), follow, window=window)


def story_title(days: pl.DataFrame) -> str | None:
    """The leading headline of its biggest day."""
    title: str | None = days["title"][days["newsrooms"].arg_max() or 0] if len(days) else None
    return title


@view(router, "/follow/{story}", "days", "series", "events", "headlines")
def follow(access: Access, story: int, since: Day = "", until: Day = "", title: Title = "") -> Page:
    """The running story that a story belongs to: its days, tone, attention and headlines, and the events it led."""
    running, days = followed(access, story, since, until, "day")
    headlines = running.headlines.sort("published", "id", descending=True).select("id", *HEADLINE_COLUMNS)
    heading = title if title in headlines["title"] else story_title(days)
    page = Page({"days": days, "headlines": headlines}, {"story": story, "title": heading, "rivals": []})
    if days.is_empty():
        return page
    calendar = replace(access.monitor.settings.method.calendar, window="day")
    series = page.tables["series"] = running.series(calendar)
    notes = [f"Source: Tonewatch. {_STORY_KEY}"]
    chart = overlays.overlay(heading or "", overlays.of_story(series, "story"), calendar.step, None, notes)
    page.charts["story"] = chart._replace(numbers=series)
    page.context |= {"card": chart.spec, "rows": chart.rows, "key": _STORY_KEY}
    with suppress(Pending):
        rivals = stories(access, str(days["day"][days["newsrooms"].arg_max() or 0])).tables["stories"]
        rivals = rivals.remove(pl.col("story").is_in(headlines["story"].implode())).head(_RIVALS)
        page.context["rivals"] = rivals.select("story", pl.col("title").str.head(90))
    with suppress(Pending, NotEnoughDataError):
        events = Choice().index(access).events
        page.tables["events"] = with_leading(events.filter(pl.col("story").is_in(headlines["story"].implode())))
    return page


@view(router, "/outlets", "outlets")
def outlets(access: Access, topic: Name = "", since: Day = "", until: Day = "") -> Page:
    """Each outlet's wording against its peers on the same stories. One without enough evidence has no number."""
    filters = topic or None, since or None, until or None
    table = access.work(("outlets", *filters), lambda monitor, **limit: monitor.outlets(*filters, **limit))
    if table["exploratory"].any():
        access.notes.append(EXPLORATORY)
    ranked = table.filter("ranked")
    widest = pl.max_horizontal(pl.col("lower", "upper").abs().max(), 0.1)
    reach = ranked.select((widest * 20).ceil() / 20).item()  # a round number, for the scale's ends
    groups = {f"ranked {number}": rows for number, rows in enumerate(ranked.partition_by("group"), 1)}
    chosen = {"Topic": topic, "From": since, "To": until}
    scope = [" ".join(f"{label}: {value}." for label, value in chosen.items() if value), *access.notes]
    context = {"groups": groups, "waiting": table.filter(~pl.col("ranked")), "reach": reach}
    return Page({"outlets": table}, context, {name: outlet_chart(rows, reach, scope) for name, rows in groups.items()})


def listed_alerts(access: StoreAccess) -> pl.DataFrame:
    rows = access.monitor.alerts(look=False)
    return public.alerts(rows) if access.store.is_public else rows


@view(router, "/alerts", "alerts", "watchlist")
def alerts(access: Access) -> Page:
    """The alerts so far, the newest first, and what is watched from when."""
    page = Page({"alerts": listed_alerts(access)})
    with suppress(Pending):
        watched = access.read("watchlist", Monitor.watchlist)
        page.tables["watchlist"] = public.watchlist(watched) if access.store.is_public else watched
    return page
