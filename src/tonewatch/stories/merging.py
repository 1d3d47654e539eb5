"""Greedy agglomeration of new headlines, with each other and into open stories."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonewatch.core.compiled import Array, inner, kernel

Indices = NDArray[np.int64]

# Between average linkage (1), which splits broad stories, and the cosine of centroids (0), which chains them.
LINKAGE = 0.8
# The threshold rises between these numbers of stories a day.
FEW_STORIES = 50
MANY_STORIES = 600
# Being apart costs little for a few hours, and half of the whole penalty at the root of this, in days: 13 hours.
SQUARED_HALF_AGE = 0.3
# Headlines that are more alike than this are near copies, and say nothing of how an event's reports differ.
HIGHEST_COHESION = 0.75
_UNKNOWN = -1


class Rule(NamedTuple):
    """Two groups merge if their similarity, less the penalties, passes the threshold.

    A famous name makes different events alike. It also makes its headlines alike to much other news, which is what
    the background measures. A name that is rare in other news shows instead as a gap between two cohesive groups.
    """

    threshold: float
    crowding: float  # added to the threshold for each e-fold of stories a day, from few to many
    background: float  # the penalty for each unit of the groups' similarity to all other news
    age: float  # the penalty for groups that are days apart
    lone: float  # the penalty for two lone headlines, which one word can make alike; less for larger groups
    widest_gap: float = math.inf  # the most by which two groups' cohesion may exceed the similarity between them


class Groups(NamedTuple):
    """A group is the sum of its headlines' vectors. The new groups come first, then the open stories."""

    products: NDArray[np.float32]  # (new groups, all groups)
    squared_lengths: Array
    sizes: Array
    days: Array  # the mean time of their headlines
    backgrounds: Array  # their headlines' mean similarity to all other news


class _State(NamedTuple):
    parents: Indices  # a group that has not joined another is its own parent
    scales: Array  # from products to similarities
    partners: Indices  # each new group's best; itself, if none could pass
    scores: Array  # with those partners


@inner
def _scale(groups: Groups, group: int) -> float:
    length = math.sqrt(max(groups.squared_lengths[group], 1e-9))
    return float(1.0 / (groups.sizes[group] ** LINKAGE * length ** (1 - LINKAGE)))


@inner
def _entropy(share: float) -> float:
    return -share * math.log(share)


@inner
def _threshold(rule: Rule, stories_a_day: float) -> float:
    """Among more stories, more resemble each other by chance."""
    counted = min(max(stories_a_day, FEW_STORIES), MANY_STORIES)
    return rule.threshold + rule.crowding * math.log(counted / FEW_STORIES)


@inner
def _penalty(groups: Groups, rule: Rule, row: int, other: int) -> float:
    squared_gap = (groups.days[row] - groups.days[other]) ** 2
    age = squared_gap / (squared_gap + SQUARED_HALF_AGE)
    background = (groups.backgrounds[row] + groups.backgrounds[other]) / 2
    lone = 1 / (groups.sizes[row] * groups.sizes[other])
    return float(rule.age * age + rule.background * background + rule.lone * lone)


@inner
def _cohesion(groups: Groups, group: int) -> float:
    """The mean similarity of its headlines to each other, or 0 for a lone one."""
    size = groups.sizes[group]
    pairs = max(size * (size - 1), 1.0)
    return float(min(max((groups.squared_lengths[group] - size) / pairs, 0.0), HIGHEST_COHESION))


@inner
def _are_distinct(groups: Groups, rule: Rule, row: int, other: int) -> bool:
    """Two events with one name: each one's reports are far more like each other than like the other's."""
    between = groups.products[row, other] / (groups.sizes[row] * groups.sizes[other])
    within = math.sqrt(_cohesion(groups, row) * _cohesion(groups, other))
    return bool(within - between > rule.widest_gap)


@inner
def _consider(groups: Groups, rule: Rule, state: _State, row: int, other: int) -> None:
    """Make `other` the partner of `row`, if it is the best so far."""
    similarity = groups.products[row, other] * state.scales[row] * state.scales[other]
    if similarity <= state.scores[row] or other == row or state.parents[other] != other:
        return
    score = similarity - _penalty(groups, rule, row, other)
    if score > state.scores[row] and not _are_distinct(groups, rule, row, other):
        state.partners[row] = other
        state.scores[row] = score


@inner
def _find_partner(groups: Groups, rule: Rule, state: _State, row: int) -> None:
    state.partners[row] = row
    state.scores[row] = rule.threshold
    for other in range(len(state.parents)):
        _consider(groups, rule, state, row, other)


@inner
def _best_above(threshold: float, groups: Groups, rule: Rule, state: _State) -> int:
    """The new group with the highest score, or _UNKNOWN if none passes."""
    best = _UNKNOWN
    highest = threshold
    for row in range(len(state.partners)):
        if state.parents[row] != row:
            continue
        if state.partners[row] == _UNKNOWN:
            _find_partner(groups, rule, state, row)
        if state.scores[row] > highest:
            best = row
            highest = state.scores[row]
    return best


@inner
def _join(groups: Groups, rule: Rule, state: _State, source: int, target: int) -> None:
    new, total = groups.products.shape
    state.parents[source] = target
    groups.squared_lengths[target] += groups.squared_lengths[source] + 2 * groups.products[source, target]
    groups.sizes[target] += groups.sizes[source]
    share = groups.sizes[source] / groups.sizes[target]
    groups.days[target] += (groups.days[source] - groups.days[target]) * share
    groups.backgrounds[target] += (groups.backgrounds[source] - groups.backgrounds[target]) * share
    state.scales[target] = _scale(groups, target)
    if target < new:
        for other in range(total):
            groups.products[target, other] += groups.products[source, other]
    for row in range(new):
        if state.parents[row] != row:
            continue
        groups.products[row, target] += groups.products[row, source]
        if row == target or state.partners[row] in (source, target):
            state.partners[row] = _UNKNOWN
        else:
            _consider(groups, rule, state, row, target)


@kernel
def merge(groups: Groups, rule: Rule, days_in_view: float) -> Indices:
    """The group that each new group ends in, if the best pair merges while any passes. `groups` is used up.

    Open stories never merge with each other, which is what keeps their ids.
    """
    new, total = groups.products.shape
    parents = np.arange(total)
    state = _State(parents, scales=np.empty(total), partners=np.full(new, _UNKNOWN), scores=np.empty(new))
    for group in range(total):
        state.scales[group] = _scale(groups, group)

    headlines = 0.0
    for group in range(total):
        headlines += groups.sizes[group]
    entropy = 0.0
    for group in range(total):
        entropy += _entropy(groups.sizes[group] / headlines)

    while True:
        # The effective number of stories, in which a stray counts for little beside a large story. It is taken by
        # the day, so that it matters little whether the days around have their stories yet.
        threshold = _threshold(rule, stories_a_day=math.exp(entropy) / days_in_view)
        source = _best_above(threshold, groups, rule, state)
        if source == _UNKNOWN:
            break
        target = state.partners[source]
        entropy -= _entropy(groups.sizes[source] / headlines) + _entropy(groups.sizes[target] / headlines)
        _join(groups, rule, state, source, target)
        entropy += _entropy(groups.sizes[target] / headlines)

    for row in range(new):
        while parents[parents[row]] != parents[row]:
            parents[row] = parents[parents[row]]
    return parents[:new]
