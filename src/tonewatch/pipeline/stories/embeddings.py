"""Embedding headlines. The newest days' vectors are stored, so that a poll embeds only what it brought."""

import threading
from datetime import timedelta

import numpy as np
import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.pipeline.score.scorers import pin_if_new
from tonewatch.scoring import hub
from tonewatch.scoring.scorer import Pin, Runtime
from tonewatch.store import articles, scores, stories
from tonewatch.store.database import Database
from tonewatch.stories.clustering import REACH_DAYS, Vectors

# A loaded model is shared, and its tokenizer cannot serve two threads.
_ONE_BATCH = threading.Lock()
_KEPT = timedelta(REACH_DAYS + 2)
_STORED_TYPE = "<f2"


class StoredEmbeddings:
    def __init__(self, database: Database, name: str, runtime: Runtime, budget: Budget) -> None:
        from tonewatch.scoring.embedder import load_embedder

        with database.transaction() as connection:
            pin = scores.pinned(connection).get(name)
            self._kept_since = articles.newest(connection) - _KEPT
        with budget.paused():
            files = hub.locate(name, pin.revision if pin else None, purpose="stories")
        self._embedder = load_embedder(files, runtime.device, runtime.precision)
        self._revision = files.revision
        self._database = database
        pin_if_new(database, Pin(name, files.revision, files.kind))

    def __call__(self, headlines: pl.DataFrame) -> Vectors:
        is_recent = headlines["published"] >= self._kept_since
        with self._database.transaction() as connection:
            known = stories.known_vectors(connection, self._revision, headlines["id"].filter(is_recent))
        rows = headlines.join(known, on="id", how="left", maintain_order="left")
        is_missing = rows["vector"].is_null().to_numpy()
        width = self._embedder.width

        # Rounded as stored, so that a story does not depend on whether its vectors were at hand.
        vectors = np.empty((len(rows), width), _STORED_TYPE)
        vectors[~is_missing] = np.frombuffer(b"".join(rows["vector"].drop_nulls()), _STORED_TYPE).reshape(-1, width)
        with _ONE_BATCH:
            vectors[is_missing] = self._embedder.embed(rows["title"].filter(is_missing).to_list())

        if len(to_keep := np.flatnonzero(is_missing & is_recent.to_numpy())):
            fresh = pl.DataFrame(
                {"id": rows["id"].gather(to_keep), "vector": [row.tobytes() for row in vectors[to_keep]]}
            )
            with self._database.transaction(write=True) as connection:
                stories.keep_vectors(connection, self._revision, fresh, self._kept_since)
        return vectors.astype(np.float32)
