"""Sentence embeddings from a BERT encoder, without Transformers, whose import alone outlasts an hour's headlines."""

import json
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn.functional import layer_norm, pad, scaled_dot_product_attention

from tonewatch.core.errors import ModelError
from tonewatch.scoring.hardware import CHARACTERS_PER_TOKEN, batch_tokens, batches, choose_device, choose_precision
from tonewatch.scoring.hub import ModelFiles
from tonewatch.scoring.linear import ROW_MULTIPLE, linear

MAX_TOKENS = 64


class Embedder:
    """The mean of the last layer's tokens, at unit length, as sentence-transformers' MiniLM models are trained."""

    def __init__(self, files: ModelFiles, device: str, precision: str) -> None:
        self.device = choose_device(device)
        dtype = choose_precision(precision, self.device)
        try:
            config = json.loads((files.folder / "config.json").read_bytes())
            if (config["model_type"], config["hidden_act"]) != ("bert", "gelu"):
                raise ValueError(f"it is of the type {config['model_type']}")
            self.tokenizer = Tokenizer.from_file(str(files.folder / "tokenizer.json"))
            stored = load_file(files.folder / "model.safetensors")
            self.weights = {name: values.to(self.device, dtype) for name, values in stored.items()}
            self.layers = [self._layer(f"encoder.layer.{number}.") for number in range(config["num_hidden_layers"])]
        except Exception as error:  # damaged files fail in many ways, in several libraries
            raise ModelError(
                f"{files.name} cannot embed headlines: that needs a BERT sentence model with a tokenizer.json and "
                f"a model.safetensors ({error})."
            ) from error
        self.width, self.heads = config["hidden_size"], config["num_attention_heads"]
        self.epsilon = config["layer_norm_eps"]
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.tokenizer.encode_special_tokens = True  # a headline that spells "[SEP]" stays text

    def _layer(self, prefix: str) -> tuple[str, list[torch.nn.Module]]:
        def dense(*names: str, gelu: bool = False) -> torch.nn.Module:
            weight, bias = (
                torch.cat([self.weights.pop(f"{prefix}{name}.{part}") for name in names]) for part in ("weight", "bias")
            )
            return linear(weight, bias, gelu=gelu)

        project = dense(*(f"attention.self.{name}" for name in ("query", "key", "value")))
        widen = dense("intermediate.dense", gelu=True)
        return prefix, [project, dense("attention.output.dense"), widen, dense("output.dense")]

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row per text, in order."""
        cut = [text[: MAX_TOKENS * CHARACTERS_PER_TOKEN] for text in texts]
        tokens = [encoding.ids for encoding in self.tokenizer.encode_batch_fast(cut)]
        result = np.empty((len(texts), self.width), np.float32)
        for rows in batches(np.array([len(ids) for ids in tokens]), batch_tokens(self.device)):
            longest = len(tokens[rows[-1]])
            ids = np.array([tokens[row] + [-1] * (longest - len(tokens[row])) for row in rows])
            with torch.inference_mode():
                result[rows] = self._forward(torch.from_numpy(ids).to(self.device)).cpu().numpy()
        return result

    def _normed(self, hidden: Tensor, name: str) -> Tensor:
        weight, bias = self.weights[f"{name}.LayerNorm.weight"], self.weights[f"{name}.LayerNorm.bias"]
        return layer_norm(hidden, weight.shape, weight, bias, self.epsilon)

    def _forward(self, ids: Tensor) -> Tensor:
        """`ids` is (texts, length), padded on the right with -1."""
        (texts, length), real = ids.shape, ids >= 0
        words, positions, kinds = (
            self.weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
        )
        spare = (0, 0, 0, -ids.numel() % ROW_MULTIPLE)
        hidden = self._normed(pad((words[ids] + (positions[:length] + kinds[0])).flatten(0, 1), spare), "embeddings")
        mask = None if real.all() else real[:, None, None]
        for prefix, (project, mix, widen, narrow) in self.layers:
            parts = project(hidden)[: ids.numel()].view(texts, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
            context = scaled_dot_product_attention(parts[0], parts[1], parts[2], mask).transpose(1, 2)
            context = pad(context.reshape(ids.numel(), -1), spare)
            hidden = self._normed(mix(context).add_(hidden), f"{prefix}attention.output")
            hidden = self._normed(narrow(widen(hidden)).add_(hidden), f"{prefix}output")
        total = (hidden[: ids.numel()].view(texts, length, -1).float() * real[..., None]).sum(1)
        return torch.nn.functional.normalize(total)


@lru_cache(maxsize=1)
def load_embedder(files: ModelFiles, device: str, precision: str) -> Embedder:
    return Embedder(files, device, precision)
