"""The story that is planted in the demo's archive, read with the word list and the true topics."""

from datetime import date

import polars as pl
import pytest

import tonewatch
from tonewatch import demo

KEYWORDS = {
    "economy": "bank|markets|lenders|Savings",
    "technology": "AI|software|chip|app ",
    "energy": "wind|solar|gas|electricity",
    "culture": "football|film|music|theatre",
}


def scored_archive(seed=0):
    rows = demo.archive_with_events(seed)
    topics = (pl.when(pl.col("title").str.contains(words)).then(pl.lit(topic)) for topic, words in KEYWORDS.items())
    scores = tonewatch.score(rows["title"], tone_model="words")["score"].fill_null(0)
    return rows.with_columns(scores, topic=pl.coalesce(topics))


@pytest.mark.parametrize("seed", range(2))
def test_the_demo_has_events_of_attention_and_a_company(seed):
    with tonewatch.Monitor(draws=200) as monitor:
        monitor.add(scored_archive(seed), tonewatch.SourceOptions(score_column="score"))
        events = pl.concat([monitor.events(), monitor.events(query=demo.COMPANY)])
    assert events.filter(topic=demo.COMPANY, kind="tone")["since"][0] == date(2024, 2, 26)  # not before the bank run
    events = events.filter(kind="attention")
    titles = {(topic, since): title for topic, since, title in events["topic", "since", "title"].rows()}
    assert "bank run" in titles["economy", date(2024, 2, 26)]
    assert "bank run" in titles[demo.COMPANY, date(2024, 2, 26)]
    assert "takeover" in titles[demo.COMPANY, date(2024, 5, 13)]
    assert "Jubilee" in titles["culture", date(2024, 4, 8)]
