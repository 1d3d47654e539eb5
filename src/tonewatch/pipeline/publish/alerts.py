"""Finding what deserves an alert. Each event has one key, so it is raised once however often it is seen."""

import hashlib
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from tonewatch.core.errors import NotEnoughDataError, TonewatchWarning
from tonewatch.model.analysis.anomalies import BASELINE_DAYS, MIN_DAYS, MIN_WINDOWS, credible_move, volume_spike
from tonewatch.model.analysis.checks import FORECAST_DRAWS
from tonewatch.model.fit import Fit
from tonewatch.model.inference.sampler import sample
from tonewatch.pipeline.index.indexing import Indexer
from tonewatch.pipeline.index.queries import matching
from tonewatch.pipeline.ingest.registry import Registry
from tonewatch.store.alerts import raise_alerts

# The last window or day may have ended between two looks.
_LOOK_BACK = 2


class Alert(NamedTuple):
    kind: str
    subject: str
    day: str
    found: float | None
    expected: float | None
    text: str


def check(indexer: Indexer) -> None:
    """Store the alerts that the data now supports."""
    workspace, found = indexer.workspace, [*_spikes(indexer), *_silences(Registry(indexer.workspace.database))]
    views = [indexer.view, *(replace(indexer.view, query=query) for query in workspace.saved_queries())]
    for view in views:
        with suppress(NotEnoughDataError), warnings.catch_warnings(action="ignore", category=TonewatchWarning):
            found += _moves(indexer.fit(view), is_query=bool(view.query))
    if found:
        keys = [hashlib.sha256("\x1f".join(alert[:3]).encode()).hexdigest()[:16] for alert in found]
        rows = pl.DataFrame(found, Alert._fields, orient="row", infer_schema_length=None).with_columns(
            key=pl.Series(keys)
        )
        with workspace.database.transaction(write=True) as connection:
            raise_alerts(connection, rows)


def _names(name: str, is_query: bool) -> tuple[str, str]:
    return (f"query {name}", f"headlines that mention {name}") if is_query else (name, f"{name} news")


def _moves(fit: Fit, *, is_query: bool) -> Iterator[Alert]:
    readings, method = fit.readings, fit.method
    for last in range(max(MIN_WINDOWS, len(readings.windows) - _LOOK_BACK), len(readings.windows)):
        earlier, window = readings.panel.first(last), readings.windows["window"][last]
        if not (known := earlier.varies()).any():
            continue
        past = sample(earlier.select(known), "hierarchical", fit.priors, method.seed, FORECAST_DRAWS)
        for position, topic in enumerate(np.flatnonzero(known).tolist()):
            if move := credible_move(past, position, readings.panel.first(last + 1), topic, method.calendar.step.days):
                subject, news = _names(fit.topics[topic], is_query)
                so_far = "" if readings.windows["complete"][last] else " so far"
                text = (
                    f"The tone of {news} {'fell' if move.found < move.expected else 'rose'}: the {readings.noun} of "
                    f"{window} reads {move.found:+.2f}{so_far}, against {move.expected:+.2f} expected."
                )
                yield Alert("move", subject, str(window), *move, text)


def _spikes(indexer: Indexer) -> Iterator[Alert]:
    workspace, sheet = indexer.workspace, indexer.sheet
    day = workspace.settings.method.calendar.local_day(pl.col("published")).alias("day")
    timeline = sheet.frame.filter(pl.col("published") <= datetime.now(UTC)).select(day, "outlet", "known")
    if timeline.is_empty():
        return
    # A feed that was just added brings more of every topic, and its older items with it.
    joined = timeline.group_by("outlet").agg(joined=pl.col("known").min().dt.date())
    busy = timeline["day"].unique().sort()
    whole = {"seen": pl.lit(1.0), "estimate": pl.lit(1.0)}
    # Today counts what has been scored, which a backlog can only understate.
    scored = {"seen": pl.lit(1.0), "estimate": 1 / pl.col("scored_share")}
    volumes = {
        _names(topic, False): sheet.sample(topic)
        .filter(pl.col("weight") >= workspace.settings.threshold)
        .with_columns(**scored)
        for topic in sheet.plan.topics
    } or {_names("all", False): sheet.frame.with_columns(**whole)}
    volumes |= {
        _names(query.name, True): matching(workspace, query).with_columns(**whole)
        for query in workspace.saved_queries()
    }
    for today in busy.tail(_LOOK_BACK):
        steady = joined.filter(pl.col("joined") <= today - timedelta(MIN_DAYS))
        for (subject, news), rows in volumes.items():
            counts = rows.join(steady, on="outlet", how="semi").group_by(day).agg(pl.col("seen", "estimate").sum())
            if spike := volume_spike(_earlier_days(counts, busy, today), counts.filter(day=today)["seen"].sum()):  # type: ignore[arg-type]
                counted = f"{spike.found:,.0f} articles, against {spike.expected:,.0f} on such a day"
                text = f"The volume of {news} spiked on {today}: {counted}."
                yield Alert("spike", subject, str(today), *spike, text)


def _earlier_days(counts: pl.DataFrame, busy: pl.Series, today: date) -> np.ndarray:
    days = pl.date_range(today - timedelta(BASELINE_DAYS), today, closed="left", eager=True).to_frame("day")
    filled = days.join(counts, on="day", how="left", maintain_order="left")
    return filled.select(pl.when(pl.col("day").is_in(busy.implode())).then(pl.col("estimate").fill_null(0))).to_numpy()[
        :, 0
    ]


def _silences(registry: Registry) -> Iterator[Alert]:
    for source in registry.health().filter("silent").iter_rows(named=True):
        last = source["newest_item"]
        since = f"since {last:%Y-%m-%d %H:%M} UTC" if last else "yet"
        cause = (
            f" Its last error: {source['last_error']}" if source["health"] != "quiet" and source["last_error"] else ""
        )
        text = f"{source['outlet'] or 'The source'} ({source['source']}) has brought nothing {since}.{cause}"
        yield Alert("silence", source["source"], f"{last:%Y-%m-%d}" if last else "never", None, None, text)
