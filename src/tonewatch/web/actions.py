"""What each form does, by the same `Monitor` calls as the command line. Each returns lines that say what it did."""

import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from starlette.datastructures import QueryParams as Form

from tonewatch.collect import posts
from tonewatch.collect.options import SourceOptions
from tonewatch.collect.sources import Status, telegram_channel
from tonewatch.core.errors import InputError
from tonewatch.monitor import Monitor
from tonewatch.pipeline.ingest.adding import Address, Upload
from tonewatch.pipeline.ingest.results import Added
from tonewatch.scoring.questions import topic_descriptions
from tonewatch.store.search import Query

_COLUMNS = ("title_column", "date_column", "outlet_column", "url_column", "score_column")
_FILE_FIELDS = (*_COLUMNS, "timezone", "date_order", "encoding", "sheet")
_STATUSES: dict[str, Status] = {"Pause": "paused", "Resume": "active", "Remove": "removed"}
_LONGEST_GROUP_NAME = 100
_editing = threading.Lock()  # topics and groups are read, changed and stored whole


class Action(NamedTuple):
    do: Callable[[Monitor, Form], list[str]]
    page: str  # that shows how it went
    wakes: bool = False  # the collector, which now has something new to read


def _text(form: Form, name: str) -> str:
    return " ".join(form.get(name, "").split())


def lines_of(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def add_source(monitor: Monitor, form: Form) -> list[str]:
    address = form.get("address", "").strip()
    keywords = [word.strip() for word in form.get("keywords", "").split(",") if word.strip()]
    added = monitor.add(Address(address), SourceOptions(outlet=_text(form, "outlet") or None, keywords=keywords))
    lines = _account(added)
    for source in monitor.sources.all():
        if source.location in (address, f"https://{address}") and source.failures:
            lines.append(f"It failed just now, and will be tried again: {source.last_error}.")
    return [*lines, posts.TERMS] if telegram_channel(address) else lines


def add_file(monitor: Monitor, form: Form, copy: Path) -> list[str]:
    given: dict[str, Any] = {name: form[name].strip() for name in _FILE_FIELDS if _text(form, name)}
    if given.get("date_order", "dmy") not in ("dmy", "mdy", "ymd"):
        raise InputError("The order of dates is dmy, mdy or ymd.")
    if scale := _text(form, "scale"):
        given["scale"] = _scale(scale)
    return _account(monitor.add(Upload(copy), SourceOptions(outlet=_text(form, "file_outlet") or None, **given)))


def _scale(text: str) -> tuple[float, float] | str:
    if text == "unbounded":
        return text
    if not (ends := re.fullmatch(r"(-?\d+(?:\.\d+)?) ?\.\. ?(-?\d+(?:\.\d+)?)", text)):
        raise InputError(f"The scale is two ends, such as 1..5, or unbounded; not {text!r}.")
    return float(ends[1]), float(ends[2])


def _account(added: Added) -> list[str]:
    counts = {"sources registered": added.registered, "articles added": added.added, "already stored": added.known}
    counts |= {"without a keyword": added.filtered, "unreadable": len(added.unreadable)}
    shown = [f"{what}: {count:,}" for what, count in counts.items() if count or what == "articles added"]
    lines = [f"Added {added.source}. {'; '.join(shown).capitalize()}."]
    if added.columns:
        lines.append(f"Columns: {', '.join(f'{role} from {name!r}' for role, name in added.columns.items())}.")
    if added.first and added.last:
        zone = f" Times without a zone were read in {added.timezone}." if added.timezone else ""
        lines.append(f"Dates: {added.first:%Y-%m-%d} to {added.last:%Y-%m-%d}.{zone}")
    if added.unnamed:
        lines.append(f"Rows that name no outlet, and count as one: {added.unnamed:,}.")
    return lines + [f"Row {row.row}: {row.reason}." for row in added.unreadable[:3]]


def change_source(monitor: Monitor, form: Form) -> list[str]:
    source_id = form.get("source", "")
    if not source_id.isdecimal():  # anything else could be a path
        raise InputError("A source is named by its id.")
    if form.get("do") == "Undo":
        undone = monitor.sources.undo(source_id)
        return [f"The import is undone. Articles removed: {undone.removed:,}."]
    if (status := _STATUSES.get(form.get("do", ""))) is None:
        raise InputError("A source can be paused, resumed or removed, and an import undone.")
    (source,) = monitor.sources.set_status([source_id], status)
    return [f"{source.name} is now {status}.{'' if status == 'active' else ' Its articles stay.'}"]


def rename_outlet(monitor: Monitor, form: Form) -> list[str]:
    new = _text(form, "new")
    return [f"{monitor.sources.rename_outlet(_text(form, 'old'), new):,} articles now belong to {new}."]


def query_of(form: Form) -> Query:
    within: Any = form.get("within") or "title"
    terms = lines_of(form.get("terms", ""))
    exclude = lines_of(form.get("exclude", ""))
    return Query(_text(form, "name"), terms, exclude, within, form.get("description"), bool(form.get("towards")))


def save_name(monitor: Monitor, form: Form) -> list[str]:
    query = query_of(form)
    return [f"{query.name} is now tracked. Headlines that match so far: {monitor.save_query(query):,}."]


def remove_name(monitor: Monitor, form: Form) -> list[str]:
    name = form.get("remove", "")
    monitor.remove_query(name)
    return [f"{name} is no longer tracked."]


def save_topic(monitor: Monitor, form: Form) -> list[str]:
    name = _text(form, "name")
    topic = topic_descriptions({name: _text(form, "description") or name})
    with _editing:
        monitor.configure(topics=monitor.settings.asked_topics | topic)
    return [f"The topic {name} is saved. It has a series once articles have been read for it."]


def remove_topic(monitor: Monitor, form: Form) -> list[str]:
    name = form.get("remove", "")
    with _editing:
        monitor.configure(topics=_without(monitor.settings.asked_topics, name, "topic"))
    return [f"The topic {name} is removed. Its scores stay, in case it comes back."]


def save_group(monitor: Monitor, form: Form) -> list[str]:
    name = _text(form, "name")
    outlets = form.getlist("outlet")
    if not 0 < len(name) <= _LONGEST_GROUP_NAME or not name.isprintable():
        raise InputError(f"A group needs a name, of at most {_LONGEST_GROUP_NAME} characters.")
    if not outlets:
        raise InputError("Choose at least one outlet.")
    with _editing:
        monitor.configure(groups=monitor.settings.groups | {name: outlets})
    return [f"The group {name} is saved. Choose it under Outlets above any chart."]


def remove_group(monitor: Monitor, form: Form) -> list[str]:
    name = form.get("remove", "")
    with _editing:
        monitor.configure(groups=_without(monitor.settings.groups, name, "group"))
    return [f"The group {name} is removed."]


def _without(named: dict[str, Any], name: str, noun: str) -> dict[str, Any]:
    if name not in named:
        raise InputError(f"There is no {noun} {name!r}.")
    return {other: value for other, value in named.items() if other != name}


def save_webhook(monitor: Monitor, form: Form) -> list[str]:
    if not (url := form.get("url", "").strip()):
        raise InputError("Give the webhook's address.")
    monitor.configure(webhook=url)
    return ["The webhook is saved. Send a test post to see that it works."]


def remove_webhook(monitor: Monitor, _: Form) -> list[str]:
    monitor.configure(webhook=None)
    return ["The webhook is removed."]


def test_webhook(monitor: Monitor, _: Form) -> list[str]:
    monitor.test_webhook()
    return ["The test post was delivered."]


ACTIONS = {
    "add-source": Action(add_source, "/sources", wakes=True),
    "source": Action(change_source, "/sources"),
    "rename-outlet": Action(rename_outlet, "/sources"),
    "save-name": Action(save_name, "/names", wakes=True),
    "remove-name": Action(remove_name, "/names"),
    "save-topic": Action(save_topic, "/topics", wakes=True),
    "remove-topic": Action(remove_topic, "/topics", wakes=True),
    "save-group": Action(save_group, "/groups"),
    "remove-group": Action(remove_group, "/groups"),
    "save-webhook": Action(save_webhook, "/webhook"),
    "remove-webhook": Action(remove_webhook, "/webhook"),
    "test-webhook": Action(test_webhook, "/webhook"),
}
