"""What keeps rows with ready-made scores apart, when they share an outlet, a second and a title.

An id does. Without one, titled rows differ by their scores, and untitled ones are each a rating of their own. A rating
with no id, no time of day and no title to speak of is `anonymous`: nothing can tell it in another file, so it is its
own file's.
"""

from collections.abc import Sequence

import polars as pl

from tonewatch.collect.identity import hashed
from tonewatch.core.wording import wording

_DAY = 86_400


def with_anonymity(rows: pl.DataFrame) -> pl.DataFrame:
    undistinguished = rows["id"].is_null() & (rows["written_time"] % _DAY == 0)
    candidates = undistinguished.arg_true()
    short = rows[candidates].select(wording(pl.col("title").fill_null(""), pl.col("outlet")).is_null()).to_series()
    return rows.with_columns(anonymous=undistinguished.scatter(candidates, short))


def anonymous_sums(rows: pl.DataFrame) -> pl.DataFrame:
    """`file, sum`: a digest of each file's anonymous ratings, which a copy has too, in any order or format."""
    anonymous = rows.filter("anonymous")
    contents = anonymous.select(
        pl.concat_str("written_time", "written_hash", "score", separator=" ", ignore_nulls=True)
    )
    return anonymous.select("file", sum=hashed(contents.to_series()).cast(pl.Int128)).group_by("file").sum()


def to_number(rows: pl.DataFrame) -> pl.DataFrame:
    """The little that `numbers` needs of the rows without an id."""
    return rows.filter(pl.col("id").is_null()).select(
        "score",
        "anonymous",
        group=pl.struct("file", pl.col("outlet").str.to_lowercase(), "written_time", "text_hash").hash(),
        topic=pl.col("topic").str.to_lowercase().hash() if "topic" in rows else pl.lit(0, pl.UInt8),
        titled=pl.col("title").is_not_null(),
    )


def numbers(parts: Sequence[pl.DataFrame]) -> list[pl.Series]:
    """Over a whole file, from 0: an untitled row's place among equal ones, or a titled one's among its namesakes."""
    rows = pl.concat(parts)
    shared = rows["group"].is_duplicated().arg_true()
    occurrence = pl.int_range(pl.len(), dtype=pl.UInt32).over(pl.struct("group", "score", "topic").hash())
    repeats = rows[shared].with_columns(occurrence=occurrence)
    result = pl.zeros(len(rows), pl.UInt32, eager=True).scatter(shared, repeats["occurrence"])

    kind = pl.concat_str("score", pl.when("anonymous").then("occurrence"), separator=" ", ignore_nulls=True)
    place = pl.when(pl.col("score").is_not_null()).then(kind).rank("dense").over("group").fill_null(1) - 1
    result = result.scatter(shared.filter(repeats["titled"]), repeats.filter("titled").select(place).to_series())
    ends = pl.Series([len(part) for part in parts]).cum_sum()
    return [result.slice(end - len(part), len(part)) for part, end in zip(parts, ends, strict=True)]


def with_items(rows: pl.DataFrame, numbered: pl.Series) -> pl.DataFrame:
    """`item` is the text that follows the outlet, second and title in a row's key. Stores keep its hash."""
    number = pl.lit(pl.zeros(len(rows), pl.UInt32, eager=True).scatter(rows["id"].is_null().arg_true(), numbered))
    untitled = pl.coalesce("id", pl.format("{}#{}", pl.col("score").fill_null(float("nan")), number))
    titled = pl.coalesce("#" + pl.col("id"), pl.when(number > 0).then(number + 1).cast(pl.String))
    return rows.with_columns(item=pl.when(pl.col("title").is_null()).then(untitled).otherwise(titled))
