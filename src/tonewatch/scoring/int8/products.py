"""Products of 8-bit matrices, in whichever way this processor does them exactly and fast."""

from collections.abc import Callable
from functools import cache
from typing import ClassVar, Protocol

import numpy as np
import torch

from tonewatch.scoring.hardware import best_seconds
from tonewatch.scoring.int8.kernels import Bytes, Sums
from tonewatch.scoring.linear import TRIAL_ROWS, TRIAL_WIDTH, linear

_ZERO = 128  # of an unsigned byte


class Multiplier(Protocol):
    """Holds (outputs, inputs) weights, none beyond `largest_weight`."""

    largest_weight: ClassVar[int]

    def __init__(self, weight: Bytes) -> None: ...

    def __call__(self, rows: Bytes) -> Sums: ...


class WithVnni:
    largest_weight: ClassVar[int] = 127

    def __init__(self, weight: Bytes) -> None:
        self.weight = torch.from_numpy(weight).T

    def __call__(self, rows: Bytes) -> Sums:
        return torch._int_mm(torch.from_numpy(rows), self.weight).numpy()


class WithAvx2:
    """It adds two products in 16 bits, so weights give up a bit to keep that from overflowing."""

    largest_weight: ClassVar[int] = 63

    def __init__(self, weight: Bytes) -> None:
        self.weight = torch.ops.onednn.qlinear_prepack(torch.from_numpy(weight), None)
        self.scales = torch.ones(len(weight))
        self.zeros = torch.zeros(len(weight), dtype=torch.int64)

    def __call__(self, rows: Bytes) -> Sums:
        unsigned = torch.from_numpy(rows.view(np.uint8) ^ _ZERO)
        unscaled_output: tuple[object, ...] = (None, 1.0, 0, torch.float32, "none", [], "")
        sums = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, _ZERO, self.weight, self.scales, self.zeros, *unscaled_output
        )
        return np.asarray(sums.numpy())


def gains_by_8_bits(device: torch.device, dtype: torch.dtype) -> bool:
    """Whether they beat this precision on this processor."""
    return device.type == "cpu" and _wins_trial(multiplier(), dtype)


def multiplier() -> type[Multiplier]:
    features = torch.cpu.get_capabilities()
    return WithVnni if features.get("avx512_vnni") or features.get("avx_vnni") else WithAvx2


@cache
def _wins_trial(kind: type[Multiplier], dtype: torch.dtype) -> bool:
    """The operators are private to PyTorch, and on some processors are a plain loop, many times slower than none."""
    rows = np.full((TRIAL_ROWS, TRIAL_WIDTH), 127, np.int8)
    weight = np.full((TRIAL_WIDTH, TRIAL_WIDTH), kind.largest_weight, np.int8)
    try:
        rounded: Callable[[Bytes], Sums] = kind(weight)
        is_right = (rounded(rows) == 127 * kind.largest_weight * TRIAL_WIDTH).all()
    except AttributeError, RuntimeError, TypeError:
        return False
    values = torch.ones(rows.shape, dtype=dtype)
    plain = linear(torch.ones(weight.shape, dtype=dtype), bias=values[0])
    return bool(is_right) and best_seconds(lambda: rounded(rows)) < best_seconds(lambda: plain(values))
