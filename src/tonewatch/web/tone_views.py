"""The views of an index: the overview, one window's move, and any phrase's series."""

from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Query

from tonewatch.core.errors import InputError, NotEnoughDataError
from tonewatch.monitor import Monitor
from tonewatch.report.wording import change_sentence
from tonewatch.web.access import Access
from tonewatch.web.index import Chosen
from tonewatch.web.news_views import alerts, stories
from tonewatch.web.pages import Day, Name, Page, view

router = APIRouter()
Phrase = Annotated[str, Query(description="A saved query's name, or any words in order.", max_length=200)]
_LATEST = 5


@view(router, "/", "series", "events", "changes", "marks", "alerts", "stories")
def overview(access: Access, choice: Chosen, since: Day = "", until: Day = "") -> Page:
    """What happened, every topic's series and changes, and the latest alerts. Before that, the top stories."""
    latest = {"alerts": alerts(access).tables["alerts"].head(_LATEST)}
    try:
        index = choice.index(access)
    except NotEnoughDataError as reason:
        access.notes.append(str(reason))
        return Page("waiting.html", latest | {"stories": stories(access).tables["stories"].head(_LATEST)}, {})
    tables, context = index.shown(since, until, realtime=choice.realtime)
    return Page("overview.html", tables | latest, context)


@view(router, "/window", "stories", "outlets", "change")
def window(access: Access, choice: Chosen, topic: Name = "", day: Day = "", q: Phrase = "") -> Page:
    """A topic's move into the window that holds a day, split by story and by outlet. Each split sums to the move."""
    index = choice.index(access, q.strip())
    fit = index.fit
    windows = index.windows
    topic = topic or fit.topics[0]
    if topic not in fit.topics:
        raise InputError(f"There is no topic {topic!r}. The index has {', '.join(fit.topics)}.")
    position = fit.readings.position(day) if day else len(windows) - 1
    since, until = windows.slice(max(0, position - 1), 2)  # the first window has only a move out of it

    def split(monitor: Monitor, **limit: Any) -> dict[str, pl.DataFrame]:
        return {
            "stories": monitor.explain(fit, topic, "story", since, until, **limit),
            "outlets": monitor.explain(fit, topic, "outlet", since, until),
            "change": index.change(since, until).filter(topic=topic),
        }

    tables = access.work(("window", choice, q, topic, until), split, index.made, **choice.settings)
    context = {
        "index": index,
        "topic": topic,
        "noun": fit.readings.noun,
        "day": windows[position],
        "earlier": windows[position - 1] if position else None,
        "later": windows[position + 1] if position + 1 < len(windows) else None,
        "sentence": change_sentence(tables["change"].row(0, named=True), fit.readings.noun),
    }
    return Page("window.html", tables, context)


@view(router, "/search", "series", "events", "changes", "headlines", "marks")
def search(access: Access, choice: Chosen, q: Phrase = "", since: Day = "", until: Day = "") -> Page:
    """The tone of the headlines that mention a phrase, which is not tone towards it, and those headlines."""
    tables: dict[str, pl.DataFrame] = {}
    q = q.strip()
    context: dict[str, Any] = {"q": q, "saved": access.read("queries", Monitor.queries), "index": None}
    if q:
        try:
            tables, shown = choice.index(access, q).shown(since, until, realtime=choice.realtime)
            context |= shown
        except NotEnoughDataError as reason:
            access.notes.append(f"There is no series yet. {reason}")
        tables["headlines"] = access.work(
            ("matches", q, since, until, choice.group),
            lambda monitor, **_: monitor.matches(q, since or None, until or None, group=choice.group or None),
            context["index"] and context["index"].made,
        )
    return Page("search.html", tables, context)
