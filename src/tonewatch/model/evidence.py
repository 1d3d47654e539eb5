"""What was known when: the readings as of any day."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import NamedTuple, Protocol

import polars as pl

from tonewatch.core.errors import InputError, NotEnoughDataError
from tonewatch.model.adjust.means import readings_from_sums
from tonewatch.model.adjust.mix import BasePeriod, base_period, reference_mix
from tonewatch.model.adjust.shares import Counts
from tonewatch.model.adjust.sums import Sums
from tonewatch.model.method import Method
from tonewatch.model.readings import Readings, from_window_table


class Evidence(Protocol):
    @property
    def method(self) -> Method: ...

    def readings(self, now: datetime, as_of: date | None) -> Readings:
        """From all that is known, or only from what was before the day `as_of` began."""

    def until(self, whole: Readings, windows: int) -> Readings:
        """The first `windows` of `whole`, from what was known when the last of them ended."""


@dataclass(frozen=True)
class WindowTable:
    table: pl.DataFrame
    method: Method

    def readings(self, now: datetime, as_of: date | None) -> Readings:
        step = self.method.calendar.step if self.method.window else None
        if as_of is None:
            return from_window_table(self.table, step, now.date())
        if self.table["window"].dtype != pl.Date:
            raise InputError("An as-of date needs dated windows, and these are numbered.")
        begun = self.table.filter(pl.col("window") < as_of)
        if begun.is_empty():
            raise NotEnoughDataError(f"No window begins before {as_of}.")
        readings = from_window_table(begun, step, as_of)
        # A table's last mean may hold news from after the date.
        return self.until(readings, int(readings.windows["complete"].sum()))

    def until(self, whole: Readings, windows: int) -> Readings:
        return whole.first(windows)


class AllNews(NamedTuple):
    """The news that a query's matches are a part of."""

    sums: Sums
    base: BasePeriod | None

    def counts(self, matches: Sums, name: str, as_of: date | None) -> Counts:
        """Every match counts, scored or not."""
        known = self.sums.known_before(as_of)
        in_base_period = known.articles.filter(base_period(known, self.base, as_of).holds())
        mix = in_base_period.group_by("outlet_key").agg(share=pl.col("articles").sum())
        found = matches.articles.with_columns(topic=pl.lit(name), relevance="articles", relevance_squared="articles")
        return Counts(known.articles, found, mix)


@dataclass(frozen=True)
class ArticleSums:
    """Articles, by their sums. Their mix of outlets is the data's own."""

    sums: Sums
    method: Method
    topics: list[str] | None = None  # by default, those that have scores
    is_sample: bool = False
    has_outlets: bool = True
    all_news: AllNews | None = None

    def readings(self, now: datetime, as_of: date | None) -> Readings:
        calendar = self.method.calendar
        sums = self.sums.known_before(as_of)
        if sums.articles.is_empty():
            raise NotEnoughDataError(f"No article was known before {as_of}.")
        if as_of:
            now = min(now, calendar.start_of(as_of))
        if not self.all_news:
            return self._on(calendar.windows(sums.articles, now), sums, as_of)
        # To the end of all the news, so that a name that has left it shows as such.
        everything = self.all_news.sums.known_before(as_of).articles
        windows = calendar.windows(sums.articles, now, everything.select(pl.max("latest")).item())
        sizes = everything.group_by("window").agg(all_articles=pl.col("articles").sum())
        windows = windows.join(sizes, on="window", how="left", maintain_order="left")
        return self._on(windows.with_columns(share_of_all=pl.col("articles") / pl.col("all_articles")), sums, as_of)

    def until(self, whole: Readings, windows: int) -> Readings:
        grid = whole.windows.head(windows)
        end = self.method.calendar.step.after(grid["window"][-1])
        sums = self.sums.known_before(end)
        if sums.articles.is_empty():
            raise NotEnoughDataError("Nothing was known yet.")
        return self._on(grid.filter(pl.col("window") >= sums.articles["window"].min()), sums, end)

    def mix(self, sums: Sums, as_of: date | None) -> pl.DataFrame | None:
        return None

    def without(self, outlet_key: str) -> "ArticleSums":
        def others(sums: Sums) -> Sums:
            return Sums(sums.articles.remove(outlet_key=outlet_key), sums.scores.remove(outlet_key=outlet_key))

        all_news = self.all_news._replace(sums=others(self.all_news.sums)) if self.all_news else None
        return replace(self, sums=others(self.sums), all_news=all_news)

    def _on(self, windows: pl.DataFrame, sums: Sums, as_of: date | None) -> Readings:
        if sums.scores.is_empty():
            raise NotEnoughDataError("No article of that time has been scored.")
        topics = sorted(self.topics or sums.scores["topic"].unique())
        mix = self.mix(sums, as_of)
        counts = self.all_news.counts(sums, topics[0], as_of) if self.all_news else None
        return readings_from_sums(
            sums,
            windows,
            topics,
            self.method,
            mix,
            is_sample=self.is_sample,
            has_outlets=self.has_outlets,
            counts=counts,
        )


@dataclass(frozen=True)
class AtBasePeriodMix(ArticleSums):
    """A store's articles, at the mix of the named base period or else of their first weeks."""

    base: BasePeriod | None = None

    def mix(self, sums: Sums, as_of: date | None) -> pl.DataFrame:
        return reference_mix(sums, base_period(sums, self.base, as_of))


@dataclass(frozen=True)
class AtGivenMix(ArticleSums):
    """Exported articles, at the mix that came with them."""

    shares: pl.DataFrame | None = None

    def mix(self, sums: Sums, as_of: date | None) -> pl.DataFrame | None:
        """Nothing says when the mix became known, so a view of the past goes without it."""
        return None if as_of else self.shares
