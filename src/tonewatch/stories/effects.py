"""Outlet effects beside story effects: score[outlet, story] = story + outlet + noise, by least squares."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri_exp, stdtr, stdtrit

from tonewatch.core.compiled import Array

ERROR_RATE = 0.05
# The size of effect that the sequential test is quickest to find. Its error rate holds for any choice.
LIKELY_EFFECT = 0.07


class Effects(NamedTuple):
    """Arrays have a value per outlet."""

    effect: Array  # against the average outlet of its group
    error: Array
    stories: NDArray[np.int64]
    group: NDArray[np.int64]  # outlets that a chain of shared stories joins
    spread: float  # of one voice within a story

    @property
    def freedom(self) -> NDArray[np.int64]:
        return np.maximum(self.stories - 1, 1)

    @property
    def half_width(self) -> Array:
        """Of the pointwise 95% interval."""
        return np.asarray(self.error * stdtrit(self.freedom, 1 - ERROR_RATE / 2))

    @property
    def differs(self) -> NDArray[np.bool_]:
        """Robbins's normal-mixture test, whose error rate holds over any number of looks, split among the outlets."""
        tail = stdtr(self.freedom, -np.abs(self.effect / self.error))
        z = ndtri_exp(np.log(tail.clip(min=1e-300)))
        information = (LIKELY_EFFECT / self.error) ** 2
        log_odds = (z**2 * information / (1 + information) - np.log1p(information)) / 2
        return np.asarray(log_odds >= np.log(len(self.effect) / ERROR_RATE))


def estimate_effects(story: NDArray[np.integer], outlet: NDArray[np.integer], score: Array) -> Effects:
    """From one voice per story and outlet, both numbered from 0 without gaps. Every story has two voices or more."""
    voices = np.bincount(story)  # of each story
    stories = np.bincount(outlet)  # of each outlet

    def table(values: Array) -> sparse.csr_array:
        return sparse.csr_array((values, (story, outlet)))

    def within_story(values: Array) -> Array:
        return np.asarray(values - (np.bincount(story, values) / voices)[story])

    presence = table(voices[story] ** -0.5)
    meetings = presence.T @ presence
    group_count, group = connected_components(meetings, directed=False)
    information = np.diag(stories) - meetings.toarray()
    # The information is singular along each group's mean. Adding that projection inverts it and centres the effects.
    averaging = (group[:, None] == group) / np.bincount(group)[group]
    inverse = np.linalg.inv(information + averaging) - averaging
    effect = inverse @ np.bincount(outlet, within_story(score))
    residual = within_story(score - effect[outlet])
    parameters = len(voices) + len(stories) - group_count
    variance = (residual**2).sum() / max(1, len(score) - parameters)

    # Stories are the independent units. Scaling by leverage undoes the fit's pull on a small outlet's residuals.
    leverage = stories / np.maximum(stories - 1, 1)
    residuals = table(residual * leverage[outlet] ** 0.5)
    clustered_variance = (inverse * ((residuals.T @ residuals) @ inverse).T).sum(axis=1)
    plain_variance = variance * np.diag(inverse)
    # An outlet that has agreed with its peers so far has not shown that it always does.
    error = np.sqrt(np.maximum(clustered_variance, plain_variance).clip(min=1e-12))
    return Effects(effect, error, stories, group, float(variance**0.5))
