"""How a zero-shot model's logits become tone."""

from typing import Final, Literal

import numpy as np
from numpy.typing import NDArray

from tonewatch.core.labels import LABEL_SIGNS

ToneScale = Literal["polar"]
DEFAULT_SCALE: Final = "polar"

# Stores keep scores under these prompts, so a change to a scale needs a new one.
TONE_PROMPTS: dict[ToneScale, str] = {"polar": "This headline is {}."}
TONE_WORDS = ("positive", "neutral", "negative")


def hypotheses_of(prompt: str) -> list[str]:
    return [prompt.format(word) for word in TONE_WORDS]


def tone_from(entailment: NDArray[np.float64]) -> NDArray[np.float64]:
    """P(positive) - P(negative), from entailment logits (texts, hypotheses)."""
    from scipy.special import softmax

    return np.asarray(softmax(entailment, axis=1) @ [LABEL_SIGNS[word] for word in TONE_WORDS])
