"""An import can be taken back, also in a store of the first release."""

import itertools
import sqlite3
from contextlib import closing
from hashlib import blake2b
from pathlib import Path

import polars as pl
import pytest
from alembic import command
from alembic.config import Config
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import create_engine
from stores import STARS, add, contents, query, rows, stars

from helpers import cli, scored
from tonewatch import InputError, Monitor, SourceOptions
from tonewatch.collect.parsing import parse_feed
from tonewatch.collect.sources import Poll, Source
from tonewatch.pipeline.ingest.fetching import store_items
from tonewatch.pipeline.ingest.registry import register
from tonewatch.store.database import MIGRATIONS

NUMBERS = itertools.count()
FEED = """<rss version="2.0"><channel><title>Courier</title><item><title>Shared</title><link>https://courier.example/1</link>
<pubDate>Sat, 13 Jan 2024 00:00:00 GMT</pubDate></item><item><title>Own</title><link>https://courier.example/2</link>
<pubDate>Sun, 14 Jan 2024 00:00:00 GMT</pubDate></item></channel></rss>"""


@pytest.fixture
def monitor(engine):
    with Monitor() as opened:
        yield opened


EFFECTS = "SELECT " + " + ".join(
    f"(SELECT count(*) FROM {name})" for name in ("claims", "claimed_scores", "moves", "additions")
)
ROW = st.tuples(
    st.sampled_from(["2024-01-07", "2024-01-07 21:00", "2024-01-08 02:00"]),
    st.sampled_from(["", "Courier"]),
    st.sampled_from(["Great", "The port has opened again"]),
    st.sampled_from(["1", "5"]),
)
IMPORT = st.tuples(
    st.sampled_from(["a.csv", "b.csv"]),
    st.lists(ROW, min_size=1, max_size=3),
    st.fixed_dictionaries({}, optional={"timezone": st.just("America/New_York"), "outlet": st.just("Ledger")}),
    st.sampled_from([{}, STARS]),
)


@pytest.mark.slow
@settings(max_examples=20)
@given(st.lists(IMPORT, min_size=2, max_size=4))
def test_undoing_retraces_every_step(steps):
    with Monitor(f"{next(NUMBERS)}.db") as monitor:
        history = []
        for name, table, options, scores in steps:
            before = contents(monitor)
            text = "date,outlet,title,stars\n" + "\n".join(map(",".join, table))
            effects = query(monitor, EFFECTS)
            add(monitor, name, text, **options, **scores)
            if query(monitor, EFFECTS) != effects:
                history.append(before)
        for before in reversed(history):
            monitor.sources.undo()
            assert contents(monitor) == before
        assert monitor.sources.all() == []


def test_a_repeat_that_changed_nothing_is_not_the_last_import(monitor):
    add(monitor, "a.csv", "date,title\n2024-01-01,One")
    add(monitor, "b.csv", "date,title\n2024-01-01,Two")
    add(monitor, "a.csv", "date,title\n\n2024-01-01,One")
    assert (monitor.sources.undo().removed, rows(monitor, "title")) == (1, [("One",)])


def test_what_another_file_brought_stays_with_its_own_score(monitor):
    add(monitor, "a.csv", "date,id,stars\n2024-01-01,1,5\n2024-01-02,2,4", **STARS)
    assert add(monitor, "b.csv", "date,id,stars\n2024-01-01,1,1\n2024-01-03,3,2", **STARS).replaced_scores == 1
    assert monitor.sources.undo("a.csv").removed == 1
    assert (stars(monitor), rows(monitor, "outlet")) == ([1, 2], [("b",), ("b",)])
    assert monitor.sources.health()["articles"].to_list() == [2]
    assert monitor.sources.undo().settings == ["tone_model", "topics"]
    assert query(monitor, "SELECT * FROM questions") == query(monitor, "SELECT * FROM settings") == []
    with pytest.raises(InputError, match="no import to undo"):
        monitor.sources.undo()


@pytest.mark.parametrize("undone", ["a.csv", "feed.xml"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_saved_feed_and_a_table_share_an_article(monitor, order, undone):
    for name, text in [("a.csv", "date,outlet,title\n2024-01-13,Courier,Shared"), ("feed.xml", FEED)][::order]:
        add(monitor, name, text)
    monitor.sources.undo(undone)
    assert rows(monitor, "title") == [("Shared",), ("Own",)][: 2 if undone == "a.csv" else 1]
    add(monitor, undone)
    assert len(rows(monitor)) == 2


@pytest.mark.parametrize("file_first", [True, False])
def test_what_a_live_feed_brought_stays(monitor, file_first):
    def poll():
        with monitor._database.transaction(write=True) as connection:
            source = Source(
                "feed", url := "https://courier.example/rss", register(connection, "feed", url, SourceOptions())
            )
            store_items(connection, [Poll(source, parse_feed(FEED.encode(), url))], "UTC")

    steps = [
        lambda: add(monitor, "a.csv", "date,outlet,title\n2024-01-13,Courier,Shared\n2024-01-15,Courier,Mine"),
        poll,
    ]
    for step in steps if file_first else reversed(steps):
        step()
    kinds = "title, (SELECT kind FROM sources WHERE sources.id = source_id)"
    assert rows(monitor, kinds) == [("Shared", "file"), ("Own", "feed"), ("Mine", "file")]
    assert monitor.sources.health()["articles"].to_list() == [2, 2]
    monitor.sources.undo()
    assert rows(monitor, kinds) == [("Shared", "feed"), ("Own", "feed")]
    assert monitor.sources.health()["articles"].to_list() == [2]


def test_the_index_is_as_it_was():
    table = (
        scored(days=35, per_day=10).with_row_index("id").with_columns(pl.col("published").dt.replace_time_zone(None))
    )
    with Monitor() as monitor:
        add(monitor, "a.csv", table.write_csv(), score_column="score")
        before = monitor.fit().series
        add(monitor, "b.csv", table.head(100).with_columns(score=-1.0).write_csv(), score_column="score")
        assert add(monitor, "a.csv", score_column="score", timezone="Pacific/Auckland").redated == len(table)
        assert not monitor.fit().series.equals(before)
        assert monitor.sources.undo().restored == len(table)
        monitor.sources.undo()
        assert monitor.fit().series.equals(before)


def test_nothing_is_left_that_refers_to_a_deleted_article(monitor):
    add(monitor, "a.csv", "date,title\n" + "\n".join(f"2024-01-0{day},Port strike day {day}" for day in range(1, 6)))
    add(monitor, "b.csv", "date,title\n2024-01-08,Port strike goes on\n2024-01-07,Port strike again")
    assert len(monitor.matches("port")) == 7
    for statement in (
        "UPDATE articles SET story = 1",
        "INSERT INTO questions (id, model, revision, prompt) VALUES (1, 'some/model', 'abc', '')",
        "INSERT INTO scores (question_id, article_id, value) SELECT 1, id, 0.5 FROM articles",
        "INSERT INTO embeddings SELECT id, 'abc', 'x', true FROM articles",
    ):
        query(monitor, statement)
    monitor.sources.undo("a.csv")
    assert rows(monitor, "id, story") == [(7, 7), (6, 7)]
    monitor.sources.undo("b.csv")
    add(monitor, "c.csv", "date,title\n2024-01-01,Oil falls")
    assert query(monitor, "SELECT * FROM scores") == query(monitor, "SELECT * FROM embeddings") == []
    assert (len(monitor.matches("port")), len(monitor.matches("oil"))) == (0, 1)


def test_a_body_is_taken_back_and_a_folder_is_undone_whole(monitor):
    add(monitor, "a.csv", "date,title\n2024-01-01,One")
    before = contents(monitor)
    Path("more").mkdir()
    Path("more/b.csv").write_text("date,title,body\n2024-01-01,One,At length")
    Path("more/c.csv").write_text("date,title\n2024-01-02,Two")
    add(monitor, "more")
    assert rows(monitor, "body") == [("At length",), (None,)]
    assert "Articles removed: 1." in cli("sources", "undo", "more").stdout
    assert contents(monitor) == before


def first_release_hash(*parts):
    return int.from_bytes(blake2b("\x1f".join(map(str, parts)).encode(), digest_size=8).digest()) >> 1


def first_release_store(files):
    """`files` are names, each with rows of (the outlet as written, Unix time as written, its zone's offset, title)."""
    config, engine = Config(), create_engine("sqlite:///tonewatch.db")
    config.set_main_option("script_location", str(MIGRATIONS))
    with engine.begin() as config.attributes["connection"]:
        command.upgrade(config, "0004")
    engine.dispose()
    with closing(sqlite3.connect("tonewatch.db")) as store, store:
        for source, (name, table) in enumerate(files.items(), 1):
            store.execute(
                "INSERT INTO sources (id, kind, location, status, keywords, private, unchanged_polls, cursor, failures) "
                "VALUES (?, 'file', ?, 'active', '[]', 0, 0, 0, 0)",
                (source, str(Path(name).resolve())),
            )
            for outlet, written, offset, title in table:
                text_hash = first_release_hash(title.lower())
                identity = first_release_hash(outlet.lower(), written, text_hash)
                store.execute(
                    "INSERT INTO articles (identity, source_id, published, first_seen, text_hash, outlet, title, forwarded) "
                    "VALUES (?, ?, ?, 0, ?, ?, ?, 0)",
                    (identity, source, written - offset, text_hash, outlet or Path(name).stem, title),
                )
        return store.execute("SELECT id, identity, published, title FROM articles ORDER BY id").fetchall()


def test_files_of_the_first_release_are_known_again():
    evening, new_york = 1_704_661_200, -5 * 3_600
    stored = first_release_store(
        {
            "ny.csv": [("Courier", evening, new_york, "Markets rally - Courier"), ("", evening, new_york, "Oil falls")],
            "Reuters.csv": [("Reuters", evening, new_york, "Said so"), ("", evening, new_york, "Did not say")],
        }
    )
    everything = "SELECT id, identity, published, title FROM articles ORDER BY id"
    table = "date,outlet,title\n2024-01-07 21:00,Courier,Markets rally - Courier\n2024-01-07 21:00,,Oil falls"
    with Monitor() as monitor:
        assert query(monitor, "SELECT unnamed FROM articles ORDER BY id") == [(0,), (1,), (0,), (1,)]
        assert add(monitor, "ny.csv", table).known == 2
        assert add(monitor, "moved/ny.csv", table, timezone="America/New_York").known == 2
        assert query(monitor, everything) == stored
        monitor.sources.undo()
        assert add(monitor, "ny.csv", timezone="UTC").redated == 2
        assert len(rows(monitor)) == 4
        monitor.sources.undo()
        assert sorted(row[1:3] for row in query(monitor, everything)) == sorted(row[1:3] for row in stored)


def test_the_first_releases_topics_are_joined_and_its_scores_come_back():
    first_release_store({"a.csv": [("BBC", 1_704_661_200 + day, 0, f"Port opens gate {day}") for day in (0, 1)]})
    with closing(sqlite3.connect("tonewatch.db")) as store:
        store.executescript(
            "INSERT INTO questions (model, revision, prompt) VALUES ('column:stars', '', ''), ('column:topic', '', 'oil'), ('column:topic', '', 'OIL');"
            "INSERT INTO scores (question_id, article_id, value) VALUES (1, 1, 1), (2, 1, 0.5), (3, 2, 0.25);"
        )
    with Monitor() as monitor:
        before = contents(monitor)
        assert sorted(score[-2:] for score in before[1]) == [("", 1), ("OIL", 0.25), ("OIL", 0.5)]
        table = "date,outlet,title,stars\n2024-01-07 21:00,BBC,Port opens gate 0,1"
        assert add(monitor, "b.csv", table, **STARS).replaced_scores == 1
        monitor.sources.undo()
        assert contents(monitor) == before


@pytest.mark.parametrize("way_back", [["prune"], ["undo", "zero.csv"]])
def test_a_store_that_holds_the_year_1_has_a_way_back(way_back):
    first_release_store({"zero.csv": [("BBC", -62_135_596_800, 0, "One")], "a.csv": [("BBC", 1_704_661_200, 0, "Two")]})
    cli("sources", *way_back)
    with Monitor() as monitor:
        assert rows(monitor) == [("BBC", "Two")]
