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
RANKED_STORIES = 30
RANKED_HALF_WIDTH = 0.05
MAX_PEERS = 5_000
EXPLORATORY = "Exploratory: with enough topics and periods tried, some outlet will differ by chance."

_ESTIMATES = ("effect", "lower", "upper")
_EVIDENCE = ("stories", "ranked", "differs", "rank", "stories_needed", "group")
_COMPARISONS = ("story_mean_gap", "naive_mean", "naive_gap", "subject", "subject_share")
_FITTED = {
    "outlet": pl.String,
    "effect": pl.Float64,
    "half_width": pl.Float64,
    "differs": pl.Boolean,
    "fitted_stories": pl.Int64,
    "group": pl.Int64,
}
_Z_95 = 1.96


def voices_of(headlines: pl.DataFrame) -> pl.DataFrame:
    """`story, outlet, score`: one voice per outlet, in the stories that have enough. A repeated row counts once."""
    rows = headlines.drop_nulls(["story", "score"])
    if "independent" in rows:
        rows = rows.filter("independent")
    distinct = rows.unique([name for name in ("story", "outlet", "score", "title") if name in rows])
    voices = distinct.group_by("story", "outlet").agg(pl.col("score").sort().mean())
    return voices.filter(pl.len().over("story") >= MIN_NEWSROOMS).sort("story", "outlet")


def compare_outlets(voices: pl.DataFrame, headlines: pl.DataFrame) -> pl.DataFrame:
    """A row per outlet, warmest first, then those that must wait. `headlines` is `outlet, score` of all their news."""
    score = pl.col("score")
    gaps = voices.with_columns(gap=score - score.mean().over("story"))
    shared = gaps.group_by("outlet").agg(stories=pl.len(), story_mean_gap=pl.col("gap").mean())
    naive = headlines.group_by("outlet").agg(naive_mean=score.mean(), unmatched_share=score.is_null().mean())
    fitted, spread = _fit_peers(voices)
    table = naive.join(shared, on="outlet", how="full", coalesce=True).join(fitted, on="outlet", how="left")
    table = _with_evidence(table, _typical_need(spread, voices))
    table = _with_subject(table)

    table = table.with_columns(pl.when("ranked").then(pl.col(*_ESTIMATES, *_COMPARISONS)))
    table = table.with_columns(rank=pl.col("effect").rank("min", descending=True).over("group").cast(pl.Int64))
    ranked_group = pl.when("ranked").then("group")
    ordered = table.sort(~pl.col("ranked"), ranked_group, "rank", -pl.col("stories"), "outlet")
    return ordered.select("outlet", *_ESTIMATES, *_EVIDENCE, *_COMPARISONS, "unmatched_share")


def _with_evidence(table: pl.DataFrame, typical_need: int) -> pl.DataFrame:
    stories = pl.col("stories").fill_null(0).cast(pl.Int64)
    fitted_stories = pl.col("fitted_stories")
    half_width = pl.col("half_width")
    ranked = ((half_width <= RANKED_HALF_WIDTH) & (fitted_stories >= RANKED_STORIES)).fill_null(False)
    # The interval narrows with the root of the stories. Without one, go by the spread of the others.
    own_need = (fitted_stories * (half_width / RANKED_HALF_WIDTH) ** 2).ceil().clip(RANKED_STORIES)
    missing = (own_need - fitted_stories).fill_null(typical_need - stories).clip(1)
    return table.with_columns(
        lower=pl.col("effect") - half_width,
        upper=pl.col("effect") + half_width,
        stories=stories,
        ranked=ranked,
        differs=ranked & pl.col("differs"),
        stories_needed=pl.when(ranked).then(0).otherwise(missing).cast(pl.Int64),
    )


def _with_subject(table: pl.DataFrame) -> pl.DataFrame:
    """What wording leaves unexplained of an outlet's gap to the others is its choice of subject."""
    naive_gap = pl.col("naive_mean") - pl.col("naive_mean").mean().over("group")
    return table.with_columns(
        naive_gap=naive_gap,
        subject=naive_gap - pl.col("effect"),
        # A share of next to nothing means nothing.
        subject_share=pl.when(naive_gap.abs() >= RANKED_HALF_WIDTH).then(1 - pl.col("effect") / naive_gap),
    )


def _fit_peers(voices: pl.DataFrame) -> tuple[pl.DataFrame, float]:
    """The peers' estimates, and the spread of one voice within a story."""
    peers = voices.filter(pl.len().over("outlet") >= PEER_STORIES).filter(pl.len().over("story") >= 2)
    if peers.is_empty():
        spread = voices.select(pl.col("score").var().over("story").mean().sqrt()).item()
        return pl.DataFrame(schema=_FITTED), spread or 0.0
    names = peers["outlet"].unique().sort()
    if len(names) > MAX_PEERS:
        raise InputError(f"{len(names):,} outlets have {PEER_STORIES} shared stories; the limit is {MAX_PEERS:,}.")
    numbered = peers.select(pl.col("story", "outlet").rank("dense").cast(pl.Int64) - 1)
    with small_algebra():
        effects = estimate_effects(
            numbered["story"].to_numpy(), numbered["outlet"].to_numpy(), peers["score"].to_numpy()
        )
    # Groups are numbered from the one with the most voices.
    largest_first = np.argsort(-np.bincount(effects.group, effects.stories), kind="stable")
    group_numbers = np.argsort(largest_first) + 1
    table = {
        "outlet": names,
        "effect": effects.effect,
        "half_width": effects.half_width,
        "differs": effects.differs,
        "fitted_stories": effects.stories,
        "group": group_numbers[effects.group],
    }
    return pl.DataFrame(table, _FITTED), effects.spread


def _typical_need(spread: float, voices: pl.DataFrame) -> int:
    """The stories that a typical outlet needs to be ranked."""
    if voices.is_empty():
        return RANKED_STORIES
    # A voice among k tells (k - 1) / k of what it would against a known story level.
    worth = 1 - voices["story"].n_unique() / len(voices)
    return max(RANKED_STORIES, math.ceil((_Z_95 * spread / RANKED_HALF_WIDTH) ** 2 / worth))
