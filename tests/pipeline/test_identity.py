"""Which rows are one article, whatever the order, the split, the zone and the names of the files."""

import itertools
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stores import STARS, add, contents, query, rows, stars

import tonewatch
from helpers import cli, headlines, scored
from tonewatch import InputError, Monitor, SourceOptions, TonewatchWarning
from tonewatch.tables import blocks

NEW_YORK = "date,outlet,title\n2024-01-07 21:00,Courier,Markets rally\n"
IN_UTC = "date,outlet,title\n2024-01-08T02:00:00Z,Courier,Markets rally\n"
NUMBERS = itertools.count()


@pytest.fixture
def monitor(engine):
    with Monitor() as opened:
        yield opened


def seconds(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


def days_changed(monitor, action):
    before = set(query(monitor, "SELECT day, version FROM days"))
    action()
    return {day for day, _ in set(query(monitor, "SELECT day, version FROM days")) - before}


ARTICLE = st.tuples(
    st.sampled_from(["2024-01-07", "2024-01-07 21:00", "2024-01-08T02:00:00Z"]),
    st.sampled_from(["", "Courier", "Ledger"]),
    st.sampled_from(["Oil falls", "Port reopens"]),
    st.sampled_from(["", "At length"]),
)


@settings(max_examples=4)
@given(st.lists(st.lists(ARTICLE, min_size=1, max_size=4), min_size=2, max_size=3))
def test_order_split_repetition_and_names_do_not_matter(files):
    def stored(parts):
        with Monitor(f"{next(NUMBERS)}.db") as monitor:
            for part in parts:
                text = "date,outlet,title,summary\n" + "\n".join(map(",".join, part))
                add(monitor, f"{next(NUMBERS)}.csv", text, timezone="America/New_York")
            return contents(monitor)

    assert stored([*reversed(files), files[-1]]) == stored([list(itertools.chain(*files))])


def test_blocks_do_not_matter(monkeypatch):
    ratings = scored(days=3, per_day=150).select(pl.col("published").dt.date(), stars=(pl.col("score") * 2 + 3).round())
    ratings.with_columns(pl.col("published").dt.to_string("%d/%m/%Y")).vstack(
        pl.DataFrame({"published": "13/01/2024", "stars": 1.0})
    ).write_csv("ratings.csv")
    with Monitor("whole.db") as whole, Monitor("parts.db") as parts:
        assert add(whole, "ratings.csv", **STARS).added == 451
        monkeypatch.setattr(blocks, "BLOCK_ROWS", 100)
        assert add(parts, "ratings.csv", **STARS).last == datetime(2024, 1, 13, tzinfo=UTC)
        assert contents(parts) == contents(whole)


def test_a_late_error_stores_none_of_the_file(monitor, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 10)
    with pytest.raises(InputError, match="outside the declared scale"):
        add(monitor, "a.csv", "date,stars\n" + "2024-01-01,5\n" * 100 + "2024-01-01,50\n", **STARS)
    assert rows(monitor) == monitor.sources.all() == []


def test_a_file_keeps_its_own_zone(engine):
    Path("ny.csv").write_text(NEW_YORK)
    Path("utc.csv").write_text(IN_UTC)
    Path("tokyo.csv").write_text("date,outlet,title\n2024-01-07 21:00,Ledger,Yen falls\n")
    cli("add", "ny.csv", "utc.csv", "--timezone", "America/New_York")
    cli("add", "tokyo.csv", "--timezone", "Asia/Tokyo")
    Path("ny.csv").write_text(NEW_YORK + "2024-01-08 21:00,Courier,Markets fall\n")
    assert "1 added, 1 already stored" in cli("add", "ny.csv").stdout
    with Monitor() as monitor:
        times = ["2024-01-07 12:00", "2024-01-08 02:00", "2024-01-09 02:00"]
        assert rows(monitor, "published") == [(seconds(time),) for time in times]
        assert monitor.settings.timezone == "UTC"
    assert "0 added, 1 redated" in cli("add", "tokyo.csv", "--timezone", "UTC").stdout


def test_another_zone_corrects_the_times_and_meets_other_files(monitor):
    add(monitor, "ny.csv", NEW_YORK + "2024-01-09 21:00,Courier,Markets fall\n")
    add(monitor, "utc.csv", IN_UTC)
    changed = days_changed(monitor, lambda: add(monitor, "ny.csv", timezone="America/New_York"))
    assert changed >= {seconds(f"2024-01-{day:02}") // 86_400 for day in (7, 9, 10)}
    with Monitor("direct.db") as direct:
        add(direct, "ny.csv", timezone="America/New_York")
        assert contents(monitor) == contents(direct)


def test_an_unchanged_file_is_not_read_again(monitor):
    add(monitor, "a.csv", NEW_YORK)
    version = query(monitor, "SELECT max(version) FROM days")
    again = add(monitor, "a.csv")
    assert (again.unchanged, again.known) == (True, 1)
    assert query(monitor, "SELECT max(version) FROM days") == version
    assert not add(monitor, "a.csv", keywords=["markets"]).unchanged


def test_a_files_name_is_only_a_label_until_it_is_named(monitor):
    add(monitor, "wire.csv", "date,title\n2024-01-13,One")
    add(monitor, "Courier.csv", "date,title\n2024-01-14,Two")
    assert rows(monitor, "outlet, unnamed") == [("wire", True), ("Courier", True)]
    named = add(monitor, "wire.csv", outlet="Ledger")
    assert (named.added, named.renamed) == (0, 1)
    assert days_changed(monitor, lambda: monitor.sources.rename_outlet("Courier", "Courier"))
    add(monitor, "wire.csv", "date,title\n2024-01-13,One\n2024-01-15,Three")
    add(monitor, "Courier.csv", "date,title\n2024-01-14,Two\n2024-01-16,Four")
    assert rows(monitor, "outlet, unnamed") == [("Ledger", False), ("Courier", False)] * 2


def test_an_overwritten_export_keeps_each_outlets_copy(monitor):
    add(monitor, "export.csv", "date,title\n2024-01-13,Shared\n2024-01-14,Of A", outlet="A")
    assert add(monitor, "export.csv", "date,title\n2024-01-13,Shared\n2024-01-14,Of B", outlet="Bb").added == 2
    assert add(monitor, "export.csv", outlet="B").renamed == 2  # the same file, so a correction
    assert rows(monitor) == [("A", "Shared"), ("B", "Shared"), ("A", "Of A"), ("B", "Of B")]


def test_merged_outlets_hold_an_article_once(monitor):
    add(monitor, "a.csv", "date,outlet,title\n2024-01-13,A,Shared\n2024-01-14,A,Own")
    add(monitor, "b.csv", "date,outlet,title\n2024-01-13,B,Shared")
    assert monitor.sources.rename_outlet("A", "B") == 2
    assert add(monitor, "c.csv", "date,outlet,title\n2024-01-13,A,Shared\n2024-01-14,B,Own").added == 0
    monitor.sources.undo("b.csv")
    monitor.sources.undo("c.csv")
    assert rows(monitor) == [("B", "Shared"), ("B", "Own")]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("date,id,title,stars\n2024-01-01,1,Great,5", "date,id,title,stars\n2024-01-01,2,Great,1", [1, 5]),
        ("date,title,stars\n2024-01-01,Great,5", "date,title,stars\n2024-01-01,Great,1", [1, 5]),
        ("date,stars" + "\n2024-01-01,5" * 3, "date,stars" + "\n2024-01-01,5" * 3 + "\n2024-01-01,1", [1] + [5] * 6),
        ("date,stars\n2024-01-01 09:15:07,5", "date,stars\n2024-01-01 09:15:07,5\n2024-01-01 10:00:03,1", [1, 5]),
    ],
)
def test_ratings_are_neither_lost_nor_doubled(monitor, first, second, expected):
    add(monitor, "a.csv", first, **STARS)
    add(monitor, "b.csv", second, **STARS)
    add(monitor, "copy.csv", first + "\n", **STARS)
    add(monitor, "b.csv", second + "\n2024-01-02,7,Poor,2" * ("id" in first) + "\n", **STARS)
    assert stars(monitor) == sorted(expected + [2] * ("id" in first))


def test_scores_with_ids_meet_the_headlines_that_are_stored(monitor):
    add(monitor, "news.csv", "date,title\n2024-01-01,Port strike ends at last")
    added = add(monitor, "scores.csv", "date,id,title,stars\n2024-01-01,9,Port strike ends at last,4", **STARS)
    assert (added.added, stars(monitor)) == (0, [4])


@pytest.mark.parametrize("spellings", [("economy", "ECONOMY"), ("ECONOMY", "economy")])
def test_topics_that_differ_in_case_are_one(monitor, spellings):
    for number, topic in enumerate(spellings):
        add(monitor, f"{number}.csv", f"date,id,topic,stars\n2024-01-01,{number},{topic},5", **STARS)
    assert query(monitor, "SELECT prompt FROM questions WHERE model = 'column:topic'") == [("ECONOMY",)]
    monitor.sources.undo(f"{spellings.index('ECONOMY')}.csv")
    assert query(monitor, "SELECT prompt FROM questions WHERE model = 'column:topic'") == [("economy",)]


@pytest.mark.parametrize(
    "placeholder", ["0001-01-01T00:00:00Z", "1899-12-30", "1900-01-01", "1901-12-13", "1970-01-01", "1969-12-31 19:00"]
)
def test_placeholder_dates_are_set_aside_even_alone(placeholder):
    with Monitor() as monitor:
        with pytest.raises(InputError, match="placeholder"):
            add(monitor, "a.csv", f"date,title\n{placeholder},One", timezone="Europe/Madrid")
        added = add(monitor, "b.csv", f"date,title\n{placeholder},One\n2024-01-01,Two")
        assert (added.added, added.unreadable[0].row) == (1, 2)


def test_far_dates_are_judged_against_the_store_and_can_be_kept(monitor):
    add(monitor, "news.csv", headlines().write_csv())
    with pytest.raises(InputError, match=r"2004-01-05 .* far from all other news"):
        add(monitor, "slip.csv", "date,title\n2004-01-05,One")
    assert add(monitor, "slip.csv", keep_dates=True).added == 1
    count, file = monitor.sources.prune()
    assert (count, pl.read_csv(file)["title"].to_list(), len(rows(monitor))) == (1, ["One"], 240)


def test_a_real_archive_of_1901_and_a_new_feed_beside_it_are_whole(monitor):
    days = pl.date_range(datetime(1901, 11, 1), datetime(1901, 12, 31), eager=True)  # noqa: DTZ001
    assert add(monitor, "1901.csv", pl.DataFrame({"date": days, "title": "King opens docks"}).write_csv()).added == 61
    assert add(monitor, "today.csv", f"date,title\n{datetime.now(UTC):%F},Docks close").added == 1


def test_smooth_sets_stray_dates_aside_and_joins_topics():
    clean = scored().with_columns(topic=pl.lit("Economy"))
    strays = clean[:2].with_columns(published=pl.Series([datetime(year, 1, 1, tzinfo=UTC) for year in (1, 2004)]))
    messy = pl.concat([clean[:900], clean[900:].with_columns(topic=pl.lit("economy")), strays])
    with pytest.warns(TonewatchWarning, match="set aside: 2 in"):
        assert tonewatch.smooth(messy).series.equals(tonewatch.smooth(clean).series)


def test_an_outlets_name_has_a_limit(monitor):
    added = add(monitor, "a.csv", f"date,outlet,title\n2024-01-01,{'x' * 4_000},One\n2024-01-01,Courier,Two")
    assert "over 200 characters" in added.unreadable[0].reason
    for attempt in (
        lambda: SourceOptions(outlet="x" * 201),
        lambda: monitor.sources.rename_outlet("Courier", "x" * 201),
    ):
        with pytest.raises(InputError, match="200 characters"):
            attempt()


@pytest.mark.parametrize(("keyword", "count"), [("cafe", 2), ("U.S.", 2), ("oil", 1), ("covid 19", 1)])
def test_a_keyword_keeps_what_its_query_finds(keyword, count):
    titles = ["Café shuts", "Cafeteria opens", "US turmoil", "U.S. oil", "COVID-19 returns"]
    Path("a.csv").write_bytes(pl.DataFrame({"date": "2024-01-01", "title": titles}).write_csv().encode())
    with Monitor("all.db") as everything, Monitor("some.db") as some:
        add(everything, "a.csv")
        assert add(some, "a.csv", keywords=[keyword]).added == len(everything.matches(f"{keyword}*")) == count
