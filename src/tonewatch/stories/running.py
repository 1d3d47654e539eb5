"""Running stories: the stories, here called strands, that tell one affair from several sides or over many days.

They are found afresh from a period's headlines, by words alone, so nothing is stored and no model is loaded.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from tonewatch.stories.merging import Groups, Rule, merge
from tonewatch.stories.newsrooms import count_newsrooms, typical_headlines
from tonewatch.stories.vocabulary import rarity, spell_out_acronyms, terms_of

Strands = NDArray[np.int64]  # positions in the ranking

# A running story ends when it has had no new strand on more days in a row than this.
QUIET_DAYS = 3
_RULE = Rule(threshold=0.25, crowding=0.0, background=0.0, age=0.0, lone=0.0)
# The cosine at which a strand that only one outlet ran joins a running story.
_LONE_THRESHOLD = 0.25
# Taken off the count of the outlets that use a term, so that the terms they agree on describe a strand.
_DISCOUNT = 0.7
# What agreement counts for when it rests on one term.
_SINGLE_TERM = 0.3


def running_story_of(headlines: pl.DataFrame) -> pl.DataFrame:
    """`story, running` for each story among `headlines`, in the order of `rank_stories`.

    `running` is the id of the leading strand, which is the one with the most newsrooms in these headlines. A story
    that belongs with no other is its own. Another period may have another leader, so compare ids within one call.
    """
    strands = count_newsrooms(headlines)
    if strands.is_empty():
        return strands.select("story", running="story")
    groups = _link(strands, _profiles(headlines, strands["story"]))
    return strands.select("story", running=pl.col("story").first().over(pl.Series(groups)))


def rank_running_stories(headlines: pl.DataFrame) -> pl.DataFrame:
    """`rank_stories` with a row per running story, counted over all its `strands`, under its leading strand."""
    running = running_story_of(headlines)
    counts = count_newsrooms(headlines.join(running, on="story").with_columns(story="running"))
    leading = headlines.join(counts, on="story", how="semi")
    strands = running.group_by(story="running").agg(strands=pl.len())
    shown = counts.join(typical_headlines(leading), on="story", maintain_order="left")
    return shown.join(strands, on="story", maintain_order="left")


def _profiles(headlines: pl.DataFrame, stories: pl.Series) -> sparse.csr_array:
    """A row of unit length for each of `stories`, over all terms. It is empty if the story has no terms."""
    uses = (
        spell_out_acronyms(headlines.select("story", "outlet", "title"))
        .lazy()
        .join(stories.to_frame().with_row_index("strand").lazy(), on="story")
        .select("strand", "outlet", term=terms_of(pl.col("title")))
        .explode("term")
        .drop_nulls("term")
        .group_by("strand", "term")
        .agg(outlets=pl.col("outlet").n_unique())
        .collect(engine="streaming")
        .sort("strand", "term")
    )
    strand = uses["strand"].to_numpy().astype(np.int64)
    terms, column, strands_using = np.unique(uses["term"].to_numpy(), return_inverse=True, return_counts=True)
    weights = (uses["outlets"].to_numpy() - _DISCOUNT) * rarity(strands_using, len(stories))[column]
    weights /= np.sqrt(np.bincount(strand, weights**2))[strand]
    return sparse.csr_array((weights.astype(np.float32), (strand, column)), shape=(len(stories), len(terms)))


class _Running(NamedTuple):
    """The running stories that can still take strands."""

    names: Strands  # one strand of each
    sums: sparse.csr_array  # of their strands' profiles
    sizes: NDArray[np.float64]
    last_days: NDArray[np.int64]

    def select(self, keep: NDArray[np.bool_]) -> "_Running":
        return _Running(self.names[keep], self.sums[keep], self.sizes[keep], self.last_days[keep])


def _link(strands: pl.DataFrame, profiles: sparse.csr_array) -> Strands:
    """A number for each strand that is equal within a running story. Each day sees only those that still run."""
    groups = np.arange(len(strands))
    is_shared = (strands["outlets"] > 1).to_numpy()
    days = strands.with_row_index("strand").group_by(day=pl.col("first").dt.epoch("d")).agg("strand").sort("day")
    nothing = np.empty(0, np.int64)
    running = _Running(nothing, profiles[nothing], np.empty(0), nothing)
    for day, listed in days.iter_rows():
        todays = np.array(listed)
        running = running.select(running.last_days >= day - QUIET_DAYS - 1)
        shared = todays[is_shared[todays]]
        if len(shared):
            running, groups[shared] = _extend(running, shared, profiles[shared], day)
        # One outlet's headline may join a running story, but neither starts one nor changes what it is about.
        lone = todays[~is_shared[todays]]
        if len(lone) and len(running.names):
            nearest, cosine = _nearest(profiles[lone], running.sums)
            joins = cosine > _LONE_THRESHOLD
            groups[lone[joins]] = running.names[nearest[joins]]
    return groups


def _extend(running: _Running, strands: Strands, profiles: sparse.csr_array, day: int) -> tuple[_Running, Strands]:
    """The running stories with a day's strands merged in, and the name of the one that each strand is in."""
    names = np.concatenate([strands, running.names])
    sums = sparse.vstack([profiles, running.sums], format="csr")
    sizes = np.concatenate([np.ones(len(strands)), running.sizes])
    groups = Groups(
        products=_agreement(profiles, sums),
        squared_lengths=(sums * sums).sum(axis=1).astype(float),
        sizes=sizes.copy(),
        days=np.zeros(len(names)),
        backgrounds=np.zeros(len(names)),
    )
    merged = merge(groups, _RULE, days_in_view=1.0)

    everyone = np.arange(len(names))
    destination = np.concatenate([merged, everyone[len(strands) :]])
    survivors, position = np.unique(destination, return_inverse=True)
    summing = sparse.csr_array((np.ones(len(names), np.float32), (position, everyone)))
    last_days = np.concatenate([np.full(len(strands), day), running.last_days])
    last_days[merged] = day
    return _Running(names[survivors], summing @ sums, summing @ sizes, last_days[survivors]), names[merged]


def _agreement(profiles: sparse.csr_array, sums: sparse.csr_array) -> NDArray[np.float32]:
    """Their products, less most of what rests on a single term: two stories about China are not yet one affair.

    The square of a product is a sum over pairs of shared terms. A term paired with itself is discounted.
    """
    squares = (profiles @ sums.T).power(2)
    single_terms = profiles.power(2) @ sums.power(2).T
    return np.asarray((squares - (1 - _SINGLE_TERM**2) * single_terms).sqrt().toarray(order="C"), np.float32)


def _nearest(profiles: sparse.csr_array, sums: sparse.csr_array) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """For each profile, the row of `sums` with the highest cosine, and that cosine."""
    lengths = np.sqrt((sums * sums).sum(axis=1)).clip(min=1e-9)
    cosines = _agreement(profiles, sums) / lengths
    return cosines.argmax(axis=1), cosines.max(axis=1)
