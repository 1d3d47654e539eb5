"""Cost follows what is new. These count the work, and time nothing."""

import sqlite3
import warnings
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tonewatch
from helpers import MONDAY, from_outlets
from tonewatch import Monitor
from tonewatch.core.budget import Budget
from tonewatch.core.progress import RealTimeProgress
from tonewatch.report import files
from tonewatch.store import articles, scores, vintages

pytestmark = pytest.mark.usefixtures("engine")
published = pl.col("published")


def headlines(days, seed=0):
    rows = from_outlets(days=days, per_day=8, seed=seed)
    mood = pl.when(pl.col("score") > 0).then(pl.lit("good")).otherwise(pl.lit("weak"))
    return rows.select(
        "published", "outlet", title=pl.format(f"The news of port {seed} {{}} is {{}}", pl.row_index(), mood)
    )


def add(monitor, rows, name):
    rows.write_parquet(f"{name}.parquet")
    monitor.add(f"{name}.parquet")
    monitor.score()


@pytest.fixture
def monitor(engine):
    with Monitor(tone_model="words", draws=100) as opened, warnings.catch_warnings(action="ignore"):
        add(opened, headlines(82), "archive")
        yield opened


@pytest.fixture
def days_read(monkeypatch):
    """The length of each period whose articles are loaded, or searched for a backlog."""
    lengths = []

    def spy_on(module, name):
        real = getattr(module, name)

        def spy(connection, period, *more, **options):
            lengths.append((period.until - period.since).days)
            return real(connection, period, *more, **options)

        monkeypatch.setattr(module, name, spy)

    spy_on(articles, "in_period")
    spy_on(scores, "lacking")
    return lengths


def test_an_idle_round_reads_no_article_and_new_news_costs_its_own_window(monitor, days_read):
    monitor.fit()
    days_read.clear()
    monitor.score()
    monitor.fit()
    monitor.alerts()
    assert days_read == []

    add(monitor, headlines(1, seed=1).with_columns(published + timedelta(30)), "late")
    fit = monitor.fit()
    assert set(days_read) == {7} and len(days_read) == 3  # the backlog before and after, and the sums
    assert_frame_equal(tonewatch.smooth(monitor.export("scores"), draws=100).series, fit.series)


def test_real_time_keeps_what_cannot_have_changed_and_obeys_the_budget(monitor):
    def refits(**options):
        seen = []
        series = monitor.fit(realtime=True, progress=seen.append, **options).series
        return series, max((step.done for step in seen if isinstance(step, RealTimeProgress)), default=0)

    budget = Budget(1_000)
    with pytest.warns(tonewatch.TonewatchWarning, match="7 of the earlier windows"):
        early = monitor.fit(
            realtime=True, budget=budget, progress=lambda step: step.done == 3 and budget.reserve(1_000)
        )
    assert early.series["realtime_mean"].is_not_null().to_list() == [False] * 8 + [True] * 4
    whole, count = refits()
    assert count == 7 and whole["realtime_mean"].count() == 11
    again, count = refits(budget=0)
    assert count == 0 and again.equals(whole)

    add(monitor, headlines(1, seed=1).with_columns(published + timedelta(66)), "late")
    revised, count = refits()
    assert count == 2 and revised["realtime_mean"][:9].equals(whole["realtime_mean"][:9])
    assert revised["realtime_mean"][9] == monitor.fit(as_of=MONDAY.date() + timedelta(70)).series["mean"][-1]


def test_vintages_take_room_for_what_changed_and_each_comes_back_whole(monitor, engine, monkeypatch):
    monkeypatch.setattr(vintages, "_LONGEST_CHAIN", 5)
    fit = tonewatch.smooth(tonewatch.simulate(200, 2).table, scale="unbounded", draws=50)
    series = [fit.series.with_columns(pl.col("n") + number * (pl.row_index() == 399)) for number in range(7)]
    with monitor._database.transaction(write=True) as connection:
        for number, rows in enumerate(series):
            vintages.keep(connection, "topics", None, f'{{"step": {number // 3}}}', rows, fit.parameters)
    if engine == "sqlite":
        with closing(sqlite3.connect("tonewatch.db")) as store:
            sizes = [size for (size,) in store.execute("SELECT length(series) + length(parameters) FROM vintages")]
        assert max(sizes[1:5]) < sizes[0] / 30
    assert all(monitor.vintages.table(number).equals(rows) for number, rows in enumerate(series, 1))

    with monitor._database.transaction(write=True) as connection:
        connection.exec_driver_sql("UPDATE vintages SET made = 0 WHERE id < 3")
    assert monitor.vintages.drop("2000-01-01") == 2
    assert all(monitor.vintages.table(number).equals(rows) for number, rows in enumerate(series[2:], 3))
    assert monitor.vintages.all()["settings"].to_list() == [f'{{"step": {step}}}' for step in (0, 1, 1, 1, 2)]


def test_an_interrupted_report_leaves_the_last_one_whole(monitor, monkeypatch):
    def contents():
        return {file.name: file.read_bytes() for file in Path("out").iterdir()}

    def interrupt(*_):
        raise KeyboardInterrupt

    monitor.report("out")
    before = contents()
    add(monitor, headlines(3, seed=1), "more")
    Path("out/.unfinished").mkdir()
    Path("out/.unfinished/series.csv").write_text("what a killed run left")
    monkeypatch.setattr(files, "render", interrupt)
    with pytest.raises(KeyboardInterrupt):
        monitor.report("out")
    assert contents() == before
