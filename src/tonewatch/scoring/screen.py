"""A screen for topic pairs that the threshold would zero anyway, read off the states that tone has already computed."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

Array = NDArray[np.float64]

# A screen may lose this share of a topic's relevance, and add this much error to its mean among so many articles.
LOST_SHARE = 0.015
ADDED_ERROR = 0.008
_ARTICLES = 500
_TONE_SPREAD = 0.65  # of the polar scale, the wider one
_LEAST_RELEVANT = 20
_RIDGE_PER_FEATURE = 0.7
_CURVE_RIDGE = 0.1
_NEWTON_STEPS = 25
_PASS_ALL = -np.inf


def fit_screens(features: NDArray[np.float32], relevance: Array, threshold: float) -> list[bytes]:
    """A screen for each column of `relevance`: ridge regression, with a cut set on leave-one-out predictions."""
    texts, width = features.shape
    mean = features.mean(axis=0)
    spread = features.std(axis=0) + 1e-3
    standardised = ((features - mean) / spread).astype(float)
    target = logit(relevance.clip(1e-5, 1 - 1e-5))
    target -= target.mean(axis=0)
    inverse = np.linalg.inv(standardised @ standardised.T + _RIDGE_PER_FEATURE * width * np.eye(texts))
    dual = inverse @ target
    held_out = target - dual / np.diag(inverse)[:, None]
    slopes = standardised.T @ dual / spread[:, None]
    screens = []
    for topic, slope in enumerate(slopes.T):
        intercept = -mean @ slope - _cut(held_out[:, topic], relevance[:, topic], threshold)
        screens.append(np.append(slope, intercept).astype("<f4").tobytes())
    return screens


def _cut(prediction: Array, relevance: Array, threshold: float) -> float:
    """Misses are too few to count, so a logistic curve of the prediction says how many to expect below each cut."""
    order = np.argsort(prediction)
    prediction = prediction[order]
    weight = np.where(relevance >= threshold, relevance, 0)[order]
    relevant = weight > 0
    if min(relevant.sum(), (~relevant).sum()) < _LEAST_RELEVANT:
        return _PASS_ALL
    missed = _logistic_fit(prediction, relevant).cumsum()
    # The relevant articles that look least so are also the least relevant.
    marginal = weight[relevant][: max(_LEAST_RELEVANT, relevant.sum() // 10)]
    lost_share = missed * marginal.mean() / weight.sum()
    added_error = _TONE_SPREAD * np.sqrt(missed * (marginal**2).mean() * len(weight) / _ARTICLES) / weight.sum()
    allowed = (lost_share <= LOST_SHARE) & (added_error <= ADDED_ERROR)
    return float(prediction[allowed][-1]) if allowed.any() else _PASS_ALL


def _logistic_fit(prediction: Array, relevant: NDArray[np.bool_]) -> Array:
    """Each text's chance of being relevant."""
    design = np.column_stack([prediction, np.ones(len(prediction))])
    curve = np.zeros(2)
    for _ in range(_NEWTON_STEPS):
        chance = expit(design @ curve)
        gradient = design.T @ (relevant - chance) - _CURVE_RIDGE * curve
        curvature = design.T @ (design * (chance * (1 - chance))[:, None]) + _CURVE_RIDGE * np.eye(2)
        curve += np.linalg.solve(curvature, gradient)
    return np.asarray(expit(design @ curve))


def passes(screen: bytes, features: NDArray[np.float32]) -> NDArray[np.bool_]:
    weights = np.frombuffer(screen, "<f4")
    slope = weights[:-1]
    intercept = weights[-1]
    return np.asarray(np.einsum("tk,k->t", features, slope) + intercept >= 0)
