"""The embeddings that stories need: the quick reader's if it has them, and otherwise their own."""

from datetime import timedelta

import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.pipeline.score.encoder import located_encoder
from tonewatch.pipeline.score.scorers import pin_if_new
from tonewatch.scoring.scorer import Runtime
from tonewatch.scoring.vectors import unpack
from tonewatch.store import articles, quick
from tonewatch.store.database import Database
from tonewatch.stories.clustering import REACH_DAYS, Vectors

# The newest days' are stored, so that a poll embeds only what it brought.
_KEPT = timedelta(REACH_DAYS + 2)


class StoredEmbeddings:
    def __init__(self, database: Database, name: str, runtime: Runtime, budget: Budget) -> None:
        self._database = database
        self._encoder = located_encoder(database, name, runtime, budget)
        with database.transaction() as connection:
            self._kept_since = articles.newest(connection) - _KEPT
            is_proven = quick.encoder_revision(connection) == self._encoder.pin.revision
        if not is_proven:
            self._encoder.embed([])
            pin_if_new(database, self._encoder.pin)

    def __call__(self, headlines: pl.DataFrame) -> Vectors:
        revision = self._encoder.pin.revision
        with self._database.transaction() as connection:
            known = quick.vectors_by(connection, revision, headlines["id"])
        rows = headlines.join(known, on="id", how="left", maintain_order="left")
        missing = rows.filter(pl.col("vector").is_null())
        if len(missing):
            fresh = missing.with_columns(self._encoder.embed(missing["title"].to_list()))
            rows = rows.update(fresh.select("id", "vector"), on="id")
            if len(recent := fresh.filter(pl.col("published") >= self._kept_since)):
                with self._database.transaction(write=True) as connection:
                    quick.keep_for_stories(connection, revision, recent, self._kept_since)
        return unpack(rows["vector"])
