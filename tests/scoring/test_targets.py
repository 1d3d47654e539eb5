"""Tone towards a company or a person."""

import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tiny_models
import tonewatch
from tonewatch.scoring.naming import scorer_named
from tonewatch.scoring.targets import parts, target_names


@pytest.fixture(scope="module")
def towards(tmp_path_factory):
    model = tiny_models.entailment_deberta(tmp_path_factory.mktemp("deberta"))

    def scores(texts, targets, topics=()):
        models = {"tone_model": model, "topic_model": model, "check_model": False, "precision": "fp32"}
        return tonewatch.score(texts, topics, targets=targets, **models)

    return scores


@pytest.mark.parametrize(
    ("text", "names", "clause"),
    [
        ("Acme gains as Bolt stumbles", ["Bolt"], "Bolt stumbles"),
        ("Acme gains, Bolt stumbles", ["acme"], "Acme gains"),
        ("Acme, Bolt gain; oil slips", ["Acme"], "Acme, Bolt gain"),
        ("Boltex soars but BLT sinks", ["Bolt", "BLT"], "BLT sinks"),
        ("Oil slips while McDonalds thrives", ["McDonald's"], "McDonalds thrives"),
        ("Oil slips after JPMorgan's loss of 1,200 staff", ["JP Morgan"], "JPMorgan's loss of 1,200 staff"),
        ("Oil slips. Banks rally", ["bank*"], "Banks rally"),
        ("Oil slips while McDonald\u2019s thrives", ["McDonalds"], "McDonald\u2019s thrives"),
        ("Oil slips as J.P. Morgan gains", ["JPMorgan"], "J.P. Morgan gains"),
        ("Oil slips as U.S. Steel gains", ["US Steel"], "U.S. Steel gains"),
        ("Oil slips as NESTLÉ gains", ["Nestle"], "NESTLÉ gains"),
        ("Oil slips as Skoda gains", ["Škoda"], "Skoda gains"),
        ("丰田上涨\uff0c本田下跌", ["本田"], "本田下跌"),
        ("Bolt misses its target as Target gains", ["Target"], "Target gains"),
    ],
)
def test_the_clause_that_names_the_target_counts_most(text, names, clause):
    assert max(parts(text, target_names(names)), key=lambda part: part.weight).text == clause


@pytest.mark.parametrize(
    ("text", "weight"),
    [
        ("Acme downgrades Bolt", 0.2),
        ("Acme says Bolt will fail", 0.2),
        ("Oil to fall: Ann Lee, Acme Capital", 0.2),
        ("Oil to fall, says Acme", 0.2),
        ("Acme says sales fell", 1),
        ("Acme upgrades full-year guidance", 1),
        ("Acme says its Berlin plant will close", 1),
        ("Markets: Acme plunges", 1),
        ("Acme slams Bolt after Acme loses its licence", 1),
        ("A headline that does not name it", 1),
    ],
)
def test_a_commentator_gets_little_of_the_tone(text, weight):
    assert sum(part.weight for part in parts(text, ("Acme",))) == pytest.approx(weight)


@given(st.text(), st.text(min_size=1, max_size=8).filter(lambda name: any(map(str.isalnum, name))), st.text())
def test_any_name_is_text_and_parts_are_of_the_text(before, name, after):
    text = f"{before} {name} {after}"
    found = parts(text, target_names(name))
    assert all(part.text in text for part in found)
    assert 0 < sum(part.weight for part in found) <= 1


def test_a_huge_text_takes_no_time():
    started = time.process_time()
    parts("Acme says " * 20_000 + ": " + "Acme " * 20_000, ("Acme",))
    assert time.process_time() - started < 1


def test_each_text_gets_its_own_target_in_order(towards):
    text = "markets rally as football suffers"
    targets = ["markets", ["soccer", "football"], None, "markets", "{year}", "markets"]
    together = towards([text] * 5 + [None], targets, ["company"])
    apart = [towards([text], [target])["score"][0] for target in targets[:5]]
    np.testing.assert_allclose(together["score"][:5], apart, atol=1e-4)
    assert len(set(np.round(apart, 4))) == 4 and together["score"][5] is None
    assert together["score"][1] == pytest.approx(towards([text], "football")["score"][0], abs=1e-4)
    assert np.ptp(together["company"][:5].to_numpy()) < 1e-4


def test_targets_may_be_a_column(towards):
    texts = ["markets rally as football suffers"] * 2
    expected = towards(texts, ["football", None])
    for column in (pd.Series(["football", None]), pl.Series(["football", None]), pl.Series([["football"], None])):
        assert towards(texts, column).equals(expected)


def test_of_a_long_text_only_the_passages_that_name_the_target_count(towards):
    others = [f"{words * 22}the meeting." for words in ("profits soar, and ", "profits sink, and ")]
    scores = towards([f"{other} The football company suffers." for other in others], "football")["score"]
    assert scores[0] == scores[1]


@pytest.mark.parametrize("targets", [["a", "b"], [" "], [[]], [3], 3, {"a": "b"}, ["a" * 81], [list("abcdefghijk")]])
def test_bad_targets_are_refused(targets):
    with pytest.raises(tonewatch.InputError, match="target"):
        tonewatch.score(["profits soar"], targets=targets)


def test_only_a_zero_shot_model_has_targets(tiny_finbert):
    for model in (tiny_finbert, "words"):
        with pytest.raises(tonewatch.ModelError, match="needs a zero-shot model"):
            tonewatch.score(["profits soar"], [], targets="Acme", tone_model=model)


def test_each_target_is_a_stored_question_of_its_own(tiny_nli):
    scorer = scorer_named(str(tiny_nli)).located()
    questions = [scorer.target_question(target).about("body") for target in ("Acme", ["Acme", 'A "1" [body]'], "Bolt")]
    assert len({*questions, scorer.tone_question("graded").about("body")}) == 4
    assert questions[1].options.towards == ("Acme", 'A "1" [body]') and not questions[1].asks_relevance


@pytest.mark.slow
def test_one_headline_is_good_for_one_company_and_bad_for_another():
    ford, tesla = tonewatch.score(["Ford gains as Tesla stumbles"] * 2, [], targets=["Ford", "Tesla"])["score"]
    assert ford > 0.2 and tesla < -0.2
