"""Jobs that only one process at a time may do on a store. A lock ends with its process, and holds up no writer."""

import zlib
from typing import Protocol

from filelock import FileLock, Timeout
from sqlalchemy import Connection, func, select
from sqlalchemy.exc import DBAPIError

from tonewatch.core.errors import StoreError
from tonewatch.store.engines import is_server, postgresql_engine, side_file, sqlite_path


class JobLock(Protocol):
    def hold(self) -> bool:
        """Take the lock, or check that it is still ours. Never waits."""

    def close(self) -> None: ...


def job_lock(location: str, job: str) -> JobLock:
    return _AdvisoryLock(location, job) if is_server(location) else _LockFile(location, job)


class _LockFile:
    def __init__(self, location: str, job: str) -> None:
        self._lock = FileLock(side_file(sqlite_path(location), f".{job}.lock"))

    def hold(self) -> bool:
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            return False
        return True

    def close(self) -> None:
        self._lock.release(force=True)


class _AdvisoryLock:
    """Held in the database, where other machines see it too. It is lost when the server restarts."""

    def __init__(self, location: str, job: str) -> None:
        self._engine = postgresql_engine(location).execution_options(isolation_level="AUTOCOMMIT")
        self._key = zlib.crc32(f"tonewatch {job}".encode())
        self._connection: Connection | None = None

    def hold(self) -> bool:
        try:
            return self._try_lock()
        except DBAPIError:  # the connection has gone, and the lock with it
            self.close()
        try:
            return self._try_lock()
        except DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise StoreError(f"Cannot reach the store: {cause}.") from error

    def close(self) -> None:
        if self._connection:
            self._connection.invalidate()
            self._connection.close()
            self._connection = None

    def _try_lock(self) -> bool:
        self._connection = self._connection or self._engine.connect()
        return bool(self._connection.scalar(select(func.pg_try_advisory_lock(self._key))))
