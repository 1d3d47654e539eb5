"""Each outlet's wording against its peers on the same stories, and only where the evidence allows a number."""

import math

import numpy as np
import polars as pl

from tonewatch.core.compiled import small_algebra
from tonewatch.core.errors import InputError
from tonewatch.stories.effects import estimate_effects

MIN_NEWSROOMS = 3
# An outlet joins the fit, and the average that effects are measured from, with this many stories.
PEER_STORIES = 10
RANKED_STORIES, RANKED_HALF_WIDTH = 30, 0.05
MAX_PEERS = 5_000
EXPLORATORY = "Exploratory: with enough topics and periods tried, some outlet will differ by chance."
_NUMBERS = ("effect", "lower", "upper", "story_mean_gap", "naive_mean", "naive_gap", "subject", "subject_share")


def voices_of(headlines: pl.DataFrame) -> pl.DataFrame:
    """`story, outlet, score`: one voice per outlet, in the stories that have enough. A repeated row counts once."""
    rows = headlines.drop_nulls(["story", "score"])
    if "independent" in rows:
        rows = rows.filter("independent")
    distinct = rows.unique([name for name in ("story", "outlet", "score", "title") if name in rows])
    voices = distinct.group_by("story", "outlet").agg(pl.col("score").sort().mean())
    return voices.filter(pl.len().over("story") >= MIN_NEWSROOMS).sort("story", "outlet")


def compare_outlets(voices: pl.DataFrame, coverage: pl.DataFrame) -> pl.DataFrame:
    """A row per outlet, warmest first, then those that must wait. `coverage` is `outlet, score` of all their news."""
    gap = pl.col("score") - pl.col("score").mean().over("story")
    shared = voices.with_columns(gap=gap).group_by("outlet").agg(stories=pl.len(), story_mean_gap=pl.col("gap").mean())
    naive = coverage.group_by("outlet").agg(
        naive_mean=pl.col("score").mean(), unmatched_share=pl.col("score").is_null().mean()
    )
    fitted, typical_need = _fit_peers(voices)
    stories, effect, width = pl.col("stories").fill_null(0), pl.col("effect"), pl.col("half_width")
    ranked = ((width <= RANKED_HALF_WIDTH) & (pl.col("fitted") >= RANKED_STORIES)).fill_null(False)
    # The interval narrows with the root of the stories. Without one, go by the spread of the others.
    need = (pl.col("fitted") * (width / RANKED_HALF_WIDTH) ** 2).ceil().clip(RANKED_STORIES) - pl.col("fitted")
    naive_gap = pl.col("naive_mean") - pl.col("naive_mean").mean().over("group")
    table = (
        naive.join(shared, on="outlet", how="full", coalesce=True)
        .join(fitted, on="outlet", how="left")
        .with_columns(
            lower=effect - width,
            upper=effect + width,
            stories=stories.cast(pl.Int64),
            ranked=ranked,
            differs=ranked & pl.col("differs"),
            stories_needed=pl.when(ranked).then(0).otherwise(need.fill_null(typical_need - stories).clip(1)),
            naive_gap=naive_gap,
            subject=naive_gap - effect,
            # A share of next to nothing means nothing.
            subject_share=pl.when(naive_gap.abs() >= RANKED_HALF_WIDTH).then(1 - effect / naive_gap),
        )
        .with_columns(pl.when("ranked").then(pl.col(_NUMBERS)), pl.col("stories_needed").cast(pl.Int64))
        .with_columns(rank=effect.rank("min", descending=True).over("group").cast(pl.Int64))
    )
    order = ~pl.col("ranked"), pl.when("ranked").then("group"), "rank", -pl.col("stories"), "outlet"
    evidence = "stories", "ranked", "differs", "rank", "stories_needed", "group"
    return table.sort(order).select("outlet", *_NUMBERS[:3], *evidence, *_NUMBERS[3:], "unmatched_share")


def _fit_peers(voices: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """The peers' estimates, and the stories that a typical outlet needs to be ranked."""
    peers = voices.filter(pl.len().over("outlet") >= PEER_STORIES).filter(pl.len().over("story") >= 2)
    names = peers["outlet"].unique().sort()
    schema = {"effect": pl.Float64, "half_width": pl.Float64, "differs": pl.Boolean, "fitted": pl.Int64}
    if peers.is_empty():
        spread = voices.select(pl.col("score").var().over("story").mean().sqrt()).item() or 0.0
        return pl.DataFrame(names).with_columns(pl.DataFrame(schema=schema | {"group": pl.Int64})), _need(
            spread, voices
        )
    if len(names) > MAX_PEERS:
        raise InputError(f"{len(names):,} outlets have {PEER_STORIES} shared stories; the limit is {MAX_PEERS:,}.")
    numbered = peers.select(pl.col("story", "outlet").rank("dense").cast(pl.Int64) - 1, "score")
    with small_algebra():
        effects = estimate_effects(*(column.to_numpy() for column in numbered))
    # Groups are numbered from the one with the most voices.
    group = np.argsort(np.argsort(-np.bincount(effects.group, effects.stories), kind="stable"))[effects.group] + 1
    table = pl.DataFrame([effects.effect, effects.half_width, effects.differs, effects.stories], schema, orient="col")
    return table.with_columns(names, group=group), _need(effects.spread, voices)


def _need(spread: float, voices: pl.DataFrame) -> int:
    """A voice among k tells (k - 1) / k of what it would against a known story level."""
    worth = 1 - voices["story"].n_unique() / len(voices) if len(voices) else 1
    return max(RANKED_STORIES, math.ceil((1.96 * spread / RANKED_HALF_WIDTH) ** 2 / worth))
