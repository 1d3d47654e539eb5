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

FIRST_BATCH = 500
_LARGEST_BATCH = 32_768
_WORTH_ROUNDING = 5_000


def read_articles(
    database: Database,
    workers: Workers,
    windows: Sequence[Period],
    languages: Sequence[str] | None,
    on_progress: OnProgress,
    encoder: Encoder,
    budget: Budget,
    *,
    all_or_none: bool = False,
) -> bool:
    """All that are unread in these windows or, if the budget is too short, each window's lowest ranks.

    With `all_or_none` it gives up as soon as its pace shows that. Returns whether all were read.
    """
    unread = _unread(database, encoder.revision, windows, languages)
    if unread.is_empty():
        return True
    rounded = len(unread) >= _WORTH_ROUNDING
    workers.submit(encoder.embed, ["Getting ready"], rounded).result()
    pin_if_new(database, encoder.pin)

    total = len(unread)
    done = 0
    size = FIRST_BATCH
    spent = Budget(None)
    running: deque[tuple[pl.DataFrame, Future[pl.Series]]] = deque()
    is_hopeless = False
    while True:
        while len(running) < workers.count and len(unread) and budget.left > 0 and not is_hopeless:
            headlines = database.persistently(partial(articles.by_id, wanted=unread["id"].head(size)))
            running.append((headlines, workers.submit(encoder.embed, headlines["title"].to_list(), rounded)))
            unread = unread.slice(size)
        if not running:
            return unread.is_empty()
        headlines, embedding = running.popleft()
        vectors = headlines.with_columns(embedding.result())
        database.persistently(partial(quick.keep_for_index, revision=encoder.revision, vectors=vectors), write=True)

        done += len(vectors)
        seconds_each = spent.elapsed / max(1, done)
        on_progress(ReadingProgress(done, total, seconds_each * (total - done)))
        size = min(_LARGEST_BATCH, 1 + int(BATCH_SECONDS / seconds_each / workers.count))
        seconds_needed = seconds_each * len(unread)
        # The first batch is slow, and a pass that is half done is better finished.
        is_hopeless = all_or_none and FIRST_BATCH < done < total / 2 and seconds_needed > budget.left
        if budget.left > 2 * seconds_needed:
            unread = unread.sort("id")  # all will be read, and neighbours are quicker to store


def _unread(
    database: Database, encoder: str, windows: Sequence[Period], languages: Sequence[str] | None
) -> pl.DataFrame:
    """Every window's first article by rank, then every window's second, and so on."""
    parts = [pl.DataFrame(schema=dict.fromkeys(("id", "rank", "turn"), pl.Int64))]
    with database.transaction() as connection:
        for window in windows:
            rows = quick.unread(connection, encoder, window, languages).sort("rank")
            settled = articles.count(connection, window) - len(rows) if len(rows) else 0
            parts.append(rows.with_columns(turn=pl.int_range(settled, settled + len(rows))))
    return pl.concat(parts).sort("turn", "rank").select("id")
