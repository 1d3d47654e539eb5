"""Cutting time into windows."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl
from dateutil.relativedelta import relativedelta

from tonewatch.core import defaults
from tonewatch.core.errors import InputError

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MAX_WINDOWS = 20_000
_A_MONDAY = date(1970, 1, 5)
_NAMED_WINDOWS = {"day": "1d", "daily": "1d", "week": "1w", "weekly": "1w", "month": "1mo", "monthly": "1mo"}


Day = date | str


def parse_day(day: Day) -> date:
    try:
        moment = datetime.fromisoformat(str(day).strip())
        if moment.time() != time():
            raise ValueError("it has a time of day")
        return moment.date()
    except ValueError:
        raise InputError(f"{day!r} is not a date such as 2024-01-31.") from None


class Period(NamedTuple):
    since: datetime | None = None
    until: datetime | None = None  # exclusive

    def holds(self, instant: pl.Expr) -> pl.Expr:
        after = instant >= self.since if self.since else instant.is_not_null()
        return after & (instant < self.until) if self.until else after


@dataclass(frozen=True)
class Step:
    """A window's length: whole days, or whole months."""

    count: int
    in_months: bool = False

    @classmethod
    def parse(cls, text: str) -> "Step":
        spelled = text.strip().lower()
        match = re.fullmatch(r"([1-9]\d{0,2})\s*(d|days?|w|weeks?|mo|months?)", _NAMED_WINDOWS.get(spelled, spelled))
        if not match:
            raise InputError(f"The window {text!r} is not day, week, month or a length such as 3d, 2w or 3mo.")
        return cls(int(match[1]) * (7 if match[2][0] == "w" else 1), in_months=match[2][0] == "m")

    @property
    def days(self) -> float:
        return self.count * (365.25 / 12 if self.in_months else 1)

    @property
    def interval(self) -> str:
        """The length as Polars spells it."""
        return f"{self.count}{'mo' if self.in_months else 'd'}"

    @property
    def noun(self) -> str:
        names = {"1d": "day", "7d": "week", "1mo": "month"}
        return names.get(self.interval, f"{self.count}-{'month' if self.in_months else 'day'} window")

    def grid(self, first: date, last: date) -> pl.Series:
        """Every window from the first to the last."""
        if (last - first).days / self.days >= MAX_WINDOWS:
            raise InputError(
                f"{first} to {last} is more than {MAX_WINDOWS:,} {self.noun}s. Check the dates, or use longer windows."
            )
        return pl.date_range(first, last, self.interval, eager=True).alias("window")

    def after(self, window: date, steps: int = 1) -> date:
        length = steps * self.count
        return window + (relativedelta(months=length) if self.in_months else timedelta(length))


@dataclass(frozen=True)
class Calendar:
    """Windows of local days. Their edges are fixed dates, so they do not shift as articles arrive."""

    window: str = defaults.WINDOW
    timezone: str = defaults.TIMEZONE
    week_start: str = defaults.WEEK_START

    def __post_init__(self) -> None:
        Step.parse(self.window)
        try:
            ZoneInfo(self.timezone)
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise InputError(f"Unknown time zone {self.timezone!r}; use a name such as Europe/Madrid.") from None
        if self.week_start.lower() not in WEEKDAYS:
            raise InputError(f"The week starts on one of {', '.join(WEEKDAYS)}, not {self.week_start!r}.")

    @cached_property
    def step(self) -> Step:
        return Step.parse(self.window)

    def local_day(self, instant: pl.Expr) -> pl.Expr:
        return instant.dt.convert_time_zone(self.timezone).dt.date()

    def window_of(self, instant: pl.Expr) -> pl.Expr:
        """The first day of the window that holds each instant."""
        day = self.local_day(instant)
        if self.step.in_months:
            return day.dt.truncate(self.step.interval).alias("window")
        origin = _A_MONDAY + timedelta(WEEKDAYS.index(self.week_start.lower()))
        number = day.cast(pl.Int32)
        return (number - (number - pl.lit(origin).cast(pl.Int32)) % self.step.count).cast(pl.Date).alias("window")

    def start_of(self, day: Day) -> datetime:
        if not 1 < (parsed := parse_day(day)).year < 9999:
            raise InputError(f"The date {day} is out of range.")
        return datetime.combine(parsed, time(), ZoneInfo(self.timezone)).astimezone(UTC)

    def end_of(self, window: date) -> datetime:
        return self.start_of(self.step.after(window))

    def span(self, first_window: date, last_window: date) -> Period:
        return Period(self.start_of(first_window), self.end_of(last_window))

    def overlaps(self, window: date, period: Period) -> bool:
        begins_in_time = period.until is None or self.start_of(window) < period.until
        return begins_in_time and (period.since is None or self.end_of(window) > period.since)

    def period(self, first: Day | None, last: Day | None) -> Period:
        """From the start of one local day to the end of another. Either may be open."""
        since = self.start_of(first) if first else None
        if not last:
            return Period(since, None)
        if self.start_of(last) < (since or self.start_of(last)):
            raise InputError(f"The period ends ({last}) before it begins ({first}).")
        return Period(since, self.start_of(parse_day(last) + timedelta(1)))

    def window_holding(self, instant: datetime) -> date:
        window: date = pl.select(self.window_of(pl.lit(instant))).item()
        return window

    def windows(self, counts: pl.DataFrame, now: datetime, through: datetime | None = None) -> pl.DataFrame:
        """`window, articles, complete` for every window from the first article to the last, or on to `through`.

        `counts` has rows of `window, articles, latest`.
        """
        busy = counts.group_by("window").agg(pl.col("articles").sum(), pl.col("latest").max()).sort("window")
        last = busy["window"][-1]
        ending = busy.tail(10)
        if through:  # the articles are a few of many, so their gaps say nothing of the end
            last = max(last, self.window_holding(through))
            ending = pl.DataFrame({"window": [last], "latest": [through]})
        finished = self.end_of(last) <= now and not self._stops_early(ending)
        grid = self.step.grid(busy["window"][0], last).to_frame()
        filled = grid.join(busy, on="window", how="left", maintain_order="left")
        return filled.select("window", pl.col("articles").fill_null(0), complete=(pl.col("window") < last) | finished)

    def _stops_early(self, busy: pl.DataFrame) -> bool:
        """Whether the news ends before the last window's last day, or much earlier in it than is usual."""
        *earlier, silence = (self.end_of(window) - latest for window, latest in busy["window", "latest"].rows())
        longest_day = timedelta(hours=25)
        usual = sorted(earlier)[len(earlier) // 2] if earlier else longest_day
        return bool(silence > min(longest_day, max(timedelta(hours=3), 4 * usual)))
