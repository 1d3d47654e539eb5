"""Transformer layers in 8 bits. Plain rounding ruins DeBERTa, so they are calibrated on real texts.

Each input channel is centred and rescaled, with the inverse folded into the weights; a rotation evens out the
rest; each token has its own step; and the feed-forward layer's few channels with huge values stay in floating point.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tonewatch.scoring.hardware import on_each_core
from tonewatch.scoring.int8 import kernels, products
from tonewatch.scoring.int8.kernels import Bytes, Floats, Sums
from tonewatch.scoring.linear import weights_of

Tokens = Sequence[Sequence[int]]

BATCH_TOKENS = 512
LINEARS_PER_LAYER = 4


def calibrate(linears: Sequence[nn.Module], run: Callable[[], object]) -> Floats:
    """The mean, standard deviation and range of these layers' inputs while `run` uses them."""
    seen: dict[nn.Module, list[Tensor]] = {part: [] for part in linears}

    def note(part: nn.Module, inputs: tuple[Tensor]) -> None:
        values = inputs[0].float()
        seen[part].append(torch.stack([values.mean(0), values.square().mean(0), values.amin(0), values.amax(0)]))

    hooks = [part.register_forward_pre_hook(note) for part in seen]
    try:
        run()
    finally:
        for hook in hooks:
            hook.remove()
    # Each is (batches, channels), with all the layers' channels side by side.
    means, squares, lows, highs = torch.cat([torch.stack(batches) for batches in seen.values()], dim=2).unbind(1)
    mean = means.mean(0)
    spread = (squares.mean(0) - mean**2).clamp(min=1e-6).sqrt()
    return torch.stack([mean, spread, highs.amax(0) - lows.amin(0)]).numpy()


def by_layer(linears: Sequence[nn.Module], calibration: Floats) -> list[list[Floats]]:
    """The calibration of each layer's four linear parts."""
    widths = [weights_of(part)[0].shape[1] for part in linears]
    parts = np.split(calibration, np.cumsum(widths)[:-1], axis=1)
    return [parts[start : start + LINEARS_PER_LAYER] for start in range(0, len(parts), LINEARS_PER_LAYER)]


def in_batches(forward: Callable[[Tokens], Floats], tokens: Tokens) -> Floats:
    """Texts lie end to end, in batches of equal size, as many for each core."""
    threads = torch.get_num_threads()
    ends = np.cumsum([len(ids) for ids in tokens])
    batches_per_thread = math.ceil(ends[-1] / (threads * BATCH_TOKENS))
    even_cuts = np.linspace(0, ends[-1], threads * batches_per_thread + 1)
    edges = np.unique(np.searchsorted(ends, even_cuts, "right"))
    batches = [tokens[start:end] for start, end in itertools.pairwise(edges)]
    return np.concatenate(on_each_core(forward, batches))


def floats(values: Tensor) -> Floats:
    return np.ascontiguousarray(values.detach().float().numpy())


def weight_and_bias(part: nn.Module) -> tuple[Floats, Floats]:
    weight, bias = weights_of(part)
    return floats(weight).copy(), floats(bias).copy()


class Product(NamedTuple):
    """A product: integer sums, times a step for each row, times a scale for each column, plus a bias."""

    sums: Sums
    steps: Floats
    scale: Floats
    bias: Floats


class Norm(NamedTuple):
    weight: Floats
    shift: Floats
    epsilon: float

    @classmethod
    def of(cls, norm: nn.LayerNorm) -> "Norm":
        return cls(floats(norm.weight), floats(norm.bias), norm.eps)


class Linear:
    def __init__(self, part: nn.Module, statistics: Floats, outliers: int = 0) -> None:
        weight, bias = weight_and_bias(part)
        centre, spread, reach = statistics
        weight_size = np.sqrt((weight**2).mean(axis=0)).clip(min=1e-6)
        self.outliers = np.argsort(-reach * weight_size, kind="stable")[:outliers]
        self.outlier_weights = weight[:, self.outliers].T.copy()
        weight[:, self.outliers] = 0
        self.centre = centre.copy()
        self.bias = bias + (weight * centre).sum(axis=1)
        # Inputs and weights share the unevenness between channels.
        self.gain = weight_size**0.4 / spread**0.6
        weight /= self.gain
        self.gain[self.outliers] = 0
        # The transform is its own inverse, but for a factor.
        squares_before = (weight**2).sum()
        kernels.spread_out(weight)
        weight /= np.rint((weight**2).sum() / squares_before)
        multiplier = products.multiplier()
        self.scale = np.abs(weight).max(axis=1).clip(min=1e-12) / multiplier.largest_weight
        self.times_weight = multiplier(np.rint(weight / self.scale[:, None]).astype(np.int8))

    def __call__(self, values: Floats) -> Product:
        rounded = np.empty(values.shape, np.int8)
        steps = np.empty(len(values), np.float32)
        kernels.round_rows(values, self.centre, self.gain, rounded, steps)
        return self.multiply(rounded, steps)

    def multiply(self, rounded: Bytes, steps: Floats) -> Product:
        return Product(self.times_weight(rounded), steps, self.scale, self.bias)


class AfterAttention(NamedTuple):
    """The part of a layer that BERT and DeBERTa have in common."""

    mix: Linear
    mix_norm: Norm
    widen: Linear
    narrow: Linear
    norm: Norm

    def __call__(self, context: Floats, hidden: Floats) -> None:
        """Updates `hidden`."""
        kernels.add_and_norm(*self.mix(context), *self.mix_norm, hidden)
        wide = self.widen(hidden)
        narrow = self.narrow
        rounded = np.empty(wide.sums.shape, np.int8)
        # This also replaces `wide.steps` by the steps of `rounded`.
        kernels.activate(*wide, narrow.centre, narrow.gain, narrow.outliers, narrow.outlier_weights, rounded, hidden)
        kernels.add_and_norm(*narrow.multiply(rounded, wide.steps), *self.norm, hidden)
