"""Long texts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonewatch
from tonewatch.scoring import passages
from tonewatch.scoring.naming import scorer_named
from tonewatch.scoring.passages import InPassages, in_passages
from tonewatch.scoring.questions import TOPIC_PROMPT, Question
from tonewatch.scoring.scorer import Answers, Request

TONE = Question("model", "1", "tone")
MONEY = Question("model", "1", TOPIC_PROMPT.format("money"))
SPORT = Question("model", "1", TOPIC_PROMPT.format("sport"))
GOOD = "The firm's profits soared to a record, and it will hire 900 workers."
BAD = "The firm collapsed into bankruptcy, and 900 workers lost their jobs."


def filler(sentences):
    return " ".join(f"Item {number} of the agenda is listed for the Tuesday session." for number in range(sentences))


class Literal:
    """Reads tone and topics off the words of a text, and notes what it was asked."""

    def __init__(self):
        self.asked = []

    def answer(self, request):
        texts, questions = request.pairs()
        self.asked += zip(texts, questions, strict=True)
        values = [self.value(text, question) for text, question in zip(texts, questions, strict=True)]
        return Answers.of_pairs(request, np.array(values), 1.0) if texts else Answers.blank(request)

    def value(self, text, question):
        if question.asks_relevance:
            return 0.9 if question.hypothesis.split()[-1].strip(".") in text else 0.01
        return 0.8 * ("good" in text) - 0.8 * ("bad" in text)


@given(st.lists(st.sampled_from(["word", "end.", "\n", "長" * 150, "。", "x" * 450, " "]), min_size=1, max_size=300))
def test_passages_are_short_and_hold_every_character_in_order(words):
    text = "start " + " ".join(words)
    found = passages.split(text)
    assert all(len(passage) <= passages.LONGEST for passage in found)
    assert "".join("".join(found).split()) == "".join(text.split())


def test_passages_end_with_sentences():
    assert all(passage.startswith("Item") and passage.endswith("session.") for passage in passages.split(filler(40)))


def test_a_passage_s_tone_weighs_by_its_relevance():
    text = f"The money is good. {filler(20)} The sport is bad."
    tones = [in_passages(TONE, topics) for topics in ([MONEY], [SPORT], [MONEY, SPORT], [])]
    answers = InPassages(Literal()).answer(Request.of_all([text], [*tones, in_passages(MONEY)]))
    np.testing.assert_allclose(answers.values[0], [0.8, -0.8, 0, 0, 0.9], atol=0.02)


def test_short_texts_and_other_questions_pass_through():
    inner = Literal()
    long = f"{filler(20)} It is good."
    wanted = np.array([[True, False], [False, True]])
    answers = InPassages(inner).answer(Request(["bad", long], [in_passages(TONE, [MONEY]), SPORT], wanted))
    assert inner.asked == [("bad", TONE), (long, SPORT)]
    assert answers.values.tolist() == [[-0.8, 0], [0, 0.01]]


def test_the_cost_of_a_text_is_bounded_and_its_end_is_read():
    inner = Literal()
    questions = [in_passages(TONE, [MONEY]).about("body"), in_passages(MONEY).about("body")]
    answers = InPassages(inner).answer(Request.of_all([f"{filler(20_000)} The money is bad."], questions))
    assert len(inner.asked) == 2 * passages.MOST
    assert answers.values[0, 0] == pytest.approx(-0.8, abs=0.01)


def test_scores_in_passages_are_stored_apart_from_those_of_whole_texts():
    questions = [TONE, in_passages(TONE), in_passages(TONE, [MONEY]), in_passages(TONE, [SPORT])]
    assert len({question.about("body") for question in questions}) == len(questions)
    assert in_passages(TONE.about("body"), [MONEY.about("body")]) == in_passages(TONE, [MONEY]).about("body")


def test_a_scorer_that_is_not_wrapped_refuses_passages():
    scorer = scorer_named("words").located()
    with pytest.raises(ValueError, match="InPassages"):
        scorer.answer(Request.of_all(["good"], [in_passages(scorer.tone_question("graded"))]))


def test_the_word_list_does_not_saturate_on_a_long_text():
    mildly_good = " ".join(
        f"Sales in region {number} were steady, and the board welcomed the report." for number in range(90)
    )
    tone, whole = (
        tonewatch.score([mildly_good], tone_model="words", tone_scale=scale)["score"][0] for scale in (None, "polar")
    )
    assert 0.2 < tone < 0.9 and whole > 0.99
    assert tonewatch.score([filler(40)], tone_model="words")["score"][0] is None


def test_a_classifier_finds_news_that_comes_late(tiny_finbert):
    start = "the meeting of the company. " * 150
    late = [f"{start} profits soar.", f"{start} profits collapse."]
    good, bad = tonewatch.score(late, [], tone_model=tiny_finbert)["score"]
    assert good > bad + 0.5


@pytest.mark.slow
def test_the_default_model_finds_news_that_starts_after_500_words():
    good, bad = tonewatch.score([f"{filler(48)} {GOOD}", f"{filler(48)} {BAD}"], [])["score"]
    assert good > 0.3 and bad < -0.3
