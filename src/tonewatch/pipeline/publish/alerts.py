"""Finding what deserves an alert. Each event has one key, so it is raised once however often it is seen.

`watchlist.py` says what is watched, and from when.
"""

import hashlib
import json
import math
import warnings
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from tonewatch.collect.sources import FREE_FAILURES
from tonewatch.core.budget import Budget
from tonewatch.core.errors import InputError, NotEnoughDataError, TonewatchWarning
from tonewatch.model.adjust.sums import Sums
from tonewatch.model.analysis.anomalies import (
    BASELINE_DAYS,
    MIN_DAYS,
    MIN_WINDOWS,
    Anomaly,
    credible_move,
    volume_spike,
)
from tonewatch.model.analysis.checks import FORECAST_DRAWS
from tonewatch.model.inference.sampler import sample
from tonewatch.model.method import Method
from tonewatch.model.readings import Readings
from tonewatch.pipeline.index.indexer import Indexer
from tonewatch.pipeline.index.views import View
from tonewatch.pipeline.ingest.registry import Registry
from tonewatch.pipeline.publish.alert_headlines import Occasion, Watched, headlines_of
from tonewatch.store import search
from tonewatch.store.alerts import listed_alerts, raise_alerts, revise_alerts, with_first_headline
from tonewatch.tables.inputs import ALL

# The last window or day may have ended between two looks.
_LOOK_BACK = 2
LONGEST_REPLAY = timedelta(366)
# New outlets may simply care for other things, so among them a spike must be this many times the usual count.
_NEW_OUTLETS_FACTOR = 5


class Alert(NamedTuple):
    kind: str
    subject: str
    day: str
    found: float | None
    expected: float | None
    text: str
    occasion: Occasion | None = None

    @property
    def key(self) -> str:
        return hashlib.sha256("\x1f".join((self.kind, self.subject, self.day)).encode()).hexdigest()[:16]


def raise_new_alerts(indexer: Indexer) -> None:
    """Store the alerts that the data now supports, and bring the counts of earlier spikes up to date."""
    found = list(_silences(Registry(indexer.database)))
    found += _look(indexer, None)
    with indexer.database.transaction() as connection:
        counts = dict(listed_alerts(connection)["key", "found"].rows())
    new = [alert for alert in found if alert.key not in counts]
    grown = [alert for alert in found if alert.kind == "spike" and (alert.found or 0) > counts.get(alert.key, math.inf)]
    if new or grown:
        raised = _table(indexer, new, None)
        revised = _table(indexer, grown, None)
        with indexer.database.transaction(write=True) as connection:
            raise_alerts(connection, raised)
            revise_alerts(connection, revised)


def replay_alerts(indexer: Indexer, first: date, last: date, budget: Budget) -> pl.DataFrame:
    """What a look at the start of each of these days would have raised, the newest first. Nothing is stored or sent.

    Silences are not among them, since a source's past health is not kept.
    """
    if not timedelta(0) <= last - first <= LONGEST_REPLAY:
        raise InputError(f"A replay runs forward over at most {LONGEST_REPLAY.days} days, not from {first} to {last}.")
    tables: list[pl.DataFrame] = []
    seen: set[str] = set()
    for day in pl.date_range(first, last, eager=True):
        if tables and budget.left <= 0:
            warnings.warn(f"The budget ended the replay before {day}.", TonewatchWarning, stacklevel=3)
            break
        new = [alert for alert in _look(indexer, day) if alert.key not in seen]
        seen.update(alert.key for alert in new)
        tables.append(_table(indexer, new, day).with_columns(raised=indexer.method.calendar.start_of(day)))
    return with_first_headline(pl.concat(tables)).sort("raised", "day", "key", descending=True)


def _table(indexer: Indexer, alerts: list[Alert], as_of: date | None) -> pl.DataFrame:
    rows = []
    for alert in alerts:
        with warnings.catch_warnings(action="ignore", category=TonewatchWarning):
            headlines = headlines_of(indexer, alert.occasion, as_of) if alert.occasion else []
        rows.append(alert._asdict() | {"key": alert.key, "headlines": json.dumps(headlines, ensure_ascii=False)})
    columns = ("kind", "subject", "day", "found", "expected", "text", "key", "headlines")
    schema = {name: pl.Float64 if name in ("found", "expected") else pl.String for name in columns}
    return pl.DataFrame([[row[name] for name in columns] for row in rows], schema, orient="row")


def _look(indexer: Indexer, as_of: date | None) -> list[Alert]:
    with suppress(NotEnoughDataError), warnings.catch_warnings(action="ignore", category=TonewatchWarning):
        return _moves_and_spikes(indexer, as_of)
    return []


def _moves_and_spikes(indexer: Indexer, as_of: date | None) -> list[Alert]:
    now = datetime.now(UTC)
    whole = indexer.sums(View(as_of=as_of))
    volumes = _topic_volumes(whole) if indexer.scorers.topics else {Watched(ALL, False): _whole_volume(whole)}
    with indexer.database.transaction() as connection:
        queries = search.saved(connection)

    found: list[Alert] = []
    for query in [None, *queries]:
        with suppress(NotEnoughDataError):
            evidence = indexer.material(View(query=query, as_of=as_of)).evidence
            if query:
                volumes[Watched(query.name, True)] = _whole_volume(evidence.sums)
            readings, _ = evidence.readings(now, as_of).fittable()
            found += _moves(readings, indexer.method, is_query=query is not None)
    today = pl.select(indexer.method.calendar.local_day(pl.lit(now))).item()
    return [*found, *_spikes(whole.articles.filter(pl.col("day") <= today), volumes)]


def _moves(readings: Readings, method: Method, *, is_query: bool) -> Iterator[Alert]:
    count = len(readings.windows)
    for last in range(max(MIN_WINDOWS, count - _LOOK_BACK), count):
        earlier = readings.panel.first(last)
        varies = earlier.varies()
        if not varies.any():
            continue
        past = sample(
            earlier.select(varies), "hierarchical", method.priors_for(articles=True), method.seed, FORECAST_DRAWS
        )
        window = readings.windows["window"][last]
        so_far = "" if readings.windows["complete"][last] else " so far"
        for position, topic in enumerate(np.flatnonzero(varies).tolist()):
            move = credible_move(past, position, readings.panel.first(last + 1), topic, method.calendar.step.days)
            if move:
                watched = Watched(readings.topics[topic], is_query)
                direction = "fell" if move.found < move.expected else "rose"
                text = (
                    f"The tone of {watched.news} {direction}: the {readings.noun} of {window} "
                    f"reads {move.found:+.2f}{so_far}, against {move.expected:+.2f} expected."
                )
                occasion = Occasion(watched, window, -1 if direction == "fell" else 1)
                yield Alert("move", watched.subject, str(window), move.found, move.expected, text, occasion)


def _whole_volume(sums: Sums) -> pl.DataFrame:
    """`day, outlet_key, seen, estimate` where every article counts, scored or not."""
    return sums.articles.select("day", "outlet_key", seen="articles", estimate="articles")


def _topic_volumes(sums: Sums) -> dict[Watched, pl.DataFrame]:
    """Today counts what has been scored, which a backlog can only understate. Earlier days are scaled up."""
    sizes = sums.articles.group_by("window").agg(pl.col("articles").sum())
    scale = pl.col("articles") / pl.col("sampled").sum().over("window", "topic")
    rows = sums.scores.join(sizes, on="window")
    rows = rows.select("topic", "day", "outlet_key", seen="relevant", estimate=pl.col("relevant") * scale)
    return {Watched(str(topic), False): part for (topic,), part in rows.partition_by("topic", as_dict=True).items()}


def _spikes(articles: pl.DataFrame, volumes: dict[Watched, pl.DataFrame]) -> Iterator[Alert]:
    joined = articles.group_by("outlet_key").agg(joined=pl.col("known_day").min())
    days_with_news = articles["day"].unique().sort()
    for today in days_with_news.tail(_LOOK_BACK):
        # A feed that was just added brings more of every topic, and its older items with it.
        steady = joined.filter(pl.col("joined") <= today - timedelta(MIN_DAYS))["outlet_key"]
        is_steady = pl.col("outlet_key").is_in(steady.implode())
        is_recent = pl.col("day").is_between(today - timedelta(BASELINE_DAYS), today)
        everything = articles.filter(is_recent).with_columns(is_steady=is_steady)
        for watched, volume in volumes.items():
            recent = volume.filter(is_recent).with_columns(is_steady=is_steady)
            counts = _by_day(recent.filter("is_steady"))
            seen_today = float(counts.filter(day=today)["seen"].sum())
            spike = volume_spike(_earlier_days(counts, days_with_news, today), seen_today)
            caveat = ""
            if not spike:
                spike = _spike_among_new_outlets(recent, everything, today)
                caveat = " Most of that day's news came from new outlets, so the usual count is rough."
            if spike:
                counted = f"{spike.found:,.0f} articles, against {spike.expected:,.0f} on such a day"
                text = f"The volume of {watched.news} spiked on {today}: {counted}.{caveat}"
                occasion = Occasion(watched, today, 0)
                yield Alert("spike", watched.subject, str(today), spike.found, spike.expected, text, occasion)


def _spike_among_new_outlets(volume: pl.DataFrame, everything: pl.DataFrame, today: date) -> Anomaly | None:
    """Where new outlets bring most of the day's news, as when feeds follow an archive, shares are compared."""
    articles = pl.col("articles")
    is_today = pl.col("day") == today
    is_new = ~pl.col("is_steady")
    total = everything.filter(is_today)["articles"].sum()
    earlier = everything.filter(~is_today)
    if earlier.is_empty() or everything.filter(is_today, is_new)["articles"].sum() <= total / 2:
        return None
    growth = max(1.0, total / earlier.select(articles.sum() / pl.col("day").n_unique()).item())
    seen_today = float(volume.filter(is_today)["seen"].sum())
    spike = volume_spike(growth * _earlier_days(_by_day(volume), earlier["day"].unique(), today), seen_today)
    if not spike:
        return None
    # What the new outlets have shown so far may say that this is their usual fare.
    own_share = float(volume.filter(~is_today, is_new)["estimate"].sum()) / max(
        1.0, float(earlier.filter(is_new)["articles"].sum())
    )
    expected = max(spike.expected, own_share * float(total))
    return Anomaly(seen_today, expected) if seen_today >= _NEW_OUTLETS_FACTOR * expected else None


def _by_day(volume: pl.DataFrame) -> pl.DataFrame:
    return volume.group_by("day").agg(pl.sum("seen", "estimate"))


def _earlier_days(counts: pl.DataFrame, days_with_news: pl.Series, today: date) -> np.ndarray:
    """NaN on a day without any news, which is an outage."""
    days = pl.date_range(today - timedelta(BASELINE_DAYS), today, closed="left", eager=True).to_frame("day")
    filled = days.join(counts, on="day", how="left", maintain_order="left")
    estimate = pl.when(pl.col("day").is_in(days_with_news.implode())).then(pl.col("estimate").fill_null(0))
    return filled.select(estimate.cast(pl.Float64)).to_series().to_numpy()


def _silences(registry: Registry) -> Iterator[Alert]:
    # A healthy source may go any time without a match for its keywords.
    filtered = [source.id for source in registry.all() if source.keywords and source.failures <= FREE_FAILURES]
    for source in registry.health().filter("silent", ~pl.col("id").is_in(filtered)).iter_rows(named=True):
        last = source["newest_item"]
        since = f"since {last:%Y-%m-%d %H:%M} UTC" if last else "yet"
        text = f"{source['outlet'] or 'The source'} ({source['source']}) has brought nothing {since}."
        if source["health"] != "quiet" and source["last_error"]:
            text += f" Its last error: {source['last_error']}"
        yield Alert("silence", source["source"], f"{last:%Y-%m-%d}" if last else "never", None, None, text)
