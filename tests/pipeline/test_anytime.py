"""Scoring as an anytime job, with real but tiny models."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonewatch
from helpers import headlines
from tonewatch import Monitor
from tonewatch.scoring.backlog import below_frontier, scoring_order
from tonewatch.scoring.model_scorer import ModelScorer

pytestmark = pytest.mark.usefixtures("engine")


@pytest.fixture
def monitor(quick_models):
    headlines().write_csv("news.csv")
    with Monitor(**quick_models) as monitor:
        monitor.add("news.csv")
        yield monitor


@pytest.fixture
def asked(monkeypatch):
    """Every text that reaches a model, by kind of question."""
    seen = {"tone": [], "relevance": []}
    answer = ModelScorer.answer

    def spy(self, request):
        for column, question in enumerate(request.questions):
            kind = "relevance" if question.asks_relevance else "tone"
            seen[kind] += [(text, question.hypothesis) for text in request.texts_for(column)]
        return answer(self, request)

    monkeypatch.setattr(ModelScorer, "answer", spy)
    return seen


def interrupt_after(count):
    def progress(state):
        if state.done >= count:
            raise KeyboardInterrupt

    return progress


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans()), min_size=1, max_size=30), st.randoms())
def test_order_and_frontier(rows, rng):
    frame = pl.DataFrame(rows, ["window", "scored"], orient="row").with_columns(
        rank=pl.Series(rng.sample(range(99), len(rows)))
    )
    usable = frame.filter(below_frontier(pl.col("scored")))

    def ends_nearly_whole_run(window, rank):
        run = [scored for w, scored, r in sorted(frame.rows(), key=lambda row: row[2]) if w == window and r <= rank]
        return run[-1] and 5 * run.count(False) <= len(run)

    expected = [
        rank
        for window, scored, rank in frame.rows()
        if scored and any(ends_nearly_whole_run(w, r) for w, _, r in frame.rows() if w == window and r >= rank)
    ]
    assert usable["rank"].to_list() == expected
    turn = scoring_order(frame).select(pl.int_range(pl.len()).over("window")).to_series()
    assert turn.is_sorted()


def test_an_interrupted_run_is_even_valid_and_resumed_without_repeats(monitor, asked):
    with pytest.raises(KeyboardInterrupt):
        monitor.score(progress=interrupt_after(60))
    partial = monitor.export("scores")
    per_week = partial.filter(topic="money").group_by(pl.col("published").dt.week()).len()["len"]
    assert len(per_week) == 6
    assert per_week.max() - per_week.min() <= 1
    fit, provenance = monitor.report("out")
    assert provenance.scored == per_week.sum() < 240
    assert provenance.seconds_left > 0
    assert "The rest would take about" in Path("out/report.html").read_text("utf-8")
    assert tonewatch.smooth(partial).series.drop("complete").equals(fit.series.drop("complete"))

    assert monitor.score().done == 240 - provenance.scored
    assert len(asked["tone"]) == len(set(asked["tone"])) == 240
    final = monitor.fit().series
    assert (final["upper"] - final["lower"]).mean() < (fit.series["upper"] - fit.series["lower"]).mean()
    assert final["scored_share"].min() == 1


def test_stored_scores_are_those_of_the_public_function(monitor, quick_models):
    monitor.score()
    stored = monitor.export("scores").filter(topic="play")
    direct = tonewatch.score(stored, **quick_models)
    assert (stored["score"] - direct["score"]).abs().max() < 0.03
    assert (stored["weight"] - direct["play"]).abs().max() < 0.03


def test_articles_that_each_take_longer_than_a_batch_do_not_end_the_job(monitor, monkeypatch):
    monkeypatch.setattr("tonewatch.pipeline.score.job.BATCH_SECONDS", 1e-9)
    with pytest.raises(KeyboardInterrupt):
        monitor.score(progress=interrupt_after(10))


def test_identical_texts_are_scored_once(monitor, asked):
    headlines().with_columns(outlet=pl.lit("Wire")).write_csv("copies.csv")
    monitor.add("copies.csv")
    assert monitor.score().done == 480
    assert (len(asked["tone"]), len(asked["relevance"])) == (240, 480)


def test_a_new_topic_costs_only_that_topic_and_leaves_the_others_whole(monitor, asked):
    monitor.score()
    before = monitor.export("scores")
    for seen in asked.values():
        seen.clear()
    with Monitor(topics=monitor.settings.topics | {"firms": "company"}) as wider:
        with pytest.raises(KeyboardInterrupt):
            wider.score(progress=interrupt_after(20))
        assert wider.export("scores").filter(pl.col("topic") != "firms").equals(before)
    assert asked["tone"] == []
    assert {hypothesis for _, hypothesis in asked["relevance"]} == {"This example is about company."}


def test_scores_beyond_the_frontier_wait_for_it(monitor):
    """Otherwise a second archive would leave the index to the first, which is no random sample of both."""
    monitor.score()
    headlines(seed=1).write_csv("more.csv")
    monitor.add("more.csv")
    assert monitor.export("articles")["score"].count() == 240
    assert monitor.export("scores")["article"].n_unique() < 40


def test_a_few_late_articles_barely_change_the_sample(monitor):
    monitor.score()
    headlines(12, seed=1).write_csv("late.csv")
    monitor.add("late.csv")
    assert monitor.export("scores")["article"].n_unique() == 240


def test_a_spent_budget_scores_nothing(monitor, asked):
    assert monitor.score(budget=0)[:2] == (0, 240)
    assert asked["tone"] == []
    with pytest.raises(tonewatch.NotEnoughDataError, match="longer --budget"):
        monitor.fit()


def test_a_changed_model_is_refused_until_it_is_pinned(monitor, tiny_finbert):
    shutil.copytree(tiny_finbert, "mine")
    with Monitor(tone_model="mine", topics=[]) as other:
        other.score()
        Path("mine/vocab.txt").write_text(Path("mine/vocab.txt").read_text() + "\nextra")
        assert len(other.fit().series)  # what is stored stays usable
        headlines(seed=1).write_csv("more.csv")
        other.add("more.csv")
        with pytest.raises(tonewatch.ModelError, match="tonewatch pin"):
            other.score()
        other.pin("mine")
        assert other.export("articles")["score"].count() == 0
        assert other.score().done == 480


def test_a_model_that_cannot_be_had_is_an_error_and_is_not_remembered(monitor):
    monitor.score()
    with Monitor(tone_model="./no such folder") as other, pytest.raises(tonewatch.ModelError, match="no such folder"):
        other.run(["news.csv"])
    with Monitor() as later:
        assert later.settings.tone_model == monitor.settings.tone_model


def test_flags_beat_the_file_which_beats_the_store(monitor, quick_models):
    Monitor(window="day", seed=3, threshold=0.4, **quick_models).score(budget=0)
    Path("tonewatch.toml").write_text(
        'seed = 4\nthreshold = 0.3\n[topics]\nrates = "interest rates"\n[priors.theta]\nmean = 2'
    )
    settings = Monitor(threshold=0.5, topics=["economy"]).settings
    assert (settings.window, settings.seed, settings.threshold) == ("day", 4, 0.5)
    assert settings.topics == {"economy": "economics, finance and markets"}
    assert settings.priors == tonewatch.Priors(theta=tonewatch.Hyperprior(2, spread=0.7))
    Path("tonewatch.toml").write_text('windw = "day"')
    with pytest.raises(tonewatch.InputError, match="Unknown setting 'windw'"):
        Monitor()
