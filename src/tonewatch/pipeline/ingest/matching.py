"""Finding the stored article that each row is, and storing the rest.

Rows have the stored columns, with times as Unix seconds. `article` is the identity of the article that a row is.
"""

from datetime import UTC, datetime

import polars as pl
from sqlalchemy import Connection

from tonewatch.collect.identity import folded, hashed
from tonewatch.store import imports, intake

_SAME = ["named", "published", "text_hash"]


def named_outlet(prefix: str = "") -> pl.Expr:
    """The outlet as far as it tells articles apart, which a file's name does not."""
    return folded(pl.when(~pl.col(f"{prefix}unnamed")).then(f"{prefix}outlet"))


def place(connection: Connection, rows: pl.DataFrame, last_id: int) -> pl.DataFrame:
    """Adds `article`, and `is_new` for the first row of each article that had to be stored.

    Articles after `last_id` came with these same files, so their identities alone tell them.
    """
    rows = _by_identity(connection, rows)
    if last_id:
        rows = _by_title_and_time(connection, _by_key(connection, rows), last_id)
    rows = rows.with_columns(
        is_new=pl.col("article").is_null() & pl.col("identity").is_first_distinct(),
        article=pl.coalesce("article", "identity"),
    )
    intake.insert_new(connection, rows.filter("is_new"), datetime.now(UTC))
    return rows


def move(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """Rows that were `old_identity` under `old_key` become other articles. Both must be settled afterwards."""
    rows = place(connection, rows.with_columns(written_identity=pl.lit(None, pl.Int64)), intake.newest_id(connection))
    imports.move_claims(connection, rows)
    stored = intake.by_identity(connection, pl.concat([rows["old_identity"], rows["article"]]))
    old = stored.select(old_identity="identity", old="id", text_hash="text_hash")
    new = stored.select(article="identity", new="id", text_hash="text_hash")
    pairs = rows.join(old, on=["old_identity", "text_hash"]).join(new, on=["article", "text_hash"])
    intake.copy_scores(connection, pairs.select("old", "new").filter(pl.col("old") != pl.col("new")))
    # An identity that was made with the outlet, on an article that was taken for unnamed when its store was upgraded.
    in_place = rows.filter(pl.col("article") == pl.col("old_identity"), pl.col("unnamed") != pl.col("old_unnamed"))
    intake.change(connection, in_place.select("article", "outlet", "unnamed"))
    return rows


def _by_identity(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    stored = intake.by_identity(connection, rows["identity"]).select("identity", stored_time="published")
    found = rows.join(stored, on="identity", how="left", maintain_order="left")
    # The first release made identities from times as written, so one of its articles may have this one by mistake.
    taken = (found["stored_time"] != found["published"]).arg_true()
    if len(taken):
        others = hashed(rows["identity"].gather(taken).cast(pl.String))
        return _by_identity(connection, rows.with_columns(rows["identity"].clone().scatter(taken, others)))
    return found.with_columns(article=pl.when(pl.col("stored_time").is_not_null()).then("identity")).drop("stored_time")


def _by_key(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """The articles that the first release stored, and those whose outlet has been renamed since."""
    keys = rows.filter(pl.col("article").is_null(), pl.col("written_identity") != pl.col("identity"))[
        "written_identity"
    ]
    stored = intake.by_identity(connection, keys).select("published", written_identity="identity", label="outlet")
    found = rows.join(stored, on=["written_identity", "published"], how="left", maintain_order="left")
    same = pl.when("anonymous").then(pl.col("label") == pl.col("outlet")).otherwise(pl.col("label").is_not_null())
    return found.with_columns(article=pl.coalesce("article", pl.when(same).then("written_identity"))).drop("label")


def _by_title_and_time(connection: Connection, rows: pl.DataFrame, last_id: int) -> pl.DataFrame:
    """A row without an item is any article of its outlet, second and title. One with an item may be one without."""
    open_rows = rows.with_row_index("place").filter(
        pl.col("article").is_null(), pl.col("title").is_not_null(), ~pl.col("anonymous")
    )
    if open_rows.is_empty() or (stored := intake.with_title_and_time(connection, open_rows, last_id)).is_empty():
        return rows
    stored = stored.select("published", "text_hash", "item", found="identity", named=named_outlet())
    open_rows = open_rows.select("place", "published", "text_hash", "item", named=named_outlet())

    exact = open_rows.join(stored, on=[*_SAME, "item"], nulls_equal=True)
    open_rows = open_rows.join(exact, on="place", how="anti", maintain_order="left")
    without_item = open_rows.filter(pl.col("item").is_null()).join(stored.unique(_SAME, keep="first"), on=_SAME)
    turn = pl.int_range(pl.len()).over(_SAME).alias("turn")
    vacant = stored.filter(pl.col("item").is_null(), ~pl.col("found").is_in(rows["article"].drop_nulls().implode()))
    with_item = open_rows.drop_nulls("item").with_columns(turn).join(vacant.with_columns(turn), on=[*_SAME, "turn"])

    found = pl.concat(part.select("place", "found") for part in (exact, without_item, with_item))
    found = found.sort("found").unique("place", keep="first")
    return rows.with_columns(rows["article"].clone().scatter(found["place"], found["found"]))
