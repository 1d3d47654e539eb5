"""Sentence embeddings from a BERT encoder, without Transformers, whose import alone outlasts an hour's headlines."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import layer_norm, normalize, pad, scaled_dot_product_attention

from tonewatch.core.errors import ModelError
from tonewatch.scoring.hardware import CHARACTERS_PER_TOKEN, batch_tokens, batches, choose_device, choose_precision
from tonewatch.scoring.linear import ROW_MULTIPLE, linear
from tonewatch.scoring.model_files import ModelFiles

MAX_TOKENS = 64
_PADDING = -1

_UNRELATED = (
    "Central bank raises interest rates",
    "Striker scores twice in cup final",
    "Floods force thousands from their homes",
    "Singer announces a farewell tour",
    "Scientists find water on a distant planet",
    "Mayor resigns over bribery claims",
)
# Stories are joined at fixed similarities, which assume that unrelated headlines are near 0.
_MOST_SIMILAR = 0.2


class _Layer(NamedTuple):
    name: str  # what the names of its weights start with
    project: nn.Module
    mix: nn.Module
    widen: nn.Module
    narrow: nn.Module


class Embedder:
    """A vector of unit length for each text, with the pooling and prefix that the model's files ask for."""

    def __init__(self, files: ModelFiles, device: str, precision: str) -> None:
        files.require("stories")
        self.device = choose_device(device)
        self.pooling = files.pooling()
        self.prefix = files.prefix()
        dtype = choose_precision(precision, self.device)
        config = files.config()
        try:
            self.width = config["hidden_size"]
            self.heads = config["num_attention_heads"]
            self.epsilon = config["layer_norm_eps"]
            self.tokenizer = Tokenizer.from_file(str(files.folder / "tokenizer.json"))
            stored = load_file(files.folder / "model.safetensors")
            self.weights = {name: values.to(self.device, dtype) for name, values in stored.items()}
            self.layers = [self._layer(f"encoder.layer.{number}") for number in range(config["num_hidden_layers"])]
        except Exception as error:  # damaged files fail in many ways, in several libraries
            raise ModelError(
                f"{files.name} cannot embed headlines: that needs a BERT sentence model with a tokenizer.json and "
                f"a model.safetensors ({error})."
            ) from error
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.tokenizer.encode_special_tokens = True  # a headline that spells "[SEP]" stays text
        self._check(files.name)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row per text, in order."""
        return self._vectors(texts)

    def _vectors(self, texts: Sequence[str]) -> NDArray[np.float32]:
        cut = [self.prefix + text[: MAX_TOKENS * CHARACTERS_PER_TOKEN] for text in texts]
        tokens = [encoding.ids for encoding in self.tokenizer.encode_batch_fast(cut)]
        vectors = np.empty((len(texts), self.width), np.float32)
        for rows in batches(np.array([len(ids) for ids in tokens]), batch_tokens(self.device)):
            longest = len(tokens[rows[-1]])
            ids = np.array([tokens[row] + [_PADDING] * (longest - len(tokens[row])) for row in rows])
            with torch.inference_mode():
                vectors[rows] = self._forward(torch.from_numpy(ids).to(self.device)).cpu().numpy()
        return vectors

    def _check(self, name: str) -> None:
        vectors = self._vectors(_UNRELATED)
        similarity = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)].mean()
        if not similarity < _MOST_SIMILAR:
            raise ModelError(
                f"{name} cannot make stories: it gives unrelated headlines a similarity of {similarity:.2f}, and would "
                f"join them. That needs a model that gives them less than {_MOST_SIMILAR}, such as the default."
            )

    def _layer(self, name: str) -> _Layer:
        def dense(*parts: str, gelu: bool = False) -> nn.Module:
            weight = torch.cat([self.weights.pop(f"{name}.{part}.weight") for part in parts])
            bias = torch.cat([self.weights.pop(f"{name}.{part}.bias") for part in parts])
            return linear(weight, bias, gelu=gelu)

        return _Layer(
            name,
            project=dense("attention.self.query", "attention.self.key", "attention.self.value"),
            mix=dense("attention.output.dense"),
            widen=dense("intermediate.dense", gelu=True),
            narrow=dense("output.dense"),
        )

    def _normed(self, hidden: Tensor, name: str) -> Tensor:
        weight = self.weights[f"{name}.LayerNorm.weight"]
        bias = self.weights[f"{name}.LayerNorm.bias"]
        return layer_norm(hidden, weight.shape, weight, bias, self.epsilon)

    def _forward(self, ids: Tensor) -> Tensor:
        """`ids` is (texts, length), padded on the right."""
        texts, length = ids.shape
        tokens = texts * length
        is_real = ids != _PADDING
        mask = None if is_real.all() else is_real[:, None, None]
        spare_rows = (0, 0, 0, -tokens % ROW_MULTIPLE)

        words = self.weights["embeddings.word_embeddings.weight"][ids]
        positions = self.weights["embeddings.position_embeddings.weight"][:length]
        first_segment = self.weights["embeddings.token_type_embeddings.weight"][0]
        hidden = pad((words + (positions + first_segment)).flatten(0, 1), spare_rows)
        hidden = self._normed(hidden, "embeddings")
        for layer in self.layers:
            projected = layer.project(hidden)[:tokens].view(texts, length, 3, self.heads, -1)
            query, key, value = projected.permute(2, 0, 3, 1, 4)
            context = scaled_dot_product_attention(query, key, value, mask).transpose(1, 2)
            context = pad(context.reshape(tokens, -1), spare_rows)
            hidden = self._normed(layer.mix(context).add_(hidden), f"{layer.name}.attention.output")
            hidden = self._normed(layer.narrow(layer.widen(hidden)).add_(hidden), f"{layer.name}.output")

        states = hidden[:tokens].view(texts, length, -1).float()
        if self.pooling == "cls":
            return normalize(states[:, 0])
        return normalize((states * is_real[..., None]).sum(1))


@lru_cache(maxsize=1)
def load_embedder(files: ModelFiles, device: str, precision: str) -> Embedder:
    return Embedder(files, device, precision)
