"""False alerts in news with a weekday pattern and no real movement, looked at hourly; and the moves that are caught.

Usage: python benchmarks/alerts.py. Each week's looks use the weekday pattern as it is estimated at that week's end.
"""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from tonewatch.model.adjust.sums import Sums, count_articles, sum_scores, with_keys
from tonewatch.model.analysis.anomalies import MIN_DAYS, MIN_WINDOWS, credible_move, volume_spike
from tonewatch.model.analysis.checks import FORECAST_DRAWS
from tonewatch.model.evidence import ArticleSums
from tonewatch.model.inference.sampler import sample
from tonewatch.model.method import Method

START, WEEKS, TOPICS, RUNS, SPREAD = datetime(2024, 1, 1, tzinfo=UTC), MIN_WINDOWS + 104, list("abcdefgh"), 3, 0.6
BUSY, WARM = np.array([1.15] * 5 + [0.6, 0.65]), np.array([-0.03] * 5 + [0.12, 0.1])
METHOD, MOVES = Method(), (0.1, 0.15, 0.2, 0.25, 0.3)


def daily_counts(rng, per_week):
    """A day's volume also swings by 15% beyond chance."""
    return rng.poisson(np.tile(BUSY, WEEKS) * per_week / 7 * rng.gamma(44, 1 / 44, 7 * WEEKS))


def topic_news(rng, per_week, topic):
    day = np.arange(7 * WEEKS).repeat(daily_counts(rng, per_week))
    rows = {
        "hour": day * 24 + rng.integers(24, size=len(day)),
        "score": WARM[day % 7] + rng.normal(0, SPREAD, len(day)),
    }
    return pl.DataFrame(rows).with_columns(published=START + pl.duration(hours="hour"), topic=pl.lit(topic), weight=1.0)


def alerts_in_week(rows, week):
    """For no move and for each of MOVES, how many topics raise an alert at some hour of the week."""
    end = START + timedelta(weeks=week + 1)
    rows = with_keys(rows.filter(pl.col("published") < end), METHOD.calendar).with_columns(copy=False)
    readings = ArticleSums(Sums(count_articles(rows), sum_scores(rows, METHOD.threshold)), METHOD).readings(end, None)
    panel, raised = readings.panel, np.zeros(1 + len(MOVES))
    past = sample(panel.first(week), "hierarchical", METHOD.priors_for(articles=True), 0, FORECAST_DRAWS)
    latest = rows.filter(pl.col("hour") >= week * 168)
    latest = latest.join(readings.basis.adjustments, on=["day", "topic"]).with_columns(
        pl.col("score") + pl.col("shift")
    )
    for topic, name in enumerate(TOPICS):
        hour, score = (latest.filter(topic=name)[column].to_numpy() for column in ("hour", "score"))
        n = np.bincount(hour % 168).cumsum()
        y, usual = np.bincount(hour % 168, score).cumsum() / n.clip(min=1), panel.y[:-1, topic].mean()

        def alerts(y, n, topic=topic):
            panel.y[-1, topic], panel.n[-1, topic] = y, n
            return credible_move(past, topic, panel, topic, 7)

        for column, move in enumerate((0, *MOVES)):
            # No reading within two standard errors of the mean can pass the test, so those looks are skipped.
            far = np.abs(y - move - usual) * np.sqrt(n) > 2 * SPREAD
            raised[column] += any(map(alerts, y[far][::-1] - move, n[far][::-1], strict=True))
    return raised


if __name__ == "__main__":
    for per_week in (100, 500):
        rng, raised = np.random.default_rng(per_week), []
        for _ in range(RUNS):
            rows = pl.concat(topic_news(rng, per_week, topic) for topic in TOPICS)
            raised += [alerts_in_week(rows, week) for week in range(MIN_WINDOWS, WEEKS)]
        false, *caught = np.mean(raised, axis=0) / len(TOPICS)
        # A day's count only grows, so its last look is the one that could alert.
        series = [daily_counts(rng, per_week).astype(float) for _ in range(100)]
        spikes = [
            sum(bool(volume_spike(days[:day], days[day])) for day in range(MIN_DAYS, MIN_DAYS + 730)) for days in series
        ]
        print(
            f"{per_week} a week: in two years a topic has {104 * false:.2f} false moves and {np.mean(spikes):.2f} false spikes"
        )
        print(
            "  caught within the week:",
            {move: f"{share:.0%}" for move, share in zip(MOVES, caught, strict=True)},
            flush=True,
        )
