"""Connecting to SQLite and to PostgreSQL."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from sqlalchemy import URL, Engine, NullPool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from tonewatch.core.errors import StoreError

# How many seconds a writer waits for another, and a long job for a server that has gone away.
PATIENCE = 120


def is_server(location: str) -> bool:
    return "://" in location.removeprefix("sqlite:///")


def sqlite_path(location: str) -> Path:
    return Path(location.removeprefix("sqlite:///")).expanduser().absolute()


def side_file(path: Path, suffix: str) -> Path:
    """SQLite keeps its log, `-wal`, and the log's index, `-shm`, beside the file that a link leads to."""
    return Path(f"{path.resolve()}{suffix}")


def postgresql_engine(location: str) -> Engine:
    scheme = location.partition("://")[0]
    if scheme.partition("+")[0] not in ("postgresql", "postgres"):
        raise StoreError(f"The store is a SQLite file or a postgresql:// URL; {scheme} URLs are not supported.")
    try:
        url = make_url(location).set(drivername="postgresql+psycopg")
        # A prepared statement's generic plan ignores how many ids a list holds.
        options = {"connect_timeout": 20, "prepare_threshold": None, "client_encoding": "utf8"}
        return create_engine(url, pool_pre_ping=True, connect_args=options, max_overflow=-1)
    except ArgumentError, ValueError:
        raise StoreError("The store's URL is not of the form postgresql://user:password@host:port/database.") from None
    except ImportError:
        raise StoreError('PostgreSQL needs its driver: pip install "tonewatch[postgres]".') from None


def sqlite_engine(path: Path) -> Engine:
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(url, connect_args={"timeout": PATIENCE}, max_overflow=-1)
    event.listen(engine, "connect", _configure)
    return engine


def read_only_engine(path: Path) -> Engine:
    """Leaves no file beside the store. Each transaction connects anew, since a writer may have come or gone."""

    def connect() -> sqlite3.Connection:
        # Unless it is told that nothing is being written, SQLite must create a log even to read.
        mode = "mode=ro" if side_file(path, "-wal").exists() else "immutable=1&mode=ro"
        return sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True, timeout=PATIENCE, check_same_thread=False)

    engine = create_engine("sqlite://", creator=connect, poolclass=NullPool)
    event.listen(engine, "connect", _configure)
    return engine


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `Database` begins its own transactions, which also cover schema changes
    connection.execute("PRAGMA foreign_keys = ON")
    if connection.execute("PRAGMA page_count").fetchone() == (0,):  # a new file, so no other program's
        with suppress(sqlite3.OperationalError):  # another process is doing the same
            connection.execute("PRAGMA journal_mode = WAL")  # readers and a writer do not block each other
    connection.execute("PRAGMA cache_size = -262144")
