"""Opening a store: read-only, busy, replaced, and private."""

import os
import shutil
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine, text

from tonewatch.core.errors import StoreError
from tonewatch.store.database import MIGRATIONS, Database

pytestmark = pytest.mark.skipif(os.name != "posix", reason="file permissions differ")

READER = """
import sys
from sqlalchemy import text
from tonewatch.core.errors import StoreError
from tonewatch.store.database import Database

for path in sys.argv[1:]:
    database = Database(path, create=True)
    assert not database.writable
    assert database.version() == database.version()
    with database.try_write() as connection:
        assert connection is None
    try:
        with database.transaction(write=True):
            raise AssertionError("writable")
    except StoreError as error:
        assert "read-only" in str(error)
    with database.transaction() as connection:
        print(*connection.scalars(text("SELECT alias FROM outlet_aliases")), connection.scalar(text("SELECT count(*) FROM alerts")))
    database.close()
"""


def opened(path="store.db"):
    return closing(Database(os.environ.get("TONEWATCH_DB", str(path)), create=True))


def note(connection, word):
    connection.execute(text("INSERT INTO outlet_aliases VALUES (:word, 'x')"), {"word": word})


def notes(database):
    with database.transaction() as connection:
        return sorted(connection.scalars(text("SELECT alias FROM outlet_aliases")))


def store_with(word, path):
    with opened(path) as database, database.transaction(write=True) as connection:
        note(connection, word)


def old_store(path, revision):
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS))
    engine = create_engine(f"sqlite:///{path}")
    with engine.begin() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        config.attributes["connection"] = connection
        command.upgrade(config, revision)
        note(connection, "old")
    engine.dispose()


def bound_by_permissions(*arguments):
    """Root may write anywhere, unless it gives that up."""
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    result = subprocess.run([*prefix, sys.executable, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_a_read_only_store_is_read_whole_and_left_as_it_was():
    folder = Path("locked #1?")
    store_with("folder", folder / "plain.db")
    store_with("file", "file.db")
    old_store("old.db", "0001")
    shutil.move("old.db", folder)
    with opened(folder / "live.db") as live:
        with live.transaction(write=True) as connection:
            note(connection, "logged")
        for suffix in ("", "-wal"):
            subprocess.run(["cp", f"{folder}/live.db{suffix}", f"{folder}/backup.db{suffix}"], check=True)
        Path("file.db").chmod(0o400)
        folder.chmod(0o500)
        before = sorted(Path().rglob("*"))
        paths = [folder / "plain.db", "file.db", folder / "old.db", folder / "live.db", folder / "backup.db"]
        assert bound_by_permissions("-c", READER, *paths) == ["folder 0", "file 0", "old 0", "logged 0", "logged 0"]
        assert sorted(Path().rglob("*")) == before
        folder.chmod(0o700)
    with closing(sqlite3.connect(folder / "old.db")) as connection:
        assert connection.execute("SELECT * FROM alembic_version").fetchall() == [("0001",)]


def test_a_role_that_may_only_select_reads_the_store(postgres):
    location = postgres.new_database()
    store_with("shared", location)
    with psycopg.connect(location, autocommit=True) as connection:
        connection.execute("CREATE ROLE guest LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO guest")
    with opened(location.replace("tonewatch@", "guest@")) as database:
        assert not database.writable
        assert notes(database) == ["shared"]
        with pytest.raises(StoreError, match="read-only"), database.transaction(write=True):
            pass


def test_try_write_never_waits_for_another_writer(engine):
    with opened() as first, opened() as second:
        with first.transaction(write=True):
            start = time.monotonic()
            with second.try_write() as connection:
                assert connection is None
            assert time.monotonic() - start < 2
        with second.try_write() as connection:
            note(connection, "kept")
        with pytest.raises(KeyError), second.try_write() as connection:
            note(connection, "undone")
            raise KeyError
        assert notes(first) == ["kept"]


@pytest.mark.parametrize("replace", [os.replace, shutil.copyfile])
def test_the_version_changes_when_the_file_is_replaced(replace):
    store_with("first", "store.db")
    store_with("second", "other.db")
    with opened() as database:
        before = database.version()
        assert notes(database) == ["first"]
        assert database.version() == before
        replace("other.db", "store.db")
        assert database.version() != before
        assert notes(database) == ["second"]


def test_a_replaced_file_does_not_inherit_the_old_log():
    store_with("second", "other.db")
    with opened() as database:
        before = database.version()
        store_with("first", "store.db")
        assert database.version() != before
        Path("other.db").replace("store.db")
        database.version()
        assert notes(database) == ["second"]


def test_a_new_store_and_its_side_files_are_private():
    with opened():
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in Path().iterdir()}
    assert modes == {"store.db": 0o600, "store.db-wal": 0o600, "store.db-shm": 0o600}
