from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel, AutoTokenizer

import tonewatch
from helpers import MONDAY, news
from tonewatch.scoring import hub
from tonewatch.scoring.embedder import Embedder
from tonewatch.scoring.questions import STORY_MODEL
from tonewatch.stories import clustering, merging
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


@pytest.mark.parametrize("model", [STORY_MODEL, "words"])
def test_headlines_of_one_event_share_a_story_and_boilerplate_shares_none(model):
    titles = [title for event in EVENTS for title in event]
    rubrics = ["More »", "More &raquo;", "Energy Roundup: Market Talk", "Energy Roundup: Market Talk", None, " "]
    found = tonewatch.cluster(frame(titles + rubrics), model=model)
    assert found.columns == ["published", "outlet", "title", "story"]
    assert found["story"].to_list() == [0, 0, 0, 3, 3, 3, 6, 7, 8, 9, 10, 11, 12]


def test_embeddings_join_what_vocabulary_cannot():
    rows = frame(["Physicians walk out over salaries", "Doctors strike for higher pay"])
    assert [tonewatch.cluster(rows, model=model)["story"].n_unique() for model in (STORY_MODEL, "words")] == [1, 2]


def test_embeddings_are_the_librarys():
    files, texts = hub.locate(STORY_MODEL), [*EVENTS[0], "Škoda [SEP] wins", "a"]
    batch = AutoTokenizer.from_pretrained(files.folder, split_special_tokens=True)(
        texts, padding=True, return_tensors="pt"
    )
    pooled = (AutoModel.from_pretrained(files.folder)(**batch)[0] * batch["attention_mask"][..., None]).sum(1)
    expected = torch.nn.functional.normalize(pooled).detach().numpy()
    np.testing.assert_allclose(Embedder(files, "cpu", "fp32").embed(texts), expected, atol=1e-5)
    assert (Embedder(files, "cpu", "auto").embed(texts) * expected).sum(axis=1).min() > 0.995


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


@given(st.integers(0, 999), st.integers(1, 12), st.integers(0, 5))
def test_merging_equals_recomputing_every_pair_at_every_step(seed, new, old):
    rng = np.random.default_rng(seed)
    vectors, days = rng.normal(size=(new + old, 3)), rng.random(new + old)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)

    def likeness(a, b):
        ends = [vectors[g].sum(axis=0) for g in (a, b)]
        scaled = [v / (len(g) ** 0.6 * np.linalg.norm(v) ** 0.4) for v, g in zip(ends, (a, b), strict=True)]
        gap = (days[a].mean() - days[b].mean()) ** 2
        return (
            scaled[0] @ scaled[1]
            - 0.4 * gap / (gap + 0.5 * max(1, min(len(a), len(b)) / 4) ** 2)
            - 0.1 / (len(a) * len(b))
        )

    groups = [[row] for row in range(new + old)]
    while pairs := [
        (s, a, b) for a in groups for b in groups if a != b and max(a) < new and (s := likeness(a, b)) > 0.3
    ]:
        _, a, b = max(pairs)
        groups = [group for group in groups if group not in (a, b)] + [a + b]
    products = (vectors[:new] @ vectors.T).astype(np.float32)
    found = merging.merge(products, np.ones(new + old), np.ones(new + old), days.copy(), 0.3, 0.0, 0.4, 0.1)
    expected = [min(group) for row in range(new) for group in groups if row in group]
    assert b_cubed(expected, found)[0] == pytest.approx(1)


def test_empty_and_bad_frames():
    assert tonewatch.cluster(frame(EVENTS[2]).clear())["story"].to_list() == []
    with pytest.raises(tonewatch.InputError, match="row 0: published 'soon' is not a date"):
        tonewatch.cluster(frame(EVENTS[2]).with_columns(published=pl.lit("soon")))
