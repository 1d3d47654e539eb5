"""Opening and migrating a store, in SQLite or PostgreSQL, and its transactions."""

import os
import shutil
import sqlite3
import stat
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, PoolProxiedConnection, inspect, text
from sqlalchemy.exc import DBAPIError, OperationalError

from tonewatch.collect.credentials import without_password
from tonewatch.core.errors import NoStoreError, StoreError, TonewatchWarning
from tonewatch.store.engines import (
    PATIENCE,
    is_server,
    postgresql_engine,
    read_only_engine,
    side_file,
    sqlite_engine,
    sqlite_path,
)

MIGRATIONS = Path(__file__).with_name("migrations")
# The newest migration, by its file's name, so that opening a current store need not import Alembic.
HEAD = max(file.name[:4] for file in MIGRATIONS.glob("versions/[0-9]*.py"))
OWNER_ONLY = 0o600
_WRITER_LOCK = 0x746F6E65
_MAY_WRITE = """
    SELECT current_setting('transaction_read_only') = 'off'
        AND coalesce(has_table_privilege(to_regclass('articles'), 'INSERT'), true)
"""


class _Unreachable(StoreError):
    """The connection was lost or refused, so trying again may help."""


class _FileState(NamedTuple):
    inode: int
    size: int
    modified: int


class Database:
    """`name` is fit to print, unlike `location`. A store that is not `writable` can still be read.

    `path` is the SQLite file or, for a server, what files beside it are named after.
    """

    def __init__(self, location: str, *, create: bool) -> None:
        self.location = location
        self.writable = True
        self._on_server = is_server(location)
        self._observer: PoolProxiedConnection | None = None
        self._observing = threading.Lock()
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        if self._on_server:
            self._open_server(location, create)
            return
        self.path = sqlite_path(location)
        self.name = str(self.path)
        self.location = self.name
        if create and not self.path.exists():
            self._create_file()
        self._open_file()

    def close(self) -> None:
        if self._observer:
            self._observer.close()
            self._observer = None
        self._engine.dispose()
        if self._scratch:
            self._scratch.cleanup()
            self._scratch = None

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        """A reader sees one moment, and writers take turns from the start: SQLite does not wait for a late one."""
        if write and not self.writable:
            raise StoreError(f"The store {self.name} is read-only. To change it, copy it or get the right to write.")
        with self._connection() as connection:
            if not self._on_server:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            elif write:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})")
            else:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def try_write(self) -> Iterator[Connection | None]:
        """A write transaction, or None at once if the store is read-only or another writer has it."""
        if not self.writable:
            yield None
            return
        with self._connection() as connection:
            if self._on_server:
                began = connection.scalar(text(f"SELECT pg_try_advisory_xact_lock({_WRITER_LOCK})"))
            else:
                began = _begin_without_waiting(connection)
            yield connection if began else None

    def persistently[Result](self, work: Callable[[Connection], Result], *, write: bool = False) -> Result:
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

    def version(self) -> object:
        """Changes with every commit, and when the file is replaced. On a server, other databases' commits count too."""
        if self._on_server:
            with self.transaction() as connection:
                return connection.scalar(text("SELECT pg_current_snapshot()::text"))
        with self._observing:
            self._follow_file()
            if not self.writable:  # a connection that is kept open would not notice a writer who comes later
                return self._file, _state_of(side_file(self.path, "-wal"))
            self._observer = self._observer or self._engine.raw_connection()  # SQLite counts for each connection apart
            return self._file, self._observer.execute("PRAGMA data_version").fetchone()

    def protect_keys(self) -> None:
        """Make a file that everyone may read private, if a feed's address in it holds a key. A group's is left."""
        if self._on_server or os.name != "posix" or not self.path.stat().st_mode & stat.S_IROTH:
            return
        with self.transaction() as connection:
            addresses = connection.scalars(text("SELECT location FROM sources WHERE kind = 'feed'")).all()
        if all(without_password(address) == address for address in addresses):
            return
        with suppress(PermissionError):  # it is another user's
            self.path.chmod(OWNER_ONLY)
            for suffix in ("-wal", "-shm"):
                with suppress(FileNotFoundError):
                    side_file(self.path, suffix).chmod(OWNER_ONLY)
            message = f"{self.name} holds a feed's key or password, so now only its owner can read it."
            warnings.warn(message, TonewatchWarning, stacklevel=2)

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        connected = False
        try:
            with self._engine.begin() as connection:
                connected = True
                yield connection
        except (DBAPIError, sqlite3.Error) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            message = f"Cannot use the store {self.name}: {cause}."
            if self._on_server and (not connected or getattr(error, "connection_invalidated", False)):
                raise _Unreachable(message) from error
            raise StoreError(message) from error

    def _missing(self) -> StoreError:
        return NoStoreError(f"There is no store at {self.name}. Start one with `tonewatch add FILE`, or pass --db.")

    def _open_server(self, location: str, create: bool) -> None:
        self._engine = postgresql_engine(location)
        url = self._engine.url
        self.name = url.set(drivername="postgresql", query={}).render_as_string()
        self.path = Path(f"{url.database or 'tonewatch'}.postgresql".replace("/", "-")).absolute()
        with self.transaction() as connection:
            self.writable = bool(connection.scalar(text(_MAY_WRITE)))
        revision = self._revision()
        if revision is None and not create:
            raise self._missing()
        if revision not in (None, HEAD) and not self.writable:
            raise StoreError(
                f"{self.name} was written by an older Tonewatch, and is read-only. "
                "Run any command once as a user who may write to it."
            )
        if revision != HEAD:
            self._migrate()

    def _create_file(self) -> None:
        """Feeds' addresses may hold keys. SQLite gives its side files the same permissions."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):  # another process is doing the same
            self.path.resolve().touch(OWNER_ONLY, exist_ok=False)

    def _open_file(self) -> None:
        if not self.path.exists():
            raise self._missing()
        if not os.access(self.path, os.R_OK):
            raise StoreError(f"You may not read the store {self.name}. Its owner can share it with chmod.")
        self.writable = os.access(self.path, os.W_OK) and os.access(self.path.resolve().parent, os.W_OK)
        self._file = _state_of(self.path)
        if self.writable:
            self._engine = sqlite_engine(self.path)
            if self._revision() != HEAD:
                self._migrate()
            self.protect_keys()
            return
        self._engine = read_only_engine(self.path)
        log_lacks_index = side_file(self.path, "-wal").exists() and not side_file(self.path, "-shm").exists()
        if log_lacks_index or self._revision() != HEAD:
            self._open_copy()

    def _open_copy(self) -> None:
        """Read a read-only store that must be written to first, through a temporary copy."""
        self._scratch = tempfile.TemporaryDirectory(prefix="tonewatch-")
        copy = Path(self._scratch.name, self.path.name)
        shutil.copyfile(self.path, copy)
        with suppress(FileNotFoundError):
            shutil.copyfile(side_file(self.path, "-wal"), side_file(copy, "-wal"))
        self._engine = sqlite_engine(copy)
        self.writable = True
        try:
            if self._revision() != HEAD:
                self._migrate()
        finally:
            self.writable = False

    def _follow_file(self) -> None:
        """Open connections go on reading a file that has been replaced, and remember one that was overwritten."""
        current = _state_of(self.path)
        if current == self._file:
            return
        if current is None:
            raise self._missing()
        if self.writable and self._file and current.inode == self._file.inode:
            self._file = current
            self._engine.dispose()
            return
        if self._observer:  # the old file's log must not be applied to the new file
            self._observer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self.close()
        self._open_file()

    def _revision(self) -> str | None:
        """The last migration that the store has had, or None if it is empty."""
        with self.transaction() as connection:
            tables = inspect(connection).get_table_names()
            if not tables:
                return None
            revision: str | None = None
            if "alembic_version" in tables and "questions" in tables:
                revision = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if revision is None:
            raise StoreError(f"{self.name} is another program's database. Choose another with --db.")
        if revision > HEAD:
            raise StoreError(f"{self.name} was written by a newer Tonewatch. Upgrade to open it.")
        return revision

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self.transaction(write=True) as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _state_of(path: Path) -> _FileState | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return _FileState(status.st_ino, status.st_size, status.st_mtime_ns)


def _begin_without_waiting(connection: Connection) -> bool:
    connection.exec_driver_sql("PRAGMA busy_timeout = 0")
    try:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    except OperationalError:
        return False
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {PATIENCE * 1000}")
    return True
