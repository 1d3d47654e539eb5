"""Posterior summaries, with the rank-normalised split R-hat and bulk ESS of Vehtari et al. (2021).

ArviZ gives the same numbers (the tests compare them), but takes longer than a whole fit to do so.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from tonewatch.core.compiled import Array, inner, kernel

BAND = (0.05, 0.95)


def mean_and_band(draws: Array) -> Array:
    """(mean, lower, upper) of each row. Reorders the rows in place, since selecting beats sorting."""
    summary = [draws.mean(axis=1)]
    for probability in BAND:
        below, fraction = divmod(probability * (draws.shape[1] - 1), 1)
        split = int(below) + 1
        draws.partition(split, axis=1)
        low = draws[:, :split].max(axis=1)
        summary.append(low + fraction * (draws[:, split] - low))
    return np.array(summary)


def ess_and_rhat(draws: Array) -> tuple[Array, Array]:
    """Bulk ESS and R-hat of each quantity in `draws` (quantities, chains, draws)."""
    halves = split_chains(draws)
    bulk = np.empty_like(halves)
    tails = np.empty_like(halves)
    flat = halves.reshape(len(halves), -1)
    scores = _normal_scores(flat.shape[1])
    _normalise_ranks(flat, flat.argsort(axis=1), scores, bulk.reshape(flat.shape), tails.reshape(flat.shape))
    return effective_size(bulk), np.maximum(_rhat(bulk), _rhat(tails))


def split_chains(draws: Array) -> Array:
    """Treat the halves of each chain as chains."""
    half = draws.shape[2] // 2
    return np.concatenate([draws[:, :, :half], draws[:, :, -half:]], axis=1)


@lru_cache(maxsize=4)
def _normal_scores(count: int) -> Array:
    """The normal scores of ranks 1, 1.5, 2, ...: ties share their mean rank."""
    return np.asarray(ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4)))


@kernel
def _normalise_ranks(values: Array, order: NDArray[np.intp], scores: Array, bulk: Array, tails: Array) -> None:
    """Normal scores of each row's values, and of their distances from the row's median."""
    count = values.shape[1]
    ascending = np.empty(count)
    distances = np.empty(count)
    distance_order = np.empty(count, np.intp)
    for row in range(len(values)):
        for i in range(count):
            ascending[i] = values[row, order[row, i]]
        _score_ranks(ascending, order[row], scores, bulk[row])

        # Distances are already sorted on each side of the median, so they only need merging.
        median = (ascending[count // 2 - 1] + ascending[count // 2]) / 2
        left = 0
        right = count - 1
        for i in range(count - 1, -1, -1):
            from_left = median - ascending[left] > ascending[right] - median
            source = left if from_left else right
            distances[i] = abs(ascending[source] - median)
            distance_order[i] = order[row, source]
            # The side is a coin toss, so a branch would be mispredicted half the time.
            left += from_left
            right -= not from_left
        _score_ranks(distances, distance_order, scores, tails[row])


@inner
def _score_ranks(ascending: Array, positions: NDArray[np.intp], scores: Array, result: Array) -> None:
    """Each run of equal values, from `first` to `last`, takes the score of its mean rank."""
    first = 0
    for last in range(len(ascending)):
        if last == len(ascending) - 1 or ascending[last + 1] != ascending[last]:
            for i in range(first, last + 1):
                result[positions[i]] = scores[first + last]
            first = last + 1


def _variances(chains: Array) -> tuple[Array, Array]:
    """The variance within chains, and the estimate of the posterior variance that adds the variance between them."""
    _, chain_count, length = chains.shape
    means = chains.mean(axis=2)
    squares = np.einsum("qcd,qcd->q", chains, chains) / chain_count
    within = (squares - length * (means**2).mean(axis=1)) / (length - 1)
    between = means.var(axis=1, ddof=1)
    return within, within * (length - 1) / length + between


def _rhat(chains: Array) -> Array:
    within, total = _variances(chains)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(total / within)


def effective_size(chains: Array) -> Array:
    """ESS by Geyer's initial monotone sequence, for (quantities, chains, draws) whose values lie near zero."""
    within, total = _variances(chains)
    centred = chains - chains.mean(axis=2, keepdims=True)
    _, chain_count, length = chains.shape
    size = chain_count * length

    def correlation(rows: NDArray[np.intp], lag: int) -> Array:
        part = centred if len(rows) == len(centred) else centred[rows]
        covariance = np.einsum("qcd,qcd->q", part[:, :, : length - lag], part[:, :, lag:]) / size
        return np.asarray(1 - (within[rows] - covariance) / total[rows])

    # Kept draws are nearly independent, so a few direct lags cost less than a Fourier transform.
    rows = np.flatnonzero(total > 0)
    autocorrelation_time = np.where(total > 0, -1.0, size)
    ceiling = np.full(len(chains), np.inf)
    for lag in range(0, length - 2, 2):
        even = correlation(rows, lag) if lag else np.ones(len(rows))
        pair = even + correlation(rows, lag + 1)
        goes_on = (pair > 0) & (lag + 4 < length)
        ceiling[rows] = np.minimum(ceiling[rows], pair)
        autocorrelation_time[rows] += np.where(goes_on, 2 * ceiling[rows], np.maximum(even, 0))
        rows = rows[goes_on]
        if not len(rows):
            break
    return np.asarray(size / np.maximum(autocorrelation_time, 1 / np.log10(size)))
