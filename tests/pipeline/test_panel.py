"""Several queries side by side."""

import io
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from helpers import MONDAY, cli
from tonewatch import InputError, Monitor, NotEnoughDataError, Query, TonewatchWarning
from tonewatch.core.budget import Budget
from tonewatch.core.progress import ignore_progress
from tonewatch.model.attention import Attention
from tonewatch.model.voice import share_of_voice
from tonewatch.pipeline.index import queries
from tonewatch.pipeline.index.views import View

WEEKS = 9
NAMES = ["Acme", "Bolt", "Crane", "Nobody"]
pytestmark = pytest.mark.filterwarnings("ignore:Too little news")


def news():
    """Bolt comes in the third week, and Crane is there in the fifth alone. The seventh week has no news at all."""
    rng = np.random.default_rng(0)
    rows = []
    for week in sorted(set(range(WEEKS)) - {6}):
        subjects = ["Acme"] * 8 + ["Weather"] * 10 + ["Bolt", "Bolt", "Bolt with Acme"] * (week >= 2)
        for number, subject in enumerate(subjects + ["Crane"] * 2 * (week == 4)):
            published = MONDAY + timedelta(weeks=week, hours=int(rng.integers(168)))
            verb = rng.choice(["thrives", "collapses", "gains", "fails"])
            rows.append((published, rng.choice(["Courier", "Ledger"]), f"{subject} {verb} in place {week}{number}"))
    rows += [(MONDAY + timedelta(days=15), outlet, "Acme and Bolt thrive again") for outlet in ("Courier", "Ledger")]
    return pl.DataFrame(rows, ["published", "outlet", "title"], orient="row")


@pytest.fixture
def monitor():
    with Monitor(tone_model="words") as monitor:
        monitor.add(news())
        monitor.score()
        yield monitor


def test_every_name_has_every_window(monitor):
    with pytest.warns(TonewatchWarning, match="2 of 4 names: Crane, Nobody"):
        panel = monitor.export("series", panel=NAMES)
    assert panel["topic"].to_list() == NAMES * WEEKS
    acme, bolt, crane, nobody = (panel.filter(topic=name) for name in NAMES)
    assert bolt["matches"].to_list() == [0, 0, 5, 3, 3, 3, 0, 3, 3] and bolt["mean"].null_count() == 0
    assert crane["y"].is_not_null().arg_true().to_list() == [4] and crane["mean"].null_count() == WEEKS
    assert nobody["attention"].to_list() == nobody["share_of_voice"].to_list() == [0] * 6 + [None] + [0] * 2
    assert acme["share_of_voice"][0] == 1 > acme["share_of_voice_lower"][0]

    voiced = panel.drop_nulls("share_of_voice")
    in_window = pl.col("attention", "matches") / pl.col("attention", "matches").sum().over("window")
    expected = voiced.select(in_window)
    assert voiced["share_of_voice"].to_numpy() == pytest.approx(expected["attention"].to_numpy())
    assert voiced["share_of_voice"].to_numpy() == pytest.approx(expected["matches"].to_numpy(), abs=0.1)


def test_a_names_readings_are_those_that_it_has_alone(monitor):
    columns = "window", "topic", "y", "n", "n_effective", "scored_share", "coverage_share", "attention"
    together = monitor.export("series", panel=NAMES).filter(topic="Acme")
    assert_frame_equal(together.select(columns), monitor.export("series", query="Acme").select(columns))
    assert_frame_equal(monitor.export("series", panel=NAMES[::-1]).filter(topic="Acme"), together)


def test_a_panel_of_the_past_knows_nothing_later(monitor):
    then = monitor.export("series", panel=NAMES, as_of="2024-01-29")
    assert len(then) == 4 * len(NAMES) and then.filter(topic="Crane")["matches"].sum() == 0
    real_time = monitor.export("series", panel=NAMES, realtime=True, since="2024-01-22", until="2024-01-28")
    assert real_time["realtime_mean"].to_list() == pytest.approx(then["mean"].tail(len(NAMES)).to_list())


def test_the_command_takes_phrases_or_else_all_saved_queries(monitor):
    assert "no saved queries" in cli("panel", ok=False).stderr
    monitor.save_query(Query("Leader", ["Acme"]))
    monitor.save_query(Query("Rivals", ["Bolt OR Crane"]))
    assert pl.read_csv(io.StringIO(cli("panel").stdout))["topic"].to_list() == ["Leader", "Rivals"] * WEEKS
    cli("panel", "leader", "Leader", "Crane", "--out", "panel.parquet")
    assert pl.read_parquet("panel.parquet")["topic"].to_list() == ["Crane", "Leader"] * WEEKS
    assert set(monitor.chart("chart.csv", measure="attention", panel=True)["topic"]) == {"Leader", "Rivals"}


def test_what_is_no_panel_is_refused(monitor):
    for view in ({"panel": []}, {"panel": "Acme"}, {"panel": True, "query": "Acme"}):
        with pytest.raises(InputError, match="A panel"):
            monitor.fit(**view)
    with pytest.raises(InputError, match="Two different queries are named 'Acme'"):
        monitor.fit(panel=["Acme", Query("Acme", ["Bolt"])])
    with pytest.raises(InputError, match="For the rest, name a query"):
        monitor.export("scores", panel=NAMES)
    with pytest.raises(NotEnoughDataError, match="mentions any of these"):
        monitor.fit(panel=["Nobody"])


def test_queries_that_are_fitted_apart_do_not_depend_on_each_other(monitor):
    indexer = monitor._indexer(None, ignore_progress)
    with pytest.warns(TonewatchWarning, match="no series for the query (Crane|Nobody)"):
        fits = indexer.fits([View(query=name) for name in NAMES])
    assert [fit.topics for fit in fits] == [["Acme"], ["Bolt"]]
    assert_frame_equal(fits[1].series, monitor.fit(query="Bolt").series, check_exact=True)


def test_a_short_budget_is_spread_over_names_and_windows(monitor, monkeypatch):
    score_all = queries.score_on_demand

    def score_some(database, settings, ids, *others, **options):
        return score_all(database, settings, ids, *others, **options).with_columns(answered=pl.row_index() < 15)

    monkeypatch.setattr(queries, "score_on_demand", score_some)
    settings = monitor.settings
    matches = queries.each_matching(monitor._database, list(map(Query, NAMES)), settings.method.calendar)
    scored = queries.each_scored(monitor._database, settings, matches, Budget(None), ignore_progress)
    assert [rows.filter("sampled")["window"].n_unique() for rows in scored.values()] == [8, 6, 1, 0]


@pytest.mark.parametrize("shares", [(0.002, 0.004), (0.0005, 0.01, 0.03), (0.001,) * 50])
def test_the_band_of_a_share_of_voice_covers(shares):
    windows = 4_000
    articles = np.full((windows, len(shares)), 8_000.0)
    counts = np.random.default_rng(0).binomial(8_000, shares, articles.shape)
    attention = Attention(counts / articles, articles, 0 * articles, np.zeros((*articles.shape, 1), np.float32))
    _, lower, upper = share_of_voice(attention)
    truth = np.array(shares) / sum(shares)
    assert ((lower <= truth) & (truth <= upper)).mean(axis=0) == pytest.approx(0.9, abs=0.04)
