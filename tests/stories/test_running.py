from datetime import timedelta

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from helpers import MONDAY
from tonewatch.stories.newsrooms import mark_independent, rank_stories
from tonewatch.stories.running import QUIET_DAYS, rank_running_stories, running_story_of

COLLAPSE, RESCUE, ACRONYM, OPINION, TARIFFS, PANDAS, COMET, INQUIRY = range(8)
NEWS = {
    COLLAPSE: [
        (0, "A", "Velmark Harbour Bank collapses after run on deposits"),
        (0, "B", "Regulators close Velmark Harbour Bank (VHB)"),
        (0, "C", "Velmark Harbour Bank fails"),
        (1, "A", "Why Velmark Harbour Bank failed"),
    ],
    RESCUE: [
        (0, "C", "Rival agrees rescue of Velmark Harbour Bank"),
        (0, "D", "Velmark Harbour Bank finds a buyer in rescue"),
    ],
    ACRONYM: [(0, "E", "Start-ups scramble after VHB shock"), (0, "A", "VHB leaves founders stranded")],
    OPINION: [(0, "F", "Blame Velmark Harbour Bank on its board")],
    TARIFFS: [
        (0, "A", "Ruritania raises steel tariffs"),
        (0, "B", "Steel tariffs go up in Ruritania"),
        (0, "C", "Ruritania hits steel imports with tariffs"),
        (0, "D", "New steel tariffs from Ruritania anger mills"),
    ],
    PANDAS: [(0, "A", "Ruritania zoo welcomes panda twins"), (0, "B", "Panda twins born at zoo in Ruritania")],
    COMET: [(1, "A", "Rare comet visible tonight"), (1, "B", "How to see the rare comet")],
    INQUIRY: [(3, "A", "Inquiry opens into Velmark Harbour Bank"), (3, "G", "Velmark Harbour Bank faces inquiry")],
}


def headlines(news=NEWS):
    rows = [
        {"story": story, "published": MONDAY + timedelta(day), "outlet": outlet, "title": title, "url": ""}
        for story, reports in news.items()
        for day, outlet, title in reports
    ]
    return mark_independent(pl.DataFrame(rows).with_row_index("id").with_columns(forwarded=False))


def on_day(day):
    return headlines().filter(published=MONDAY + timedelta(day))


def test_a_day_is_ranked_by_its_own_newsrooms_under_its_own_headline():
    assert rank_stories(on_day(1))["story", "newsrooms", "title"].rows() == [
        (COMET, 2, "How to see the rare comet"),
        (COLLAPSE, 1, "Why Velmark Harbour Bank failed"),
    ]


def test_a_running_story_stands_once_and_one_shared_name_makes_none():
    ranked = rank_running_stories(on_day(0))
    assert ranked["story", "newsrooms", "strands"].rows() == [(COLLAPSE, 6, 4), (TARIFFS, 4, 1), (PANDAS, 2, 1)]
    assert ranked["title"][0] in on_day(0).filter(story=COLLAPSE)["title"]
    assert ranked.columns == [*rank_stories(on_day(0)).columns, "strands"]


def test_a_running_story_is_followed_for_weeks_until_it_goes_quiet():
    def update(day):
        return [(day, "A", "Velmark Harbour Bank inquiry goes on"), (day, "B", "More on Velmark Harbour Bank")]

    days = range(4, 60, QUIET_DAYS + 1)
    after_silence = days[-1] + QUIET_DAYS + 2
    later = {100 + day: update(day) for day in [*days, after_silence]}
    running = dict(running_story_of(headlines(NEWS | later)).rows())
    assert {running[INQUIRY], *(running[100 + day] for day in days)} == {COLLAPSE}
    assert running[100 + after_silence] == 100 + after_silence


@given(st.integers(0, 999), st.integers(0, 19))
def test_any_headlines_in_any_order_are_each_counted_once(seed, size):
    rows = headlines().sample(size, shuffle=True, seed=seed)
    ranked = rank_running_stories(rows)
    assert ranked.equals(rank_running_stories(rows.sort("id")))
    assert ranked["headlines"].sum() == size
    assert ranked["strands"].sum() == rows["story"].n_unique()
    assert set(ranked["story"]) == set(running_story_of(rows)["running"])


def test_blank_titles_stand_alone_and_unplaced_headlines_are_left_out():
    blank = {1: [(0, "A", "…"), (0, "B", None)], 2: [(0, "A", "!"), (0, "B", "the")], None: [(0, "C", "Late news")]}
    assert sorted(rank_running_stories(headlines(blank))["story", "strands"].rows()) == [(1, 1), (2, 1)]
