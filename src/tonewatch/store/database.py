"""Opening and migrating a store, its transactions, and moving frames in and out."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl
from sqlalchemy import (
    URL,
    Column,
    ColumnElement,
    Connection,
    Select,
    Table,
    create_engine,
    event,
    func,
    inspect,
    select,
    text,
)
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DBAPIError

from tonewatch.errors import StoreError

# The newest migration. Known here so that opening a current store need not import Alembic.
HEAD = "0002"
_CHUNK = 50_000
_TYPES = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64, str: pl.String, bytes: pl.Binary}


class Database:
    def __init__(self, location: str, *, create: bool) -> None:
        if "://" in location.removeprefix("sqlite:///"):
            raise StoreError(f"The store must be a SQLite file; {location.partition('://')[0]} URLs are not supported.")
        self.path = Path(location.removeprefix("sqlite:///")).expanduser().absolute()
        if create:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        elif not self.path.exists():
            raise StoreError(f"There is no store at {self.path}. Start one with `tonewatch add FILE`, or pass --db.")
        self._engine = create_engine(URL.create("sqlite", database=str(self.path)), connect_args={"timeout": 120})
        event.listen(self._engine, "connect", _configure)
        self._migrate()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        """Writers take the lock at once: SQLite does not wait for a reader that turns writer."""
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                yield connection
        except (DBAPIError, sqlite3.Error) as error:
            raise StoreError(f"Cannot use the store {self.path}: {getattr(error, 'orig', error)}.") from error

    def _migrate(self) -> None:
        with self.transaction() as connection:
            tables = inspect(connection).get_table_names()
            versioned = "alembic_version" in tables
            version = connection.scalar(text("SELECT version_num FROM alembic_version")) if versioned else None
        if version == HEAD:
            return
        if tables and not (version and "questions" in tables):
            raise StoreError(f"{self.path} is another program's database. Choose another file with --db.")
        if version and version > HEAD:
            raise StoreError(f"{self.path} was written by a newer Tonewatch. Upgrade to open it.")
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with self.transaction(write=True) as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # `transaction` begins its own, which also cover schema changes
    connection.execute("PRAGMA foreign_keys = ON")
    if connection.execute("PRAGMA page_count").fetchone() == (0,):  # a new file, so no other program's
        with suppress(sqlite3.OperationalError):  # another process is doing the same
            connection.execute("PRAGMA journal_mode = WAL")  # readers and a writer do not block each other
    connection.execute("PRAGMA cache_size = -262144")


def read_frame(connection: Connection, query: Select[*tuple[Any, ...]]) -> pl.DataFrame:
    schema = {str(column.key): _TYPES[column.type.python_type] for column in query.selected_columns}
    # The driver's plain tuples skip a Row object for each of millions of scores.
    with connection.execute(query) as result:
        chunks = iter(lambda: result.cursor.fetchmany(_CHUNK), [])
        return pl.concat([pl.DataFrame(schema=schema), *(pl.DataFrame(rows, schema, orient="row") for rows in chunks)])


def instants(*columns: str) -> list[pl.Expr]:
    """Stored seconds as times in UTC."""
    return [pl.from_epoch(name).dt.replace_time_zone("UTC") for name in columns]


def read_matching(
    connection: Connection, query: Select[*tuple[Any, ...]], column: Column[Any], values: pl.Series | None
) -> pl.DataFrame:
    """The rows whose `column` is among `values`, however many those are. None asks for all."""
    return read_frame(connection, query if values is None else query.where(among(column, values)))


def among(column: Column[Any], values: pl.Series) -> ColumnElement[bool]:
    wanted = func.json_each(json.dumps(values.drop_nulls().unique().to_list())).table_valued("value")
    return column.in_(select(wanted.c.value))


def insert_rows(connection: Connection, table: Table, frame: pl.DataFrame, *, replace: bool = False) -> int:
    """Insert rows and count them. One whose key is taken is skipped or, with `replace`, overwrites the old one."""
    if frame.is_empty():
        return 0
    statement = insert(table)
    if replace:
        statement = statement.on_conflict_do_update(list(table.primary_key), set_=dict(statement.excluded.items()))
    else:
        statement = statement.on_conflict_do_nothing()
    # The driver binds None and booleans several times slower than numbers.
    frame = frame.drop(column.name for column in frame if column.null_count() == len(frame)).cast({pl.Boolean: pl.Int8})
    compiled = statement.compile(connection, column_keys=frame.columns)
    chunks = frame.select(compiled.positiontup).iter_slices(_CHUNK)
    return sum(connection.exec_driver_sql(str(compiled), chunk.rows()).rowcount for chunk in chunks)
