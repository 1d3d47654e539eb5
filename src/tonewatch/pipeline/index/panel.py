"""Several queries as the topics of one fit, with a row for every name in every window of the news."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from tonewatch.core.compiled import Array
from tonewatch.core.errors import InputError, NotEnoughDataError
from tonewatch.model.adjust.levels import ratio
from tonewatch.model.adjust.means import readings_from_sums
from tonewatch.model.adjust.sums import Sums
from tonewatch.model.evidence import AllNews, ArticleSums
from tonewatch.model.fit import ATTENTION_COLUMNS
from tonewatch.model.method import MAX_TOPICS, Method
from tonewatch.model.readings import SHARES, Cells, Readings
from tonewatch.model.voice import VOICE_COLUMNS, share_of_voice
from tonewatch.pipeline.index.stored_fit import StoredFit
from tonewatch.store.search import Query

_NAMES_IN_WARNING = 10


def check_compared(queries: Sequence[Query]) -> None:
    if not queries:
        raise InputError("There are no saved queries. Name some phrases, or save some with `tonewatch queries add`.")
    if len(queries) > MAX_TOPICS:
        raise InputError(f"A panel has at most {MAX_TOPICS:,} queries, not {len(queries):,}.")
    ((name, count),) = Counter(query.name for query in queries).most_common(1)
    if count > 1:
        raise InputError(f"Two different queries are named {name!r}, so a panel could not tell them apart.")


@dataclass(frozen=True)
class SideBySide(ArticleSums):
    """Here `sums.articles` has a `topic` too, and an article counts once for each name that it mentions."""

    @classmethod
    def of(cls, sums: Mapping[str, Sums], method: Method, news: AllNews) -> Self:
        named = [replace(own, articles=own.articles.with_columns(topic=pl.lit(name))) for name, own in sums.items()]
        return cls(Sums.concat(named), method, list(sums), is_sample=True, all_news=news)

    def readings(self, now: datetime, as_of: date | None) -> Readings:
        assert self.all_news
        calendar = self.method.calendar
        if as_of:
            now = min(now, calendar.start_of(as_of))
        windows = calendar.windows(self.all_news.sums.known_before(as_of).articles, now)
        return self._on(windows.with_columns(all_articles="articles"), self.sums.known_before(as_of), as_of)

    def _on(self, windows: pl.DataFrame, sums: Sums, as_of: date | None) -> Readings:
        assert self.all_news and self.topics
        if sums.articles.is_empty():
            raise NotEnoughDataError("No headline mentions any of these names.")
        if sums.scores.is_empty():
            raise NotEnoughDataError("No headline that mentions these names has been scored. Allow a longer --budget.")
        names = sorted(self.topics)
        counts = self.all_news.counts(sums, "", as_of)
        counts = counts._replace(found=counts.found.with_columns(sums.articles["topic"]))
        readings = readings_from_sums(sums, windows, names, self.method, is_sample=True, counts=counts)

        matches = _totals(sums.articles, "articles", windows, names)
        news = np.broadcast_to(windows["articles"].to_numpy()[:, None], matches.shape)
        coverage = matches / np.where(news > 0, news, np.nan)
        scored = np.where(matches > 0, ratio(_totals(sums.scores, "sampled", windows, names), matches), 1.0)
        shares = {**readings.shares, "scored_share": scored, "coverage_share": coverage}

        # A name that is in no headline, or in all of them, needs no adjusting.
        attention = readings.attention
        assert attention
        is_plain = np.isnan(attention.share)
        attention = replace(
            attention,
            share=np.where(is_plain, coverage, attention.share),
            articles=np.where(is_plain, news, attention.articles),
        )
        return replace(readings, shares=shares, attention=attention)


def _totals(sums: pl.DataFrame, column: str, windows: pl.DataFrame, names: list[str]) -> Array:
    return Cells(sums, windows["window"], names).sum(sums[column].to_numpy())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PanelFit(StoredFit):
    @property
    def warnings(self) -> list[str]:
        """One note for all the names that are left out, which may be most of a long list."""
        notes = replace(self, left_out={}).warnings if self.left_out else super().warnings
        if names := list(self.left_out):
            listed = ", ".join(names[:_NAMES_IN_WARNING]) + (" and others" if len(names) > _NAMES_IN_WARNING else "")
            count = f"{len(names):,} of {len(self.every_topic.topics):,} names"
            notes.insert(0, f"Too little news for a smoothed tone, which is left empty for {count}: {listed}.")
        return notes

    @cached_property
    def series(self) -> pl.DataFrame:
        """As for any fit, with the names that were left out too, and then `matches` and the share of voice."""
        readings = self.every_topic
        assert readings.attention and readings.basis
        panel = readings.panel
        columns: dict[str, Array] = {
            "y": np.where(readings.n > 0, readings.y, np.nan),
            "n": readings.n,
            "y_adjusted": np.where(panel.n > 0, panel.y, np.nan),
            "n_effective": panel.n,
            "complete": np.broadcast_to(readings.windows["complete"].to_numpy()[:, None], readings.n.shape),
            **{name: readings.shares[name] for name in SHARES},
            **dict(zip(ATTENTION_COLUMNS, readings.attention.summary(), strict=True)),
        }
        added = {
            "matches": _totals(readings.basis.sums.articles, "articles", readings.windows, readings.topics).astype(int),
            **dict(zip(VOICE_COLUMNS, share_of_voice(readings.attention), strict=True)),
        }
        every_name = self._within_shown(replace(self, readings=readings)._long_table(columns | added))
        fitted = super().series
        rows = every_name.join(fitted.drop(columns), on=["window", "topic"], how="left", maintain_order="left")
        return rows.select(*fitted.columns, *added)
