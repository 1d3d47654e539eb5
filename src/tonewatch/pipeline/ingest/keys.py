"""A row's two hashes: the identity of the article that it is, and the key by which its own file knows it again."""

import polars as pl
from sqlalchemy import Connection

from tonewatch.collect.files import WRITTEN_OUTLET
from tonewatch.collect.identity import hashed, key_of
from tonewatch.collect.outlets import alias_key
from tonewatch.pipeline.ingest.reading import Batch, Job
from tonewatch.store import imports

# Together they name one row of one file.
ROW = ["source_id", "key"]
_OLD_ROW = ["source_id", "old_key"]


def file_facts(batch: Batch, aliases: dict[str, str]) -> pl.DataFrame:
    """What the rows need to know of their files, to be joined on `file`."""
    schema = {
        "file": pl.UInt32,
        "source_id": pl.Int64,
        "import_id": pl.Int64,
        "label": pl.String,
        "chosen": pl.String,
        "formerly_chosen": pl.String,
        "is_known": pl.Boolean,
        "has_other_options": pl.Boolean,
        "is_same_file": pl.Boolean,  # as far as is known
        "zone_is_given": pl.Boolean,
        "file_digest": pl.Int64,
    }
    rows = [
        (
            file,
            job.record.source_id,
            job.record.id,
            job.record.label,
            job.record.outlet,
            _formerly_chosen(job, aliases),
            job.previous is not None,
            job.previous is not None and job.previous.options != job.record.options,
            job.previous is not None and job.previous.digest in (None, job.record.digest),
            job.zone_is_given,
            batch.anonymous_sums.get(file, 0) % 2**63,
        )
        for file, job in enumerate(batch.jobs)
        if not job.result.error
    ]
    return pl.DataFrame(rows, schema, orient="row")


def _formerly_chosen(job: Job, aliases: dict[str, str]) -> str | None:
    """Another --outlet corrects the last one if the file is the same. Otherwise the file now holds other news."""
    if job.previous is None or job.previous.outlet is None:
        return None
    names = {aliases.get(alias_key(name), name) for name in (job.previous.outlet, job.record.outlet or "")}
    return job.previous.outlet if job.previous.digest == job.record.digest or len(names) == 1 else None


def _written_key(outlet: pl.Expr, item: pl.Expr) -> pl.Expr:
    """As the first release made identities, so that its articles are claimed under these keys."""
    return key_of(pl.coalesce(outlet, "host"), pl.col("written_time"), pl.col("written_hash"), item)


def with_identities(rows: pl.DataFrame, aliases: dict[str, str]) -> pl.DataFrame:
    """Adds `identity` and `key`. `item` becomes a hash, and its text is kept as `written_item`."""
    names = rows["outlet"].drop_nulls().unique().to_list()
    renamed = {name: aliases[alias_key(name)] for name in names if alias_key(name) in aliases}
    rows = rows.with_columns(pl.col("outlet").replace(renamed), unnamed=pl.col("outlet").is_null(), forwarded=False)
    own_item = pl.format("{}@{}", pl.col("item").fill_null(""), "file_digest")
    item = pl.when("anonymous").then(own_item).otherwise("item")
    texts = rows.select(
        key_of(pl.col("outlet"), pl.col("published"), pl.col("text_hash"), item).alias("key"), item=item
    )
    identity = hashed(texts["key"])
    # Most rows are stored just as they are written, and so have their identity as their key.
    outlet = pl.coalesce(WRITTEN_OUTLET, "chosen")
    is_as_written = (
        pl.coalesce(outlet, "host").eq_missing(pl.col("outlet"))
        & (pl.col("written_time") == pl.col("published"))
        & (pl.col("written_hash") == pl.col("text_hash"))
        & ~pl.col("anonymous")
    )
    others = rows.select(~is_as_written).to_series().arg_true()
    key = identity.clone().scatter(
        others, hashed(rows[others].select(_written_key(outlet, pl.col("item"))).to_series())
    )
    return rows.with_columns(
        identity=identity,
        key=key,
        written_identity=key,
        written_item="item",
        item=hashed(texts["item"]),
        outlet=pl.coalesce("outlet", "label"),
    ).drop("label")


def with_claims(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `old_key`, and the `old_` columns of the article that the same file's row was last time."""
    rows = rows.with_columns(old_key="key")
    held = imports.claimed(connection, rows.filter("is_known")["key"]).rename({"key": "old_key"})
    unclaimed = rows.with_row_index("place").filter("has_other_options").join(held, on=_OLD_ROW, how="anti")
    for former_key in _former_keys(rows):
        if unclaimed.is_empty():
            break
        keys = unclaimed.select("place", "source_id", old_key=hashed(unclaimed.select(former_key).to_series()))
        found = imports.claimed(connection, keys["old_key"]).rename({"key": "old_key"})
        found = found.join(held, on=_OLD_ROW, how="anti").join(keys, on=_OLD_ROW)
        found = found.sort("place").unique(_OLD_ROW, keep="first")
        rows = rows.with_columns(rows["old_key"].clone().scatter(found["place"], found["old_key"]))
        held = pl.concat([held, found.select(held.columns)])
        unclaimed = unclaimed.join(found, on="place", how="anti")
    return rows.join(held, on=_OLD_ROW, how="left", maintain_order="left")


def _former_keys(rows: pl.DataFrame) -> list[pl.Expr]:
    """What a row's key was under the last --outlet; and, in the same file, with another outlet column or no scores."""
    columns = [name for name in rows.columns if name.startswith(WRITTEN_OUTLET)]
    cells = [pl.when("is_same_file").then(column).otherwise(WRITTEN_OUTLET) for column in (*columns, None)]
    outlets = [pl.coalesce(cell, flag) for cell in cells for flag in ("formerly_chosen", "chosen")]
    items = [pl.col("written_item")]
    if rows["written_item"].is_not_null().any():
        items.append(pl.when(pl.col("title").is_null() | ~pl.col("is_same_file")).then("written_item"))
    return [_written_key(outlet, item) for item in items for outlet in outlets]
