"""Copying a whole store, from either engine to either."""

from sqlalchemy import JSON, func, insert, select

from tonewatch.core.errors import StoreError
from tonewatch.store.database import Database
from tonewatch.store.frames import insert_rows, is_sqlite, stream_frames
from tonewatch.store.schema import metadata
from tonewatch.store.schema.publishing import vintages


def copy_store(source: Database, target: Database) -> dict[str, int]:
    """All of one moment's rows or none, with their ids. Returns each table's count."""
    counts = {}
    with source.transaction() as reading, target.transaction(write=True) as writing:
        if any(writing.scalar(select(func.count()).select_from(table)) for table in metadata.sorted_tables):
            raise StoreError(f"{target.name} is not empty, and a copy overwrites nothing.")
        for table in metadata.sorted_tables:
            rows = select(table).order_by(*table.primary_key)
            if any(isinstance(column.type, JSON) for column in table.c):  # the small tables
                copied = [row._asdict() for row in reading.execute(rows)]
                if copied:
                    writing.execute(insert(table), copied)
                counts[table.name] = len(copied)
            else:
                frames = stream_frames(reading, rows, 20 if table is vintages else 50_000)
                counts[table.name] = sum(insert_rows(writing, table, frame) for frame in frames)
            if "id" in table.c and not is_sqlite(writing):
                writing.execute(
                    select(func.setval(func.pg_get_serial_sequence(table.name, "id"), func.max(table.c.id)))
                )
    return counts
