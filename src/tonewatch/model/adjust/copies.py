"""Wire copy: one piece of writing, however many outlets ran it."""

import polars as pl

from tonewatch.core.wording import wording

# Wire copy runs once in each outlet. A text that outlets have repeated this often is a stock phrase.
_STOCK_REPEATS = 2
# Equal numbers mark copies only if a window would seldom hold another such article, and very seldom this many.
_SELDOM = 0.2
_VERY_SELDOM = 0.001


def earliest_first(rows: pl.DataFrame) -> pl.DataFrame:
    """By when rows became known, so that no later news makes a copy of an earlier row. Their order never matters."""
    ties = [name for name in ("outlet_key", "score", "title") if name in rows]
    return rows.sort("known", "published", *ties)


def repeats_headline(articles: pl.DataFrame) -> pl.Series:
    """Whether each article's headline ran earlier in its window, in another outlet. There is one row per article."""
    if "title" not in articles or articles["outlet_key"].n_unique() < 2:
        return pl.repeat(False, len(articles), eager=True)
    keyed = articles.lazy().with_columns(wording=wording(pl.col("title").cast(pl.String), pl.col("outlet")))
    numbered = keyed.collect(engine="streaming").with_row_index("row")
    shared = earliest_first(numbered.drop_nulls("wording").filter(pl.len().over("window", "wording") > 1))

    outlets_first = pl.col("outlet_key").is_first_distinct()
    repeats_so_far = (~outlets_first).cum_sum()
    is_later = pl.int_range(pl.len()) > 0
    copies = shared.filter((is_later & outlets_first & (repeats_so_far < _STOCK_REPEATS)).over("window", "wording"))
    return _marked(len(articles), copies["row"])


def repeats_another_row(rows: pl.DataFrame) -> pl.Series:
    """For a user's table, which has a row per article and topic, and may lack headlines."""
    copies = pl.repeat(False, len(rows), eager=True)
    ordered = earliest_first(rows.with_row_index("row"))
    if "article" in rows:
        seen_before = ~pl.struct("window", "topic", "article").is_first_distinct() & pl.col("article").is_not_null()
        copies |= _marked(len(rows), ordered.filter(seen_before)["row"])
    if "title" in rows and rows["title"].is_not_null().any():
        for topic_rows in ordered.partition_by("topic"):
            copies.scatter(topic_rows["row"].filter(repeats_headline(topic_rows.drop("row"))), True)
    elif rows["outlet_key"].n_unique() > 1:
        copies |= _marked(len(rows), _repeat_numbers(ordered))
    return copies


def _marked(length: int, positions: pl.Series) -> pl.Series:
    return pl.repeat(False, length, eager=True).scatter(positions, True)


def _repeat_numbers(rows: pl.DataFrame) -> pl.Series:
    """The rows that repeat another's score and weight across outlets, where other windows show that to be no chance."""
    from scipy.special import gammainc

    count = pl.len().cast(pl.Float64)
    hashed = rows.filter(pl.col("score").is_not_nan()).select(
        "row",
        "outlet_key",
        "topic",
        cell=pl.struct("window", "topic").hash(),
        numbers=pl.struct("topic", "score", "weight").hash(),
    )
    counted = hashed.with_columns(
        here=count.over("numbers", "cell"),
        elsewhere=count.over("numbers") - count.over("numbers", "cell"),
        others=count.over("topic") - count.over("cell"),
    )
    own_rate = pl.col("elsewhere") / pl.col("others")
    usual_rate = (1 + pl.col("elsewhere").sum()) / pl.col("others").sum()
    expected = pl.max_horizontal(own_rate, usual_rate).fill_nan(1) * pl.col("numbers").n_unique().over("cell")
    rare = counted.with_columns(expected=expected).filter(pl.col("here") > 1, pl.col("expected") < _SELDOM)
    suspects = rare.filter(
        pl.col("outlet_key").n_unique().over("numbers", "cell") > 1,
        ~pl.struct("numbers", "cell").is_first_distinct(),
    )
    chance = gammainc(suspects["here"].to_numpy() - 1, suspects["expected"].to_numpy())
    return suspects["row"].filter(chance < _VERY_SELDOM)
