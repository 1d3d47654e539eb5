"""A fit of a store's series. It was made from sums, so it reads articles only to explain a move."""

from dataclasses import dataclass

import polars as pl

from tonewatch.model.fit import Fit
from tonewatch.pipeline.index import samples
from tonewatch.pipeline.index.samples import Selection
from tonewatch.pipeline.score.scorers import Scorers
from tonewatch.store import articles
from tonewatch.store.database import Database


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StoredFit(Fit):
    database: Database
    scorers: Scorers
    selection: Selection

    def _scored_articles(self, windows: pl.Series) -> pl.DataFrame:
        rows = super()._scored_articles(windows)  # a query's matches are at hand
        with self.database.transaction() as connection:
            if rows is None:
                runs = samples.read_windows(connection, windows, self.method.calendar, self.scorers)
                rows = pl.concat(
                    samples.selected_sample(run, self.scorers, self.selection, self.method) for _, run in runs
                )
            links = articles.links(connection, rows["article"])
        if self.as_of:
            rows = rows.filter(pl.col("known_day") < self.as_of)
        return rows.join(links, on="article", maintain_order="left")
