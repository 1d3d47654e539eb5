"""The sums that a store's series are fitted from. Only the windows that have changed are summed again."""

import io
from collections.abc import Iterator, Sequence
from datetime import date

import polars as pl
from sqlalchemy import Connection

from tonewatch.model.adjust.sums import Sums, count_articles, sum_scores
from tonewatch.model.method import Method
from tonewatch.pipeline.index import samples
from tonewatch.pipeline.index.samples import Selection
from tonewatch.pipeline.score.scorers import Scorers
from tonewatch.store import cache, days
from tonewatch.store.database import Database

_LENGTH_BYTES = 8


def stored_sums(
    database: Database, method: Method, scorers: Scorers, selections: Sequence[Selection]
) -> dict[Selection, Sums]:
    """All as of one moment. Empty if the store has never held an article."""
    keys = {selection: _key(method, scorers, selection) for selection in selections}
    fresh: dict[Selection, dict[date, bytes]] = {selection: {} for selection in keys}
    with database.transaction() as connection:
        stamps = days.window_versions(connection, method.calendar)
        kept = {selection: cache.current(connection, key, stamps) for selection, key in keys.items()}
        outdated = [selection for selection in keys if len(kept[selection]) < len(stamps)]
        windows = [window for window in stamps if any(window not in kept[selection] for selection in outdated)]
        for selection, window, sums in _summed(connection, windows, method, scorers, outdated):
            fresh[selection][window] = _to_bytes(sums)
    for selection in outdated:
        cache.save_if_free(database, keys[selection], stamps, fresh[selection])
    if not stamps:
        return {}
    packed = {selection: kept[selection] | fresh[selection] for selection in keys}
    return {selection: Sums.concat([_from_bytes(packed[selection][window]) for window in stamps]) for selection in keys}


def _key(method: Method, scorers: Scorers, selection: Selection) -> str:
    topics = sorted(selection.topics(scorers).items())
    parts = method.calendar, method.merges_copies, scorers.tone, scorers.language, scorers.standard
    return cache.key_for("sums", *parts, bool(scorers.open_questions), topics, selection.outlets)


def _summed(
    connection: Connection, windows: list[date], method: Method, scorers: Scorers, selections: Sequence[Selection]
) -> Iterator[tuple[Selection, date, Sums]]:
    for run, everyone in samples.read_windows(connection, windows, method.calendar, scorers):
        for outlets in dict.fromkeys(selection.outlets for selection in selections):
            rows = samples.of_outlets(everyone, outlets)
            counts = count_articles(rows, ["foreign", "unscorable"])
            marked = samples.with_copies(samples.scorable(rows), method)
            for selection in selections:
                if selection.outlets == outlets:
                    scores = sum_scores(samples.sample(marked, scorers, selection.topics(scorers)), method.threshold)
                    for window in run:
                        yield selection, window, Sums(_of_window(counts, window), _of_window(scores, window))


def _of_window(sums: pl.DataFrame, window: date) -> pl.DataFrame:
    """Sums are sorted by window."""
    return sums[sums["window"].search_sorted(window, "left") : sums["window"].search_sorted(window, "right")]


def _to_bytes(sums: Sums) -> bytes:
    """Two Arrow streams, after the length of the first. Compressed, they would take four times as long to read."""
    articles, scores = (frame.write_ipc_stream(None).getvalue() for frame in (sums.articles, sums.scores))
    return len(articles).to_bytes(_LENGTH_BYTES) + articles + scores


def _from_bytes(packed: bytes) -> Sums:
    split = _LENGTH_BYTES + int.from_bytes(packed[:_LENGTH_BYTES])
    articles = pl.read_ipc_stream(io.BytesIO(packed[_LENGTH_BYTES:split]))
    return Sums(articles, pl.read_ipc_stream(io.BytesIO(packed[split:])))
