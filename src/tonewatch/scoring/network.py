"""A loaded classifier: texts in, logits out, in length-sorted batches on the best device."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from tonewatch.core.errors import ModelError
from tonewatch.scoring import deberta
from tonewatch.scoring.hardware import CHARACTERS_PER_TOKEN, batch_tokens, batches, choose_device, choose_precision
from tonewatch.scoring.hub import ModelFiles
from tonewatch.scoring.linear import pack_layers

CLASSIFIER_TOKENS = 128  # as in the paper's code

Reading = tuple[NDArray[np.float64], NDArray[np.float32]]


class Network:
    rounded: Callable[[Sequence[Sequence[int]]], Reading] | None = None

    def __init__(self, files: ModelFiles, device: str, precision: str) -> None:
        self.device = choose_device(device)
        self.tokenizer, model = _load(files, choose_precision(precision, self.device))
        limit = min(self.tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 512))
        self.max_tokens = limit if files.kind == "entailment" else min(limit, CLASSIFIER_TOKENS)
        self.outputs = len(files.labels)
        model.to(self.device).eval().requires_grad_(False)
        self.is_deberta = deberta.supports(model.config) and files.kind == "entailment"
        self.forward: Callable[..., torch.Tensor]
        if deberta.supports(model.config):
            self.forward = deberta.FastDeberta(model)
        else:
            model.config.use_cache = False
            pack_layers(model)
            self.forward = lambda **batch: model(**batch).logits

    def logits(self, texts: Sequence[str], hypotheses: Sequence[str] | None = None) -> NDArray[np.float64]:
        """A row per text, in order. Only the text is ever cut, never its hypothesis."""
        return self.read(texts, hypotheses, features=False)[0]

    def read(self, texts: Sequence[str], hypotheses: Sequence[str] | None, *, features: bool) -> Reading:
        """The logits and, if asked of DeBERTa, each text's features."""
        result, states = np.empty((len(texts), self.outputs)), [np.empty(0, np.float32)] * len(texts)
        if not texts:
            return result, np.empty((0, 0), np.float32)
        encoded = self.tokenizer(
            [text[: self.max_tokens * CHARACTERS_PER_TOKEN] for text in texts],
            hypotheses and list(hypotheses),
            truncation="only_first",
            max_length=self.max_tokens,
        )
        if self.rounded:
            return self.rounded(encoded["input_ids"])
        lengths = np.array([len(ids) for ids in encoded["input_ids"]])
        for rows in batches(lengths, batch_tokens(self.device)):
            batch = self.tokenizer.pad({name: [values[row] for row in rows] for name, values in encoded.items()})
            found: list[torch.Tensor] = []
            with torch.inference_mode():
                tensors = {name: torch.tensor(values, device=self.device) for name, values in batch.items()}
                result[rows] = self.forward(**tensors, **{"features": found} if features else {}).float().cpu().numpy()
            for row, state in zip(rows, torch.hstack(found).cpu().numpy() if found else (), strict=False):
                states[row] = state
        return result, np.stack(states)

    def calibrate(self, texts: Sequence[str], hypotheses: Sequence[str]) -> bytes | None:
        """What `in_8_bits` needs, or None where that would be no faster."""
        from tonewatch.scoring.int8.network import calibrate, is_faster

        if not (isinstance(self.forward, deberta.FastDeberta) and is_faster(self.forward, self.device)):
            return None
        return calibrate(self.forward, lambda: self.logits(texts, hypotheses)).astype("<f4").tobytes()

    def in_8_bits(self, calibration: bytes) -> "Network":
        """A rounded twin, or this network on a machine that would gain nothing."""
        from tonewatch.scoring.int8.network import Int8Deberta, is_faster

        if not (isinstance(self.forward, deberta.FastDeberta) and is_faster(self.forward, self.device)):
            return self
        twin = copy.copy(self)
        twin.rounded = Int8Deberta(self.forward, np.frombuffer(calibration, "<f4").reshape(3, -1))
        return twin


def _load(files: ModelFiles, dtype: torch.dtype) -> tuple[Any, Any]:
    transformers.logging.disable_progress_bar()
    try:
        # A headline that spells "[SEP]" or "</s>" stays text.
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            files.folder, split_special_tokens=True, padding_side="right", trust_remote_code=False
        )
        model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
            files.folder, dtype=dtype, output_loading_info=True, trust_remote_code=False
        )
    except Exception as error:  # damaged files fail in many ways, in several libraries
        raise ModelError(f"The model {files.name} cannot be loaded: {str(error).strip().splitlines()[0]}") from error
    if report["missing_keys"]:
        raise ModelError(
            f"The model {files.name} lacks the weights {min(report['missing_keys'])}; its scores would be random."
        )
    return tokenizer, model
