"""Stores of every released format open whole."""

import sqlite3
from contextlib import closing
from pathlib import Path

from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

import tonewatch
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


def test_a_store_of_the_first_format_keeps_every_value():
    config, engine = Config(), create_engine("sqlite:///old.db")
    config.set_main_option("script_location", str(Path(database.__file__).with_name("migrations")))
    with engine.begin() as config.attributes["connection"]:
        command.upgrade(config, "0001")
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
