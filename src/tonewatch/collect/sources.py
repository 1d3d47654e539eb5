"""A source, and when it is next due."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

from tonewatch.collect.credentials import echoes, without_password

Kind = Literal["file", "feed", "telegram"]
Status = Literal["active", "paused", "removed"]

HOUR = 3_600
DAY = 24 * HOUR
# Feeds forget, so waits are short even for a source that keeps failing or asks for more.
LONGEST_BACK_OFF = 6 * HOUR
LONGEST_RETRY_AFTER = DAY
# So many failures in a row cause no wait.
FREE_FAILURES = 2
# Some servers answer "not modified" for ever.
FULL_FETCH_POLLS = 5
FULL_FETCH_SECONDS = 12 * HOUR

_CHANNEL = r"(?:@|telegram:@?|(?:https?://)?(?:t|telegram)\.me/(?:s/)?)([A-Za-z]\w{3,31})(?:/\d*)?"


class Item(NamedTuple):
    """An entry of a feed or a channel, as published. `site` is a stable name for its newsroom, if there is one."""

    title: str | None
    published: str | None
    url: str | None
    guid: str | None
    summary: str | None
    outlet: str
    site: str | None
    post: str | None = None  # Telegram's own identity for a post or album, which needs no guessing
    forwarded: bool = False
    plain_title: bool = False  # what looks like a tag or an entity in it is text


class SourceError(Exception):
    """One source failed. `wait` is how many seconds its server asked for."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


@dataclass(frozen=True)
class Source:
    """A row of the sources table. Times are Unix seconds."""

    kind: Kind
    location: str
    id: int = 0
    status: Status = "active"
    outlet: str | None = None
    keywords: list[str] = field(default_factory=list)
    private: bool = False  # its own host may be a private address
    since: int | None = None

    feed_url: str | None = None  # the feed that was found behind `location`
    etag: str | None = None
    modified: str | None = None
    unchanged_polls: int = 0
    last_full: int | None = None
    cursor: int = 0

    last_success: int | None = None
    last_failure: int | None = None
    last_error: str | None = None
    failures: int = 0
    retry_at: int | None = None

    @property
    def name(self) -> str:
        """The address without any key or password, and so fit to show."""
        return without_password(self.feed_url or self.location)

    @property
    def key_echoes(self) -> dict[str, str]:
        return echoes(self.location, self.feed_url)

    def due_at(self, *, force: bool = False) -> int:
        """After the free failures the wait doubles. `force` skips that wait, but not one that a server asked for."""
        requested = self.retry_at or 0
        if force or self.failures <= FREE_FAILURES:
            return requested
        doublings = self.failures - FREE_FAILURES - 1
        # A minute short, so that an hourly round does not just miss it.
        back_off = min(LONGEST_BACK_OFF, HOUR * 2**doublings - 60)
        return max(requested, (self.last_failure or 0) + back_off)

    def trusts_validators(self, now: int) -> bool:
        return self.unchanged_polls < FULL_FETCH_POLLS and now - (self.last_full or 0) < FULL_FETCH_SECONDS

    def succeeded(self, now: int) -> Self:
        return replace(self, last_success=now, failures=0, retry_at=None)

    def failed(self, error: SourceError, now: int) -> Self:
        message = without_password(str(error), self.key_echoes)
        return replace(
            self,
            last_failure=now,
            last_error=" ".join(message.split())[:300],
            failures=self.failures + 1,
            retry_at=None if error.wait is None else now + round(error.wait),
        )


class Poll(NamedTuple):
    """A source's new state, and the items that must be stored with it."""

    source: Source
    items: list[Item]
    failed: bool = False


def telegram_channel(text: str) -> str | None:
    """`@name`, from that, `telegram:name` or a t.me link."""
    match = re.fullmatch(_CHANNEL, text, re.ASCII)
    return match and f"@{match[1].lower()}"
