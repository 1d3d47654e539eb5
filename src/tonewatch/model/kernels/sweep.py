"""Sweeps for a group of chains. All chains propose, one pass of the filter judges them, and each settles."""

import math

import numpy as np
from numpy.random import Generator

from tonewatch.model.kernels.compiled import Array, inner, kernel
from tonewatch.model.kernels.kalman import WORKSPACE
from tonewatch.model.kernels.moves import Approximation, move_hyperparameters, propose_joint, propose_topics
from tonewatch.model.kernels.slides import propose_joint_slide, propose_topic_slides
from tonewatch.model.kernels.target import (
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


@kernel
def advance(
    target: Target, approximation: Approximation, chains: Chains, rng: Generator, thin: int, slides: bool,
    adapt_rate: float, topic_draws: Array, hyper_draws: Array,
) -> None:  # fmt: skip
    """Fill `topic_draws` (chains, draws, topics, RECORDED) and `hyper_draws` (chains, draws, 6)."""
    states, hyper, log_steps = chains
    chain_count, topic_count = states.shape[:2]
    proposed, points, work = np.empty(states.shape), np.empty((chain_count, 6)), np.empty(WORKSPACE)
    log_ratios, steps = np.empty((chain_count, topic_count)), np.empty(topic_count + 1)
    for cell in range(WORKSPACE):
        work[cell] = 0.0
    evaluate(target, states, work)
    for sweep in range(topic_draws.shape[1] * thin):
        if sweep == 0 or adapt_rate > 0:
            for index in range(len(steps)):
                steps[index] = math.exp(log_steps[index])
        for move in range(4 if slides else 2):
            for c in range(chain_count):
                topics = states[c]
                if move in (TOPICS, TOPIC_SLIDES):
                    move_hyperparameters(target, topics, hyper[c], points[c], rng)
                if move == TOPICS:
                    if sweep % thin == thin - 1:  # only here is the mean of a shared parameter up to date
                        copy(hyper[c], hyper_draws[c, sweep // thin])
                        for j in range(topic_count):
                            copy(topics[j], topic_draws[c, sweep // thin, j])
                    propose_topics(
                        target.shared,
                        approximation.quadratics,
                        points[c],
                        steps,
                        topics,
                        proposed[c],
                        log_ratios[c],
                        rng,
                    )
                elif move == JOINT:
                    log_ratios[c, 0] = propose_joint(
                        target, approximation, points[c], steps[-1], topics, proposed[c], rng
                    )
                elif move == JOINT_SLIDE:
                    log_ratios[c, 0] = propose_joint_slide(target, points[c], topics, proposed[c], rng)
                elif not target.shared:
                    propose_topic_slides(target, points[c], topics, proposed[c], log_ratios[c], rng)
            if not ((move == TOPICS and target.shared == 3) or (move == TOPIC_SLIDES and target.shared)):
                evaluate(target, proposed, work)
                _settle(
                    chains,
                    move in (JOINT, JOINT_SLIDE),
                    proposed,
                    points,
                    log_ratios,
                    adapt_rate * (move <= JOINT),
                    rng,
                )
