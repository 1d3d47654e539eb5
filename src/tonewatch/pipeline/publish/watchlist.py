"""What the alerts watch, and from when."""

from datetime import UTC, date, datetime, timedelta

import polars as pl

from tonewatch.core.calendar import Calendar
from tonewatch.core.errors import NotEnoughDataError
from tonewatch.model.adjust.sums import Sums
from tonewatch.model.analysis.anomalies import BASELINE_DAYS, MIN_ARTICLES, MIN_DAYS, MIN_WINDOWS
from tonewatch.pipeline.index import queries
from tonewatch.pipeline.index.indexer import Indexer
from tonewatch.pipeline.index.views import View
from tonewatch.pipeline.ingest.registry import Registry
from tonewatch.pipeline.publish.alert_headlines import Watched
from tonewatch.store import search
from tonewatch.tables.inputs import ALL

_SCHEMA = {"kind": pl.String, "subject": pl.String, "active": pl.Boolean, "since": pl.Date, "text": pl.String}
_Status = tuple[bool, date | None, str]


def watchlist(indexer: Indexer) -> pl.DataFrame:
    """`kind, subject, active, since, text`: a row for each alert that a topic, a saved query or a source can raise.

    `since` is the day from which there is enough history. Where that lies ahead, it supposes that news keeps coming.
    Nothing is scored or fitted.
    """
    calendar = indexer.method.calendar
    today = pl.select(calendar.local_day(pl.lit(datetime.now(UTC)))).item()
    try:
        sums = indexer.sums(View())
    except NotEnoughDataError:
        sums = None

    rows = []
    spikes = _spike_status(sums.articles["day"] if sums else pl.Series(dtype=pl.Date), today)
    for watched, counts in _counts_by_window(indexer, sums).items():
        rows.append(("move", watched.subject, *_move_status(counts, calendar, today)))
        rows.append(("spike", watched.subject, *spikes))
    for source in Registry(indexer.database).all():
        if source.kind != "file" and source.status == "active":
            text = "Watched for failures." if source.keywords else "Watched for failures and for long silence."
            rows.append(("silence", source.name, True, None, text))
    return pl.DataFrame(rows, _SCHEMA, orient="row")


def _counts_by_window(indexer: Indexer, sums: Sums | None) -> dict[Watched, pl.DataFrame]:
    """`window, articles`, of the windows that have any."""
    counts = {}
    for topic in indexer.scorers.topics or [ALL]:
        counts[Watched(topic, False)] = pl.DataFrame(schema={"window": pl.Date, "articles": pl.Float64})
        if sums:
            windows = sums.scores.filter(topic=topic).group_by("window").agg(articles=pl.col("w").sum())
            counts[Watched(topic, False)] = windows.filter(pl.col("articles") > 0)
    with indexer.database.transaction() as connection:
        saved = search.saved(connection)
    for query in saved:
        matches = queries.matching(indexer.database, query, indexer.method.calendar)
        counts[Watched(query.name, True)] = matches.group_by("window").agg(articles=pl.len())
    return counts


def _move_status(counts: pl.DataFrame, calendar: Calendar, today: date) -> _Status:
    step = calendar.step
    current = calendar.window_holding(calendar.start_of(today))
    earlier = counts.filter(pl.col("window") < current).sort("window")
    if (missing := MIN_WINDOWS - len(earlier)) > 0:
        since = step.after(current, missing)
        needs = f"It needs {MIN_WINDOWS} {step.noun}s of scored news, and has {len(earlier)}."
        return False, since, f"Tone will be watched from {since} at the earliest. {needs}"
    since = step.after(earlier["window"][MIN_WINDOWS - 1])
    text = f"Tone is watched since {since}."
    usual = earlier.tail(MIN_WINDOWS).select(pl.col("articles").median()).item()
    if usual < MIN_ARTICLES:
        text += f" A {step.noun} needs {MIN_ARTICLES} articles to raise an alert, and usually has about {usual:.0f}."
    return True, since, text


def _spike_status(days: pl.Series, today: date) -> _Status:
    earlier = days.filter(days < today).unique().sort()
    # Days that have come and gone without news are no baseline.
    for ahead in range(MIN_DAYS + 1):
        day = today + timedelta(ahead)
        if (earlier >= day - timedelta(BASELINE_DAYS)).sum() + ahead >= MIN_DAYS:
            break
    if day > today:
        needs = f"It needs news on {MIN_DAYS} of the {BASELINE_DAYS} days before."
        return False, day, f"Volume will be watched from {day} at the earliest. {needs}"
    follows_gap = earlier.diff() > timedelta(BASELINE_DAYS - MIN_DAYS)
    unbroken = earlier.slice(follows_gap.arg_true().last() or 0)  # type: ignore[arg-type]
    since = min(today, unbroken.head(MIN_DAYS)[-1] + timedelta(1))
    return True, since, f"Volume is watched since {since}."
