"""What a zero-shot model is asked about tone, and how its logits become a number from -1 to 1."""

from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonewatch.core.defaults import ToneScale
from tonewatch.core.labels import LABEL_SIGNS
from tonewatch.model.priors import is_paper

Array = NDArray[np.float64]

DEFAULT_SCALE: Final = "graded"


class Statements(NamedTuple):
    """The graded tone is how much more a text entails the good statements than the bad ones."""

    good: tuple[str, ...]
    bad: tuple[str, ...]
    neutral: tuple[str, ...]  # the more it entails these, the nearer its tone is to 0
    softness: float  # the difference in log odds at which the model's verdict is tanh(1)
    edition: str = ""  # tells stored scores apart where other rules have changed; no model reads it

    @property
    def prompt(self) -> str:
        return _SEPARATOR.join([*self.neutral, *self.good, *self.bad]) + (
            _EDITION + self.edition if self.edition else ""
        )


# Stores keep scores under these prompts, so a change to any statement or number below needs a new prompt.
_SEPARATOR = " | "
_EDITION = " # "
POLAR_PROMPT = "This headline is {}."
POLAR_WORDS = ("positive", "neutral", "negative")
# "Positive" and "negative" would follow the direction of a number, and call rising inflation positive.
GRADED = Statements(
    good=("This is good news.",),
    bad=("Things are getting worse.",),
    neutral=("This headline is neutral.",),
    softness=4,
)
# The multilingual model cannot tell whether a headline is neutral, so each statement has its opposite.
MULTILINGUAL = Statements(
    good=("This is good news.", "Things are getting better."),
    bad=("Things are getting worse.", "This is bad news."),
    neutral=(),
    softness=8,
)
TOWARDS = Statements(
    good=("This is good news for {}.",), bad=("This is bad news for {}.",), neutral=(), softness=6, edition="2"
)
_BY_PROMPT = {statements.prompt: statements for statements in (GRADED, MULTILINGUAL, TOWARDS)}
# The word list's share in the graded tone of an English text. It knows that "losses narrow" is good.
WORDS_SHARE = 0.4


def default_scale(preset: str | None) -> ToneScale:
    """The paper's tone is P(positive) - P(negative), whichever model gives it."""
    return "polar" if is_paper(preset) else DEFAULT_SCALE


def hypotheses_of(prompt: str) -> list[str]:
    if prompt == POLAR_PROMPT:
        return [prompt.format(word) for word in POLAR_WORDS]
    return prompt.partition(_EDITION)[0].split(_SEPARATOR)


def polar_tone(entailment: Array) -> Array:
    """P(positive) - P(negative), from entailment logits (texts, hypotheses)."""
    from scipy.special import softmax

    return np.asarray(softmax(entailment, axis=1) @ [LABEL_SIGNS[word] for word in POLAR_WORDS])


def graded_tone(prompt: str, log_odds: Array, word_tones: Array) -> Array:
    """From the log odds of entailment (texts, hypotheses). `word_tones` is NaN where the word list has no say."""
    from scipy.special import expit

    statements = _BY_PROMPT[prompt]
    softened = dict(zip(hypotheses_of(prompt), log_odds.T / statements.softness, strict=True))
    good = np.mean([softened[statement] for statement in statements.good], axis=0)
    bad = np.mean([softened[statement] for statement in statements.bad], axis=0)
    verdict = np.tanh(good - bad)
    tone = np.where(np.isnan(word_tones), verdict, (1 - WORDS_SHARE) * verdict + WORDS_SHARE * word_tones)
    for statement in statements.neutral:
        tone *= expit(-softened[statement])
    return np.asarray(tone)
