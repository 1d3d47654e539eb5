"""What is scored: titles, summaries or bodies, and only in the scorer's language."""

import polars as pl
import pytest

import tonewatch
from helpers import headlines, news
from tonewatch.pipeline.score.languages import with_models_for_news
from tonewatch.scoring.questions import MULTILINGUAL_MODEL

pytestmark = pytest.mark.usefixtures("engine")


def test_summaries_and_bodies_are_scored_apart_from_titles_and_bodies_to_their_end(tiny_finbert):
    rows = headlines(3).with_columns(
        title=pl.Series(["company meeting 1", "company meeting 2", "company meeting 3"]),
        summary=pl.Series(["profits soar", "profits soar", None]),
        body=pl.Series(["<p>profits collapse</p>", None, "the year " * 200 + "collapse " * 500]),
    )
    rows.write_parquet("news.parquet")
    tones = {}
    for part in ("title", "summary", "body"):
        with tonewatch.Monitor(tone_model=tiny_finbert, topics=[], text=part) as monitor:
            monitor.add("news.parquet")
            monitor.score()
            tones[part] = monitor.export("articles")["score"].round().to_list()
    assert tones == {"title": [0, 0, 0], "summary": [1, 1, 0], "body": [-1, 1, -1]}


def test_another_language_is_counted_and_kept_out():
    foreign = [
        "Die Bundesregierung will die Steuern für kleine Unternehmen senken, good",
        "Le gouvernement annonce une nouvelle réforme des retraites pour cette année, good",
        "Правительство объявило новые меры поддержки экономики",
    ]
    english = news(days=14).with_columns(title="The council says that this is " + pl.col("title"))
    pl.concat([english, english.head(3).with_columns(title=pl.Series(foreign), outlet=pl.lit("Abroad"))]).write_parquet(
        "news.parquet"
    )
    with tonewatch.Monitor(tone_model="words") as monitor:
        monitor.add("news.parquet")
        assert monitor.score().done == len(english)
        with pytest.warns(tonewatch.TonewatchWarning, match=r"language \(en\) are outside the index: 3"):
            assert monitor.fit().series["n"].sum() == len(english)
        with pytest.warns(tonewatch.TonewatchWarning, match="have no tone: 1 of 1"):
            assert monitor.export("scores", query="Bundesregierung")["score"].to_list() == [None]
        assert monitor.audit().foreign_share == pytest.approx(3 / (len(english) + 3))
    with tonewatch.Monitor(language="any") as monitor:
        assert monitor.score().done == 3


@pytest.mark.parametrize(
    ("german", "settings", "expected"),
    [
        (4, {}, MULTILINGUAL_MODEL),
        (1, {}, None),
        (1, {"language": "any"}, MULTILINGUAL_MODEL),
        (4, {"language": "en"}, None),
        (4, {"preset": "paper"}, None),
        (4, {"tone_model": "words"}, "words"),
    ],
)
def test_the_news_or_one_flag_chooses_the_multilingual_model(german, settings, expected):
    titles = ["Die Zahl der Firmenpleiten steigt in diesem Jahr dramatisch"] * german
    titles += ["The number of bankrupt firms is rising fast this year"] * (5 - german)
    with tonewatch.Monitor(**settings) as monitor:
        monitor.add(headlines(5).with_columns(title=pl.Series(titles)))
        assert with_models_for_news(monitor._database, monitor.settings).tone_model == expected
