"""Scoring as an anytime job: which articles come next, and which may enter the index.

An article's `rank` is a hash, so within a window the articles up to any rank are a simple random sample.
"""

import polars as pl


def scoring_order(articles: pl.DataFrame) -> pl.DataFrame:
    """Every window's first article by rank, then every window's second, and so on."""
    return articles.sort(pl.col("rank").rank("ordinal").over("window"), "rank")


def below_frontier(scored: pl.Expr) -> pl.Expr:
    """Whether an article is scored, as is every article of lower rank in its window.

    A score beyond that frontier was made for some other reason, and would bias the sample.
    """
    frontier = pl.when(~scored).then("rank").min().over("window")
    return frontier.is_null() | (pl.col("rank") < frontier)
