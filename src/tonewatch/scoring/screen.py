"""A screen for topic pairs that the threshold would zero anyway, read off the states that tone has already computed."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

Array = NDArray[np.float64]

# A screen may lose this share of a topic's relevance, and add this much error to its mean among 500 articles.
LOST_SHARE, ADDED_ERROR = 0.015, 0.008
_TONE_SPREAD = 0.65
_LEAST_RELEVANT = 20


def fit_screens(features: NDArray[np.float32], relevance: Array, threshold: float) -> list[bytes]:
    """A screen for each column of `relevance`: ridge regression, with a cut set on leave-one-out predictions."""
    mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-3
    x, target = ((features - mean) / spread).astype(float), logit(relevance.clip(1e-5, 1 - 1e-5))
    target -= target.mean(axis=0)
    inverse = np.linalg.inv(x @ x.T + 0.7 * x.shape[1] * np.eye(len(x)))
    dual = inverse @ target
    held_out, slopes = target - dual / np.diag(inverse)[:, None], x.T @ dual / spread[:, None]
    cuts = [_cut(*columns, threshold) for columns in zip(held_out.T, relevance.T, strict=True)]
    return [
        np.append(slope, -mean @ slope - cut).astype("<f4").tobytes() for slope, cut in zip(slopes.T, cuts, strict=True)
    ]


def _cut(prediction: Array, relevance: Array, threshold: float) -> float:
    """Misses are too few to count, so a logistic curve of the prediction says how many to expect below each cut."""
    weight = relevance * (relevance >= threshold)
    relevant, order = weight > 0, np.argsort(prediction)
    if min(relevant.sum(), (~relevant).sum()) < _LEAST_RELEVANT:
        return -np.inf
    design, curve = np.column_stack([prediction, np.ones(len(weight))]), np.zeros(2)
    for _ in range(25):
        chance = expit(design @ curve)
        curvature = design.T @ (design * (chance * (1 - chance))[:, None]) + np.eye(2) * 0.1
        curve += np.linalg.solve(curvature, design.T @ (relevant - chance) - 0.1 * curve)
    # The relevant articles that look least so are also the least relevant.
    marginal = weight[order][relevant[order]][: max(_LEAST_RELEVANT, relevant.sum() // 10)]
    missed, mass = expit(design[order] @ curve).cumsum(), weight.sum()
    error = _TONE_SPREAD * np.sqrt(missed * (marginal**2).mean() * len(weight) / 500) / mass
    allowed = (missed * marginal.mean() <= LOST_SHARE * mass) & (error <= ADDED_ERROR)
    return float(prediction[order][allowed][-1]) if allowed.any() else -np.inf


def passes(screen: bytes, features: NDArray[np.float32]) -> NDArray[np.bool_]:
    weights = np.frombuffer(screen, "<f4")
    return np.asarray(np.einsum("tk,k->t", features, weights[:-1]) + weights[-1] >= 0)
