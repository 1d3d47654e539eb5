"""Sentence embeddings, which serve the quick reader and stories alike."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from safetensors.torch import load_file
from tokenizers import Tokenizer

from tonewatch.core.errors import ModelError
from tonewatch.scoring.bert import FastBert
from tonewatch.scoring.hardware import CHARACTERS_PER_TOKEN, choose_device, choose_precision
from tonewatch.scoring.model_files import ModelFiles

Encoder = Callable[[Sequence[Sequence[int]]], NDArray[np.float32]]

MAX_TOKENS = 64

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
# Fixed, so that a text's vector does not depend on the store that it is in.
_CALIBRATION = (
    "Shares slide 3% as factory orders fall for a fourth month in a row, official figures show",
    "'We will not give up': thousands march through the capital after talks break down",
    "What is the new tax on second homes, and who will have to pay it?",
    "Police arrest man, 42, after two people are hurt in a motorway crash",
    "Champions held to a 1-1 draw; their coach says that the title race is still open",
    "Chip maker unveils a $999 laptop that runs for two days on one charge",
    "Hospitals warn of a hard winter as flu cases double among children",
    "Ten films to watch this weekend - from a tender love story to a space epic",
)
_LEAST_FAITHFUL = 0.99


class Embedder:
    """A vector of unit length for each text, with the pooling and prefix that the model's files ask for."""

    def __init__(self, files: ModelFiles, device: str, precision: str) -> None:
        files.require("stories")
        chosen_device = choose_device(device)
        dtype = choose_precision(precision, chosen_device)
        pooling = files.pooling()
        self.prefix = files.prefix()
        self._may_round = precision == "auto"
        try:
            self.tokenizer = Tokenizer.from_file(str(files.folder / "tokenizer.json"))
            stored = load_file(files.folder / "model.safetensors")
            weights = {name: values.to(chosen_device, dtype) for name, values in stored.items()}
            self._exact = FastBert(weights, files.config(), pooling)
        except Exception as error:  # damaged files fail in many ways, in several libraries
            raise ModelError(
                f"{files.name} cannot embed headlines: that needs a BERT sentence model with a tokenizer.json and "
                f"a model.safetensors ({error})."
            ) from error
        self.width = self._exact.width
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)
        self.tokenizer.encode_special_tokens = True  # a headline that spells "[SEP]" stays text
        self._check(files.name)

    def embed(self, texts: Sequence[str], *, rounded: bool = False) -> NDArray[np.float32]:
        """A row per text, in order. `rounded` allows 8 bits, which take a second or more to prepare."""
        return self._vectors(self._fastest if rounded and texts else self._exact, texts)

    def skim(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """From the model's table of words alone. It is a hundred times as fast, but too blunt for stories."""
        return self._vectors(self._exact.sum_of_words, texts)

    def _vectors(self, encoder: Encoder, texts: Sequence[str]) -> NDArray[np.float32]:
        cut = [self.prefix + text[: MAX_TOKENS * CHARACTERS_PER_TOKEN] for text in texts]
        vectors = encoder([encoding.ids for encoding in self.tokenizer.encode_batch_fast(cut)])
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12))

    @cached_property
    def _fastest(self) -> Encoder:
        """In 8 bits, if they are faster here and give the same vectors for texts that they were not calibrated on."""
        from tonewatch.scoring.int8.bert import Int8Bert, is_faster

        if not (self._may_round and is_faster(self._exact)):
            return self._exact
        rounded = Int8Bert(self._exact, lambda: self.embed(_CALIBRATION))
        similarity = (self._vectors(rounded, _UNRELATED) * self.embed(_UNRELATED)).sum(axis=1)
        return rounded if similarity.min() >= _LEAST_FAITHFUL else self._exact

    def _check(self, name: str) -> None:
        vectors = self.embed(_UNRELATED)
        similarity = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)].mean()
        if not similarity < _MOST_SIMILAR:
            raise ModelError(
                f"{name} cannot make stories: it gives unrelated headlines a similarity of {similarity:.2f}, and would "
                f"join them. That needs a model that gives them less than {_MOST_SIMILAR}, such as the default."
            )


@lru_cache(maxsize=1)
def load_embedder(files: ModelFiles, device: str, precision: str) -> Embedder:
    return Embedder(files, device, precision)
