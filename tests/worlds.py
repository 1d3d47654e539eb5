"""Simulated newsrooms with known effects, and the B-cubed score. The benchmarks use both too."""

import numpy as np
import polars as pl
from scipy import sparse


def world(effects, days, seed, *, noise=0.18, per_day=70, within_bloc=0.0, levels=None):
    """`day, story, outlet, score` for stories of 3 + Poisson(1.5) outlets.

    Blocs are the first and second half of the outlets. `levels` holds real stories' scores, padded with NaN: each
    simulated story then deals out one real story's scores, in place of a level and normal noise.
    """
    rng = np.random.default_rng(seed)
    outlets = len(effects)
    stories = days * per_day
    size = np.minimum(3 + rng.poisson(1.5, stories), outlets // 2)
    if levels is not None:
        dealt = levels[rng.integers(len(levels), size=stories)]
        size = np.minimum(np.isfinite(dealt).sum(axis=1), outlets // 2)

    # A story takes the outlets that draw the lowest numbers. If it stays within one bloc, the other's come last.
    in_other_bloc = (np.arange(outlets) < outlets // 2) == (rng.random((stories, 1)) < 0.5)
    drawn = rng.random((stories, outlets))
    stays_within = rng.random((stories, 1)) < within_bloc
    order = np.argsort(drawn + (in_other_bloc & stays_within), axis=1)
    story, place = np.nonzero(np.arange(outlets) < size[:, None])
    outlet = order[story, place]
    if levels is None:
        base = rng.normal(0, 0.3, stories)[story] + rng.normal(0, noise, len(story))
    else:
        base = dealt[story, place]
    names = np.array([f"outlet {number:02}" for number in range(outlets)])
    return pl.DataFrame(
        {"day": story // per_day, "story": story, "outlet": names[outlet], "score": base + effects[outlet]}
    )


def b_cubed(truth, found):
    """F1, precision and recall, averaged over headlines."""
    numbered = [np.unique(np.asarray(labels), return_inverse=True)[1] for labels in (truth, found)]
    overlap = sparse.csr_array((np.ones(len(truth)), tuple(numbered)))
    squares = overlap * overlap
    precision = (squares.sum(axis=0) / overlap.sum(axis=0)).sum() / len(truth)
    recall = (squares.sum(axis=1) / overlap.sum(axis=1)).sum() / len(truth)
    return 2 * precision * recall / (precision + recall), precision, recall
