"""The views of an index: the overview, one topic, and any phrase's series."""

from contextlib import suppress
from functools import partial
from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Query

from tonewatch.core.errors import NotEnoughDataError
from tonewatch.monitor import Monitor
from tonewatch.report import wording
from tonewatch.report.events import numbered_events
from tonewatch.web.access import Access, Pending, StoreAccess
from tonewatch.web.index import Choice, Chosen
from tonewatch.web.news_views import front_page, listed_alerts, stories
from tonewatch.web.pages import Day, Name, Page, view

router = APIRouter()
Phrase = Annotated[str, Query(description="A saved query's name, or any words in order.", max_length=200)]
_LATEST = 5


@view(router, "/", "series", "events", "changes", "marks", "alerts", "stories", "names", "headlines")
def overview(access: Access, choice: Chosen, since: Day = "", until: Day = "") -> Page:
    """What happened, every topic's series and changes, the top stories, the tracked names and the latest alerts.

    Before there is a series, the newest headlines.
    """
    try:
        page = choice.shown(access, since, until)
    except NotEnoughDataError as reason:
        page = _first_days(access, reason)
    else:
        with suppress(Pending):
            page.tables["names"] = _tracked_names(access, choice)
        if not choice.group:  # stories are those of all outlets
            with suppress(Pending):  # of what is clustered already, so that the overview never loads a model
                _add_top_stories(page, access.read(("top stories", until), partial(front_page, day=until, budget=0)))
    page.tables["alerts"] = listed_alerts(access).head(_LATEST)
    return page


def _first_days(access: StoreAccess, reason: NotEnoughDataError) -> Page:
    page = Page(state="too early")
    page.tables["headlines"] = access.read("newest", Monitor.newest)
    if len(page.tables["headlines"]):  # else the page says how to begin
        access.notes.append(str(reason))
        with suppress(Pending):
            _add_top_stories(page, stories(access))
    return page


def _add_top_stories(page: Page, front: Page) -> None:
    page.tables["stories"] = front.tables["stories"].head(_LATEST)
    page.context["day"] = front.context["day"]


def _tracked_names(access: StoreAccess, choice: Choice) -> pl.DataFrame:
    """From what has been scored already. A name's own page scores more."""

    def summary(monitor: Monitor, name: str) -> dict[str, Any]:
        try:
            fit = monitor.fit(budget=0, **choice.view(name))
        except NotEnoughDataError as reason:
            return {"name": name, "text": str(reason), "when": None, "event": None}
        events = numbered_events([("", fit)]).tail(1)
        event = events.select("when", event=pl.coalesce("title", "text")).to_dicts() or [{"when": None, "event": None}]
        return {"name": name, "text": wording.topic_summaries(fit)[0].text, **event[0]}

    def summaries(monitor: Monitor) -> pl.DataFrame:
        schema = dict.fromkeys(("name", "text", "when", "event"), pl.String())
        return pl.DataFrame([summary(monitor, query.name) for query in monitor.queries()], schema)

    return access.read(("tracked names", choice.group), summaries, **choice.settings)


@view(router, "/topic", "series", "events", "changes", "headlines", "marks")
def topic(access: Access, choice: Chosen, topic: Name = "", since: Day = "", until: Day = "") -> Page:
    """One topic's tone, attention and events, and the headlines of the last window shown."""
    page = choice.shown(access, since, until, topic=topic)
    index = page.context["index"]
    (name,) = page.context["shown_topics"]
    window = page.context["windows"][-1]
    with suppress(Pending):
        page.tables["headlines"] = access.read(
            ("headlines", choice, name, window), lambda monitor: monitor.headlines(index.fit, name, window), index.made
        )
    return page


@view(router, "/search", "series", "events", "changes", "headlines", "marks")
def search(access: Access, choice: Chosen, q: Phrase = "", since: Day = "", until: Day = "") -> Page:
    """A tracked name's or any phrase's tone, attention and events, and the headlines that mention it."""
    page = Page(context={"index": None})
    if not (q := q.strip()):
        return page
    try:
        page = choice.shown(access, since, until, q)
    except NotEnoughDataError as reason:
        access.notes.append(f"There is no series for this choice. {reason}")
    except Pending:  # the headlines need not wait for it
        pass
    index = page.context["index"]
    with suppress(Pending):
        page.tables["headlines"] = access.read(
            ("matches", q, since, until, choice.group),
            lambda monitor: monitor.matches(q, since or None, until or None, group=choice.group or None),
            index and index.made,
        )
    return page
