"""Scoring in 8 bits, on a small sibling of the default model."""

import shutil

import numpy as np
import polars as pl
import pytest

import tonewatch
from helpers import cli
from tonewatch import demo
from tonewatch.pipeline.score import agreement, shortcuts
from tonewatch.scoring.int8 import deberta as int8
from tonewatch.scoring.model_scorer import ModelScorer
from tonewatch.scoring.speedups import Int8Scorer

SMALL = "MoritzLaurer/deberta-v3-xsmall-zeroshot-v1.1-all-33"
MODELS = {"tone_model": SMALL, "topic_model": SMALL}
slow = pytest.mark.slow
TOPICS = {name: demo.TOPICS[name] for name in ("economy", "culture")}
NEWS = demo.archive().unique("title", keep="first", maintain_order=True).sample(fraction=1, shuffle=True, seed=0)


@pytest.fixture(autouse=True)
def small_jobs_count(monkeypatch):
    shrink(monkeypatch)


def shrink(patch):
    for name, value in {
        "WORTH_FITTING": 50,
        "WORTH_LOADING": 5,
        "TRIAL": 20,
        "CHECK_EVERY": 4,
        "CALIBRATION_TEXTS": 16,
    }.items():
        patch.setattr(shortcuts, name, value)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shortcuts")
    NEWS.head(100).write_parquet(folder / "news.parquet")
    with (
        pytest.MonkeyPatch.context() as patch,
        tonewatch.Monitor(folder / "fitted.db", topics=TOPICS, window="month", **MODELS) as monitor,
    ):
        shrink(patch)
        monitor.add(folder / "news.parquet")
        monitor.score()
    return folder / "fitted.db"


@pytest.fixture
def monitor(fitted):
    with tonewatch.Monitor(shutil.copy(fitted, "tonewatch.db")) as opened:
        yield opened


def add_more(monitor, count=80):
    NEWS.slice(300, count).write_parquet("more.parquet")
    monitor.add("more.parquet")


@slow
def test_8_bits_keep_the_answers_and_exact_replaces_theirs(monitor):
    quick, table = monitor.export("scores"), monitor.audit().shortcuts
    if table.is_empty():
        pytest.skip("this processor gains nothing by 8 bits")
    assert table["on"].all() and "error in the band" in cli("audit").stdout
    with tonewatch.Monitor(exact=True) as exact:
        assert 20 < exact.score().done < 100  # checked articles have their exact answers already
        full = exact.export("scores")
        assert "shortcut_error" not in full and (full["weight"] > 0).all()
    relevant = full["weight"] >= 0.25
    assert (quick["score"] - full["score"]).pow(2).mean() ** 0.5 < 0.03
    assert quick["weight"].filter(relevant).sum() > 0.97 * full["weight"].filter(relevant).sum()


@slow
def test_their_error_is_in_the_band(monitor):
    scores = monitor.export("scores")
    assert "shortcut_error" in scores or monitor.audit().shortcuts["error_in_band"].max() == 0
    plain, widened = (
        tonewatch.smooth(scores.with_columns(shortcut_error=error), window="month")
        .series.select(pl.col("upper") - pl.col("lower"))
        .mean()
        .item()
        for error in (0.0, 0.2)
    )
    assert widened**2 - plain**2 == pytest.approx((2 * 1.645 * 0.2) ** 2, rel=0.35)


def test_one_article_at_the_threshold_is_no_bias_of_a_rare_topic_but_a_real_bias_is():
    tones = np.random.default_rng(0).normal(0, 0.4, 100)
    checks = pl.DataFrame({"exact": tones, "quick": tones, "exact_weight": 1.0, "quick_weight": 1.0})
    row = pl.int_range(100)
    rare = checks.with_columns(exact_weight=1.0 * (row == 0), quick_weight=1.0 * (row == 0) + 0.26 * (row == 6))
    assert agreement.biases(checks, {"common": checks, "rare": rare})["rare"] <= 0.003
    skewed = checks.with_columns(pl.col("quick") + 0.03)
    errors = agreement.biases(checks, {"common": checks, "skewed": skewed})
    assert errors["skewed"] == pytest.approx(0.03, abs=0.002) and errors["common"] == 0


@slow
def test_eight_bits_that_go_wrong_turn_themselves_off_before_any_of_their_scores_is_stored(monkeypatch):
    """They are forced on, since a processor without VNNI would never choose them."""
    answer = Int8Scorer.answer

    def skewed(self, request):
        answers = answer(self, request)
        assert answers.shortcuts[request.wanted].all()
        return answers._replace(values=answers.values / 3)

    monkeypatch.setattr(int8, "is_faster", lambda *_: True)
    monkeypatch.setattr(Int8Scorer, "answer", skewed)
    with tonewatch.Monitor(topics=[], **MODELS) as fresh:
        add_more(fresh, 60)
        with pytest.warns(tonewatch.TonewatchWarning, match="8 bits disagreed"):
            fresh.score()
        stored = fresh.export("articles")
        assert not fresh.audit().shortcuts["on"].any()
        fresh.reset_shortcuts()
        assert fresh.audit().shortcuts.is_empty()
    np.testing.assert_allclose(stored["score"], tonewatch.score(stored["title"], [], **MODELS)["score"], atol=0.05)


@slow
def test_a_rerun_with_nothing_new_loads_no_model(monitor, monkeypatch):
    monkeypatch.setattr(ModelScorer, "load", lambda *_: pytest.fail("a model was loaded"))
    assert monitor.score() == (0, 0, 0)
