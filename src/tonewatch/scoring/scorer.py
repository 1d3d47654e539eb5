"""Tone and topic relevance from a model's logits."""

import copy
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from tonewatch.core.errors import ModelError
from tonewatch.scoring.hub import ModelFiles, word_list
from tonewatch.scoring.questions import TONE_PROMPT, TONE_WORDS

Precision = Literal["auto", "bf16", "fp32"]

_WARM = "Profits soar as the company celebrates an excellent year of record growth"
_COLD = "Profits collapse as the company suffers a terrible year of heavy losses"
_SIGNS = {"positive": 1, "pos": 1, "neutral": 0, "neu": 0, "negative": -1, "neg": -1}


def check_labels(files: ModelFiles, *, for_topics: bool) -> None:
    """Labels are read by name, never by position: models order them differently."""
    if files.kind == "encoder":
        raise ModelError(f"{files.name} is not a text classifier: its config.json names no labels.")
    if files.kind == "entailment":
        _entailment_columns(files)
    elif for_topics:
        raise ModelError(f"{files.name} cannot score topics: that needs a zero-shot model with an 'entailment' label.")
    elif files.kind == "classifier":
        _signs(files)


def _entailment_columns(files: ModelFiles) -> tuple[int, int]:
    against = [label.startswith(("contradict", "not_entail", "not entail", "non_entail")) for label in files.labels]
    if not any(against):
        raise ModelError(
            f"{files.name} has no 'contradiction' or 'not_entailment' label, only {', '.join(files.labels)}."
        )
    return [label.startswith("entail") for label in files.labels].index(True), against.index(True)


def _signs(files: ModelFiles) -> list[int]:
    names = [label.removeprefix("very ") for label in files.labels]
    signs = [_SIGNS[name] for name in names if name in _SIGNS]
    if len(signs) < len(names) or not {1, -1} <= set(signs):
        raise ModelError(
            f"{files.name} labels its outputs {', '.join(files.labels[:10]).upper()}, which does not say which is "
            "positive, neutral or negative. Name them so under id2label in a copy of its config.json."
        )
    return signs


class ToneScorer(Protocol):
    def tone(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """From -1 to 1, or NaN where a word list matches nothing."""


class Scorer:
    """One loaded model. An entailment model answers any question; a sentiment classifier gives tone alone."""

    def __init__(self, files: ModelFiles, device: str, precision: Precision, check: bool) -> None:
        from tonewatch.scoring.network import Network

        self.files, self.network = files, Network(files, device, precision)
        self._twins: dict[bytes, Scorer] = {}
        if check:
            self._check()

    def tone(self, texts: Sequence[str]) -> NDArray[np.float64]:
        """P(positive) - P(negative)."""
        return self.read_tone(texts, features=False)[0]

    def read_tone(self, texts: Sequence[str], *, features: bool) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
        """Tone and, if asked, the `features` that come with it."""
        if self.files.kind == "classifier":
            logits, states = self.network.read(texts, None, features=False)
            return np.asarray(softmax(logits, axis=1) @ _signs(self.files)), states
        hypotheses = [TONE_PROMPT.format(word) for word in TONE_WORDS]
        repeated = [text for text in texts for _ in hypotheses]
        logits, states = self.network.read(repeated, hypotheses * len(texts), features=features)
        entailment = logits[:, _entailment_columns(self.files)[0]].reshape(-1, len(hypotheses))
        return np.asarray(softmax(entailment, axis=1) @ [_SIGNS[word] for word in TONE_WORDS]), states[
            :: len(hypotheses)
        ]

    def features(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self.network.read(texts, [TONE_PROMPT.format(TONE_WORDS[0])] * len(texts), features=True)[1]

    def in_8_bits(self, calibration: bytes) -> "Scorer":
        if calibration not in self._twins:
            twin = copy.copy(self)
            twin.network = self.network.in_8_bits(calibration)
            self._twins = {calibration: twin}
        return self._twins[calibration]

    def relevance(self, texts: Sequence[str], hypotheses: Sequence[str]) -> NDArray[np.float64]:
        """For each pair, how likely the text is to entail the hypothesis rather than contradict it."""
        entailment, against = _entailment_columns(self.files)
        logits = self.network.logits(texts, hypotheses)
        return np.asarray(expit(logits[:, entailment] - logits[:, against]))

    def _check(self) -> None:
        """A wrong tokenizer or broken arithmetic gives plausible-looking numbers, so test before trusting."""
        warm, cold = self.tone([_WARM, _COLD])
        if not warm - cold > 0.2:
            raise ModelError(
                f"{self.files.name} gives a clearly positive headline {warm:+.2f} and a clearly negative one "
                f"{cold:+.2f}, so its tokenizer, labels or weights are probably wrong. For a model that does not read "
                "English, pass --no-check-model (check_model=False)."
            )


@lru_cache(maxsize=2)
def load_scorer(files: ModelFiles, device: str, precision: Precision, check: bool) -> ToneScorer:
    """Keeps a tone model and a topic model, which by default are one."""
    return word_list(files.name) if files.kind == "words" else Scorer(files, device, precision, check)
