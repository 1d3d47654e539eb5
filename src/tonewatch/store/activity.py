"""How much each source has shown, kept as it comes so that a look at their health reads no articles."""

import time

import polars as pl
from sqlalchemy import Connection, delete, select, union

from tonewatch.store.days import SECONDS_A_DAY
from tonewatch.store.frames import among, insert_rows, read_frame, read_matching, stream_frames
from tonewatch.store.schema.collecting import activity, articles, claims

RECENT_DAYS = 14
_EARLIER = 0
_TOTALS = (
    pl.col("articles").sum(),
    pl.col("oldest").min(),
    pl.col("newest").max(),
    pl.when(pl.col("outlet").n_unique() == 1).then(pl.col("outlet").first()),
)


def first_recent_day(now: float) -> int:
    return int(now // SECONDS_A_DAY) - RECENT_DAYS


def note(connection: Connection, shown: pl.DataFrame) -> None:
    """Count articles that their sources had not shown before: `source_id, published, outlet`."""
    if shown.is_empty():
        return
    new = shown.select(
        "source_id",
        day=pl.col("published") // SECONDS_A_DAY,
        articles=1,
        oldest="published",
        newest="published",
        outlet="outlet",
    )
    old = read_matching(connection, select(activity), activity.c.source_id, shown["source_id"])
    day = pl.when(pl.col("day") >= first_recent_day(time.time())).then("day").otherwise(_EARLIER)
    rows = pl.concat([old, new], how="vertical_relaxed").group_by("source_id", day).agg(_TOTALS)
    connection.execute(delete(activity).where(among(connection, activity.c.source_id, old["source_id"])))
    insert_rows(connection, activity, rows)


def recount(connection: Connection) -> None:
    """After articles were moved or deleted."""
    connection.execute(delete(activity))
    columns = articles.c["identity", "published", "outlet"]
    claimed = select(claims.c.source_id, *columns).join_from(claims, articles, claims.c.article == articles.c.identity)
    shown = union(select(articles.c.source_id, *columns), claimed).subquery()
    for frame in stream_frames(connection, select(*shown.c["source_id", "published", "outlet"])):
        note(connection, frame)


def by_source(connection: Connection, now: float) -> pl.DataFrame:
    """`source_id, articles, oldest, newest, outlet, recent`."""
    recent = pl.col("articles").filter(pl.col("day") >= first_recent_day(now)).sum()
    return read_frame(connection, select(activity)).group_by("source_id").agg(*_TOTALS, recent=recent)
