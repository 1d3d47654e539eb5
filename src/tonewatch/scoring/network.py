"""A loaded classifier: texts in, logits out, in length-sorted batches on the best device."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from transformers.models.auto.modeling_auto import MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES

from tonewatch.core.errors import ModelError
from tonewatch.scoring import deberta
from tonewatch.scoring.hardware import (
    CHARACTERS_PER_TOKEN,
    by_length,
    choose_device,
    choose_precision,
    return_freed_memory,
)
from tonewatch.scoring.linear import pack_layers
from tonewatch.scoring.model_files import ModelFiles

CLASSIFIER_TOKENS = 128  # as in the paper's code


class Network:
    # The 8-bit forward pass, in a twin made by `in_8_bits`.
    rounded: Callable[[Sequence[Sequence[int]]], NDArray[np.float64]] | None = None

    def __init__(self, files: ModelFiles, device: str, precision: str) -> None:
        self.device = choose_device(device)
        self.tokenizer, model = _load(files, choose_precision(precision, self.device))
        self.max_tokens = min(self.tokenizer.model_max_length, _positions(model))
        if files.kind != "entailment":
            self.max_tokens = min(self.max_tokens, CLASSIFIER_TOKENS)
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
        if not texts:
            return np.empty((0, self.outputs))
        encoded = self.tokenizer(
            [text[: self.max_tokens * CHARACTERS_PER_TOKEN] for text in texts],
            list(hypotheses) if hypotheses else None,
            truncation="only_first",
            max_length=self.max_tokens,
        )
        if self.rounded:
            return self.rounded(encoded["input_ids"])

        @torch.inference_mode()
        def forward(rows: list[int]) -> NDArray[np.float32]:
            padded = self.tokenizer.pad({name: [values[row] for row in rows] for name, values in encoded.items()})
            inputs = {name: torch.tensor(values, device=self.device) for name, values in padded.items()}
            return self.forward(**inputs).float().cpu().numpy()

        return by_length(forward, np.array([len(ids) for ids in encoded["input_ids"]]), self.device).astype(float)

    def calibrate(self, texts: Sequence[str], hypotheses: Sequence[str]) -> bytes | None:
        """What `in_8_bits` needs, or None where that would be no faster."""
        from tonewatch.scoring.int8.deberta import is_faster, linears_of
        from tonewatch.scoring.int8.layers import calibrate

        if not (isinstance(self.forward, deberta.FastDeberta) and is_faster(self.forward, self.device)):
            return None
        return calibrate(linears_of(self.forward), lambda: self.logits(texts, hypotheses)).astype("<f4").tobytes()

    def in_8_bits(self, calibration: bytes) -> "Network":
        """A rounded twin, or this network on a machine that would gain nothing."""
        from tonewatch.scoring.int8.deberta import Int8Deberta, is_faster

        if not (isinstance(self.forward, deberta.FastDeberta) and is_faster(self.forward, self.device)):
            return self
        twin = copy.copy(self)
        twin.rounded = Int8Deberta(self.forward, np.frombuffer(calibration, "<f4").reshape(3, -1))
        return_freed_memory()
        return twin


def _load(files: ModelFiles, dtype: torch.dtype) -> tuple[Any, Any]:
    """The tokenizer and the model."""
    transformers.logging.disable_progress_bar()
    try:
        config = _config(files)
        # A headline that spells "[SEP]" or "</s>" stays text.
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            files.folder, config=config, split_special_tokens=True, padding_side="right", trust_remote_code=False
        )
        model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
            files.folder, config=config, dtype=dtype, output_loading_info=True, trust_remote_code=False
        )
    except Exception as error:  # damaged files fail in many ways, in several libraries
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(f"The model {files.name} cannot be loaded: {cause}") from error
    if report["missing_keys"]:
        raise ModelError(
            f"The model {files.name} lacks the weights {min(report['missing_keys'])}; its scores would be random."
        )
    return tokenizer, model


def _config(files: ModelFiles) -> Any:
    written = files.config()
    if "model_type" in written:
        return transformers.AutoConfig.from_pretrained(files.folder, trust_remote_code=False)
    # Models saved by early versions of the library, such as finbert-tone, name only their class.
    classes = written.get("architectures", [])
    for model_type, class_name in MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES.items():
        if class_name in classes:
            return transformers.AutoConfig.for_model(model_type, **written)
    raise ValueError("its config.json has no model_type, and its architectures name no known classifier.")


def _positions(model: Any) -> int:
    """The most tokens that the model takes. Many tokenizers do not say."""
    positions: int = getattr(model.config, "max_position_embeddings", 512)
    # RoBERTa and its kin number their positions from one past the padding token's.
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    padding: int | None = getattr(table, "padding_idx", None)
    return positions if padding is None else positions - padding - 1
