"""What a query matches, on both engines."""

from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
import stores
from hypothesis import given
from hypothesis import strategies as st

from helpers import MONDAY, cli
from tonewatch import InputError, ModelError, Monitor, Query, SourceOptions
from tonewatch.core.expressions import holds, parse
from tonewatch.core.text import searchable
from tonewatch.pipeline.index.queries import likely_matches
from tonewatch.store.search import target_of

TITLES = [
    "Škoda's profit rises", "SKODA Auto recalls cars", "Skodas are everywhere", "U.S. tariffs bite", "Tariff talks with US stall",
    "Bank of England holds", "England's bank holiday", "An apple pie recipe", "Apple unveils phone", "AT&T, or NOT (near) \"x\" 100%",
    "東京で地震", "Turmoil at the port", "McDonald\u2019s sales fall", "McDonalds shuts", "JPMorgan earns", "JP Morgan hires",
    "J.P. Morgan lends", "Disney+ gains", "Disney parks fill", "Apple's rivals tell us more", "A good year for stocks",
]  # fmt: skip
MATCHES = [
    (["skoda"], [], [0, 1]),
    (["Škoda*"], ["skoda auto"], [0, 2]),
    (["us"], [], [3, 4, 19]),
    (["=US", "=U.S."], [], [3, 4]),
    (["U.S. tariff*", "bank of england"], [], [3, 5]),
    (["apple"], ["pie", "cider"], [8, 19]),
    (["=Apple"], [], [8, 19]),
    (["AT&T", '"NOT (near) x"', "'; DROP TABLE articles; --"], [], [9]),
    (["地震"], [], [10]),
    (["oil", "apples", "Goodyear"], [], []),
    (["McDonalds"], [], [12, 13]),
    (["mcdonald's"], [], [12, 13]),
    *(([name], [], [14, 15, 16]) for name in ("JP Morgan", "JPMorgan", "jpmorgan", "J.P. Morgan")),
    (["Disney+"], [], [17]),
    (["Skoda OR Disney"], [], [0, 1, 17, 18]),
    (["bank AND england"], [], [5, 6]),
    (['(apple OR "bank of england") NOT (pie OR rivals)'], [], [5, 8]),
    (["tariff* AND NOT talks OR port"], [], [3, 11]),
]


def news(titles):
    return pl.DataFrame({"title": titles}).with_columns(published=MONDAY + pl.duration(days=pl.row_index()))


def rows_of(found):
    return sorted(TITLES.index(title) for title in found["title"])


@pytest.mark.usefixtures("engine")
def test_matching():
    with Monitor() as monitor:
        monitor.add(news(TITLES).head(4))
        monitor.matches("skoda")  # the rest are indexed later
        monitor.add(news(TITLES))
        for terms, exclude, expected in MATCHES:
            for within in ("title", "body"):
                query = Query("q", terms, exclude, within)
                assert monitor.save_query(query) == len(expected) and monitor.queries() == [query], terms
                assert rows_of(monitor.matches("Q")) == expected, terms


@pytest.mark.parametrize("keyword", ["skoda", "tariff", "oil", "JP Morgan", "U.S.", "mcdonalds"])
def test_a_keyword_keeps_what_the_same_query_finds(keyword):
    with Monitor("all.db") as everything, Monitor("some.db") as some:
        everything.add(news(TITLES))
        some.add(news(TITLES), SourceOptions(keywords=[keyword]))
        assert rows_of(some.export("articles")) == rows_of(everything.matches(f"{keyword}*"))


@pytest.mark.usefixtures("engine")
def test_summaries_and_bodies_are_searched_on_request():
    rows = news(["Acme wins", "A firm wins", "A firm loses"]).with_columns(
        summary=pl.Series([None, "It is Acme.", "Some firm."]), body=pl.Series([None, None, "In the end, Acme."])
    )
    with Monitor() as monitor:
        monitor.add(rows)
        assert [len(monitor.matches(Query("acme", within=part))) for part in ("title", "summary", "body")] == [1, 2, 3]
        monitor.add(news(["Another firm"]).with_columns(summary=pl.lit("Acme again")))
        assert len(monitor.matches(Query("acme", within="summary"))) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Tesla OR", "ends where a word"),
        ("AND Tesla", "lacks a word before AND"),
        ("(Tesla OR Ford", "not closed"),
        ("Tesla)", "closes nothing"),
        ('"Tesla', "quotation mark"),
        ('"Tesla" "Ford"', "needs AND, OR or NOT"),
        ("NOT Tesla", "what they lack"),
        ("Ford OR NOT Tesla", "what they lack"),
        ("Tesla AND !!", "without a letter"),
        ("(" * 50 + "a" + ")" * 50, "nested"),
        *((text, "wildcard") for text in ("Tes*a", "*esla", "Te?la", "tariff* talk*")),
        *((text, "has a sign") for text in ("Tesla | Ford", "Tesla && Ford", "Tesla -Ford", "+Tesla +Ford")),
        *((text, "near each other") for text in ("Tesla NEAR/3 Ford", "Tesla w/5 Ford")),
        ("title:Tesla", "names a field"),
        ("Tesla =Ford", "within a phrase"),
    ],
)
def test_a_query_that_cannot_be_parsed_is_an_error(text, message):
    with pytest.raises(InputError, match=message):
        Query(text)


@pytest.mark.parametrize("name", ["Coca-Cola", "C++", "Yahoo!", "Who?", "-5%", "Procter & Gamble", '"E*Trade"'])
def test_the_marks_in_a_name_are_no_syntax(name):
    title = pl.lit(f"{name} falls")
    assert pl.select(holds(parse(name), title, searchable(title))).item()


def test_a_query_that_was_saved_in_refused_syntax_keeps_its_matches():
    with Monitor() as monitor:
        monitor.add(news(["E*Trade gains", "Bolt gains", "Acme gains"]))
        monitor.save_query(Query("Brokers"))
        stores.query(monitor, """UPDATE queries SET terms = '["(=E*Trade OR Bolt) AND gain*"]'""")
        assert monitor.matches("Brokers")["title"].sort().to_list() == ["Bolt gains", "E*Trade gains"]


def test_a_list_that_was_read_as_one_phrase_gets_a_hint():
    assert "in capitals" in cli("queries", "add", "Cars", "Tesla or Ford").stdout
    assert "in capitals" in cli("report", "--query", "Tesla, Ford", ok=False).stderr


def test_a_list_of_queries_is_saved_whole_or_not_at_all():
    listed = "Name,terms,exclude,towards\nSkoda,,,\nApple,=Apple OR AAPL,pie OR cider,no\n"
    with Monitor(tone_model="words") as monitor:
        monitor.add(news(TITLES))
        monitor.score()
        for row, message in [
            ("Ford,Ford OR,,", "row 4: The query 'Ford OR' ends"),
            ("SKODA,,,", "row 4: An earlier row"),
            ("Ford,,,maybe", "yes or no"),
            ("Ford,,,yes", "zero-shot"),
        ]:
            Path("names.csv").write_text(listed + row)
            assert message in cli("queries", "import", "names.csv", ok=False).stderr
        assert not monitor.queries()
        Path("names.csv").write_text(listed)
        cli("queries", "import", "names.csv")
        assert monitor.queries() == [Query("Apple", ["=Apple OR AAPL"], ["pie OR cider"]), Query("Skoda")]


def combined(parts):
    pairs = st.tuples(parts, st.sampled_from(["AND", "OR", "AND NOT"]), parts).map(" ".join)
    return pairs | pairs.map("({})".format)


@given(st.recursive(st.sampled_from(["ant", "bee", "cat"]), combined, max_leaves=6))
def test_operators_bind_as_in_python(text):
    subsets = [{word for bit, word in enumerate(["ant", "bee", "cat"]) if number >> bit & 1} for number in range(8)]
    titles = pl.DataFrame({"title": [" x ".join(subset) for subset in subsets]})
    found = titles.select(holds(parse(text), pl.col("title"), searchable(pl.col("title")))).to_series()
    assert found.to_list() == [
        eval(text.lower(), {word: word in subset for word in ("ant", "bee", "cat")}) for subset in subsets
    ]


def test_a_target_is_what_the_terms_name():
    query = Query("Tesla", ["(Tesla OR =TSLA) AND (recall OR crash)", "NOT coil AND Cybertruck*"], ["Nikola"])
    assert target_of(query) == ("Tesla", "TSLA", "Cybertruck*")
    with Monitor(tone_model="words") as monitor, pytest.raises(ModelError, match="zero-shot"):
        monitor.save_query(replace(query, towards=True))


def test_a_query_is_audited_and_exported():
    titles = ["Acme thrives", "Acme collapses", "Bolt collapses", "Acme meets"]
    with Monitor(tone_model="words") as monitor:
        monitor.add(news(titles))
        ends = monitor.audit(1, query="acme").extremes
        assert ends["end", "title"].rows() == [("warmest", titles[0]), ("coldest", titles[1])]
        exported = monitor.export("articles", query="acme", since="2024-01-02")
        assert exported["title"].to_list() == [titles[1], titles[3]] and exported["score"][0] < 0


def test_unread_matches_count_at_the_share_that_fits():
    scored = pl.DataFrame({"window": [1] * 10 + [2] * 4, "rank": range(14), "fitting_share": [0.25] * 10 + [1.0] * 4})
    counted = likely_matches(scored.with_columns(answered=pl.col("rank") < 2))
    assert counted["window"].value_counts().sort("window")["count"].to_list() == [2 + 2, 4]


@pytest.mark.slow
def test_tone_towards_a_company_with_a_description():
    titles = [
        "Samsung gains as Apple stumbles",
        "Apple pie is the perfect autumn dessert",
        "Apple iPhone sales soar",
    ]
    with Monitor() as monitor:
        monitor.add(news(titles))
        monitor.save_query(Query("Apple", description="the technology company", towards=True))
        monitor.save_query(Query("Samsung", towards=True))
        apple = monitor.export("articles", query="Apple")
        assert apple["title"].to_list() == [titles[0], titles[2]] == monitor.matches("Apple")["title"].to_list()[::-1]
        assert apple["score"][0] < 0 < min(apple["score"][1], monitor.export("articles", query="Samsung")["score"][0])
