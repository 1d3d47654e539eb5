"""Stores of every released format open whole."""

import io
import os
import sqlite3
from contextlib import closing

import polars as pl
import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, create_engine, insert

import tonewatch
from helpers import MONDAY
from tonewatch.store import database, schema

FIRST_FORMAT = """
INSERT INTO sources (id, kind, location, status, keywords, private, unchanged_polls, cursor, failures)
    VALUES (1, 'feed', 'https://courier.example/rss', 'paused', '["port"]', 0, 0, 0, 0);
INSERT INTO articles VALUES (1, 11, 1, 1704100000, 1704100500, 21, 'Courier', 'Port strike ends', 'https://courier.example/1', 'Long', 0),
    (2, 12, 1, 1704800000, 1704800500, 22, 'Courier', 'Port reopens', NULL, NULL, 1);
INSERT INTO sightings VALUES (5, 1, 11, 6);
INSERT INTO outlet_aliases VALUES ('courierexample', 'Courier');
INSERT INTO pins VALUES ('some/model', 'abc', 'classifier');
INSERT INTO questions VALUES (1, 'some/model', 'abc', '', 0.01);
INSERT INTO scores VALUES (1, 1, 0.25), (1, 2, -0.5);
INSERT INTO settings VALUES ('tone_model', '"some/model"'), ('topics', '{}');
"""


def store_of_format(revision, url="sqlite:///old.db"):
    config, engine = Config(), create_engine(url)
    config.set_main_option("script_location", str(database.MIGRATIONS))
    with engine.begin() as config.attributes["connection"]:
        command.upgrade(config, revision)
    return engine


def test_a_store_of_the_first_format_keeps_every_value():
    engine = store_of_format("0001")
    with closing(sqlite3.connect("old.db")) as old:
        old.executescript(FIRST_FORMAT)
        tables = [
            name
            for (name,) in old.execute(
                "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'alembic_version'"
            )
        ]
        queries = [
            f"SELECT {', '.join(row[1] for row in old.execute(f'PRAGMA table_info({name})'))} FROM {name}"
            for name in tables
        ]
        before = [old.execute(query).fetchall() for query in queries]
        with tonewatch.Monitor("old.db") as monitor:
            assert monitor.export("articles")["title", "score"].rows() == [
                ("Port strike ends", 0.25),
                ("Port reopens", -0.5),
            ]
        assert [old.execute(query).fetchall() for query in queries] == before
        assert "WITHOUT ROWID" in old.execute("SELECT sql FROM sqlite_master WHERE name = 'scores'").fetchone()[0]
    with engine.connect() as connection:
        assert (
            compare_metadata(
                MigrationContext.configure(
                    connection, opts={"include_name": lambda name, *_: "headline_words" not in str(name)}
                ),
                schema.metadata,
            )
            == []
        )
    engine.dispose()


def fill_fourth_format(engine, model, old_series):
    """Three weeks on the polar scale, with a screened topic, a rebased mix, a vintage and a query."""
    start, day = int(MONDAY.timestamp()), 86_400
    old_series.write_parquet(parquet := io.BytesIO())
    ids = range(1, 85)
    rows = {
        "sources": [{"id": 1, "kind": "file", "location": "/news.csv", "status": "active", "keywords": [], "private": False, "unchanged_polls": 0, "cursor": 0, "failures": 0}],
        "articles": [
            {"id": n, "identity": n, "source_id": 1, "published": start + (n - 1) * day // 4, "first_seen": start, "text_hash": n, "outlet": "AB"[n % 2], "title": f"markets soar {n}", "forwarded": False, "language": "en"}
            for n in ids
        ],
        "pins": [model._asdict()],
        "questions": [
            {"id": n, "model": model.model, "revision": model.revision, "prompt": prompt}
            for n, prompt in enumerate(["This headline is {}.", "This example is about markets."], 1)
        ],
        "scores": [
            *({"question_id": 1, "article_id": n, "value": n % 11 / 20, "way": 0} for n in ids),
            *({"question_id": 2, "article_id": n, "value": 0.9 * bool(n % 3), "way": 0 if n % 3 else 2} for n in ids),
        ],
        "shortcuts": [{"question_id": 2, "state": None, "threshold": 0.25}],
        "settings": [
            {"name": name, "value": value}
            for name, value in {"tone_model": model.model, "topic_model": model.model, "topics": {"money": "markets"}, "check_model": False}.items()
        ],
        "reference_mix": [{"topic": "money", "outlet": name, "share": 0.5, "since": start + 7 * day, "until": start + 14 * day} for name in "AB"],
        "vintages": [{"made": start, "subject": "topics", "digest": "", "settings": "{}", "series": parquet.getvalue(), "parameters": parquet.getvalue()}],
        "queries": [{"name": "Soaring", "terms": ["soar*"], "exclude": ['NOT (the "end']}],
    }  # fmt: skip
    tables = MetaData()
    tables.reflect(engine, only=list(rows))
    with engine.begin() as connection:
        for name, values in rows.items():
            connection.execute(insert(tables.tables[name]), values)
        if engine.name == "postgresql":
            connection.exec_driver_sql("SELECT setval('questions_id_seq', 2)")
    engine.dispose()


@pytest.mark.usefixtures("engine")
def test_a_store_of_the_fourth_format_opens_whole_and_says_when_its_tone_moves(tiny_nli):
    url = os.environ.get("TONEWATCH_DB", "sqlite:///tonewatch.db").replace("postgresql:", "postgresql+psycopg:")
    with tonewatch.Monitor("other.db") as other:
        model = other.pin(str(tiny_nli))
    old_series = pl.DataFrame({"window": [MONDAY.date()], "topic": "money", "mean": 0.125})
    fill_fourth_format(store_of_format("0004", url), model, old_series)

    with tonewatch.Monitor() as monitor:
        assert [str(day) for day in monitor.settings.base_period] == ["2024-01-08", "2024-01-14"]
        assert monitor.queries() == [tonewatch.Query("Soaring", ["soar*"], ['"NOT (the  end"'])]
        polar = monitor.report("out").fit.series
        assert polar["n"].sum() == pytest.approx(56 * 0.9) and polar["scored_share"].min() == 1
        assert monitor.export("series", vintage=1).equals(old_series)
        assert monitor.export("series", vintage=2).equals(polar)
    with tonewatch.Monitor() as monitor:
        with pytest.warns(tonewatch.TonewatchWarning, match="moves to the graded tone"):
            assert monitor.score().done == 84
        assert monitor.export("articles")["score"].count() == 84 and monitor.export("articles")["score"][0] != 0.05
    with tonewatch.Monitor() as monitor, tonewatch.Monitor(tone_scale="polar") as former:
        assert monitor.settings.tone_scale == "graded"
        assert former.fit().series.equals(polar)
    with tonewatch.Monitor(threshold=0.1, tone_scale="polar") as lower:
        assert lower.score(budget=0).total == 28  # the screened pairs
