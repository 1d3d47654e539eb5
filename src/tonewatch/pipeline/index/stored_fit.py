"""A fit of a store's series. It was made from sums, so it reads articles only to explain a move."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched
from typing import Any

import polars as pl
from sqlalchemy import Connection

from tonewatch.model.adjust.sums import is_relevant
from tonewatch.model.analysis.naming import HeadlineSearch, episode_headlines
from tonewatch.model.fit import Fit
from tonewatch.pipeline.index import samples
from tonewatch.pipeline.index.samples import Selection
from tonewatch.pipeline.index.stored_sums import stored_sums
from tonewatch.pipeline.score.scorers import Scorers
from tonewatch.store import articles, cache, days
from tonewatch.store.database import Database

_FOR_COPIES = ("article", "window", "known", "published", "outlet", "outlet_key", "title", "score")
# Each search reads two windows of articles, so this bounds memory.
_SEARCHES_AT_ONCE = 6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StoredFit(Fit):
    database: Database
    scorers: Scorers
    selection: Selection

    @cached_property
    def marks(self) -> pl.DataFrame:
        """A query's are those of all the news that it was sought in."""
        from tonewatch.model.analysis.source_changes import source_changes

        all_news = None
        if self.articles is not None:
            overall = self.selection._replace(overall=True)
            all_news = stored_sums(self.database, self.method, self.scorers, [overall])[overall].known_before(
                self.as_of
            )
        return self._within_shown(source_changes(self.readings, all_news))

    def _scored_articles(self, windows: pl.Series) -> pl.DataFrame:
        rows = super()._scored_articles(windows)  # a query's matches are at hand
        with self.database.transaction() as connection:
            if rows is None:
                runs = samples.read_windows(connection, windows, self.method.calendar, self.scorers)
                rows = pl.concat(
                    samples.selected_sample(run, self.scorers, self.selection, self.method) for _, run in runs
                )
            rows = rows.filter(self._is_summed)
            return rows.join(articles.links(connection, rows["article"]), on="article", maintain_order="left")

    @property
    def _is_summed(self) -> pl.Expr:
        relevant = is_relevant(self.method.threshold)
        return relevant & (pl.col("known_day") < self.as_of) if self.as_of else relevant

    def _headlines(self, searches: Sequence[HeadlineSearch]) -> list[dict[str, Any]]:
        if not searches:
            return []
        if self.articles is None:
            headlines = self._kept_headlines(searches)
        else:
            headlines = episode_headlines(self.articles.filter(self._is_summed), searches)
        # Clustering changes a headline's story without changing its window.
        wanted = pl.Series([headline["article"] for headline in headlines if headline], dtype=pl.Int64)
        with self.database.transaction() as connection:
            links = articles.links(connection, wanted).rows_by_key("article", named=True, unique=True)
        return [headline | links.get(headline.get("article"), {}) for headline in headlines]

    def _kept_headlines(self, searches: Sequence[HeadlineSearch]) -> list[dict[str, Any]]:
        """A headline depends on its two windows alone, so it is kept until one of them changes."""
        with self.database.transaction() as connection:
            versions = days.window_versions(connection, self.method.calendar)
            stamps = {search.peak: str(versions.get(search.peak)) for search in searches}
            packed = cache.current(connection, self._key, stamps)
            by_peak = {peak: json.loads(packed.get(peak, b"{}")) for peak in stamps}
            labels = {search: f"{search} {versions.get(search.usual)}" for search in searches}
            missing = [search for search in searches if labels[search] not in by_peak[search.peak]]
            missing.sort(key=lambda search: search.peak)
            found = []
            for some in batched(missing, _SEARCHES_AT_ONCE, strict=False):
                found += episode_headlines(self._rows_to_search(connection, some), some)
        for search, headline in zip(missing, found, strict=True):
            by_peak[search.peak][labels[search]] = headline
        changed = {search.peak: json.dumps(by_peak[search.peak]).encode() for search in missing}
        cache.save_if_free(self.database, self._key, stamps, changed)
        return [by_peak[search.peak][labels[search]] for search in searches]

    def _rows_to_search(self, connection: Connection, searches: Sequence[HeadlineSearch]) -> pl.DataFrame:
        """Each window is read once, and for its own topics alone. Copies are sought in the peaks, all at once."""
        topics_by_window = defaultdict(set)
        for search in searches:
            topics_by_window[search.peak].add(search.topic)
            topics_by_window[search.usual].add(search.topic)
        peaks = {search.peak for search in searches}
        with_every_copy = replace(self.method, merge_copies=False)
        relevant = []
        in_peaks = []
        for window, topics in topics_by_window.items():
            questions = {topic: question for topic, question in self.scorers.topics.items() if topic in topics}
            scorers = replace(self.scorers, topics=questions)
            ((_, rows),) = samples.read_windows(connection, [window], self.method.calendar, scorers)
            sample = samples.selected_sample(rows, scorers, self.selection, with_every_copy)
            relevant.append(sample.filter(self._is_summed).select(*_FOR_COPIES, "topic", "weight"))
            if window in peaks:
                in_peaks.append(samples.scorable(samples.of_outlets(rows, self.selection.outlets)).select(_FOR_COPIES))
        copies = samples.with_copies(pl.concat(in_peaks), self.method).filter("copy")["article"]
        return pl.concat(relevant).with_columns(copy=pl.col("article").is_in(copies.implode()))

    @property
    def _key(self) -> str:
        method = self.method
        scorers = self.scorers
        definition = method.calendar, method.merges_copies, method.threshold, self.selection, self.as_of
        scoring = scorers.tone, scorers.topics, scorers.language, scorers.standard
        return cache.key_for("headlines", *definition, *scoring)
