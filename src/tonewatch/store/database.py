"""Opening and migrating a store, in SQLite or PostgreSQL, and its transactions."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from sqlalchemy import URL, Connection, Engine, PoolProxiedConnection, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from tonewatch.core.errors import NoStoreError, StoreError

Result = TypeVar("Result")

MIGRATIONS = Path(__file__).with_name("migrations")
# The newest migration, by its file's name, so that opening a current store need not import Alembic.
HEAD = max(file.name[:4] for file in MIGRATIONS.glob("versions/[0-9]*.py"))
# How long a writer waits for another, and a long job for a server that has gone away.
PATIENCE = 120
_WRITER_LOCK = 0x746F6E65


class _Unreachable(StoreError):
    """The connection was lost or refused, so trying again may help."""


class Database:
    """`name` is fit to print. `path` is the SQLite file or, for a server, what files beside it are named after."""

    def __init__(self, location: str, *, create: bool) -> None:
        self._on_server = "://" in location.removeprefix("sqlite:///")
        if self._on_server:
            self._engine = _postgresql(location)
            self.name = self._engine.url.set(drivername="postgresql", query={}).render_as_string()
            self.path = Path(f"{self._engine.url.database or 'tonewatch'}.postgresql".replace("/", "-")).absolute()
        else:
            self.path = Path(location.removeprefix("sqlite:///")).expanduser().absolute()
            self.name, self._engine = str(self.path), _sqlite(self.path)
            if create:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            elif not self.path.exists():
                raise self._missing()
        self._watcher: PoolProxiedConnection | None = None
        self._watching = threading.Lock()
        self._migrate(create or not self._on_server)

    def _missing(self) -> StoreError:
        return NoStoreError(f"There is no store at {self.name}. Start one with `tonewatch add FILE`, or pass --db.")

    def version(self) -> object:
        """Changes with every commit. On a server, other databases' commits count too."""
        if self._on_server:
            with self.transaction() as connection:
                return connection.scalar(text("SELECT pg_current_snapshot()::text"))
        with self._watching:  # SQLite counts for each connection apart
            self._watcher = self._watcher or self._engine.raw_connection()
            return self._watcher.execute("PRAGMA data_version").fetchall()

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
        self._engine.dispose()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        """A reader sees one moment, and writers take turns from the start: SQLite does not wait for a late one."""
        began = False
        try:
            with self._engine.begin() as connection:
                if not self._on_server:
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                elif write:
                    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})")
                else:
                    connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                began = True
                yield connection
        except (DBAPIError, sqlite3.Error) as error:
            lost = self._on_server and (not began or getattr(error, "connection_invalidated", False))
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise (_Unreachable if lost else StoreError)(f"Cannot use the store {self.name}: {cause}.") from error

    def persistently(self, work: Callable[[Connection], Result], *, write: bool = False) -> Result:
        """One transaction, tried again while the server restarts. `work` must be safe to repeat."""
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                with self.transaction(write=write) as connection:
                    return work(connection)
            except _Unreachable:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.5)

    def _migrate(self, create: bool) -> None:
        with self.transaction() as connection:
            tables = inspect(connection).get_table_names()
            versioned = "alembic_version" in tables
            version = connection.scalar(text("SELECT version_num FROM alembic_version")) if versioned else None
        if version == HEAD:
            return
        if not tables and not create:
            raise self._missing()
        if tables and not (version and "questions" in tables):
            raise StoreError(f"{self.name} is another program's database. Choose another with --db.")
        if version and version > HEAD:
            raise StoreError(f"{self.name} was written by a newer Tonewatch. Upgrade to open it.")
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self.transaction(write=True) as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _postgresql(location: str) -> Engine:
    scheme = location.partition("://")[0]
    if scheme.partition("+")[0] not in ("postgresql", "postgres"):
        raise StoreError(f"The store is a SQLite file or a postgresql:// URL; {scheme} URLs are not supported.")
    try:
        url = make_url(location).set(drivername="postgresql+psycopg")
        # A prepared statement's generic plan ignores how many ids a list holds.
        options = {"connect_timeout": 20, "prepare_threshold": None, "client_encoding": "utf8"}
        return create_engine(url, pool_pre_ping=True, connect_args=options, max_overflow=-1)
    except (ArgumentError, ValueError):
        raise StoreError("The store's URL is not of the form postgresql://user:password@host:port/database.") from None
    except ImportError:
        raise StoreError('PostgreSQL needs its driver: pip install "tonewatch[postgres]".') from None


def _sqlite(path: Path) -> Engine:
    engine = create_engine(
        URL.create("sqlite", database=str(path)), connect_args={"timeout": PATIENCE}, max_overflow=-1
    )
    event.listen(engine, "connect", _configure)
    return engine


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `transaction` begins its own, which also cover schema changes
    connection.execute("PRAGMA foreign_keys = ON")
    if connection.execute("PRAGMA page_count").fetchone() == (0,):  # a new file, so no other program's
        with suppress(sqlite3.OperationalError):  # another process is doing the same
            connection.execute("PRAGMA journal_mode = WAL")  # readers and a writer do not block each other
    connection.execute("PRAGMA cache_size = -262144")
