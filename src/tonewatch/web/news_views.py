"""The views of the news itself: stories, outlets, sources and alerts."""

from datetime import timedelta
from typing import Any

import polars as pl
from fastapi import APIRouter

from tonewatch.monitor import Monitor
from tonewatch.stories.framing import EXPLORATORY
from tonewatch.web.access import Access
from tonewatch.web.pages import Day, Name, Page, view

router = APIRouter()


@view(router, "/stories", "stories", "strands")
def stories(access: Access, day: Day = "") -> Page:
    """A day's running stories and their strands, by independent newsrooms; by default those of the newest 24 hours."""

    def front_page(monitor: Monitor, **limit: Any) -> Page:
        rows = monitor.stories(day or None, day or None, **limit)
        strands = monitor.stories(day or None, day or None, strands=True, budget=0)
        calendar = monitor.settings.method.calendar
        moment = pl.lit(calendar.start_of(day)) if day else pl.col("last").max()
        shown = rows.select(calendar.local_day(moment)).item()
        return Page("stories.html", {"stories": rows, "strands": strands}, {"day": shown, "one_day": timedelta(1)})

    return access.work(("stories", day), front_page)


@view(router, "/story/{story}", "headlines")
def story(access: Access, story: int) -> Page:
    """Each outlet's headline of one story, with its tone and link."""
    rows = access.work(("story", story), lambda monitor, **limit: monitor.story(story, **limit))
    return Page("story.html", {"headlines": rows}, {"newsrooms": rows.filter("independent")["outlet"].n_unique()})


@view(router, "/follow/{story}", "days")
def follow(access: Access, story: int, since: Day = "", until: Day = "") -> Page:
    """The running story that a story belongs to, day by day."""
    period = since or None, until or None
    days = access.work(("follow", story, *period), lambda monitor, **limit: monitor.follow(story, *period, **limit))
    return Page("follow.html", {"days": days}, {})


@view(router, "/outlets", "outlets")
def outlets(access: Access, topic: Name = "", since: Day = "", until: Day = "") -> Page:
    """Each outlet's wording against its peers on the same stories. One without enough evidence has no number."""
    topics = access.read("topics", Monitor.topics)
    filters = topic or None, since or None, until or None
    table = access.work(("outlets", *filters), lambda monitor, **limit: monitor.outlets(*filters, **limit))
    if table["exploratory"].any():
        access.notes.append(EXPLORATORY)
    ranked = table.filter("ranked")
    context = {
        "topics": topics,
        "groups": ranked.partition_by("group"),
        "waiting": table.filter(~pl.col("ranked")),
        "reach": ranked.select(pl.max_horizontal(pl.col("lower", "upper").abs().max(), 0.1)).item(),
    }
    return Page("outlets.html", {"outlets": table}, context)


@view(router, "/sources", "sources")
def sources(access: Access) -> Page:
    """Each source's health."""
    return Page("sources.html", {"sources": access.read("sources", lambda monitor: monitor.sources.health())}, {})


@view(router, "/alerts", "alerts")
def alerts(access: Access) -> Page:
    """The alerts that `watch` and `tonewatch alerts` have raised, the newest first."""
    return Page("alerts.html", {"alerts": access.read("alerts", lambda monitor: monitor.alerts(look=False))}, {})
