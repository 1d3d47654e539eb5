"""Greedy agglomeration of new headlines, with each other and into open stories."""

import math

import numpy as np
from numpy.typing import NDArray

from tonewatch.core.compiled import Array, inner, kernel

# Between average linkage (1), which splits broad stories, and the cosine of centroids (0), which chains them.
LINKAGE = 0.6
# Among more stories than this, chance resemblances grow, and so must the bar.
FEW_STORIES = 200


@inner
def _scale(size: float, squared_length: float) -> float:
    return float(1.0 / (size**LINKAGE * max(squared_length, 1e-9) ** ((1 - LINKAGE) / 2)))


@inner
def _doubt(days: float, size: float, other_size: float, ageing: float, caution: float) -> float:
    """Being apart in time costs little for a few hours, and half of `ageing` for 17."""
    return ageing * days * days / (days * days + 0.5) + caution / (size * other_size)


@kernel
def merge(
    products: NDArray[np.float32], squared_lengths: Array, sizes: Array, days: Array,
    bar: float, crowding: float, ageing: float, caution: float,
) -> NDArray[np.int64]:  # fmt: skip
    """The group that each of the first groups, the new ones, ends in. The arguments are used up.

    A group is the sum of its headlines' vectors, at their mean time. `products` is (new groups, all groups). Open
    stories never merge with each other, which is what keeps their ids.
    """
    new, total = products.shape
    parent, scale, best, partner = np.arange(total), np.empty(total), np.empty(new), np.full(new, -1)
    for group in range(total):
        scale[group] = _scale(sizes[group], squared_lengths[group])
    for left in range(total, 1, -1):
        source, highest = -1, bar + crowding * max(0.0, math.log(left / FEW_STORIES))
        for row in range(new):
            if parent[row] != row:
                continue
            if partner[row] < 0:
                found, partner[row] = -1.0, row
                for group in range(total):
                    likeness = products[row, group] * scale[row] * scale[group]
                    if likeness > found and group != row and parent[group] == group:
                        likeness -= _doubt(days[row] - days[group], sizes[row], sizes[group], ageing, caution)
                        if likeness > found:
                            found, partner[row] = likeness, group
                best[row] = found
            if best[row] > highest:
                source, highest = row, best[row]
        if source < 0:
            break

        target = parent[source] = partner[source]
        squared_lengths[target] += squared_lengths[source] + 2 * products[source, target]
        sizes[target] += sizes[source]
        days[target] += (days[source] - days[target]) * sizes[source] / sizes[target]
        scale[target] = _scale(sizes[target], squared_lengths[target])
        if target < new:
            partner[target] = -1
            for group in range(total):
                products[target, group] += products[source, group]
        for row in range(new):
            if parent[row] == row and row != target:
                products[row, target] += products[row, source]
                likeness = products[row, target] * scale[row] * scale[target]
                likeness -= _doubt(days[row] - days[target], sizes[row], sizes[target], ageing, caution)
                if likeness >= best[row]:
                    best[row], partner[row] = likeness, target
                elif partner[row] == source or partner[row] == target:
                    partner[row] = -1
    for row in range(new):
        while parent[parent[row]] != parent[row]:
            parent[row] = parent[parent[row]]
    return parent[:new]
