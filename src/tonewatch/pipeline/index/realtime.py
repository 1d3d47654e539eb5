"""A store's real-time series. A window is refitted only if something that was known by its end has changed."""

import json
import warnings
from datetime import date

import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.core.errors import TonewatchWarning
from tonewatch.core.progress import OnProgress, RealTimeProgress
from tonewatch.model.evidence import ArticleSums
from tonewatch.model.fit import Fit
from tonewatch.model.realtime import LevelsThen, is_present, levels_then
from tonewatch.store import cache
from tonewatch.store.database import Database

_SAVE_EVERY_SECONDS = 3.0


def realtime_levels(
    database: Database, key: str, evidence: ArticleSums, fit: Fit, budget: Budget, on_progress: OnProgress
) -> dict[int, LevelsThen]:
    """For the windows that the fit shows, by position. Under a budget, the newest come first."""
    windows = fit.readings.windows["window"]
    stamps = _stamps(evidence, fit)
    with database.transaction() as connection:
        kept = cache.current(connection, key, stamps)

    levels = {}
    waiting = []
    for position in range(len(windows))[fit.shown or slice(None)]:
        if is_present(fit, position):
            levels[position] = levels_then(evidence, fit, position)
        elif windows[position] in kept:
            levels[position] = LevelsThen(*json.loads(kept[windows[position]]))
        elif position > 0:  # one window is no index
            waiting.append(position)

    total = len(waiting)
    spent = Budget(None)
    next_saving = Budget(_SAVE_EVERY_SECONDS)
    unsaved: dict[date, bytes] = {}
    seconds_each = 0.0
    while waiting and budget.left > seconds_each:
        position = waiting.pop()
        levels[position] = levels_then(evidence, fit, position)
        unsaved[windows[position]] = json.dumps(levels[position]).encode()
        if next_saving.left <= 0:
            _save(database, key, stamps, unsaved)
            next_saving = Budget(_SAVE_EVERY_SECONDS)
        seconds_each = spent.elapsed / (total - len(waiting))
        on_progress(RealTimeProgress(total - len(waiting), total, seconds_each * len(waiting)))
    _save(database, key, stamps, unsaved)
    if waiting:
        on_progress(RealTimeProgress(total - len(waiting), total, None))
        message = f"The budget ended with {len(waiting):,} of the earlier windows still without a real-time value."
        warnings.warn(f"{message} Run again to go on.", TonewatchWarning, stacklevel=4)
    return levels


def _save(database: Database, key: str, stamps: dict[date, str], unsaved: dict[date, bytes]) -> None:
    if not unsaved:
        return
    with database.try_write() as writer:
        if writer:
            cache.save(writer, key, stamps, unsaved)
            unsaved.clear()


def _stamps(evidence: ArticleSums, fit: Fit) -> dict[date, str]:
    """For each window, a checksum of all the sums that were known by its end."""
    sums = evidence.sums
    articles = [sums.articles, evidence.all_news.sums.articles] if evidence.all_news else [sums.articles]
    counts = pl.concat(rows.select("window", "day", "known_day", "outlet_key", "articles") for rows in articles)
    hashed = pl.concat(
        rows.select("known_day", hash=rows.hash_rows().cast(pl.Int128)) for rows in (counts, sums.scores)
    )
    running = hashed.group_by("known_day").sum().sort("known_day").with_columns(pl.col("hash").cum_sum())
    interval = fit.method.calendar.step.interval
    ends = fit.readings.windows.select("window", last_day=pl.col("window").dt.offset_by(interval).dt.offset_by("-1d"))
    by_end = ends.join_asof(running, left_on="last_day", right_on="known_day")
    return {window: str(checksum) for window, checksum in by_end["window", "hash"].rows()}
