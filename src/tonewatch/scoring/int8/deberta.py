"""DeBERTa-v3's classifier in 8 bits."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from tonewatch.scoring.deberta import FastDeberta, Layer
from tonewatch.scoring.int8 import kernels, layers, products
from tonewatch.scoring.int8.kernels import Floats, Indices
from tonewatch.scoring.int8.layers import AfterAttention, Linear, Norm, Tokens, floats, weight_and_bias

OUTLIERS = 32


def is_faster(network: FastDeberta, device: torch.device) -> bool:
    suits = network.packable and network.head_size == kernels.HEAD
    return suits and products.gains_by_8_bits(device, network.classifier.weight.dtype)


def linears_of(exact: FastDeberta) -> list[nn.Module]:
    return [part for layer in exact.layers for part in (layer.project, layer.mix, layer.widen, layer.narrow)]


class _Layer:
    def __init__(self, exact: Layer, statistics: Sequence[Floats]) -> None:
        for_project, for_mix, for_widen, for_narrow = statistics
        self.project = Linear(exact.project, for_project)
        self.position_keys = floats(exact.position_keys)
        self.position_queries = floats(exact.position_queries)
        self.finish = AfterAttention(
            mix=Linear(exact.mix, for_mix),
            mix_norm=Norm.of(exact.mix_norm),
            widen=Linear(exact.widen, for_widen),
            narrow=Linear(exact.narrow, for_narrow, OUTLIERS),
            norm=Norm.of(exact.norm),
        )

    def __call__(self, hidden: Floats, starts: Indices, offsets: Indices, *, first_only: bool) -> Floats:
        projected = self.project(hidden)
        if first_only:
            hidden = hidden[starts[:-1]]
        context = np.empty_like(hidden)
        kernels.attend(*projected, starts, self.position_keys, self.position_queries, offsets, first_only, context)
        self.finish(context, hidden)
        return hidden


class Int8Deberta:
    def __init__(self, exact: FastDeberta, calibration: Floats) -> None:
        self.layers = list(map(_Layer, exact.layers, layers.by_layer(linears_of(exact), calibration), strict=True))
        self.offsets = torch.cat([exact.offsets[0, 1:].flip(0), exact.offsets[:, 0]]).numpy()
        self.embeddings = exact.embeddings
        self.pooler = weight_and_bias(exact.pooler.dense)
        self.classifier = weight_and_bias(exact.classifier)

    def __call__(self, tokens: Tokens) -> NDArray[np.float64]:
        """The logits."""
        return layers.in_batches(self._forward, tokens).astype(float)

    def _forward(self, tokens: Tokens) -> Floats:
        starts = np.cumsum([0, *map(len, tokens)])
        with torch.inference_mode():
            words = self.embeddings.word_embeddings(torch.tensor([token for ids in tokens for token in ids]))
            hidden = floats(self.embeddings.LayerNorm(words))
        for layer in self.layers:
            hidden = layer(hidden, starts, self.offsets, first_only=layer is self.layers[-1])
        pooled = nn.functional.gelu(torch.from_numpy(_affine(hidden, *self.pooler))).numpy()
        return _affine(pooled, *self.classifier)


def _affine(values: Floats, weight: Floats, bias: Floats) -> Floats:
    # einsum, because BLAS would start threads of its own.
    return np.asarray(np.einsum("tk,nk->tn", values, weight) + bias)
