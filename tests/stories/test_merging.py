"""The merging kernel, which updates what it knows, against an oracle that works everything out again at every step."""

from itertools import permutations
from typing import NamedTuple

import numpy as np
import pytest

from tonewatch.stories.merging import Groups, Rule, merge
from worlds import b_cubed

RULE = Rule(threshold=0.15, crowding=0.1, background=1.5, age=0.4, lone=0.3, widest_gap=0.05)


class Headlines(NamedTuple):
    vectors: np.ndarray
    days: np.ndarray
    backgrounds: np.ndarray


def score(headlines, one, other):
    def scaled(group):
        total = headlines.vectors[group].sum(axis=0)
        return total / (len(group) ** 0.8 * np.linalg.norm(total) ** 0.2)

    squared_gap = (headlines.days[one].mean() - headlines.days[other].mean()) ** 2
    background = (headlines.backgrounds[one].mean() + headlines.backgrounds[other].mean()) / 2
    return (
        scaled(one) @ scaled(other)
        - RULE.age * squared_gap / (squared_gap + 0.3)
        - RULE.background * background
        - RULE.lone / (len(one) * len(other))
    )


def are_distinct(headlines, one, other):
    def cohesion(group):
        similarities = headlines.vectors[group] @ headlines.vectors[group].T
        return np.clip(similarities[np.triu_indices(len(group), 1)].mean(), 0, 0.75) if len(group) > 1 else 0

    between = (headlines.vectors[one] @ headlines.vectors[other].T).mean()
    return np.sqrt(cohesion(one) * cohesion(other)) - between > RULE.widest_gap


def threshold(groups, days_in_view):
    shares = np.array([len(group) for group in groups]) / sum(map(len, groups))
    stories_a_day = np.exp(-shares @ np.log(shares)) / days_in_view
    return RULE.threshold + RULE.crowding * np.log(np.clip(stories_a_day, 50, 600) / 50)


def merge_slowly(headlines, groups, new_headlines, days_in_view):
    while True:
        # A group with a headline beyond the new ones is an open story, which may take but not join.
        pairs = [(one, other) for one, other in permutations(groups, 2) if max(one) < new_headlines]
        pairs = [pair for pair in pairs if not are_distinct(headlines, *pair)]
        if not pairs:
            return groups
        one, other = max(pairs, key=lambda pair: score(headlines, *pair))
        if score(headlines, one, other) <= threshold(groups, days_in_view):
            return groups
        groups = [group for group in groups if group not in (one, other)] + [one + other]


@pytest.mark.parametrize("days_in_view", [1.0, 0.1, 0.002])
def test_merging_equals_recomputing_every_pair_at_every_step(days_in_view):
    for seed in range(40):
        check_against_oracle(seed, days_in_view)


def check_against_oracle(seed, days_in_view):
    """Lone headlines and large groups, with the penalties large enough that each decides some merges."""
    rng = np.random.default_rng(seed)
    new = rng.integers(6, 12)
    sizes = rng.choice([1, 1, 1, 3, 12, 30], new + rng.integers(0, 4))
    groups = [rows.tolist() for rows in np.split(np.arange(sizes.sum()), sizes.cumsum()[:-1])]
    vectors = rng.normal(size=(len(sizes), 3)).repeat(sizes, axis=0) + rng.normal(0, 0.4, (sizes.sum(), 3))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    days = 2 * rng.random(len(sizes)).repeat(sizes)
    headlines = Headlines(vectors, days, backgrounds=rng.uniform(0, 0.2, sizes.sum()))

    sums = np.array([vectors[group].sum(axis=0) for group in groups])
    summed = Groups(
        products=(sums[:new] @ sums.T).astype(np.float32),
        squared_lengths=(sums**2).sum(axis=1),
        sizes=sizes.astype(float),
        days=np.array([days[group].mean() for group in groups]),
        backgrounds=np.array([headlines.backgrounds[group].mean() for group in groups]),
    )
    found = [*merge(summed, RULE, days_in_view), *range(new, len(groups))]

    merged = merge_slowly(headlines, groups, sizes[:new].sum(), days_in_view)
    expected = [min(story) for group in groups for story in merged if group[0] in story]
    assert b_cubed(expected, found)[0] == pytest.approx(1), seed
