"""Who covered a story in their own words."""

import polars as pl

from tonewatch.stories.vocabulary import terms_of, wording

TIES = ("published", "id")


def mark_independent(headlines: pl.DataFrame) -> pl.DataFrame:
    """Adds `independent`: not a forward, and not another outlet's earlier headline of the same story."""
    own = ~pl.col("forwarded") if "forwarded" in headlines else pl.lit(True)
    order = [name for name in TIES if name in headlines]
    first = pl.col("outlet").sort_by(~own, *order, pl.int_range(pl.len())).first().over("story", "wording")
    marked = headlines.with_columns(wording=wording(pl.col("title")))
    return marked.with_columns(independent=own & (pl.col("title").is_null() | (pl.col("outlet") == first))).drop(
        "wording"
    )


def rank_stories(headlines: pl.DataFrame) -> pl.DataFrame:
    """A row per story, those of the most independent newsrooms first, each under its most typical real headline."""
    independent = pl.col("independent")
    shown = (
        headlines.join(_typicality(headlines), on="id", how="left")
        .sort("independent", "typicality", *TIES, descending=[True, True, False, False], nulls_last=True)
        .group_by("story")
        .agg(
            pl.col("outlet").filter(independent).n_unique().clip(1).alias("newsrooms"),
            pl.col("outlet").n_unique().alias("outlets"),
            pl.len().alias("headlines"),
            pl.col("published").min().alias("first"),
            pl.col("published").max().alias("last"),
            pl.col("outlet", "title", "url").first(),
        )
    )
    return shown.sort("newsrooms", "outlets", "headlines", "last", "story", descending=True)


def _typicality(headlines: pl.DataFrame) -> pl.DataFrame:
    """How many of a story's other outlets use a headline's words, with a mild penalty for length."""
    terms = headlines.select("id", "story", "outlet", term=terms_of(pl.col("title"))).explode("term")
    shared = terms.with_columns(others=pl.col("outlet").n_unique().over("story", "term") - 1)
    return shared.group_by("id").agg(typicality=pl.col("others").sum() / (pl.len() + 4))
