import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from tonewatch.scoring.detector import load_detector
from tonewatch.scoring.languages import detect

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
