"""The headline that names an episode, found from vocabulary alone, so that it needs no clustering."""

import polars as pl

from tonewatch.core.text import searchable

# A post's opening says what it is about.
_LONGEST = 400


def leading_headline(during: pl.DataFrame, usual: pl.DataFrame, direction: int) -> int | None:
    return next(iter(leading_headlines(during, usual, direction, 1)), None)


def leading_headlines(during: pl.DataFrame, usual: pl.DataFrame, direction: int, count: int) -> list[int]:
    """The rows of `during` that best tell what is new in it. Both have counted `title, weight, score`.

    A word's novelty is its Poisson deviance against the usual headlines, so common words need no list. The leading
    story is the headlines with the most novel word. `direction` is the sign of a move in tone, or 0 for attention.
    """
    weight = pl.col("weight")
    push = pl.lit(1.0)
    if direction:
        reference = usual if len(usual) else during
        usual_tone = reference.select((pl.col("score") * weight).sum() / weight.sum()).item()
        push = direction * (pl.col("score") - usual_tone)
    words = _words(during.with_columns(push=push), "title", "push")
    if words.is_empty():
        return []

    scale = float(during["weight"].sum()) / (float(usual["weight"].sum()) or 1.0)
    expected = _words(usual).group_by("word").agg(expected=weight.sum() * scale)
    totals = words.group_by("word").agg(found=weight.sum(), mean_push=(pl.col("push") * weight).sum() / weight.sum())
    found = pl.col("found")
    smoothed = pl.col("expected").fill_null(0) + float(during["weight"].sum()) / len(during)
    deviance = pl.when(found > smoothed).then(found * (found / smoothed).log() - found + smoothed).otherwise(0)
    novelty = (deviance * pl.col("mean_push").clip(0)).round(9)
    novel = totals.join(expected, on="word", how="left").select("word", novelty=novelty)

    words = words.join(novel, on="word", maintain_order="left")
    if words["push"].gt(0).any():
        words = words.filter(pl.col("push") > 0)
    leading_word = words.sort("novelty", "word", descending=[True, False])["word"][0]
    # The root favours a headline with several of the story's words, and the length a short one.
    typicality = (pl.col("novelty").sqrt().sum() / pl.len().sqrt() * weight.first().sqrt()).round(9)
    story = words.filter((pl.col("word") == leading_word).any().over("row"))
    ranked = story.group_by("row").agg(pl.col("title").first(), typicality=typicality)
    ranked = ranked.sort("typicality", "row", descending=[True, False]).unique(
        "title", maintain_order=True, keep="first"
    )
    return ranked["row"].head(count).to_list()


def with_words(headlines: pl.DataFrame) -> pl.DataFrame:
    """Splitting has a large fixed cost, so a caller with many searches does it for all of them first."""
    if "word" in headlines:
        return headlines
    distinct = searchable(pl.col("title").str.head(_LONGEST)).str.split(" ").list.unique(maintain_order=True)
    return headlines.with_columns(word=distinct)


def _words(headlines: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """A row for each distinct word of each headline."""
    rows = with_words(headlines).select("word", "weight", *columns).with_row_index("row")
    return rows.explode("word").filter(pl.col("word") != "")
