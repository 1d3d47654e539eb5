"""A BERT sentence encoder, without Transformers, whose import alone outlasts an hour's headlines."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, pad, scaled_dot_product_attention

from tonewatch.scoring.hardware import by_length
from tonewatch.scoring.linear import ROW_MULTIPLE, linear

_PADDING = -1


class Layer(NamedTuple):
    project: nn.Module
    mix: nn.Module
    mix_norm: nn.LayerNorm
    widen: nn.Module
    narrow: nn.Module
    norm: nn.LayerNorm


class FastBert:
    """Takes the weights of a `BertModel`, by their names."""

    def __init__(self, weights: dict[str, Tensor], config: dict[str, Any], pooling: str) -> None:
        def dense(*names: str, gelu: bool = False) -> nn.Module:
            weight = torch.cat([weights.pop(f"{name}.weight") for name in names])
            bias = torch.cat([weights.pop(f"{name}.bias") for name in names])
            return linear(weight, bias, gelu=gelu)

        def norm(name: str) -> nn.LayerNorm:
            layer = nn.LayerNorm(self.width, config["layer_norm_eps"])
            layer.weight = nn.Parameter(weights[f"{name}.LayerNorm.weight"])
            layer.bias = nn.Parameter(weights[f"{name}.LayerNorm.bias"])
            return layer

        def layer(name: str) -> Layer:
            return Layer(
                project=dense(*(f"{name}.attention.self.{part}" for part in ("query", "key", "value"))),
                mix=dense(f"{name}.attention.output.dense"),
                mix_norm=norm(f"{name}.attention.output"),
                widen=dense(f"{name}.intermediate.dense", gelu=True),
                narrow=dense(f"{name}.output.dense"),
                norm=norm(f"{name}.output"),
            )

        self.pooling = pooling
        self.width: int = config["hidden_size"]
        self.heads: int = config["num_attention_heads"]
        self.words = weights["embeddings.word_embeddings.weight"]
        first_segment = weights["embeddings.token_type_embeddings.weight"][0]
        self.positions = weights["embeddings.position_embeddings.weight"] + first_segment
        self.norm = norm("embeddings")
        self.layers = [layer(f"encoder.layer.{number}") for number in range(config["num_hidden_layers"])]

    def __call__(self, tokens: Sequence[Sequence[int]]) -> NDArray[np.float32]:
        """A vector for each text, of any length."""
        device = self.words.device
        if not tokens:
            return np.empty((0, self.width), np.float32)

        @torch.inference_mode()
        def forward(rows: list[int]) -> NDArray[np.float32]:
            longest = len(tokens[rows[-1]])
            ids = np.array([[*tokens[row], *[_PADDING] * (longest - len(tokens[row]))] for row in rows])
            return self._forward(torch.from_numpy(ids).to(device)).cpu().numpy()

        return by_length(forward, np.array([len(ids) for ids in tokens]), device)

    def sum_of_words(self, tokens: Sequence[Sequence[int]]) -> NDArray[np.float32]:
        """For each text, without the marks at its two ends."""
        words = [ids[1:-1] for ids in tokens]
        ids = torch.from_numpy(np.fromiter(chain.from_iterable(words), np.int64))
        starts = torch.from_numpy(np.cumsum([0, *map(len, words)])[:-1])
        device = self.words.device
        return embedding_bag(ids.to(device), self.words, starts.to(device), mode="sum").float().cpu().numpy()

    def embedded(self, ids: Tensor, positions: Tensor | slice) -> Tensor:
        states: Tensor = self.norm(self.words[ids] + self.positions[positions])
        return states

    def _forward(self, ids: Tensor) -> Tensor:
        """`ids` is (texts, length), padded on the right."""
        texts, length = ids.shape
        tokens = texts * length
        is_real = ids != _PADDING
        mask = None if is_real.all() else is_real[:, None, None]
        spare_rows = (0, 0, 0, -tokens % ROW_MULTIPLE)

        hidden = pad(self.embedded(ids, slice(length)).flatten(0, 1), spare_rows)
        for layer in self.layers:
            projected = layer.project(hidden)[:tokens].view(texts, length, 3, self.heads, -1)
            query, key, value = projected.permute(2, 0, 3, 1, 4)
            context = scaled_dot_product_attention(query, key, value, mask).transpose(1, 2)
            context = pad(context.reshape(tokens, -1), spare_rows)
            hidden = layer.mix_norm(layer.mix(context).add_(hidden))
            hidden = layer.norm(layer.narrow(layer.widen(hidden)).add_(hidden))

        states = hidden[:tokens].view(texts, length, -1).float()
        return states[:, 0] if self.pooling == "cls" else (states * is_real[..., None]).sum(1)
