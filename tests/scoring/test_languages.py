import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from py3langid.langid import MODEL_FILE, LanguageIdentifier

import tonewatch
from tonewatch.api import scoring as api
from tonewatch.scoring import default_models as defaults
from tonewatch.scoring.detector import load_detector
from tonewatch.scoring.languages import UNKNOWN, detect

HEADLINES = {
    "en": "Factory orders fall for a third month as exports weaken",
    "de": "Zahl der Firmenpleiten steigt dramatisch",
    "nl": "Werkloosheid in Nederland is het afgelopen kwartaal verder gedaald",
    "fr": "Le chômage recule pour le troisième mois consécutif",
    "es": "El paro baja por tercer mes consecutivo en España",
    "ru": "Центральный банк повысил ключевую ставку",
    "zh": "中国经济第三季度增长放缓",
    "ja": "日銀が金融緩和の維持を決定",
}


def test_headlines_get_their_language_in_any_letter_case():
    for texts in (pl.Series(HEADLINES.values()), pl.Series(HEADLINES.values()).str.to_uppercase()):
        assert detect(texts).to_list() == list(HEADLINES)


def test_a_short_english_headline_is_not_called_foreign():
    short = [
        "Oil up",
        "Live",
        "Four die in Berlin fire",
        "Tour de France: stage six",
        "Q3 2024",
    ]
    assert set(detect(pl.Series(short))) <= {"en", None}


def test_a_text_without_words_is_unclear():
    assert detect(pl.Series(["", None, "12:30", "\x00", "🙂"])).null_count() == 5
    assert detect(pl.Series([], dtype=pl.String)).dtype == pl.String


@given(st.lists(st.sampled_from(list(HEADLINES.values())) | st.text(max_size=30), min_size=1, max_size=6))
def test_an_answer_depends_on_its_text_alone(texts):
    assert detect(pl.Series(texts)).to_list() == [detect(pl.Series([text]))[0] for text in texts]


def test_the_probabilities_are_the_library_s():
    ours = load_detector()
    theirs = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    theirs.set_languages(ours.codes)
    texts = [*HEADLINES.values(), "Vlada Srbije usvojila budžet", "oil up", "", "no no no no"]
    expected = [[dict(theirs.rank(text))[code] for code in ours.codes] for text in texts]
    np.testing.assert_allclose(ours.probabilities(texts), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("counts", "options", "models"),
    [
        ({}, {}, defaults.ENGLISH_DEFAULTS),
        ({"en": 5, "de": 3, "nl": 2, UNKNOWN: 90, None: 90}, {}, defaults.ENGLISH_DEFAULTS),
        ({"en": 5, "de": 3, "nl": 3}, {}, defaults.MULTILINGUAL_DEFAULTS),
        ({"en": 9}, {"language": "any"}, defaults.MULTILINGUAL_DEFAULTS),
        ({"en": 9}, {"language": "de"}, defaults.MULTILINGUAL_DEFAULTS),
        ({"de": 9}, {"language": "en"}, defaults.ENGLISH_DEFAULTS),
        ({"de": 9}, {"preset": "paper"}, defaults.PAPER_DEFAULTS),
    ],
)
def test_the_default_models_follow_the_languages(counts, options, models):
    assert defaults.default_models(counts, **options) == models


def test_an_english_scorer_never_quietly_scores_another_language():
    texts = [HEADLINES["en"], "Das war für die Firma ein wirklich erfolgreiches Jahr", "Win!"]
    with pytest.warns(tonewatch.TonewatchWarning, match="1 of 3 .* such as 'de'.* They get nulls"):
        assert tonewatch.score(texts, tone_model="words")["score"].is_null().to_list() == [False, True, False]
    with pytest.warns(tonewatch.TonewatchWarning, match="mean little"):
        assert tonewatch.score(texts, tone_model="words", language="any")["score"].null_count() == 0


def test_an_unclear_text_among_foreign_ones_is_not_taken_for_english():
    with pytest.warns(tonewatch.TonewatchWarning, match="3 of 3"):
        assert (
            tonewatch.score([HEADLINES["de"], HEADLINES["nl"], "Win!"], tone_model="words")["score"].null_count() == 3
        )


def test_mostly_foreign_texts_get_the_multilingual_default_and_say_so(monkeypatch, tiny_finbert):
    stand_ins = defaults.Models(str(tiny_finbert), "", "")
    for module in (api, defaults):
        monkeypatch.setattr(module, "MULTILINGUAL_DEFAULTS", stand_ins)
    with pytest.warns(tonewatch.TonewatchWarning, match="so the multilingual model .* scores them"):
        assert tonewatch.score(HEADLINES.values(), [])["score"].null_count() == 0


def test_an_unknown_language_setting_is_refused():
    with pytest.raises(tonewatch.InputError, match="a code such as de"):
        tonewatch.score(["x"], language="German")


@pytest.mark.slow
def test_the_multilingual_default_reads_german_and_russian():
    texts = [HEADLINES["de"], "Прибыль компании выросла до рекорда", "Bayern gewinnt das Pokalfinale im Fußball"]
    with pytest.warns(tonewatch.TonewatchWarning, match="multilingual"):
        scores = tonewatch.score(texts, ["sport"])
    assert scores["score"][0] < -0.3 < 0.3 < scores["score"][1]
    assert scores["sport"][2] > 0.5 > scores["sport"][0]
