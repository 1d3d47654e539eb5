"""A fit of a store's series. It was made from sums, so it reads articles only to explain a move."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from tonewatch.model.fit import Fit, HeadlineSearch
from tonewatch.pipeline.index import samples
from tonewatch.pipeline.index.samples import Selection
from tonewatch.pipeline.score.scorers import Scorers
from tonewatch.store import articles, cache, days
from tonewatch.store.database import Database


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StoredFit(Fit):
    database: Database
    scorers: Scorers
    selection: Selection

    def _scored_articles(self, windows: pl.Series, topic: str | None = None) -> pl.DataFrame:
        rows = super()._scored_articles(windows)  # a query's matches are at hand
        scorers = self.scorers
        if topic in scorers.topics:
            scorers = replace(scorers, topics={topic: scorers.topics[topic]})
        with self.database.transaction() as connection:
            if rows is None:
                runs = samples.read_windows(connection, windows, self.method.calendar, scorers)
                rows = pl.concat(samples.selected_sample(run, scorers, self.selection, self.method) for _, run in runs)
            if topic:
                rows = rows.filter(pl.col("weight") >= self.method.threshold)
            links = articles.links(connection, rows["article"])
        if self.as_of:
            rows = rows.filter(pl.col("known_day") < self.as_of)
        return rows.join(links, on="article", maintain_order="left")

    def _headlines(self, searches: Sequence[HeadlineSearch]) -> list[dict[str, Any]]:
        """A headline depends on its two windows alone, so it is kept until one of them changes."""
        if self.articles is not None or not searches:
            return super()._headlines(searches)
        with self.database.transaction() as connection:
            versions = days.window_versions(connection, self.method.calendar)
        headlines = [self._kept_headline(search, versions) for search in searches]
        # Clustering changes a headline's story without changing its window.
        wanted = pl.Series([headline["article"] for headline in headlines if headline], dtype=pl.Int64)
        with self.database.transaction() as connection:
            links = articles.links(connection, wanted).rows_by_key("article", named=True, unique=True)
        return [headline | links.get(headline.get("article"), {}) for headline in headlines]

    def _kept_headline(self, search: HeadlineSearch, versions: dict[Any, str]) -> dict[str, Any]:
        method = self.method
        definition = method.calendar, method.merges_copies, method.threshold, self.selection, self.as_of
        scorers = self.scorers.tone, self.scorers.topics.get(search.topic), self.scorers.language, self.scorers.standard
        key = cache.key_for("headline", search.topic, search.direction, *definition, *scorers)
        stamps = {search.peak: f"{versions.get(search.peak)} {search.usual} {versions.get(search.usual)}"}
        with self.database.transaction() as connection:
            kept = cache.current(connection, key, stamps)
        if kept:
            return dict(json.loads(kept[search.peak]))
        headline = self._headline(search)
        with self.database.try_write() as writer:
            if writer:
                cache.save(writer, key, stamps, {search.peak: json.dumps(headline).encode()})
        return headline
