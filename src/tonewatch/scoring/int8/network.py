"""The forward pass in 8 bits. Plain rounding ruins this model, so it is calibrated on the user's own texts.

Each input channel is centred and rescaled, with the inverse folded into the weights; a rotation evens out the
rest; each token has its own step; and the feed-forward layer's few channels with huge values stay in floating point.
"""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tonewatch.scoring.deberta import FEATURE_LAYERS, FastDeberta, Layer
from tonewatch.scoring.int8 import kernels
from tonewatch.scoring.int8.kernels import Bytes, Floats, Indices, Sums
from tonewatch.scoring.linear import weights_of

OUTLIERS = 32
BATCH_TOKENS = 512


def is_faster(network: FastDeberta, device: torch.device) -> bool:
    """Without VNNI, 8-bit sums can also overflow."""
    has = torch.cpu.get_capabilities()
    suited = network.packable and network.head_size == kernels.HEAD
    return suited and device.type == "cpu" and bool(has.get("avx512_vnni") or has.get("avx_vnni"))


def _linears(exact: FastDeberta) -> list[nn.Module]:
    return [part for layer in exact.layers for part in (layer.project, layer.mix, layer.widen, layer.narrow)]


def calibrate(exact: FastDeberta, run: Callable[[], object]) -> Floats:
    """The mean, standard deviation and range of every linear layer's inputs while `run` uses the exact network."""
    seen: dict[nn.Module, list[Tensor]] = {part: [] for part in _linears(exact)}

    def note(part: nn.Module, inputs: tuple[Tensor]) -> None:
        values = inputs[0].float()
        seen[part].append(torch.stack([values.mean(0), values.square().mean(0), *values.aminmax(dim=0)]))

    hooks = [part.register_forward_pre_hook(note) for part in seen]
    try:
        run()
    finally:
        for hook in hooks:
            hook.remove()
    mean, square, low, high = torch.cat([torch.stack(batches) for batches in seen.values()], dim=2).unbind(1)
    spread = (square.mean(0) - mean.mean(0) ** 2).clamp(min=1e-6).sqrt()
    return torch.stack([mean.mean(0), spread, high.amax(0) - low.amin(0)]).numpy()


def _floats(values: Tensor) -> Floats:
    return np.ascontiguousarray(values.detach().float().numpy())


class _Product:
    def __init__(self, part: nn.Module, statistics: Floats, outliers: int = 0) -> None:
        weight, bias = (_floats(values).copy() for values in weights_of(part))
        (centre, spread, reach), size = statistics, np.sqrt((weight**2).mean(axis=0)).clip(min=1e-6)
        self.outliers = np.argsort(-reach * size, kind="stable")[:outliers]
        self.outlier_weights = weight[:, self.outliers].T.copy()
        weight[:, self.outliers] = 0
        # Inputs and weights share the unevenness between channels.
        self.centre, self.gain = centre.copy(), size**0.4 / spread**0.6
        self.bias = bias + (weight * centre).sum(axis=1)
        weight /= self.gain
        self.gain[self.outliers] = 0
        # The transform is its own inverse, but for a factor.
        length = (weight**2).sum()
        kernels.spread_out(weight)
        weight /= np.rint((weight**2).sum() / length)
        self.scale = np.abs(weight).max(axis=1).clip(min=1e-12) / 127
        self.weight = torch.from_numpy(np.rint(weight / self.scale[:, None]).astype(np.int8)).T

    def multiply(self, rounded: Bytes) -> Sums:
        return torch._int_mm(torch.from_numpy(rounded), self.weight).numpy()

    def __call__(self, values: Floats) -> tuple[Sums, Floats, Floats, Floats]:
        """The product, as integer sums times a step for each row times a scale for each column, plus a bias."""
        rounded, steps = np.empty(values.shape, np.int8), np.empty(len(values), np.float32)
        kernels.round_rows(values, self.centre, self.gain, rounded, steps)
        return self.multiply(rounded), steps, self.scale, self.bias


class _Layer:
    def __init__(self, exact: Layer, statistics: Sequence[Floats]) -> None:
        parts = exact.project, exact.mix, exact.widen, exact.narrow
        self.project, self.mix, self.widen, self.narrow = map(_Product, parts, statistics, (0, 0, 0, OUTLIERS))
        self.positions = _floats(exact.position_keys), _floats(exact.position_queries)
        self.mix_norm, self.norm = ((_floats(n.weight), _floats(n.bias), n.eps) for n in (exact.mix_norm, exact.norm))

    def __call__(self, hidden: Floats, starts: Indices, offsets: Indices, *, first_only: bool) -> Floats:
        projected, narrow = self.project(hidden), self.narrow
        hidden = hidden[starts[:-1]] if first_only else hidden
        context = np.empty_like(hidden)
        kernels.attend(*projected, starts, *self.positions, offsets, first_only, context)
        kernels.add_and_norm(*self.mix(context), *self.mix_norm, hidden)
        wide = self.widen(hidden)
        rounded = np.empty(wide[0].shape, np.int8)
        kernels.activate(*wide, narrow.centre, narrow.gain, narrow.outliers, narrow.outlier_weights, rounded, hidden)
        kernels.add_and_norm(narrow.multiply(rounded), wide[1], narrow.scale, narrow.bias, *self.norm, hidden)
        return hidden


class Int8Deberta:
    def __init__(self, exact: FastDeberta, calibration: Floats) -> None:
        widths = [weights_of(part)[0].shape[1] for part in _linears(exact)]
        statistics = np.split(calibration, np.cumsum(widths)[:-1], axis=1)
        self.layers = [_Layer(layer, statistics[4 * n : 4 * n + 4]) for n, layer in enumerate(exact.layers)]
        self.offsets = torch.cat([exact.offsets[0, 1:].flip(0), exact.offsets[:, 0]]).numpy()
        self.embeddings = exact.embeddings
        self.head = [_floats(values) for part in (exact.pooler.dense, exact.classifier) for values in weights_of(part)]

    def __call__(self, tokens: Sequence[Sequence[int]]) -> tuple[NDArray[np.float64], Floats]:
        """Logits and features. Each core takes whole batches, which beats sharing every small step among them."""
        threads, ends = torch.get_num_threads(), np.cumsum([len(ids) for ids in tokens])
        count = threads * -(-int(ends[-1]) // (threads * BATCH_TOKENS))
        edges = np.unique(np.searchsorted(ends, np.linspace(0, ends[-1], count + 1), "right"))
        try:
            with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
                results = list(pool.map(self._forward, (tokens[a:b] for a, b in itertools.pairwise(edges))))
        finally:
            torch.set_num_threads(threads)
        logits, features = map(np.concatenate, zip(*results, strict=True))
        return logits.astype(float), features

    def _forward(self, tokens: Sequence[Sequence[int]]) -> tuple[Floats, Floats]:
        lengths = np.array([len(ids) for ids in tokens])
        starts, features = np.concatenate([[0], lengths.cumsum()]), []
        with torch.inference_mode():
            words = self.embeddings.word_embeddings(torch.tensor([token for ids in tokens for token in ids]))
            hidden = _floats(self.embeddings.LayerNorm(words))
        for number, layer in enumerate(self.layers, 1):
            hidden = layer(hidden, starts, self.offsets, first_only=number == len(self.layers))
            if number in FEATURE_LAYERS and number < len(self.layers):
                features.append(np.stack([hidden[a:b].mean(axis=0) for a, b in itertools.pairwise(starts)]))
        pool, pool_bias, classify, classify_bias = self.head
        # einsum, because BLAS would start threads of its own.
        pooled = nn.functional.gelu(torch.from_numpy(np.einsum("tk,nk->tn", hidden, pool) + pool_bias)).numpy()
        return np.einsum("tk,nk->tn", pooled, classify) + classify_bias, np.hstack(features)
