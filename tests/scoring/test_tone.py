"""The graded tone, and the questions that it is stored under."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tiny_models
import tonewatch
from tonewatch import demo
from tonewatch.scoring import hub, tone
from tonewatch.scoring.naming import scorer_named
from tonewatch.scoring.questions import Question
from tonewatch.scoring.scorer import Request, Runtime

LOG_ODDS = st.floats(-30, 30)


def tones(texts, **options):
    return tonewatch.score(texts, [], **options)["score"].to_numpy()


@pytest.fixture(scope="module")
def scorer(tmp_path_factory):
    folder = tiny_models.entailment_deberta(tmp_path_factory.mktemp("deberta"))
    return scorer_named(str(folder), Runtime(precision="fp32", check_model=False)).located()


@given(LOG_ODDS, LOG_ODDS, LOG_ODDS, st.floats(-1, 1), st.floats(0, 5))
def test_graded_tone_is_bounded_and_moves_with_each_statement(neutral, good, bad, words, step):
    log_odds = np.array([neutral, good, bad]) + np.vstack([np.zeros(3), step * np.eye(3)])
    base, more_neutral, better, worse = tone.graded_tone(tone.GRADED.prompt, log_odds, np.full(4, words))
    assert -1 <= worse <= base <= better <= 1
    assert abs(more_neutral) <= abs(base)


def test_the_stored_prompts_never_change(scorer):
    assert scorer.tone_question("polar").prompt == "This headline is {}."
    assert scorer.tone_question("graded").about("body").prompt == (
        "This headline is neutral. | This is good news. | Things are getting worse.\n"
        f'{{"word_list": "{hub.word_list("words").revision}"}} [body]'
    )
    # (0.6 tanh(4 / 4) + 0.4 * 0.5) / (1 + exp(-8 / 4)). Other numbers would need another prompt.
    graded = tone.graded_tone(tone.GRADED.prompt, np.array([[-8.0, 1, -3]]), np.array([0.5]))
    assert graded == pytest.approx(0.5786, abs=1e-4)


@given(st.text(), st.sampled_from(["title", "summary", "body"]))
def test_a_question_gives_back_its_parts(revision, field):
    question = Question("model", "1", "It is [body] {}.").about(field).with_options(word_list=revision)
    assert (question.hypothesis, question.field, question.options.word_list) == ("It is [body] {}.", field, revision)


def test_the_word_list_has_a_say_in_english_texts_only(scorer):
    texts = ["The war has killed thousands of people", "Das war für die Firma ein wirklich erfolgreiches Jahr"]
    assert (hub.word_list("words").tone(texts) < 0).all()
    blended = scorer.tone_question("graded")
    english, german = scorer.answer(Request.of_all(texts, [blended, blended.with_options(word_list="")])).values
    assert english[0] != pytest.approx(english[1], abs=1e-3)
    assert german[0] == pytest.approx(german[1], abs=1e-6)


def test_a_question_of_another_word_list_is_not_answered_with_this_one(scorer):
    with pytest.raises(tonewatch.ModelError, match="earlier word list"):
        scorer.answer(Request.of_all(["profits soar"], [scorer.tone_question("graded").with_options(word_list="old")]))


def test_both_scales_can_be_asked_at_once(scorer):
    texts = ["profits soar", "the meeting", "markets plunge"]
    request = Request.of_all(texts, [scorer.tone_question("graded"), scorer.tone_question("polar")])
    wanted = np.array([[True, True], [False, True], [True, False]])
    options = {"tone_model": scorer.pin.model, "check_model": False, "precision": "fp32"}
    apart = np.column_stack([tones(texts, **options), tones(texts, tone_scale="polar", **options)])
    np.testing.assert_allclose(scorer.answer(request.only(wanted)).values, apart * wanted, atol=1e-5)


def test_a_classifier_and_the_paper_keep_their_tone(tiny_finbert, scorer):
    texts = ["profits soar", "the meeting"]
    assert (tones(texts, tone_model=tiny_finbert) == tones(texts, tone_model=tiny_finbert, tone_scale="polar")).all()
    options = {"tone_model": scorer.pin.model, "check_model": False}
    assert (tones(texts, preset="paper", **options) == tones(texts, tone_scale="polar", **options)).all()


def test_an_unknown_scale_is_refused():
    with pytest.raises(tonewatch.InputError, match="graded or polar"):
        tonewatch.score(["profits soar"], tone_scale="linear")


@pytest.mark.slow
def test_tone_does_not_follow_the_direction_of_a_number():
    good = [
        "Unemployment drops to 3.6% in May",
        "Road deaths at lowest level since records began",
        "Exports hit a record high",
    ]
    bad = ["Inflation rises to 10.4% defying expert predictions", "Food bills soar", "Exports sink to three-year low"]
    assert (tones(good) > 0).all() and (tones(bad) < 0).all()


@pytest.mark.slow
def test_tone_comes_in_degrees():
    ladder = [
        "Firm celebrates its best year ever",
        "Firm to publish results on Tuesday",
        "Firm collapses, with 9,000 jobs lost",
    ]
    best, plain, worst = tones(ladder)
    assert -0.95 < worst < -0.4 and abs(plain) < 0.25 and 0.4 < best < 0.95


@pytest.mark.slow
def test_the_demo_s_crash_shows_in_its_headlines():
    news = demo.archive().filter(pl.col("title").str.contains("bank shares|markets|lenders"))
    week = (pl.col("published") - demo.START).dt.total_days() // 7
    before, during = (tones(news.filter(week == number)["title"].head(15)).mean() for number in (7, 8))
    assert before > 0 and during < before - 0.4
