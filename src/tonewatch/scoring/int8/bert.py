"""A BERT encoder in 8 bits."""

from collections.abc import Callable

import numpy as np
import torch

from tonewatch.scoring.bert import FastBert, Layer
from tonewatch.scoring.int8 import kernels, layers, products
from tonewatch.scoring.int8.kernels import Floats, Indices
from tonewatch.scoring.int8.layers import AfterAttention, Linear, Norm, Tokens, floats

OUTLIERS = 8


def is_faster(exact: FastBert) -> bool:
    suits = exact.width == exact.heads * kernels.SMALL_HEAD
    return suits and products.gains_by_8_bits(exact.words.device, exact.words.dtype)


class _Layer:
    def __init__(self, exact: Layer, statistics: list[Floats]) -> None:
        for_project, for_mix, for_widen, for_narrow = statistics
        self.project = Linear(exact.project, for_project)
        self.finish = AfterAttention(
            mix=Linear(exact.mix, for_mix),
            mix_norm=Norm.of(exact.mix_norm),
            widen=Linear(exact.widen, for_widen),
            narrow=Linear(exact.narrow, for_narrow, OUTLIERS),
            norm=Norm.of(exact.norm),
        )

    def __call__(self, hidden: Floats, starts: Indices) -> None:
        context = np.empty_like(hidden)
        kernels.attend_plainly(*self.project(hidden), starts, context)
        self.finish(context, hidden)


class Int8Bert:
    """It is calibrated on whatever `run` gives the exact encoder."""

    def __init__(self, exact: FastBert, run: Callable[[], object]) -> None:
        linears = [part for layer in exact.layers for part in (layer.project, layer.mix, layer.widen, layer.narrow)]
        self.layers = list(
            map(_Layer, exact.layers, layers.by_layer(linears, layers.calibrate(linears, run)), strict=True)
        )
        self.exact = exact

    def __call__(self, tokens: Tokens) -> Floats:
        """As `FastBert`."""
        return layers.in_batches(self._forward, tokens)

    def _forward(self, tokens: Tokens) -> Floats:
        starts = np.cumsum([0, *map(len, tokens)])
        ids = np.concatenate(tokens)
        positions = np.arange(len(ids)) - starts[:-1].repeat(np.diff(starts))
        with torch.inference_mode():
            hidden = floats(self.exact.embedded(torch.from_numpy(ids), torch.from_numpy(positions)))
        for layer in self.layers:
            layer(hidden, starts)
        return hidden[starts[:-1]] if self.exact.pooling == "cls" else kernels.sum_by_text(hidden, starts)
