"""Moving frames in and out of a store, by each engine's fastest way."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl
from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Select,
    Table,
    Text,
    bindparam,
    cast,
    func,
    literal,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite

_CHUNK = 50_000
_ROWS_AT_ONCE = 5_000
_SMALL_CACHE_KIB = 32_768
_TYPES = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64, str: pl.String, bytes: pl.Binary}

Query = Select[*tuple[Any, ...]]


def is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def insert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An insert that can say what to do on a conflict."""
    return (sqlite if is_sqlite(connection) else postgresql).insert(table)  # type: ignore[no-any-return]


@contextmanager
def small_cache(connection: Connection) -> Iterator[None]:
    """SQLite sorts in as much memory again as its cache may take, and is no faster for it."""
    usual = connection.exec_driver_sql("PRAGMA cache_size").scalar() if is_sqlite(connection) else None
    if usual:
        connection.exec_driver_sql(f"PRAGMA cache_size = -{_SMALL_CACHE_KIB}")
    yield
    if usual:
        connection.exec_driver_sql(f"PRAGMA cache_size = {usual}")


def _schema(query: Query) -> dict[str, Any]:
    return {str(column.key): _TYPES[column.type.python_type] for column in query.selected_columns}


def read_frame(connection: Connection, query: Query) -> pl.DataFrame:
    # The driver's plain tuples skip a Row object for each of millions of scores.
    with connection.execute(query) as result:
        schema = _schema(query)
        frames = [pl.DataFrame(schema=schema)]
        while rows := result.cursor.fetchmany(_CHUNK):
            frames.append(pl.DataFrame(rows, schema, orient="row"))
        return pl.concat(frames)


def stream_frames(connection: Connection, query: Query, rows: int = _CHUNK) -> Iterator[pl.DataFrame]:
    for part in connection.execute(query.execution_options(yield_per=rows)).partitions():
        yield pl.DataFrame(map(tuple, part), _schema(query), orient="row")


def instants(*columns: str) -> list[pl.Expr]:
    """Stored seconds as times in UTC."""
    return [pl.from_epoch(name).dt.replace_time_zone("UTC") for name in columns]


def read_matching(connection: Connection, query: Query, column: Column[Any], values: pl.Series | None) -> pl.DataFrame:
    """The rows whose `column` is among `values`, however many those are. None asks for all."""
    return read_frame(connection, query if values is None else query.where(among(connection, column, values)))


def among(connection: Connection, column: Column[Any], values: pl.Series) -> ColumnElement[bool]:
    """For integers."""
    return column.in_(select(listed(connection, values)))


def listed(connection: Connection, values: pl.Series) -> ColumnElement[int]:
    """Distinct integers in order, as a column to select from, however many they are."""
    text = values.drop_nulls().unique().sort().cast(pl.String).str.join(",").item()
    if is_sqlite(connection):
        return func.json_each(f"[{text}]").table_valued("value").c.value
    array = cast(literal(f"{{{text}}}", Text), postgresql.ARRAY(BigInteger))
    return func.unnest(array).table_valued("value").render_derived().c.value


def update_rows(connection: Connection, table: Table, keys: dict[str, str], frame: pl.DataFrame) -> None:
    """`keys` pairs the table's columns with the frame's that find a row. The frame's other columns are set."""
    if len(frame):
        found = (table.c[column] == bindparam(name) for column, name in keys.items())
        connection.execute(table.update().where(*found), frame.to_dicts())


def insert_rows(connection: Connection, table: Table, frame: pl.DataFrame, *, replace: bool = False) -> int:
    """Insert rows and count them. One whose key is taken is skipped or, with `replace`, overwrites the old one."""
    if frame.is_empty():
        return 0
    statement = insert(connection, table)
    if replace:
        statement = statement.on_conflict_do_update(
            index_elements=list(table.primary_key), set_=dict(statement.excluded.items())
        )
    else:
        statement = statement.on_conflict_do_nothing()
    # SQLite's driver binds None and booleans several times slower than numbers.
    frame = frame.drop(column.name for column in frame if column.null_count() == len(frame))
    if is_sqlite(connection):
        return _insert_in_sqlite(connection, statement, frame)
    arrays = (bindparam(f"all_{name}", type_=postgresql.ARRAY(table.c[name].type)) for name in frame.columns)
    from_arrays = statement.from_select(frame.columns, select(*map(func.unnest, arrays)), include_defaults=False)
    counted = from_arrays.execution_options(preserve_rowcount=True)
    return sum(
        connection.execute(counted, {f"all_{column.name}": column.to_list() for column in chunk}).rowcount
        for chunk in frame.iter_slices(_CHUNK)
    )


def _insert_in_sqlite(connection: Connection, statement: Any, frame: pl.DataFrame) -> int:
    """A number that many rows all share is written into the statement, since binding costs as much as storing."""
    compiled = statement.compile(connection, column_keys=frame.columns)
    frame = frame.cast({pl.Boolean: pl.Int8}).select(compiled.positiontup)
    shared = {column.name: str(column[0]) for column in frame if len(frame) > 1_000 and _is_one_integer(column)}
    bound = frame.drop(shared) if len(shared) < frame.width else frame
    values = ", ".join("?" if name in bound else shared[name] for name in frame.columns)
    sql = str(compiled).replace(", ".join("?" * frame.width), values, 1)
    return sum(connection.exec_driver_sql(sql, chunk.rows()).rowcount for chunk in bound.iter_slices(_ROWS_AT_ONCE))


def _is_one_integer(column: pl.Series) -> bool:
    return column.dtype.is_integer() and not column.has_nulls() and column.min() == column.max()
