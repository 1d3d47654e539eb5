"""A fit of a store's series. It was made from sums, so it reads articles only to explain a move."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any

import polars as pl

from tonewatch.model.adjust.sums import is_relevant
from tonewatch.model.fit import Fit, HeadlineSearch
from tonewatch.pipeline.index import samples
from tonewatch.pipeline.index.samples import Selection
from tonewatch.pipeline.index.stored_sums import stored_sums
from tonewatch.pipeline.score.scorers import Scorers
from tonewatch.store import articles, cache, days
from tonewatch.store.database import Database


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

    def _scored_articles(self, windows: pl.Series, topics: Collection[str] = ()) -> pl.DataFrame:
        rows = super()._scored_articles(windows)  # a query's matches are at hand
        scorers = self.scorers
        if wanted := {topic: question for topic, question in scorers.topics.items() if topic in topics}:
            scorers = replace(scorers, topics=wanted)
        with self.database.transaction() as connection:
            if rows is None:
                runs = samples.read_windows(connection, windows, self.method.calendar, scorers)
                rows = pl.concat(samples.selected_sample(run, scorers, self.selection, self.method) for _, run in runs)
            rows = rows.filter(is_relevant(self.method.threshold))
            links = articles.links(connection, rows["article"])
        if self.as_of:
            rows = rows.filter(pl.col("known_day") < self.as_of)
        return rows.join(links, on="article", maintain_order="left")

    def _headlines(self, searches: Sequence[HeadlineSearch]) -> list[dict[str, Any]]:
        """A headline depends on its two windows alone, so it is kept until one of them changes."""
        if self.articles is not None or not searches:
            return super()._headlines(searches)
        packed = {}
        with self.database.transaction() as connection:
            versions = days.window_versions(connection, self.method.calendar)
            for search in searches:
                if kept := cache.current(connection, self._key(search), _stamps(search, versions)):
                    packed[search] = kept[search.peak]
        missing = [search for search in searches if search not in packed]
        for search, headline in zip(missing, super()._headlines(missing), strict=True):
            packed[search] = json.dumps(headline).encode()
            cache.save_if_free(
                self.database, self._key(search), _stamps(search, versions), {search.peak: packed[search]}
            )

        # Clustering changes a headline's story without changing its window.
        headlines = [json.loads(packed[search]) for search in searches]
        wanted = pl.Series([headline["article"] for headline in headlines if headline], dtype=pl.Int64)
        with self.database.transaction() as connection:
            links = articles.links(connection, wanted).rows_by_key("article", named=True, unique=True)
        return [headline | links.get(headline.get("article"), {}) for headline in headlines]

    def _key(self, search: HeadlineSearch) -> str:
        method = self.method
        scorers = self.scorers
        definition = method.calendar, method.merges_copies, method.threshold, self.selection, self.as_of
        scoring = scorers.tone, scorers.topics.get(search.topic), scorers.language, scorers.standard
        return cache.key_for("headline", search.topic, search.direction, *definition, *scoring)


def _stamps(search: HeadlineSearch, versions: dict[date, str]) -> dict[date, str]:
    return {search.peak: f"{versions.get(search.peak)} {search.usual} {versions.get(search.usual)}"}
