"""Both readers on a store, with real but tiny models."""

import re
import shutil
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient
from polars.testing import assert_frame_equal
from stores import query

import tiny_models
import tonewatch
from dashboard_server import settled
from helpers import cli, headlines
from tonewatch.core.progress import Progress, ReadingProgress
from tonewatch.pipeline.score import job, reading, two_readers
from tonewatch.scoring.embedder import Embedder
from tonewatch.web.app import create_app

NEWS = headlines(3_000, weeks=6)


class Enough(Exception):
    pass


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return str(tiny_models.sentence_bert(tmp_path_factory.mktemp("encoder"))[1])


@pytest.fixture
def settings(quick_models, encoder, monkeypatch):
    monkeypatch.setattr(Embedder, "_check", lambda *_: None)  # its weights are random
    monkeypatch.setattr(two_readers, "FEW_MINUTES", 0.0)
    monkeypatch.setattr(two_readers, "PILOT", 200)
    monkeypatch.setattr(job, "LARGEST_BATCH", 200)
    return quick_models | {"story_model": encoder, "precision": "fp32"}


def score_until(monitor, articles, kind=Progress, budget=None):
    def interrupt(progress):
        if type(progress) is kind and progress.done >= articles:
            raise Enough

    with pytest.raises(Enough):
        monitor.score(budget, progress=interrupt)


@pytest.fixture
def monitor(settings, engine):
    with tonewatch.Monitor(**settings) as opened:
        opened.add(NEWS)
        score_until(opened, 600)
        yield opened


def complete_reading(settings):
    with tonewatch.Monitor("complete.db", exact=True, **settings) as exact:
        exact.add(NEWS)
        exact.score()
        assert query(exact, "SELECT * FROM lessons") == []
        return exact.fit().series


def test_every_article_is_read_and_more_time_ends_at_the_full_model_s_own_index(monitor, settings):
    early, complete = monitor.fit().series, complete_reading(settings)
    assert (early["read_share"] == 1).all() and early["scored_share"].max() < 0.5
    assert (early["n"] < 0.6 * complete["n"]).all()
    assert np.corrcoef(early["y_adjusted"], complete["y_adjusted"])[0, 1] > 0.85
    assert (early["y_adjusted"] - complete["y_adjusted"]).std() < 0.5 * (early["y"] - complete["y"]).std()
    assert complete["mean"].is_between(early["lower"], early["upper"]).all()
    np.testing.assert_allclose(early["attention"], complete["attention"], rtol=0.1)

    progress = monitor.score()
    assert progress.done == progress.total and monitor.score().total == 0
    assert_frame_equal(monitor.fit().series, complete, abs_tol=1e-3)


def test_an_estimate_is_never_shown_as_an_article_s_score(settings):
    with tonewatch.Monitor(**settings) as monitor:
        monitor.add(NEWS)
        score_until(monitor, 600)
        stored = {value for (value,) in query(monitor, "SELECT value FROM scores")}
        parts = monitor.fit().explain("money", by="article")
        shown = [monitor.export("articles")["score"], monitor.audit().extremes["score"], parts["tone"]]
        with pytest.warns(tonewatch.TonewatchWarning, match="random sample"):
            shown.append(monitor.export("scores")["score"])
        audit = cli("audit").stdout
        monitor.report("report")
    for scores in shown:
        assert len(scores.drop_nulls()) and {round(score, 9) for score in scores.drop_nulls()} <= {
            round(value, 9) for value in stored
        }
    assert parts["estimated"].sum() > 100
    assert "quick reader" in audit
    assert "quick reader" in Path("report/report.html").read_text("utf-8")


def test_the_dashboard_says_who_read_what_and_marks_each_estimate(settings):
    with tonewatch.Monitor(**settings) as monitor:
        monitor.add(NEWS)
        score_until(monitor, 600)
        scores = {round(value, 9) for (value,) in query(monitor, "SELECT value FROM scores")}
    with TestClient(create_app(**settings), "http://localhost") as client:
        for path in ("/", "/topic", "/method"):
            assert "a quick reader that it taught" in settled(client, path).text
        assert re.search(r"\d estimated", settled(client, "/window").text)
        assert ">estimated</span>" in settled(client, "/topic?page=99").text
        listed = client.get("/api/topic").json()["headlines"]
    assert {row["score"] for row in listed if row["estimated"]} == {None}
    assert set() < {round(row["score"], 9) for row in listed if not row["estimated"]} <= scores


def test_a_new_topic_and_stories_need_no_second_pass_and_looking_changes_nothing(settings, monkeypatch):
    with tonewatch.Monitor(**settings) as monitor:
        monitor.add(NEWS)
        score_until(monitor, 600)
        before = monitor.fit().series
        monkeypatch.setattr(Embedder, "embed", lambda *_, **__: pytest.fail("a headline was embedded again"))
        monitor.stories()
        monitor.fit(query="soar")
        assert_frame_equal(monitor.fit().series, before)
    with tonewatch.Monitor(**settings | {"topics": {"talk": "meeting"}}) as monitor:
        score_until(monitor, 400)
        series = monitor.fit().series
    assert (series["read_share"] == 1).all() and series["scored_share"].max() < 0.3


def test_an_interrupted_pass_and_later_news_leave_a_valid_index(settings, monkeypatch):
    with tonewatch.Monitor(**settings) as monitor:
        monitor.add(NEWS)
        score_until(monitor, 1, ReadingProgress)
        series = monitor.fit().series
        assert series["read_share"].equals(series["scored_share"])
        score_until(monitor, 300)
        monitor.add(headlines(700, weeks=7, seed=1))
        assert 0.5 < monitor.fit().series["read_share"].median() < 1
        score_until(monitor, 100)
        assert (monitor.fit().series["read_share"] == 1).all()


def test_a_slow_machine_skims_every_article_and_reads_them_well_once_it_has_the_time(settings, engine, monkeypatch):
    embed = Embedder.embed

    def slowly(self, texts, **options):
        time.sleep(0.02 * len(texts))
        return embed(self, texts, **options)

    def vectors():
        return dict(query(monitor, "SELECT revision LIKE '%skimmed', COUNT(*) FROM embeddings GROUP BY 1"))

    with tonewatch.Monitor(**settings) as monitor:
        monitor.add(NEWS)
        with monkeypatch.context() as slow:
            slow.setattr(Embedder, "embed", slowly)
            slow.setattr(reading, "FIRST_BATCH", 10)
            slow.setattr(reading, "BATCH_SECONDS", 0.3)
            score_until(monitor, 400, budget=60)
        skimmed = monitor.fit().series
        assert (skimmed["read_share"] == 1).all() and vectors()[True] == len(NEWS) > 10 * vectors()[False]

        score_until(monitor, 1, ReadingProgress)
        assert_frame_equal(monitor.fit().series, skimmed)
        score_until(monitor, 100)
        assert (monitor.fit().series["read_share"] == 1).all() and vectors() == {False: len(NEWS)}


def test_without_the_sentence_model_the_full_model_goes_on_alone(settings, encoder, tmp_path):
    broken = shutil.copytree(encoder, tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"")
    with tonewatch.Monitor(**settings | {"story_model": str(broken)}) as monitor:
        monitor.add(NEWS.head(1_100))
        with pytest.warns(tonewatch.TonewatchWarning, match="quick reader cannot start"):
            assert monitor.score()[:2] == (1_100, 1_100)


def test_a_word_list_s_tone_needs_no_estimate(settings):
    news = NEWS.with_columns(pl.col("title") + " in the year of the company")
    with tonewatch.Monitor(**settings | {"tone_model": "words", "language": "any"}) as monitor:
        monitor.add(news)
        score_until(monitor, 500)
        early = monitor.fit().series
        monitor.score()
        complete = monitor.fit().series
    assert (early["read_share"] == 1).all() and early["scored_share"].max() < 0.5
    assert (early["y_adjusted"] - complete["y_adjusted"]).abs().max() < 0.03
