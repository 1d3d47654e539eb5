"""Finding what deserves an alert. Each event has one key, so it is raised once however often it is seen."""

import hashlib
import warnings
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.core.errors import InputError, NotEnoughDataError, TonewatchWarning
from tonewatch.model.adjust.sums import Sums
from tonewatch.model.analysis.anomalies import BASELINE_DAYS, MIN_DAYS, MIN_WINDOWS, credible_move, volume_spike
from tonewatch.model.analysis.checks import FORECAST_DRAWS
from tonewatch.model.inference.sampler import sample
from tonewatch.model.method import Method
from tonewatch.model.readings import Readings
from tonewatch.pipeline.index.indexer import Indexer
from tonewatch.pipeline.index.views import View
from tonewatch.pipeline.ingest.registry import Registry
from tonewatch.store import search
from tonewatch.store.alerts import raise_alerts
from tonewatch.tables.inputs import ALL

# The last window or day may have ended between two looks.
_LOOK_BACK = 2
LONGEST_REPLAY = timedelta(366)


class Alert(NamedTuple):
    kind: str
    subject: str
    day: str
    found: float | None
    expected: float | None
    text: str

    @property
    def key(self) -> str:
        return hashlib.sha256("\x1f".join((self.kind, self.subject, self.day)).encode()).hexdigest()[:16]


class Watched(NamedTuple):
    """A topic or a saved query."""

    name: str
    is_query: bool

    @property
    def subject(self) -> str:
        return f"query {self.name}" if self.is_query else self.name

    @property
    def news(self) -> str:
        return f"headlines that mention {self.name}" if self.is_query else f"{self.name} news"


def raise_new_alerts(indexer: Indexer) -> None:
    """Store the alerts that the data now supports."""
    found = list(_silences(Registry(indexer.database)))
    found += _look(indexer, None)
    if found:
        with indexer.database.transaction(write=True) as connection:
            raise_alerts(connection, _table(found))


def replay_alerts(indexer: Indexer, first: date, last: date, budget: Budget) -> pl.DataFrame:
    """What a look at the start of each of these days would have raised, the newest first. Nothing is stored or sent.

    Silences are not among them, since a source's past health is not kept.
    """
    if not timedelta(0) <= last - first <= LONGEST_REPLAY:
        raise InputError(f"A replay runs forward over at most {LONGEST_REPLAY.days} days, not from {first} to {last}.")
    tables: list[pl.DataFrame] = []
    for day in pl.date_range(first, last, eager=True):
        if tables and budget.left <= 0:
            warnings.warn(f"The budget ended the replay before {day}.", TonewatchWarning, stacklevel=3)
            break
        tables.append(_table(_look(indexer, day)).with_columns(raised=indexer.method.calendar.start_of(day)))
    first_raised = pl.concat(tables).unique("key", keep="first", maintain_order=True)
    return first_raised.sort("raised", "day", "key", descending=True)


def _table(alerts: list[Alert]) -> pl.DataFrame:
    schema = dict.fromkeys(Alert._fields, pl.String()) | dict.fromkeys(("found", "expected"), pl.Float64())
    keys = pl.Series([alert.key for alert in alerts], dtype=pl.String)
    return pl.DataFrame(alerts, schema, orient="row").with_columns(key=keys)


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
                yield Alert("move", watched.subject, str(window), move.found, move.expected, text)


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
        steady = joined.filter(pl.col("joined") <= today - timedelta(MIN_DAYS))
        for watched, volume in volumes.items():
            recent = volume.filter(pl.col("day") >= today - timedelta(BASELINE_DAYS))
            counts = recent.join(steady, on="outlet_key", how="semi").group_by("day").agg(pl.sum("seen", "estimate"))
            seen_today = float(counts.filter(day=today)["seen"].sum())
            if spike := volume_spike(_earlier_days(counts, days_with_news, today), seen_today):
                counted = f"{spike.found:,.0f} articles, against {spike.expected:,.0f} on such a day"
                text = f"The volume of {watched.news} spiked on {today}: {counted}."
                yield Alert("spike", watched.subject, str(today), spike.found, spike.expected, text)


def _earlier_days(counts: pl.DataFrame, days_with_news: pl.Series, today: date) -> np.ndarray:
    """NaN on a day without any news, which is an outage."""
    days = pl.date_range(today - timedelta(BASELINE_DAYS), today, closed="left", eager=True).to_frame("day")
    filled = days.join(counts, on="day", how="left", maintain_order="left")
    estimate = pl.when(pl.col("day").is_in(days_with_news.implode())).then(pl.col("estimate").fill_null(0))
    return filled.select(estimate.cast(pl.Float64)).to_series().to_numpy()


def _silences(registry: Registry) -> Iterator[Alert]:
    for source in registry.health().filter("silent").iter_rows(named=True):
        last = source["newest_item"]
        since = f"since {last:%Y-%m-%d %H:%M} UTC" if last else "yet"
        text = f"{source['outlet'] or 'The source'} ({source['source']}) has brought nothing {since}."
        if source["health"] != "quiet" and source["last_error"]:
            text += f" Its last error: {source['last_error']}"
        yield Alert("silence", source["source"], f"{last:%Y-%m-%d}" if last else "never", None, None, text)
