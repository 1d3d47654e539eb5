"""Wire copy: one piece of writing, however many outlets ran it."""

import polars as pl
from scipy.special import gammainc

# Equal numbers mark copies only if a window would seldom hold another such article, and very seldom this many.
_SELDOM, _VERY_SELDOM = 0.2, 0.001


def originals(rows: pl.DataFrame) -> pl.Series:
    """Whether each row is the earliest of its kind in its window and topic.

    Copies share their `wording` or their `article`. Rows without a headline can only be told by their numbers.
    """
    labels = [name for name in ("wording", "article") if name in rows]
    place = pl.col("window").cast(pl.Int64) * 2**16 + pl.col("topic").rank("dense")
    ordered = rows.with_columns(place=place).with_row_index("row").sort("published", maintain_order=True)
    first = [pl.struct("place", name).is_first_distinct() | pl.col(name).is_null() for name in labels]
    kept = ordered.with_columns(kept=pl.all_horizontal(pl.lit(True), *first))["kept"]
    if "outlet" in rows and ("wording" not in rows or rows["wording"].is_null().all()):
        kept &= ~_repeat_numbers(ordered)
    return pl.repeat(True, len(rows), eager=True).scatter(ordered["row"], kept)


def _repeat_numbers(rows: pl.DataFrame) -> pl.Series:
    """Rows that repeat another's score and weight across outlets, where other windows show that to be no chance."""
    count = pl.len().cast(pl.Float64)
    rows = rows.select("place", "outlet", "topic", numbers=pl.struct("topic", "score", "weight").hash())
    counted = rows.with_columns(
        here=count.over("numbers", "place"),
        anywhere=count.over("numbers"),
        others=count.over("topic") - count.over("place"),
    )
    elsewhere = pl.col("anywhere") - pl.col("here")
    rate = pl.max_horizontal(elsewhere / pl.col("others"), (1 + elsewhere.sum()) / pl.col("others").sum()).fill_nan(1)
    suspects = (
        counted.with_columns(expected=rate * pl.col("numbers").n_unique().over("place"))
        .with_row_index("row")
        .filter(pl.col("here") > 1, pl.col("expected") < _SELDOM)
        .filter(
            pl.col("outlet").n_unique().over("numbers", "place") > 1, ~pl.struct("numbers", "place").is_first_distinct()
        )
    )
    copied = gammainc(suspects["here"].to_numpy() - 1, suspects["expected"].to_numpy()) < _VERY_SELDOM
    return pl.repeat(False, len(rows), eager=True).scatter(suspects["row"].filter(copied), True)
