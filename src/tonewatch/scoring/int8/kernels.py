"""Everything between the matrix products, one pass over each token's row at a time.

A token's result never depends on its batch, so every machine and batch size gives the same score.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from tonewatch.core.compiled import cached

Floats = NDArray[np.float32]
Sums = NDArray[np.int32]
Bytes = NDArray[np.int8]
Indices = NDArray[np.int64]
Function = TypeVar("Function", bound=Callable[..., Any])

HEAD = 64
_F = np.float32
# Sums may be reordered, which is what lets them run in vector lanes.
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}


def _kernel(function: Function) -> Function:
    return cached(function, _OPTIONS)


def _inner(function: Function) -> Function:
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


@_inner
def _gelu(x: Any) -> Any:
    """By Abramowitz and Stegun's 7.1.28, which needs no exponential. The error is under 1e-6."""
    z = min(abs(x) * _F(0.70710678), _F(5))
    p = _F(0.0001520143) + z * (_F(0.0002765672) + z * _F(0.0000430638))
    p = _F(1) + z * (_F(0.0705230784) + z * (_F(0.0422820123) + z * (_F(0.0092705272) + z * p)))
    p *= p
    p *= p
    p *= p
    return max(x, _F(0)) - _F(0.5) * abs(x) / (p * p)


@_inner
def _exp(x: Any) -> Any:
    """For x <= 0. The library's does not vectorise."""
    z = max(x, _F(-30)) * _F(1 / 32)
    p = _F(1) + z * (_F(1) + z * (_F(1 / 2) + z * (_F(1 / 6) + z * (_F(1 / 24) + z * _F(1 / 120)))))
    for _ in range(5):
        p *= p
    return p


@_inner
def _spread_out(row: Floats) -> None:
    """A Walsh-Hadamard transform, as far as it runs in whole vectors. It shares one large value among many."""
    half = len(row) // 2
    while half % 16 == 0:
        for start in range(0, len(row), 2 * half):
            low = row[start : start + half]
            high = row[start + half : start + 2 * half]
            for k in range(half):
                low[k], high[k] = low[k] + high[k], low[k] - high[k]
        half //= 2


@_kernel
def spread_out(rows: Floats) -> None:
    for t in range(len(rows)):
        _spread_out(rows[t])


@_inner
def _round_row(row: Floats, centre: Floats, gain: Floats, spare: Floats, rounded: Bytes) -> Any:
    """Returns the size of one step."""
    bits = spare.view(np.int32)
    largest = np.int32(1)
    for k in range(len(row)):
        spare[k] = (row[k] - centre[k]) * gain[k]
    _spread_out(spare)
    for k in range(len(row)):  # as integers, whose maximum vectorises
        largest = max(largest, np.int32(bits[k] & np.int32(0x7FFFFFFF)))
    peak = max(np.int32(largest).view(np.float32), _F(1e-12))
    per_unit = _F(127) / peak
    for k in range(len(row)):
        rounded[k] = np.int8(np.int32(np.rint(spare[k] * per_unit)))
    return peak / _F(127)


@_kernel
def round_rows(values: Floats, centre: Floats, gain: Floats, rounded: Bytes, steps: Floats) -> None:
    spare = np.empty(len(centre), np.float32)
    for t in range(len(values)):
        steps[t] = _round_row(values[t], centre, gain, spare, rounded[t])


@_kernel
def activate(
    sums: Sums, steps: Floats, scale: Floats, bias: Floats, centre: Floats, gain: Floats, outliers: Indices,
    outlier_weights: Floats, rounded: Bytes, hidden: Floats,
) -> None:  # fmt: skip
    """GELU, rounded for the next product. The outlying channels' part of that product is added to `hidden` now."""
    row = np.empty(len(centre), np.float32)
    spare = np.empty(len(centre), np.float32)
    for t in range(len(sums)):
        step = steps[t]
        products = sums[t]
        target = hidden[t]
        for k in range(len(row)):
            row[k] = _gelu(_F(products[k]) * step * scale[k] + bias[k])
        steps[t] = _round_row(row, centre, gain, spare, rounded[t])
        for o in range(0, len(outliers), 4):
            a, b, c, d = row[outliers[o]], row[outliers[o + 1]], row[outliers[o + 2]], row[outliers[o + 3]]
            wa, wb, wc, wd = outlier_weights[o], outlier_weights[o + 1], outlier_weights[o + 2], outlier_weights[o + 3]
            for k in range(len(target)):
                target[k] += a * wa[k] + b * wb[k] + c * wc[k] + d * wd[k]


@_kernel
def add_and_norm(
    sums: Sums,
    steps: Floats,
    scale: Floats,
    bias: Floats,
    weight: Floats,
    shift: Floats,
    epsilon: float,
    hidden: Floats,
) -> None:
    width = _F(len(bias))
    for t in range(len(sums)):
        step = steps[t]
        products = sums[t]
        row = hidden[t]
        total = _F(0)
        squares = _F(0)
        for k in range(len(row)):
            row[k] += _F(products[k]) * step * scale[k] + bias[k]
            total += row[k]
        mean = total / width
        for k in range(len(row)):
            squares += (row[k] - mean) * (row[k] - mean)
        spread = _F(1) / np.sqrt(squares / width + _F(epsilon))
        for k in range(len(row)):
            row[k] = (row[k] - mean) * spread * weight[k] + shift[k]


@_kernel
def attend(
    sums: Sums, steps: Floats, scale: Floats, bias: Floats, starts: Indices, position_keys: Floats,
    position_queries: Floats, offsets: Indices, first_only: bool, context: Floats,
) -> None:  # fmt: skip
    """Disentangled attention within each text. `offsets` maps i - j, from its middle, to a relative position."""
    heads = len(position_keys)
    middle = len(offsets) // 2
    width = heads * HEAD
    longest = np.diff(starts).max()
    damping = _F((3 * HEAD) ** -0.5)
    parts = np.empty((3, longest, HEAD), np.float32)
    weights = np.zeros(longest + 16, np.float32)
    mixed = np.empty(HEAD, np.float32)
    for text in range(len(starts) - 1):
        start = starts[text]
        length = starts[text + 1] - starts[text]
        for head in range(heads):
            keys = position_keys[head]
            queries = position_queries[head]
            for part in range(3):
                column = np.uint64(part * width + head * HEAD)
                for i in range(length):
                    step = steps[start + i]
                    products = sums[start + i]
                    for k in range(HEAD):
                        at = column + np.uint64(k)
                        parts[part, i, k] = _F(products[at]) * step * scale[at] + bias[at]
            for i in range(1 if first_only else length):
                highest = _F(-1e30)
                total = _F(0)
                for j in range(length):
                    offset = np.uint64(offsets[np.uint64(middle + i - j)])
                    score = _F(0)
                    for k in range(HEAD):
                        query = parts[0, i, k]
                        score += query * keys[offset, k] + parts[1, j, k] * (query * damping + queries[offset, k])
                    weights[j] = score
                    highest = max(highest, score)
                for j in range((length + 15) // 16 * 16):  # whole vectors
                    weights[j] = _exp(min(weights[j] - highest, _F(0)))
                for k in range(HEAD):
                    mixed[k] = 0
                for j in range(length):
                    share = weights[j]
                    total += share
                    for k in range(HEAD):
                        mixed[k] += share * parts[2, j, k]
                target = context[text if first_only else start + i]
                for k in range(HEAD):
                    target[np.uint64(head * HEAD + k)] = mixed[k] / total
