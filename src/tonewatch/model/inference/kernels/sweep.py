"""Sweeps for a group of chains. All chains propose, one pass of the filter judges them, and each settles."""

import math

import numpy as np
from numpy.random import Generator

from tonewatch.core.compiled import Array, inner, kernel
from tonewatch.model.inference.kernels.kalman import WORKSPACE
from tonewatch.model.inference.kernels.moves import Approximation, move_hyperparameters, propose_joint, propose_topics
from tonewatch.model.inference.kernels.slides import propose_joint_slide, propose_topic_slides
from tonewatch.model.inference.kernels.target import (
    LOG_LIKELIHOOD,
    LOG_WEIGHT,
    Chains,
    Target,
    accepts,
    copy,
    evaluate,
)

TOPICS, JOINT, TOPIC_SLIDES, JOINT_SLIDE = range(4)
ACCEPTANCE = 0.35


@inner
def _gain(proposed: Array, state: Array) -> float:
    return float(proposed[LOG_LIKELIHOOD] + proposed[LOG_WEIGHT] - state[LOG_LIKELIHOOD] - state[LOG_WEIGHT])


@inner
def _settle(
    chains: Chains, jointly: bool, proposed: Array, points: Array, log_ratios: Array, adapt_rate: float, rng: Generator
) -> None:
    """Accept or refuse the evaluated proposals, each topic apart or each chain's as a whole."""
    states, hyper, log_steps = chains
    chain_count, topic_count = states.shape[:2]
    size = topic_count if jointly else 1
    for c in range(chain_count):
        for first in range(0, topic_count, size):
            log_ratio = log_ratios[c, first]
            for j in range(first, first + size):
                log_ratio += _gain(proposed[c, j], states[c, j])
            accepted, move = accepts(log_ratio, rng), topic_count if jointly else first
            log_steps[move] = min(0.0, log_steps[move] + adapt_rate * (accepted - ACCEPTANCE))
            if accepted:
                for j in range(first, first + size):
                    copy(proposed[c, j], states[c, j])
                if jointly:
                    copy(points[c], hyper[c])


@inner
def _propose_for_chain(
    move: int, target: Target, approximation: Approximation, topics: Array, point: Array, steps: Array,
    proposed: Array, log_ratios: Array, rng: Generator,
) -> None:  # fmt: skip
    if move == TOPICS:
        propose_topics(target.shared, approximation.quadratics, point, steps, topics, proposed, log_ratios, rng)
    elif move == JOINT:
        log_ratios[0] = propose_joint(target, approximation, point, steps[-1], topics, proposed, rng)
    elif move == JOINT_SLIDE:
        log_ratios[0] = propose_joint_slide(target, point, topics, proposed, rng)
    elif not target.shared:
        propose_topic_slides(target, point, topics, proposed, log_ratios, rng)


@inner
def _sweep(
    target: Target, approximation: Approximation, chains: Chains, scratch: tuple[Array, Array, Array, Array, Array],
    moves: int, adapt_rate: float, draw: int, topic_draws: Array, hyper_draws: Array, rng: Generator,
) -> None:  # fmt: skip
    """One sweep of the first `moves`, which records `draw` unless that is negative."""
    states, hyper, _ = chains
    proposed, points, log_ratios, steps, work = scratch
    for move in range(moves):
        for c in range(len(states)):
            if move in (TOPICS, TOPIC_SLIDES):
                move_hyperparameters(target, states[c], hyper[c], points[c], rng)
            if move == TOPICS and draw >= 0:  # only here is the mean of a shared parameter up to date
                copy(hyper[c], hyper_draws[c, draw])
                for j in range(states.shape[1]):
                    copy(states[c, j], topic_draws[c, draw, j])
            _propose_for_chain(
                move, target, approximation, states[c], points[c], steps, proposed[c], log_ratios[c], rng
            )
        nothing_proposed = (move == TOPICS and target.shared == 3) or (move == TOPIC_SLIDES and target.shared > 0)
        if not nothing_proposed:
            evaluate(target, proposed, work)
            _settle(
                chains, move in (JOINT, JOINT_SLIDE), proposed, points, log_ratios, adapt_rate * (move <= JOINT), rng
            )


@kernel
def advance(
    target: Target, approximation: Approximation, chains: Chains, rng: Generator, thin: int, slides: bool,
    adapt_rate: float, topic_draws: Array, hyper_draws: Array,
) -> None:  # fmt: skip
    """Fill `topic_draws` (chains, draws, topics, RECORDED) and `hyper_draws` (chains, draws, 6)."""
    shape, steps, work = chains.topics.shape, np.empty(len(chains.log_steps)), np.zeros(WORKSPACE)
    scratch = np.empty(shape), np.empty((shape[0], 6)), np.empty(shape[:2]), steps, work
    evaluate(target, chains.topics, work)
    for sweep in range(topic_draws.shape[1] * thin):
        if sweep == 0 or adapt_rate > 0:
            for move in range(len(steps)):
                steps[move] = math.exp(chains.log_steps[move])
        draw = sweep // thin if sweep % thin == thin - 1 else -1
        _sweep(
            target, approximation, chains, scratch, 4 if slides else 2, adapt_rate, draw, topic_draws, hyper_draws, rng
        )
