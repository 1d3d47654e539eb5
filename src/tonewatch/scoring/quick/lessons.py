"""Teaching the quick reader one question, and asking it."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from tonewatch.scoring.quick.features import FOLDS, Features
from tonewatch.scoring.vectors import Floats

Array = NDArray[np.float64]

_RIDGE = 1.5
_SUREST = 1e-4  # beyond this, a relevance's log odds say little
_EXAMPLES_A_KNOT = 30
_MOST_KNOTS = 50


class Lesson(NamedTuple):
    """Ridge regression, and a rising curve from its prediction to the answer that is then to be expected."""

    weights: NDArray[np.float16]  # (features, FOLDS)
    curve: Array  # (2, knots)
    # The mean squared error of a tone. For a relevance, the mean square over the mean.
    spread: float
    examples: int
    agreement: float  # the correlation with the full model, on examples that were held out

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, **self._asdict())
        return file.getvalue()

    @classmethod
    def from_bytes(cls, packed: bytes) -> "Lesson":
        with np.load(io.BytesIO(packed)) as arrays:
            numbers = (arrays[name].item() for name in ("spread", "examples", "agreement"))
            return cls(arrays["weights"], arrays["curve"], *numbers)


def teach_tone(features: Features, tones: Array) -> Lesson:
    lesson, held_out = _teach(features, signal=tones, answers=tones)
    return lesson._replace(spread=float(np.mean((tones - held_out) ** 2)))


def teach_relevance(features: Features, relevances: Array, threshold: float) -> Lesson:
    """It estimates an article's weight in the index, which is 0 below the threshold."""
    weights = relevances * (relevances >= threshold)
    lesson, _ = _teach(features, signal=logit(relevances.clip(_SUREST, 1 - _SUREST)), answers=weights)
    return lesson._replace(spread=float(weights @ weights / weights.sum()) if weights.any() else 1.0)


def estimates(lessons: Sequence[Lesson], features: Features) -> Array:
    """(articles, lessons)."""
    found = np.empty((len(features.fold), len(lessons)))
    for fold in range(FOLDS):
        rows = np.flatnonzero(features.fold == fold)
        weights = np.column_stack([lesson.weights[:, fold] for lesson in lessons]).astype(np.float32)
        found[rows] = features.select(rows).times(weights)
    for column, lesson in enumerate(lessons):
        found[:, column] = np.interp(found[:, column], *lesson.curve)
    return found


def _teach(features: Features, signal: Array, answers: Array) -> tuple[Lesson, Array]:
    """The lesson without its spread, and each example's estimate from the other folds."""
    weights = _ridge(features, signal - signal.mean()).astype(np.float16)
    predictions = features.times(weights.astype(np.float32))[np.arange(len(signal)), features.fold]
    curve = _rising_curve(predictions.astype(float), answers)
    held_out = np.interp(predictions, *curve)
    varies = np.ptp(held_out) > 1e-9 and np.ptp(answers) > 1e-9
    agreement = float(np.corrcoef(held_out, answers)[0, 1]) if varies else 0.0
    return Lesson(weights, curve, 0.0, len(answers), agreement), held_out


def _ridge(features: Features, signal: Array) -> Floats:
    """All the folds' regressions as one system, so that each pass over the examples serves them all."""
    from scipy.sparse.linalg import LinearOperator, cg

    is_taught = (features.fold[:, None] != np.arange(FOLDS)).astype(np.float32)

    def normal_product(flat: Floats) -> Floats:
        weights = flat.reshape(-1, FOLDS)
        return np.ravel(features.transposed_times(features.times(weights) * is_taught) + _RIDGE * weights)

    target = features.transposed_times(signal.astype(np.float32)[:, None] * is_taught).ravel()
    system = LinearOperator((len(target), len(target)), normal_product, dtype=np.float32)
    weights, _ = cg(system, target, rtol=2e-3, maxiter=200)
    return np.asarray(weights.reshape(-1, FOLDS))


def _rising_curve(predictions: Array, answers: Array) -> Array:
    from scipy.optimize import isotonic_regression

    knots = np.clip(len(answers) // _EXAMPLES_A_KNOT, 1, _MOST_KNOTS)
    groups = np.array_split(np.argsort(predictions, kind="stable"), knots)
    heights = isotonic_regression([answers[group].mean() for group in groups]).x
    return np.array([[predictions[group].mean() for group in groups], heights])
