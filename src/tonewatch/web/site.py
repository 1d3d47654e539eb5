"""What every page knows beside its own view: what is set up, and whether news is being collected."""

import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from threading import Lock
from zoneinfo import ZoneInfo

from fastapi import Request

from tonewatch.collect.sources import Source
from tonewatch.core import defaults
from tonewatch.core.errors import TonewatchError
from tonewatch.monitor import Monitor
from tonewatch.pipeline.ingest.registry import UNPOLLED_SECONDS
from tonewatch.pipeline.publish.watching import Activity, is_watched
from tonewatch.store.search import Query

# Without a watcher, an hourly `tonewatch run` may still be collecting.
_LONGEST_PAUSE = timedelta(hours=2)
# A watcher and tonewatch.toml come and go without a change to the store.
_LIFE_SECONDS = 5
_probing = Lock()  # else one request would take another's probe for a watcher


@dataclass
class Site:
    """All is empty while there is no store, or it cannot be read."""

    why_no_changes: str | None = None
    is_public: bool = False
    activity: Activity | None = None  # of this server's own collector
    is_watched: bool = False
    zone: str = defaults.TIMEZONE
    window: str = defaults.WINDOW
    topics: list[str] = field(default_factory=list)
    queries: list[Query] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)  # that are polled
    has_sources: bool = False  # of any kind
    has_webhook: bool = False

    @classmethod
    def of(cls, request: Request) -> "Site":
        state = request.app.state
        site = cls()
        with suppress(TonewatchError):  # the view will say what is wrong
            monitor = state.store.monitor()
            site = replace(_stored(monitor, monitor.version(), time.monotonic() // _LIFE_SECONDS))
        site.why_no_changes = state.guard.why_no_changes(request)
        site.is_public = state.guard.read_only
        if state.collector:
            site.activity = state.collector.activity
            site.is_watched |= state.collector.is_alive
        return site

    @property
    def may_change(self) -> bool:
        return self.why_no_changes is None

    @property
    def last_poll(self) -> datetime | None:
        polls = [moment for source in self.sources for moment in (source.last_success, source.last_failure) if moment]
        return datetime.fromtimestamp(max(polls), UTC) if polls else None

    @property
    def has_stopped(self) -> bool:
        if not self.sources or (self.activity and self.activity.is_working):
            return False
        if self.last_poll is None:
            return not self.is_watched
        longest = timedelta(seconds=UNPOLLED_SECONDS) if self.is_watched else _LONGEST_PAUSE
        return datetime.now(UTC) - self.last_poll > longest

    @property
    def all_failing(self) -> bool:
        return bool(self.sources) and all(source.failures for source in self.sources)

    def time(self, moment: datetime) -> str:
        """In the zone of the windows, so that a headline's time agrees with its day."""
        local = moment.astimezone(ZoneInfo(self.zone))
        return f"{local.day} {local:%b %Y, %H:%M %Z}"


@lru_cache(maxsize=1)
def _stored(monitor: Monitor, *_: object) -> Site:
    """It costs as much as the rest of a page, so it is read again only when the other arguments change."""
    settings = monitor.settings
    sources = monitor.sources.all()
    site = Site(
        zone=settings.timezone,
        window=settings.method.calendar.window,
        topics=monitor.topics(),
        queries=monitor.queries(),
        groups=list(settings.groups),
        sources=[source for source in sources if source.kind != "file" and source.status == "active"],
        has_sources=bool(sources),
        has_webhook=settings.webhook is not None,
    )
    with _probing, suppress(OSError):  # the lock may be another user's
        site.is_watched = is_watched(settings.db)
    return site
