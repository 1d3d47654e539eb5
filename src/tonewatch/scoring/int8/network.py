"""The forward pass in 8 bits. Plain rounding ruins this model, so it is calibrated on the user's own texts.

Each input channel is centred and rescaled, with the inverse folded into the weights; a rotation evens out the
rest; each token has its own step; and the feed-forward layer's few channels with huge values stay in floating point.
"""

import itertools
import math
import timeit
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tonewatch.scoring.deberta import FEATURE_LAYERS, FastDeberta, Layer
from tonewatch.scoring.int8 import kernels
from tonewatch.scoring.int8.kernels import Bytes, Floats, Indices, Sums
from tonewatch.scoring.linear import linear, weights_of

OUTLIERS = 32
BATCH_TOKENS = 512
_LINEARS_PER_LAYER = 4
_TRIAL_ROWS = 128
_TRIAL_WIDTH = 768


def is_faster(network: FastDeberta, device: torch.device) -> bool:
    """Whether 8 bits suit the model, and beat its own precision on this processor."""
    if not (network.packable and network.head_size == kernels.HEAD and device.type == "cpu"):
        return False
    features = torch.cpu.get_capabilities()
    # Without VNNI, 8-bit sums can overflow.
    if not (features.get("avx512_vnni") or features.get("avx_vnni")):
        return False
    return _wins_trial(network.classifier.weight.dtype)


@cache
def _wins_trial(dtype: torch.dtype) -> bool:
    """On some processors with VNNI, PyTorch's 8-bit product is a plain loop, many times slower than none."""
    values = torch.ones(_TRIAL_ROWS, _TRIAL_WIDTH, dtype=dtype)
    weight = torch.ones(_TRIAL_WIDTH, _TRIAL_WIDTH, dtype=dtype)
    plain = linear(weight, bias=weight[0])
    rounded_values = values.to(torch.int8)
    rounded_weight = weight.to(torch.int8).T
    with torch.inference_mode():
        return _seconds(lambda: torch._int_mm(rounded_values, rounded_weight)) < _seconds(lambda: plain(values))


def _seconds(product: Callable[[], object]) -> float:
    """The best of several runs, since the first builds a kernel and any may be interrupted."""
    return min(timeit.repeat(product, number=1, repeat=8))


def _linears(exact: FastDeberta) -> list[nn.Module]:
    return [part for layer in exact.layers for part in (layer.project, layer.mix, layer.widen, layer.narrow)]


def calibrate(exact: FastDeberta, run: Callable[[], object]) -> Floats:
    """The mean, standard deviation and range of every linear layer's inputs while `run` uses the exact network."""
    seen: dict[nn.Module, list[Tensor]] = {part: [] for part in _linears(exact)}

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


def _floats(values: Tensor) -> Floats:
    return np.ascontiguousarray(values.detach().float().numpy())


def _weight_and_bias(part: nn.Module) -> tuple[Floats, Floats]:
    weight, bias = weights_of(part)
    return _floats(weight).copy(), _floats(bias).copy()


class _Result(NamedTuple):
    """A product: integer sums, times a step for each row, times a scale for each column, plus a bias."""

    sums: Sums
    steps: Floats
    scale: Floats
    bias: Floats


class _Norm(NamedTuple):
    weight: Floats
    shift: Floats
    epsilon: float

    @classmethod
    def of(cls, norm: nn.LayerNorm) -> "_Norm":
        return cls(_floats(norm.weight), _floats(norm.bias), norm.eps)


class _Linear:
    def __init__(self, part: nn.Module, statistics: Floats, outliers: int = 0) -> None:
        weight, bias = _weight_and_bias(part)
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
        self.scale = np.abs(weight).max(axis=1).clip(min=1e-12) / 127
        self.weight = torch.from_numpy(np.rint(weight / self.scale[:, None]).astype(np.int8)).T

    def __call__(self, values: Floats) -> _Result:
        rounded = np.empty(values.shape, np.int8)
        steps = np.empty(len(values), np.float32)
        kernels.round_rows(values, self.centre, self.gain, rounded, steps)
        return self.multiply(rounded, steps)

    def multiply(self, rounded: Bytes, steps: Floats) -> _Result:
        sums = torch._int_mm(torch.from_numpy(rounded), self.weight).numpy()
        return _Result(sums, steps, self.scale, self.bias)


class _Layer:
    def __init__(self, exact: Layer, statistics: Sequence[Floats]) -> None:
        for_project, for_mix, for_widen, for_narrow = statistics
        self.project = _Linear(exact.project, for_project)
        self.mix = _Linear(exact.mix, for_mix)
        self.widen = _Linear(exact.widen, for_widen)
        self.narrow = _Linear(exact.narrow, for_narrow, OUTLIERS)
        self.position_keys = _floats(exact.position_keys)
        self.position_queries = _floats(exact.position_queries)
        self.mix_norm = _Norm.of(exact.mix_norm)
        self.norm = _Norm.of(exact.norm)

    def __call__(self, hidden: Floats, starts: Indices, offsets: Indices, *, first_only: bool) -> Floats:
        projected = self.project(hidden)
        if first_only:
            hidden = hidden[starts[:-1]]
        context = np.empty_like(hidden)
        kernels.attend(*projected, starts, self.position_keys, self.position_queries, offsets, first_only, context)
        kernels.add_and_norm(*self.mix(context), *self.mix_norm, hidden)
        wide = self.widen(hidden)
        narrow = self.narrow
        rounded = np.empty(wide.sums.shape, np.int8)
        # This also replaces `wide.steps` by the steps of `rounded`.
        kernels.activate(*wide, narrow.centre, narrow.gain, narrow.outliers, narrow.outlier_weights, rounded, hidden)
        kernels.add_and_norm(*narrow.multiply(rounded, wide.steps), *self.norm, hidden)
        return hidden


class Int8Deberta:
    def __init__(self, exact: FastDeberta, calibration: Floats) -> None:
        widths = [weights_of(part)[0].shape[1] for part in _linears(exact)]
        statistics = iter(np.split(calibration, np.cumsum(widths)[:-1], axis=1))
        self.layers = [_Layer(layer, list(itertools.islice(statistics, _LINEARS_PER_LAYER))) for layer in exact.layers]
        self.offsets = torch.cat([exact.offsets[0, 1:].flip(0), exact.offsets[:, 0]]).numpy()
        self.embeddings = exact.embeddings
        self.pooler = _weight_and_bias(exact.pooler.dense)
        self.classifier = _weight_and_bias(exact.classifier)

    def __call__(self, tokens: Sequence[Sequence[int]]) -> tuple[NDArray[np.float64], Floats]:
        """Logits and features. Each core takes whole batches, which beats sharing every small step among them."""
        threads = torch.get_num_threads()
        ends = np.cumsum([len(ids) for ids in tokens])
        batches_per_thread = math.ceil(ends[-1] / (threads * BATCH_TOKENS))
        even_cuts = np.linspace(0, ends[-1], threads * batches_per_thread + 1)
        edges = np.unique(np.searchsorted(ends, even_cuts, "right"))
        batches = [tokens[start:end] for start, end in itertools.pairwise(edges)]
        try:
            with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
                logits, features = zip(*pool.map(self._forward, batches), strict=True)
        finally:
            torch.set_num_threads(threads)
        return np.concatenate(logits).astype(float), np.concatenate(features)

    def _forward(self, tokens: Sequence[Sequence[int]]) -> tuple[Floats, Floats]:
        starts = np.cumsum([0, *map(len, tokens)])
        with torch.inference_mode():
            words = self.embeddings.word_embeddings(torch.tensor([token for ids in tokens for token in ids]))
            hidden = _floats(self.embeddings.LayerNorm(words))
        features = []
        for number, layer in enumerate(self.layers, 1):
            is_last = number == len(self.layers)
            hidden = layer(hidden, starts, self.offsets, first_only=is_last)
            if number in FEATURE_LAYERS and not is_last:
                features.append(np.stack([hidden[start:end].mean(axis=0) for start, end in itertools.pairwise(starts)]))
        pooled = nn.functional.gelu(torch.from_numpy(_affine(hidden, *self.pooler))).numpy()
        return _affine(pooled, *self.classifier), np.hstack(features)


def _affine(values: Floats, weight: Floats, bias: Floats) -> Floats:
    # einsum, because BLAS would start threads of its own.
    return np.asarray(np.einsum("tk,nk->tn", values, weight) + bias)
