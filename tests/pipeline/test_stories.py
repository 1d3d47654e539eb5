import json
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tonewatch
from helpers import MONDAY, cli, news
from tonewatch.scoring.embedder import Embedder
from tonewatch.scoring.questions import STORY_MODEL
from worlds import b_cubed

pytestmark = pytest.mark.usefixtures("engine")
EVENTS = [
    "Velmark dam bursts, flooding valley",
    "Tarnby mayor resigns over bribes",
    "Central bank raises interest rates",
    "Striker signs record football contract",
    "Probe lands on a distant comet",
    "Measles vaccine shortage hits clinics",
    "Stolen painting found in attic",
    "Railway workers vote to strike",
]


def add(monitor, rows, name="news.parquet"):
    rows.write_parquet(name)
    monitor.add(name)


@pytest.mark.slow
def test_polls_keep_story_ids_embed_only_what_is_new_and_agree_with_an_import(monkeypatch):
    monkeypatch.setattr(Embedder, "_check", lambda *_: None)  # it embeds headlines of its own
    embedded, embed = [], Embedder.embed
    monkeypatch.setattr(Embedder, "embed", lambda self, texts, **_: embedded.extend(texts) or embed(self, texts))
    wordings = {
        "Courier": "{}",
        "Ledger": "{}, officials confirm",
        "Post": "Report: {}",
        "Daily": "{} overnight",
        "Wire": "{}, sources claim",
    }
    rows, earlier = news(days=4, per_day=2).sort("published"), []
    rows = rows.with_columns(
        title=pl.Series(wordings[outlet].format(EVENTS[event]) for outlet, event in rows["outlet", "event"].rows())
    )
    with tonewatch.Monitor(story_model=STORY_MODEL) as monitor:
        for number, poll in enumerate(rows.iter_slices(7)):
            add(monitor, poll, f"{number}.parquet")
            monitor.cluster()
            stories = monitor.export("articles")["story"].to_list()
            assert stories[: len(earlier)] == earlier and None not in stories
            earlier = stories
    assert sorted(embedded) == sorted(rows["title"])
    assert b_cubed(tonewatch.cluster(rows)["story"], stories)[0] > 0.85


def test_stories_rank_by_independent_newsrooms(monkeypatch):
    monkeypatch.setenv("TONEWATCH_TONE_MODEL", "words")
    wire = [(outlet, "Velmark dam bursts, flooding valley") for outlet in ("A", "B", "C", "D")]
    wire[1] = "B", "UPDATE 2-Velmark Dam Bursts Flooding Valley (Reuters)"
    own = [
        ("A", "Tarnby mayor resigns"),
        ("a", "Tarnby mayor resigns in tears"),
        ("E", "Mayor of Tarnby resigns early"),
    ]
    rows = pl.DataFrame([*wire, *own, ("A", "More »"), ("B", "More »")], ["outlet", "title"], orient="row")
    rows = rows.with_columns(
        published=MONDAY + pl.duration(minutes=pl.int_range(pl.len())), url="https://x.example/" + pl.col("outlet")
    )
    rows.write_csv("day.csv")
    cli("add", "day.csv")
    ranked = json.loads(cli("stories", "--story-model", "words", "--json").stdout)
    assert [(story["newsrooms"], story["outlets"], story["headlines"]) for story in ranked] == [(2, 2, 3), (1, 4, 4)]
    assert {(story["title"], story["url"]) for story in ranked} <= set(rows["title", "url"].rows())
    assert cli("stories", ranked[1]["story"]).stdout.count("(copy)") == 3
    assert "no story 999" in cli("stories", 999, ok=False).stderr
    assert "No two headlines" in cli("stories", "--since", "2024-02-01").stdout


def test_the_whole_pipeline_runs_on_words_with_no_model(monkeypatch):
    monkeypatch.setenv("HF_HOME", "nowhere")
    monkeypatch.setenv("HF_HUB_CACHE", "nowhere")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("TONEWATCH_LANGUAGE", "any")  # the names are of no language
    rows = news()
    plain = rows.head(100).with_columns(title="qqq " + pl.col("url").str.slice(8), outlet=pl.lit("Plain"))
    pl.concat([rows, plain]).write_csv("news.csv")
    assert "no word matched" in cli("run", "news.csv", "--tone-model", "words", "--out", "out", own_process=True).stdout
    series = pl.read_csv("out/series.csv")
    assert series["n"].sum() == len(rows) and series["unmatched_share"][0] == pytest.approx(100 / (100 + 336))
    cli("export", "scores", "--out", "scores.csv")
    assert "passed over" not in cli("smooth", "scores.csv", "--out", "again").stderr
    assert_frame_equal(pl.read_csv("again/series.csv"), series)

    cli("export", "outlets", "--out", "outlets.csv")
    outlets = pl.read_csv("outlets.csv")
    assert outlets.row(0, named=True).items() >= {"outlet": "Courier", "rank": 1, "differs": True}.items()
    assert outlets.row(-1, named=True).items() >= {"outlet": "Plain", "effect": None, "unmatched_share": 1.0}.items()
    assert "Exploratory" in cli("outlets", "--since", "2024-01-08").stderr
    assert "Courier" in cli("outlets").stdout and "100%" not in cli("audit").stdout


def test_a_missing_story_model_costs_the_stories_but_not_the_report(monkeypatch):
    with tonewatch.Monitor(tone_model="words", story_model="no such/model") as monitor:
        add(monitor, news())
        with pytest.warns(tonewatch.TonewatchWarning, match="no stories yet"):
            assert len(monitor.run(out="out").fit.series) == 4


def test_scoring_stories_for_framing_leaves_the_index_alone(tiny_finbert):
    class Stop(Exception):
        pass

    def stop_after(count):
        def progress(state):
            if type(state).__name__ == "Progress" and state.done >= count:
                raise Stop

        return progress

    rows = news(per_day=6).with_columns(pl.col("title").str.replace("good", "soar").str.replace("bad", "plunge"))
    with tonewatch.Monitor(tone_model=tiny_finbert, topics=[], story_model="words") as monitor:
        add(monitor, rows)
        with pytest.raises(Stop):
            monitor.score(progress=stop_after(50))
        before = monitor.export("scores")
        with pytest.raises(Stop):
            monitor.outlets(progress=stop_after(80))
        voices = monitor.outlets(budget=0)["stories"].sum()
        assert 60 <= voices < 160 and voices % 4 == 0
        assert monitor.outlets()["stories"].sum() == len(rows)
        assert_frame_equal(monitor.export("scores").drop("story"), before.drop("story"))
        monitor.score()
        assert len(monitor.export("scores")) == len(rows)


def test_framing_by_topic(quick_models):
    with tonewatch.Monitor(**quick_models, threshold=0.0) as monitor:
        add(monitor, news(days=3))
        table = monitor.outlets("money")
        assert table["stories"].sum() == 3 * 12 * 4 and table["exploratory"].all()
        with pytest.raises(tonewatch.InputError, match="no topic 'war'"):
            monitor.outlets("war")


def test_an_own_word_list_is_pinned_and_audited_against_labels():
    Path("mine.csv").write_text("word,weight\ngood,1\nbad,-1\n")
    Path("labels.csv").write_text(
        "Headline;Label\ngood a;Positive\ngood b;positive\nbad c;NEGATIVE\nbad d;negative\ne;neutral\nf;mixed\n"
    )
    with tonewatch.Monitor(tone_model="words:mine.csv") as monitor:
        add(monitor, news(days=2))
        monitor.score()
        found = monitor.audit(2, "labels.csv")
        assert found.agreement.items() >= {"headlines": 5, "without_label": 1, "unmatched_share": 0.2}.items()
        assert found.agreement["spearman"] == pytest.approx(1)
        assert [("good" in title, end) for end, title in found.extremes["end", "title"].rows()] == [
            (True, "warmest")
        ] * 2 + [(False, "coldest")] * 2
        assert found.extremes["words"].to_list() == ["good +1"] * 2 + ["bad -1"] * 2
        Path("mine.csv").write_text("word,weight\ngood,1\nbad,-0.5\n")
        add(monitor, news(days=1, seed=1).with_columns(pl.col("published") + timedelta(3)), "more.parquet")
        with pytest.raises(tonewatch.ModelError, match="tonewatch pin words:"):
            monitor.score()
        monitor.pin("words:mine.csv")
        assert monitor.score().done == 3 * 48
