"""Everything between the matrix products, one pass over each token's row at a time.

A token's result never depends on its batch, so every batch size gives the same score.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from tonewatch.core.compiled import cached

Floats = NDArray[np.float32]
Sums = NDArray[np.int32 | np.float32]  # whole numbers, either way
Bytes = NDArray[np.int8]
Indices = NDArray[np.int64]

HEAD = 64
SMALL_HEAD = 32
_F = np.float32
# Sums may be reordered, which is what lets them run in vector lanes.
_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}


def _kernel[Function: Callable[..., Any]](function: Function) -> Function:
    return cached(function, _OPTIONS)


def _inner[Function: Callable[..., Any]](function: Function) -> Function:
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


@intrinsic  # type: ignore[untyped-decorator]
def _combine(_: Any, weights: Any, rows: Any, out: Any) -> Any:
    """out = weights @ rows, for rows of SMALL_HEAD. Numba unrolls so short a loop, and then leaves it scalar."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        weights, rows, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        vector = ir.VectorType(ir.FloatType(), SMALL_HEAD)
        zeros = vector([0.0] * SMALL_HEAD)
        first_lane = ir.VectorType(ir.IntType(32), SMALL_HEAD)([0] * SMALL_HEAD)
        first_row = builder.bitcast(rows.data, vector.as_pointer())
        total = cgutils.alloca_once_value(builder, zeros)
        with cgutils.for_range(builder, weights.nitems) as loop:
            weight = builder.load(builder.gep(weights.data, [loop.index]))
            in_first_lane = builder.insert_element(zeros, weight, ir.IntType(32)(0))
            in_every_lane = builder.shuffle_vector(in_first_lane, zeros, first_lane)
            row = builder.load(builder.gep(first_row, [loop.index]), align=4)
            product = builder.fmul(in_every_lane, row, flags=["fast"])
            builder.store(builder.fadd(builder.load(total), product, flags=["fast"]), total)
        builder.store(builder.load(total), builder.bitcast(out.data, vector.as_pointer()), align=4)

    return numba.void(weights, rows, out), generate


@_kernel
def attend_plainly(sums: Sums, steps: Floats, scale: Floats, bias: Floats, starts: Indices, context: Floats) -> None:
    """BERT's attention within each text, for heads of SMALL_HEAD channels."""
    blocks = -(-np.diff(starts).max() // SMALL_HEAD)
    parts = np.zeros((blocks * SMALL_HEAD, len(bias)), np.float32)
    keys = np.zeros((blocks, SMALL_HEAD, SMALL_HEAD), np.float32)
    values = np.zeros((blocks * SMALL_HEAD, SMALL_HEAD), np.float32)
    weights = np.zeros((blocks * SMALL_HEAD) ** 2, np.float32)
    for text in range(len(starts) - 1):
        start = starts[text]
        length = starts[text + 1] - start
        for i in range(length):
            step = steps[start + i]
            for k in range(len(bias)):
                parts[i, k] = _F(sums[start + i, k]) * step * scale[k] + bias[k]
        _attend_in_text(parts, keys, values, weights, context[start : start + length])


@numba.njit(_nrt=False, **_OPTIONS)  # type: ignore[untyped-decorator]
def _attend_in_text(parts: Floats, keys: Floats, values: Floats, weights: Floats, context: Floats) -> None:
    """`parts` has each token's query, key and value. The next three are room to work in."""
    length, width = context.shape
    blocks = -(-length // SMALL_HEAD)
    stride = blocks * SMALL_HEAD
    for at in range(0, width, SMALL_HEAD):
        # Keys lie in blocks of tokens, so that one query meets a whole block at once.
        for j in range(length):
            key = parts[j, width + at :]
            for k in range(SMALL_HEAD):
                keys[j // SMALL_HEAD, k, j % SMALL_HEAD] = key[k]
            value = parts[j, 2 * width + at :]
            for k in range(SMALL_HEAD):
                values[j, k] = value[k]
        for i in range(length):
            row = weights[i * stride : (i + 1) * stride]
            for block in range(blocks):
                _combine(parts[i, at : at + SMALL_HEAD], keys[block], row[block * SMALL_HEAD :])
            highest = row[0]
            for j in range(1, length):
                highest = max(highest, row[j])
            for j in range(length):
                row[j] -= highest
        for j in range(length * stride):
            weights[j] = _exp(min(weights[j], _F(0)) * _F(SMALL_HEAD**-0.5))
        for i in range(length):
            row = weights[i * stride : i * stride + length]
            total = _F(0)
            for j in range(length):
                total += row[j]
            for j in range(length):
                row[j] /= total
            _combine(row, values, context[i, at:])


@_kernel
def sum_by_text(hidden: Floats, starts: Indices) -> Floats:
    totals = np.zeros((len(starts) - 1, hidden.shape[1]), np.float32)
    for text in range(len(totals)):
        for t in range(starts[text], starts[text + 1]):
            for k in range(hidden.shape[1]):
                totals[text, k] += hidden[t, k]
    return totals
