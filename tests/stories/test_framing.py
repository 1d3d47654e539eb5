import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import tonewatch
from tonewatch.stories.newsrooms import mark_independent
from worlds import world

NUMBERS = ["effect", "lower", "upper", "rank", "story_mean_gap", "naive_mean", "naive_gap", "subject", "subject_share"]


def test_effects_and_errors_match_a_regression_with_a_dummy_for_every_story():
    rows = world(np.linspace(-0.1, 0.1, 8), 3, seed=1)
    outlets = pd.get_dummies(rows["outlet"].to_list(), dtype=float).to_numpy()
    design = np.hstack([outlets[:, 1:] - outlets[:, :1], pd.get_dummies(rows["story"].to_list(), dtype=float)])
    model = sm.OLS(rows["score"].to_numpy(), design)
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": rows["story"].to_numpy(), "use_correction": False})
    table = tonewatch.framing(rows).sort("outlet")[1:]
    np.testing.assert_allclose(table["effect"], clustered.params[:7], atol=1e-9)
    wider = np.maximum(clustered.bse[:7], model.fit().bse[:7])
    np.testing.assert_allclose((table["upper"] - table["lower"]) / 2, 1.98 * wider, rtol=0.02)


def test_blocs_do_not_hide_effects_from_the_joint_estimate_as_they_do_from_the_story_mean():
    effects = np.repeat([0.05, -0.05], 10)
    table = tonewatch.framing(world(effects, 60, seed=0, within_bloc=0.8)).sort("outlet")
    assert np.mean(table["effect"].to_numpy() / effects) == pytest.approx(1, abs=0.12)
    assert np.mean(table["story_mean_gap"].to_numpy() / effects) < 0.4


@pytest.mark.slow
def test_daily_looks_accuse_nobody_but_find_a_real_effect():
    for seed in range(3):
        innocent = world(np.zeros(35), 40, seed)
        assert not any(tonewatch.framing(innocent.filter(pl.col("day") < day))["differs"].any() for day in range(1, 41))
    table = tonewatch.framing(world(np.eye(35)[3] * 0.1, 25, seed=0))
    assert table.filter("differs")["outlet", "rank"].rows() == [("outlet 03", 1)]


@given(st.integers(0, 999), st.integers(1, 120), st.sampled_from([0.0, 0.05, 0.5]))
def test_an_unranked_outlet_has_no_number_and_a_ranked_one_a_narrow_interval(seed, stories, noise):
    table = tonewatch.framing(world(np.zeros(8), 1, seed, noise=noise, per_day=stories))
    waiting, ranked = table.filter(~pl.col("ranked")), table.filter("ranked")
    assert all(column.null_count() == len(waiting) for column in waiting[NUMBERS])
    assert (waiting["stories_needed"] > 0).all() and not waiting["differs"].any()
    assert (ranked["upper"] - ranked["lower"] <= 0.1).all() and (ranked["stories"] >= 30).all()


def test_repeated_polls_row_order_and_letter_case_change_nothing():
    rows = world(np.zeros(8), 3, seed=2)
    shouted = rows.head(300).with_columns(pl.col("outlet").str.to_titlecase() + " ")
    messy = tonewatch.framing(pl.concat([rows, shouted, rows.head(50)]).sample(fraction=1, shuffle=True, seed=0))
    columns = ["effect", "lower", "upper", "stories", "ranked", "differs"]
    assert_frame_equal(messy[columns], tonewatch.framing(rows)[columns])


def test_an_outlet_has_one_voice_and_a_story_needs_three():
    rows = pl.DataFrame({"story": [1, 1, 1, 2, 2, 2, 2], "outlet": list("AABABCC"), "score": np.arange(7) / 10})
    assert tonewatch.framing(rows)["outlet", "stories"].rows() == [("A", 1), ("B", 1), ("C", 1)]


def test_outlets_without_a_chain_of_stories_are_not_compared():
    here = world(np.zeros(8), 4, seed=3)
    there = world(np.full(8, 0.5), 3, seed=4).with_columns(pl.col("story") + 9_999, pl.col("outlet") + " abroad")
    table = tonewatch.framing(pl.concat([here, there]))
    assert table["effect"].abs().max() < 0.05 and not table["differs"].any()
    assert table.filter(rank=1)["group"].to_list() == [1, 2]


def test_a_beat_is_subject_not_wording():
    rows = world(np.zeros(8), 4, seed=5)
    wars = pl.DataFrame({"story": range(10_000, 10_300), "outlet": "outlet 00", "score": -0.6})
    row = tonewatch.framing(pl.concat([rows.drop("day"), wars])).filter(outlet="outlet 00").row(0, named=True)
    assert row["naive_gap"] < -0.3 and abs(row["effect"]) < 0.04 and row["subject_share"] > 0.85


def test_wire_copy_is_no_voice_and_a_period_is_exploratory():
    titles = ["Port strike ends", "PORT STRIKE ENDS - Reuters", "Dockers go back", "Ships move again"]
    rows = pd.DataFrame(
        {"story": "s", "outlet": list("ABCD"), "score": 0.1, "title": titles, "published": "2024-01-02"}
    )
    assert dict(tonewatch.framing(rows)["outlet", "stories"].rows()) == {"A": 1, "B": 0, "C": 1, "D": 1}
    assert tonewatch.framing(rows, until="2024-01-02")["exploratory"].to_list() == [True] * 4
    assert tonewatch.framing(rows, since="2024-01-03").is_empty()


@pytest.mark.parametrize(
    ("first", "second", "is_copy"),
    [
        ("Shares rise 1.5% after the deal", "Shares Rise 1.5 Percent After Deal (Reuters)", True),
        ("Shares rise 1.5% after deal", "Shares rise 15% after deal", False),
        ("Talks to resume before the vote", "Talks to resume after the vote", False),
        ("Strike ends", "STRIKE ENDS", True),
        ("Strike ends", "Strike over", False),
    ],
)
def test_only_the_same_wording_is_a_copy(first, second, is_copy):
    rows = pl.DataFrame({"story": 1, "outlet": ["A", "B"], "title": [first, second]})
    assert mark_independent(rows)["independent"].to_list() == [True, not is_copy]


def test_bad_input_is_named():
    with pytest.raises(tonewatch.InputError, match="row 1: score 'warm' is not a number"):
        tonewatch.framing(pl.DataFrame({"story": [1, 1], "outlet": ["A", "B"], "score": ["0.1", "warm"]}))
    with pytest.raises(tonewatch.InputError, match="no 'story' column"):
        tonewatch.framing(pl.DataFrame({"outlet": ["A"], "score": [0.1]}))
