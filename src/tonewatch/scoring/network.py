"""A loaded classifier: texts in, logits out, in length-sorted batches on the best device."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from tonewatch.errors import ModelError
from tonewatch.scoring import deberta
from tonewatch.scoring.hardware import CHARACTERS_PER_TOKEN, batch_tokens, batches, choose_device, choose_precision
from tonewatch.scoring.hub import ModelFiles
from tonewatch.scoring.linear import pack_layers

CLASSIFIER_TOKENS = 128  # as in the paper's code


class Network:
    def __init__(self, files: ModelFiles, device: str, precision: str) -> None:
        self.device = choose_device(device)
        self.tokenizer, model = _load(files, choose_precision(precision, self.device))
        limit = min(self.tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 512))
        self.max_tokens = limit if files.kind == "entailment" else min(limit, CLASSIFIER_TOKENS)
        self.outputs = len(files.labels)
        model.to(self.device).eval().requires_grad_(False)
        self.forward: Callable[..., torch.Tensor]
        if deberta.supports(model.config):
            self.forward = deberta.FastDeberta(model)
        else:
            model.config.use_cache = False
            pack_layers(model)
            self.forward = lambda **batch: model(**batch).logits

    def logits(self, texts: Sequence[str], hypotheses: Sequence[str] | None = None) -> NDArray[np.float64]:
        """A row per text, in order. Only the text is ever cut, never its hypothesis."""
        result = np.empty((len(texts), self.outputs))
        if not texts:
            return result
        encoded = self.tokenizer(
            [text[: self.max_tokens * CHARACTERS_PER_TOKEN] for text in texts],
            hypotheses and list(hypotheses),
            truncation="only_first",
            max_length=self.max_tokens,
        )
        lengths = np.array([len(ids) for ids in encoded["input_ids"]])
        for rows in batches(lengths, batch_tokens(self.device)):
            batch = self.tokenizer.pad({name: [values[row] for row in rows] for name, values in encoded.items()})
            with torch.inference_mode():
                tensors = {name: torch.tensor(values, device=self.device) for name, values in batch.items()}
                result[rows] = self.forward(**tensors).float().cpu().numpy()
        return result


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
