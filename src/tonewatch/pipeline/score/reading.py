"""The quick reader's one pass over the articles, which gives each its embedding."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial

import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.core.calendar import Period
from tonewatch.core.progress import OnProgress, ReadingProgress
from tonewatch.pipeline.score.encoder import Encoder
from tonewatch.pipeline.score.job import BATCH_SECONDS
from tonewatch.pipeline.score.scorers import pin_if_new
from tonewatch.pipeline.score.workers import Workers
from tonewatch.store import articles, quick
from tonewatch.store.database import Database

FIRST_BATCH = 1_000
_LARGEST_BATCH = 16_384
_WORTH_ROUNDING = 5_000


def read_articles(
    database: Database,
    workers: Workers,
    encoder: Encoder,
    windows: Sequence[Period],
    languages: Sequence[str] | None,
    budget: Budget,
    on_progress: OnProgress,
) -> None:
    """All that are unread in these windows or, if the budget is too short, each window's lowest ranks."""
    with database.transaction() as connection:
        has_other_encoder = quick.encoder_revision(connection) not in (None, encoder.pin.revision)
    if has_other_encoder:
        workers.submit(encoder.embed, []).result()  # the old vectors stay if the new model does not work
        database.persistently(quick.forget, write=True)
    unread = _unread(database, windows, languages)
    if unread.is_empty():
        return
    rounded = len(unread) >= _WORTH_ROUNDING
    workers.submit(encoder.embed, ["Getting ready"], rounded).result()
    pin_if_new(database, encoder.pin)

    total = len(unread)
    done = 0
    size = FIRST_BATCH
    spent = Budget(None)
    running: deque[tuple[pl.DataFrame, Future[pl.Series]]] = deque()
    while running or (len(unread) and budget.left > 0):
        while len(running) < workers.count and len(unread) and budget.left > 0:
            headlines = database.persistently(partial(articles.by_id, wanted=unread["id"].head(size)))
            running.append((headlines, workers.submit(encoder.embed, headlines["title"].to_list(), rounded)))
            unread = unread.slice(size)
        if not running:
            break
        headlines, embedding = running.popleft()
        vectors = headlines.with_columns(embedding.result())
        database.persistently(partial(quick.keep_for_index, revision=encoder.pin.revision, vectors=vectors), write=True)

        done += len(vectors)
        seconds_each = spent.elapsed / max(1, done)
        on_progress(ReadingProgress(done, total, seconds_each * (total - done)))
        size = min(_LARGEST_BATCH, 1 + int(BATCH_SECONDS / seconds_each / workers.count))
        if budget.left > 2 * seconds_each * len(unread):
            unread = unread.sort("id")  # all will be read, and neighbours are quicker to store


def _unread(database: Database, windows: Sequence[Period], languages: Sequence[str] | None) -> pl.DataFrame:
    """Every window's first article by rank, then every window's second, and so on."""
    parts = [pl.DataFrame(schema=dict.fromkeys(("id", "rank", "turn"), pl.Int64))]
    with database.transaction() as connection:
        for window in windows:
            rows = quick.unread(connection, window, languages).sort("rank")
            settled = articles.count(connection, window) - len(rows) if len(rows) else 0
            parts.append(rows.with_columns(turn=pl.int_range(settled, settled + len(rows))))
    return pl.concat(parts).sort("turn", "rank").select("id")
