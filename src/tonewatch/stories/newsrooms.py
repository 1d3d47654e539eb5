"""Who covered a story in their own words."""

import polars as pl

from tonewatch.core.wording import wording
from tonewatch.stories.vocabulary import terms_of

_EARLIEST = ("published", "id")
_RANKING = ("newsrooms", "outlets", "headlines", "last", "story")
# Imagined terms that no other outlet uses, so that a very short headline is not typical for its shortness alone.
_PRIOR_TERMS = 4


def mark_independent(headlines: pl.DataFrame) -> pl.DataFrame:
    """Adds `independent`: not a forward, and not another outlet's earlier headline of the same story."""
    title = pl.col("title")
    forwarded = pl.col("forwarded") if "forwarded" in headlines else pl.lit(False)
    # A short title may repeat by chance, but hardly within one story.
    short_wording = title.str.to_lowercase().hash()
    keyed = headlines.with_columns(_wording=wording(title, pl.col("outlet")).fill_null(short_wording))

    order = [name for name in _EARLIEST if name in headlines]
    author = pl.col("outlet").sort_by(forwarded, *order, pl.int_range(pl.len())).first().over("story", "_wording")
    own_words = title.is_null() | (pl.col("outlet") == author)
    return keyed.with_columns(independent=~forwarded & own_words).drop("_wording")


def count_newsrooms(headlines: pl.DataFrame) -> pl.DataFrame:
    """`story, newsrooms, outlets, headlines, first, last`, the stories of the most independent newsrooms first."""
    counts = (
        headlines.drop_nulls("story")
        .group_by("story")
        .agg(
            newsrooms=pl.col("outlet").filter("independent").n_unique().clip(1),
            outlets=pl.col("outlet").n_unique(),
            headlines=pl.len(),
            first=pl.col("published").min(),
            last=pl.col("published").max(),
        )
    )
    return counts.sort(_RANKING, descending=True)


def rank_stories(headlines: pl.DataFrame) -> pl.DataFrame:
    """`count_newsrooms`, with each story's typical headline. Given one period's headlines, both are that period's."""
    return count_newsrooms(headlines).join(typical_headlines(headlines), on="story", maintain_order="left")


def typical_headlines(headlines: pl.DataFrame) -> pl.DataFrame:
    """`story, outlet, title, url` of the independent headline whose words the story's other outlets use most."""
    several = headlines.filter(pl.len().over("story") > 1)
    terms = several.select("id", "story", "outlet", term=terms_of(pl.col("title"))).explode("term")
    shared = terms.with_columns(others=pl.col("outlet").n_unique().over("story", "term") - 1)
    typicality = shared.group_by("id").agg(typicality=pl.col("others").sum() / (pl.len() + _PRIOR_TERMS))
    return (
        headlines.join(typicality, on="id", how="left")
        .sort("independent", "typicality", *_EARLIEST, descending=[True, True, False, False], nulls_last=True)
        .unique("story", keep="first")
        .select("story", "outlet", "title", "url")
    )
