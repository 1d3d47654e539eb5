from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tonewatch
from helpers import MONDAY, news
from tonewatch.scoring import hub
from tonewatch.scoring.questions import STORY_MODEL
from tonewatch.stories import clustering
from worlds import b_cubed

EVENTS = [
    ["Dockers end strike at Velmark port", "Velmark port strike is over", "Ships sail as Velmark port strike ends"],
    ["Central bank raises interest rates", "Interest rates rise again", "Bank lifts rates to curb inflation"],
    ["Rare comet visible this weekend"],
]


def frame(titles, hours=1):
    times = [MONDAY + timedelta(hours=hours * row) for row in range(len(titles))]
    return pl.DataFrame(
        {"published": times, "outlet": [f"outlet {row}" for row in range(len(titles))], "title": titles}
    )


@pytest.mark.parametrize("model", [pytest.param(STORY_MODEL, marks=pytest.mark.slow), "words"])
def test_headlines_of_one_event_share_a_story_and_boilerplate_shares_none(model):
    titles = [title for event in EVENTS for title in event]
    rubrics = ["More »", "More &raquo;", "Energy Roundup: Market Talk", "Energy Roundup: Market Talk", None, " "]
    found = tonewatch.cluster(frame(titles + rubrics), model=model)
    assert found.columns == ["published", "outlet", "title", "story"]
    assert found["story"].to_list() == [0, 0, 0, 3, 3, 3, 6, 7, 8, 9, 10, 11, 12]


@pytest.mark.slow
def test_embeddings_join_what_vocabulary_cannot():
    rows = frame(["Physicians walk out over salaries", "Doctors strike for higher pay"])
    assert [tonewatch.cluster(rows, model=model)["story"].n_unique() for model in (STORY_MODEL, "words")] == [1, 2]


@pytest.mark.slow
def test_embeddings_are_the_librarys(monkeypatch):
    import torch
    from transformers import AutoModel, AutoTokenizer

    from tonewatch.scoring.embedder import Embedder
    from tonewatch.scoring.int8 import bert

    files, texts = hub.locate(STORY_MODEL), [*EVENTS[0], "Škoda [SEP] wins", "a"]
    batch = AutoTokenizer.from_pretrained(files.folder, split_special_tokens=True)(
        texts, padding=True, return_tensors="pt"
    )
    pooled = (AutoModel.from_pretrained(files.folder)(**batch)[0] * batch["attention_mask"][..., None]).sum(1)
    expected = torch.nn.functional.normalize(pooled).detach().numpy()
    np.testing.assert_allclose(Embedder(files, "cpu", "fp32").embed(texts), expected, atol=1e-5)
    assert (Embedder(files, "cpu", "auto").embed(texts) * expected).sum(axis=1).min() > 0.995

    # Forced on. One text is longer than a block of keys.
    texts.append(" ".join(EVENTS[0] * 3))
    monkeypatch.setattr(bert, "is_faster", lambda _: True)
    embedder = Embedder(files, "cpu", "auto")
    similarity = (embedder.embed(texts, rounded=True) * embedder.embed(texts)).sum(axis=1)
    assert isinstance(embedder._fastest, bert.Int8Bert) and similarity.min() > 0.995


def test_the_same_words_weeks_apart_are_two_stories_and_a_daily_rubric_is_none():
    assert tonewatch.cluster(frame(EVENTS[0][:1] * 2, hours=24 * 20), model="words")["story"].to_list() == [0, 1]
    daily = pl.concat(
        frame(["Your stars and horoscope"] * 4, hours=24).with_columns(outlet=pl.lit(name)) for name in "ABC"
    )
    assert tonewatch.cluster(daily, model="words")["story"].n_unique() == 12


def test_known_stories_are_found_in_any_row_order_and_any_block_size(monkeypatch):
    rows = news(days=10).sample(fraction=1, shuffle=True, seed=0)
    found = tonewatch.cluster(pd.DataFrame(rows.to_dict(as_series=False)), model="words")
    assert found["title"].equals(rows["title"]) and b_cubed(rows["event"], found["story"])[0] > 0.99
    monkeypatch.setattr(clustering, "BLOCK", 7)
    assert b_cubed(rows["event"], tonewatch.cluster(rows, model="words")["story"])[0] > 0.99


def stories_of(rows, embed=None, **options):
    if "story" not in rows:
        rows = rows.with_row_index("id").with_columns(pl.col("id").cast(pl.Int64), story=pl.lit(None, pl.Int64))
    placed = pl.concat(clustering.place(rows, embed, **options))
    return rows.update(placed, on="id")


@pytest.mark.parametrize("seed", range(3))
def test_events_that_share_a_famous_name_stay_apart_without_help_from_their_times(seed):
    """Half of the events are about one person, and alike enough that a fixed threshold of 0.3 would join them."""
    rng = np.random.default_rng(seed)
    rows = news(days=1, per_day=40, seed=seed).with_columns(published=pl.lit(MONDAY))
    event = rows["event"].to_numpy()
    is_famous = event < 20
    name = rng.normal(size=300)
    vectors = (
        1.4 * is_famous[:, None] * name + 1.2 * rng.normal(size=(40, 300))[event] + rng.normal(size=(160, 300)) / 2
    )
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    assert 0.7 * (vectors[is_famous] @ vectors[is_famous].T).mean() > 0.35
    found = stories_of(rows, lambda headlines: vectors[headlines["id"].to_numpy()])
    assert b_cubed(event, found["story"])[0] == pytest.approx(1)


def test_two_events_of_one_little_known_company_stay_apart():
    """The name is too rare to raise the background, and makes its two events alike enough to pass the threshold."""
    rng = np.random.default_rng(0)
    rows = news(days=1, per_day=40).with_columns(published=pl.lit(MONDAY))
    event = rows["event"].to_numpy()
    names = rng.normal(size=(20, 300))[event // 2]
    vectors = 1.2 * names + rng.normal(size=(40, 300))[event] + rng.normal(size=(160, 300)) / 2
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    found = stories_of(rows, lambda headlines: vectors[headlines["id"].to_numpy()])
    assert b_cubed(event, found["story"])[0] == pytest.approx(1)


def test_news_of_one_event_alone_is_one_story():
    rows = frame([f"Velmark port strike ends as dockers accept offer{number}" for number in range(60)], hours=0)
    assert tonewatch.cluster(rows, model="words")["story"].n_unique() == 1


def test_days_give_the_same_stories_in_any_order():
    rows = news(days=6)
    oldest_first = stories_of(rows)["story"]
    on_demand = stories_of(stories_of(rows, due=pl.col("published").dt.weekday() == 3))["story"]
    newest_first = stories_of(rows, newest_first=True)["story"]
    for found in (on_demand, newest_first):
        assert b_cubed(oldest_first, found)[0] == pytest.approx(1)


def test_empty_and_bad_frames():
    assert tonewatch.cluster(frame(EVENTS[2]).clear())["story"].to_list() == []
    with pytest.raises(tonewatch.InputError, match="row 0: published 'soon' is not a date"):
        tonewatch.cluster(frame(EVENTS[2]).with_columns(published=pl.lit("soon")))
