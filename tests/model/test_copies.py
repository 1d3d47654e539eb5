"""Only news that is repeated across outlets is wire copy."""

import random
from datetime import timedelta

import polars as pl
import pytest

import tonewatch
from helpers import MONDAY, scored
from tonewatch.core.calendar import Calendar
from tonewatch.model.adjust.copies import repeats_headline
from tonewatch.model.adjust.sums import with_keys


def copies(*rows):
    frame = pl.DataFrame(rows, ["outlet", "title"], orient="row")
    frame = frame.with_columns(published=MONDAY + pl.duration(minutes=pl.row_index()))
    return repeats_headline(with_keys(frame, Calendar())).to_list()


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Senators vote for the water bill", "Senators vote against the water bill"),
        ("Tarnby mayor may resign", "Tarnby mayor will resign"),
        ("Shares fall before the vote", "Shares fall after the vote"),
        ("Inflation reaches 1.5% in Orrin", "Inflation reaches 15% in Orrin"),
        ("Velmark shares close +3% today", "Velmark shares close -3% today"),
        ("Orrin fined $5m over the leak", "Orrin fined £5m over the leak"),
        ("Flood warning is issued - Velmark", "Flood warning is issued - Tarnby"),
        ("Great product", "Great product"),
    ],
)
def test_different_things_are_not_copies(one, other):
    assert copies(("Courier", one), ("Ledger", other)) == [False, False]


@pytest.mark.parametrize(
    "other",
    [
        "Two Kidnapped at Velmark's Port",
        "2 kidnapped at Velmark\u2019s port - Bloomberg",
        "2 kidnapped at Velmark's port | Outlet",
        "2 kidnapped at Velmark's port - Orrin Gazette",
        "2 kidnapped at Velmark's port - Quill",
        "UPDATE 2-2 KIDNAPPED AT VELMARK'S PORT (Reuters)",
    ],
)
def test_one_headline_in_another_dress_is_a_copy(other):
    assert copies(("Courier", "2 kidnapped at Velmark's port"), ("Quill", other)) == [False, True]


def test_an_outlet_s_own_repeats_and_stock_phrases_count_each_time():
    phrase = "Works as described, thanks"
    assert copies(*[(outlet, phrase) for outlet in ("A", "a", "A", "B", "C")]) == [False] * 5


@pytest.mark.parametrize("shops", [0, 2])
def test_reviews_with_a_few_stock_texts_keep_their_mean(shops):
    rng = random.Random(0)
    praise = ["Great", "Love it", "Five stars", "Would buy it again"]
    rows = scored(days=50, per_day=40).with_columns(
        text=pl.Series(rng.choice(praise) if rng.random() < 0.8 else f"Part {n} broke at once" for n in range(2_000))
    )
    rows = rows.with_columns(score=pl.when(pl.col("text").is_in(praise)).then(1.0).otherwise(-1.0))
    if shops:
        rows = rows.with_columns(outlet=pl.Series(f"shop {rng.randrange(shops)}" for _ in range(2_000)))
    assert tonewatch.smooth(rows).series["mean"].mean() == pytest.approx(rows["score"].mean(), abs=0.02)


def test_a_copy_that_was_seen_first_is_the_original():
    rows = pl.DataFrame(
        {
            "outlet": ["Slow", "Quick"],
            "title": "Velmark dam bursts overnight",
            "published": [MONDAY, MONDAY + timedelta(hours=1)],
            "known": [MONDAY + timedelta(days=9), MONDAY + timedelta(hours=1)],
        }
    )
    assert repeats_headline(with_keys(rows, Calendar())).to_list() == [True, False]
