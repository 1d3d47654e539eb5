import math
import re
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from tonewatch.core.errors import InputError, TonewatchWarning
from tonewatch.scoring.words import wordlist
from tonewatch.scoring.words.bundled import lemmas
from tonewatch.scoring.words.files import load_word_list
from tonewatch.scoring.words.inflections import noun_forms, verb_forms

NEWS = load_word_list(None)
PLAIN_LIST = "word,weight\ngood,2\nnull,-1\nvery bad,-4\n"
MASTER = [
    ["Word", "Seq_num", "Negative", "Positive", "Uncertainty"],
    ["FALSE", 1, 2009, 0, 0],
    ["GLOOM", 2, 2014, 0, 0],
    ["MAYBE", 3, 0, 0, 2009],
    ["NA", 4, 2009, 0, 0],
    ["NULL", 5, 2009, 0, 0],
    ["SHUT", 6, -2020, 0, 0],
    ["TRUE", 7, 0, 2009, 0],
]


def saved(content):
    """A list loaded from text, or from rows put in a workbook."""
    if isinstance(content, str):
        Path("list.csv").write_bytes(content.encode())
        return load_word_list(Path("list.csv"))
    with xlsxwriter.Workbook("list.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(content):
            sheet.write_row(number, 0, row)
    return load_word_list(Path("list.xlsx"))


def counted(text, words=NEWS):
    return words.matches([text])[0]


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("Shares plunged", -1),
        ("Firm announces job cuts", -1),
        ("Index hits record high", 1),
        ("Retailer beats estimates", 1),
        ("Bank fined", -1),
        ("Team won", 1),
        ("Bank won't fail", 1),
        ("BANK WON\u2019T FAIL", 1),
        ("Pound fails to rise", -1),
        ("No growth in March", -1),
        ("No, growth is here", 1),
        ("No change \u2014 growth is here", 1),
        ("No change - growth is here", 1),
        ("No U.S. growth", -1),
        ("No 2.5% growth", -1),
        ("Not the week that anyone expected to win", 1),
        ("Losses narrow", 1),
        ("Inflation falls", 1),
        ("Unemployment rises", -1),
        ("Unemployment hits record high", -1),
        ("Inflation hits three-year low", 1),
        ("Profit falls", -1),
        ("Walking cuts risk", 1),
        ("Stocks fall on inflation", -1),
        ("Inflation won't fall", -1),
        ("Shares rise despite scandal", 1),
        ("Supreme Court meets", 0),
        ("Crude oil and climate change", 0),
        ("Office set up", 0),
        ("Love and hate", 0),
    ],
)
def test_sign(text, sign):
    assert np.sign(NEWS.tone([text])[0]) == sign


@pytest.mark.parametrize(
    "text", ["", " ", "...", "A fine day", "A scarf and a stare", "It won't", "Talks end", "東京の天気"]
)
def test_no_match_is_nan(text):
    assert np.isnan(NEWS.tone([text])[0])
    assert counted(text) == []


def test_values_and_formula():
    words = saved(PLAIN_LIST)
    assert counted("Not GOOD: very-bad", words) == [("good", -0.25), ("very bad", -1.0)]
    assert words.tone(["Not GOOD: very-bad"])[0] == pytest.approx(math.tanh(-1.25 / math.sqrt(2)))


def test_no_texts_and_long_texts():
    assert NEWS.tone([]).shape == (0,)
    assert NEWS.matches([]) == []
    texts = ["win", "a crash, " * 30_000, "table", "win"]
    np.testing.assert_allclose(NEWS.tone(texts), [math.tanh(0.6), -1, np.nan, math.tanh(0.6)])
    assert list(map(len, NEWS.matches(texts))) == [1, 30_000, 0, 1]


PIECES = st.sampled_from(
    ["not", "won't", "despite", "losses", "fall", "record", "high", "job", "cuts", "U.S.", "a", "."]
)


@given(st.lists(st.lists(PIECES | st.text(max_size=4), max_size=7).map(" ".join), max_size=12))
def test_texts_are_scored_alone_and_as_audited(texts):
    tones, matches = NEWS.tone(texts), NEWS.matches(texts)
    assert matches == [counted(text) for text in texts]
    values = [[value for _, value in found] for found in matches]
    expected = [math.tanh(sum(each) / math.sqrt(len(each))) if each else np.nan for each in values]
    np.testing.assert_allclose(tones, expected, atol=1e-8)


@pytest.mark.parametrize(
    "forms",
    [
        "rally rallies rallied rallying",
        "scrap scraps scrapped scrapping",
        "die dies died dying",
        "agree agrees agreed agreeing",
        "panic panics panicked panicking",
        "fall falls fell fallen falling",
        "cut cuts cutting",
        "crash crashes crashed crashing",
    ],
)
def test_verb_forms(forms):
    assert verb_forms(forms.split()[0]) == set(forms.split())


def test_plurals():
    assert noun_forms("crisis") | noun_forms("tragedy") == {"crisis", "crises", "tragedy", "tragedies"}


def test_bundled_list_is_well_formed():
    items = Counter(item for item, _, _ in lemmas())
    assert len(items) > 2_000
    assert [item for item, count in items.items() if count > 1 or not re.fullmatch(r"[a-z]+(-[a-z]+)*", item)] == []
    assert {part for _, part, _ in lemmas()} == {"verbs", "nouns", "words"}
    assert not any(abs(entry.weight) > 1 for _, _, entry in lemmas())


@pytest.mark.parametrize(
    "content",
    [
        "good\t2\nnull\t-1\nvery bad\t-4\n",
        "very bad\t-2.0\t0.5\t[-2, -2, -3, -1]\r\ngood\t1.0\t0.0\t[1, 1, 1, 1]\r\nnull\t-0.5\t0.5\t[0, -1, 0, -1]",
        "\ufeffMy list\n\nSCORE;Note;Term\n0,5;;GOOD\n;;\n-0,25;why;NULL\n-1;;Very-Bad\n",
        "good;0,5\nnull;-0,25\nvery bad;-1,0\n",
        "# my list, 2024\ngood,0.1\ngood,0.2\nnull,-0.075\nvery bad,-0.3\n",
        [["good", 2], ["NULL", -1], ["very bad", -4]],
        [["My list"], [], ["Word", "Weight"], ["good", 50], ["null", -25], ["very bad", -100]],
    ],
)
def test_saving_leaves_the_revision_alone(content):
    assert saved(content).revision == saved(PLAIN_LIST).revision


def test_revision_follows_entries_and_rules(monkeypatch):
    revisions = {NEWS.revision, saved(PLAIN_LIST).revision, saved(PLAIN_LIST.replace("2", "3")).revision}
    monkeypatch.setattr(wordlist, "RULES_VERSION", 0)
    revisions.add(saved(PLAIN_LIST).revision)
    assert len(revisions) == 4
    assert all(re.fullmatch("[0-9a-f]{40}", revision) for revision in revisions)


def test_unknown_header_is_passed_over_with_a_warning():
    with pytest.warns(TonewatchWarning, match=r"took row 2 \('Wort Wert'\)"):
        words = saved(PLAIN_LIST.replace("word,weight", "Meine Liste\nWort,Wert"))
    assert words.revision == saved(PLAIN_LIST).revision


def test_entries_are_not_taken_for_a_header():
    words = saved("word,positive\nscore,Negative\ntable,neutral\n")
    assert counted("word score table", words) == [("word", 1), ("score", -1), ("table", 0)]


def test_wildcards():
    words = saved("gloom*,-2\ngloomil*,-1\ngloomy,1\nfail*,-2\n")
    expected = [("gloom", -1), ("gloomier", -1), ("gloomily", -0.5), ("gloomy", 0.5), ("fails", -1), ("fails to", -1)]
    assert counted("Gloom gloomier gloomily gloomy gloo fails, fails to", words) == expected


def test_other_languages():
    words = saved("größe,1\nгнев,-1\nअच्छा,1\n")  # noqa: RUF001
    assert [value for _, value in counted("GRÖSSE «ГНЕВ» अच्छा।", words)] == [1, -1, 1]


def test_emoticons_are_left_out_with_a_warning():
    with pytest.warns(TonewatchWarning, match=r"\(2\), such as ':D' in row 1"):
        words = saved(":D\t2\n:-(\t-2\ngood\t2\n")
    assert counted("Vitamin D is good", words) == [("good", 1)]


@pytest.mark.parametrize("content", [MASTER, "\n".join(",".join(map(str, row)) for row in MASTER)])
def test_master_dictionary(content):
    found = counted("false gloom maybe na null shut true", saved(content))
    assert found == [("false", -1), ("gloom", -1), ("na", -1), ("null", -1), ("true", 1)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("good\nbad\n", "is not a word list"),
        ("word,weight\n", "no positive or negative words"),
        ("word,weight\ngood,1\nbad,awful\n", "row 3: weight 'awful' is not"),
        ("good,1\n\nbad\n", r"row 3: weight \(empty\)"),
        ("good,l\nbad,-1\n", "row 1: weight 'l' is not"),
        ("good,0,5\nbad,-0,5\n", "row 1 has 3 fields"),
        ("word,weight\ngood,0,5\n", "row 2 cannot be read"),
        ("word,weight\ngood,1\n,-1\n", r"row 3: word \(empty\) is missing"),
        ("My list, 2024\ngood,1\nbad,-1\n", "row 1: weight '2024' is over 50 times"),
        ("good,8\nbad,2\n", "may not be centred on 0"),
        ("Word,Positive,Negative\nGOOD,0.75,0\n", "row 2: Positive '0.75' is not a year"),
    ],
)
def test_bad_lists(content, message):
    with pytest.raises(InputError, match=message):
        saved(content)


def test_missing_file():
    with pytest.raises(InputError, match=r"Cannot read absent\.csv"):
        load_word_list(Path("absent.csv"))


def test_wording_pairs_are_balanced():
    pairs = pl.read_csv(Path(__file__).parents[2] / "benchmarks" / "wording_pairs.csv")
    assert Counter(pairs["subject"]) == {"good": 30, "bad": 30}
    assert len({*pairs["warm"], *pairs["cold"]} - {None}) == 120
