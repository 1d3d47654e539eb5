"""Scoring as an anytime job: which articles come next, and which may enter the index.

An article's `rank` is a hash, so within a stratum the articles up to any rank are a simple random sample.
"""

import polars as pl

# A few late arrivals must not void a sample, but a second archive must: the first is no random sample of both.
MOST_UNSCORED = 0.2


def scoring_order(articles: pl.DataFrame, stratum: str = "window") -> pl.DataFrame:
    """Every stratum's first article by rank, then every stratum's second, and so on."""
    return articles.sort(pl.col("rank").rank("ordinal").over(stratum), "rank")


def below_frontier(scored: pl.Expr, stratum: str = "window", *, strict: bool = False) -> pl.Expr:
    """Whether an article is scored, and lies in the longest run of lowest ranks that is nearly all scored.

    A score beyond that frontier was made for some other reason, and would bias the sample. `strict` allows no gaps.
    """
    position = pl.col("rank").rank("ordinal").over(stratum)
    unscored_so_far = (~scored).cum_sum().over(stratum, order_by="rank")
    may_end_run = scored & (unscored_so_far <= (0 if strict else MOST_UNSCORED) * position)
    frontier = pl.when(may_end_run).then("rank").max().over(stratum)
    return scored & (pl.col("rank") <= frontier).fill_null(False)
