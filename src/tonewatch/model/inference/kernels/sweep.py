"""Sweeps for a group of chains. All chains propose, one pass of the filter judges them, and each settles."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tonewatch.core.compiled import Array, inner, kernel
from tonewatch.model.inference.kernels.kalman import WORKSPACE
from tonewatch.model.inference.kernels.moves import Approximation, move_hyperparameters, propose_joint, propose_topics
from tonewatch.model.inference.kernels.ridge import propose_joint_on_ridge, propose_topics_on_ridge
from tonewatch.model.inference.kernels.target import (
    LOG_LIKELIHOOD,
    LOG_WEIGHT,
    PARAMETERS,
    POINT,
    Chains,
    Target,
    accepts,
    copy,
    evaluate,
)

# The moves of a sweep, in order.
TOPICS, JOINT, TOPICS_ON_RIDGE, JOINT_ON_RIDGE = range(4)
ACCEPTANCE = 0.35
_NOT_KEPT = -1


class _Proposals(NamedTuple):
    """Room for one move of every chain."""

    topics: Array  # (chains, topics, STATE)
    points: Array  # (chains, POINT)
    log_ratios: Array  # (chains, topics), without the likelihood. A joint move uses the first column.
    steps: Array  # (topics + 1,)


@inner
def _gain(proposed: Array, state: Array) -> float:
    return float(proposed[LOG_LIKELIHOOD] + proposed[LOG_WEIGHT] - state[LOG_LIKELIHOOD] - state[LOG_WEIGHT])


@inner
def _settle(chains: Chains, jointly: bool, proposals: _Proposals, adapt_rate: float, rng: Generator) -> None:
    """Accept or refuse the evaluated proposals, each topic apart or each chain's as a whole."""
    chain_count, topic_count, _ = chains.topics.shape
    together = topic_count if jointly else 1
    for c in range(chain_count):
        for first in range(0, topic_count, together):
            log_ratio = proposals.log_ratios[c, first]
            for j in range(first, first + together):
                log_ratio += _gain(proposals.topics[c, j], chains.topics[c, j])
            accepted = accepts(log_ratio, rng)
            step = topic_count if jointly else first
            chains.log_steps[step] = min(0.0, chains.log_steps[step] + adapt_rate * (accepted - ACCEPTANCE))
            if accepted:
                for j in range(first, first + together):
                    copy(proposals.topics[c, j], chains.topics[c, j])
                if jointly:
                    copy(proposals.points[c], chains.hyper[c])


@inner
def _propose_for_chain(
    move: int, target: Target, approximation: Approximation, topics: Array, proposals: _Proposals, chain: int,
    rng: Generator,
) -> None:  # fmt: skip
    point = proposals.points[chain]
    proposed = proposals.topics[chain]
    log_ratios = proposals.log_ratios[chain]
    steps = proposals.steps
    if move == TOPICS:
        propose_topics(target.shared, approximation.quadratics, point, steps, topics, proposed, log_ratios, rng)
    elif move == JOINT:
        log_ratios[0] = propose_joint(target, approximation, point, steps[-1], topics, proposed, rng)
    elif move == JOINT_ON_RIDGE:
        log_ratios[0] = propose_joint_on_ridge(target, point, topics, proposed, rng)
    elif not target.shared:
        propose_topics_on_ridge(target, point, topics, proposed, log_ratios, rng)


@inner
def _proposes_nothing(move: int, shared: int) -> bool:
    """A single topic cannot move what all of them share."""
    if move == TOPICS:
        return shared == PARAMETERS
    return move == TOPICS_ON_RIDGE and shared > 0


@inner
def _sweep(
    target: Target, approximation: Approximation, chains: Chains, proposals: _Proposals, work: Array,
    last_move: int, adapt_rate: float, draw: int, topic_draws: Array, hyper_draws: Array, rng: Generator,
) -> None:  # fmt: skip
    for move in range(last_move + 1):
        jointly = move in (JOINT, JOINT_ON_RIDGE)
        for c in range(len(chains.topics)):
            topics = chains.topics[c]
            if not jointly:
                move_hyperparameters(target, topics, chains.hyper[c], proposals.points[c], rng)
            if move == TOPICS and draw != _NOT_KEPT:  # only here is the mean of a shared parameter up to date
                copy(chains.hyper[c], hyper_draws[c, draw])
                for j in range(len(topics)):
                    copy(topics[j], topic_draws[c, draw, j])
            _propose_for_chain(move, target, approximation, topics, proposals, c, rng)
        if not _proposes_nothing(move, target.shared):
            evaluate(target, proposals.topics, work)
            has_step = move in (TOPICS, JOINT)
            _settle(chains, jointly, proposals, adapt_rate if has_step else 0.0, rng)


@kernel
def advance(
    target: Target, approximation: Approximation, chains: Chains, rng: Generator, thin: int, ridge_moves: bool,
    adapt_rate: float, topic_draws: Array, hyper_draws: Array,
) -> None:  # fmt: skip
    """Fill `topic_draws` (chains, draws, topics, RECORDED) and `hyper_draws` (chains, draws, POINT)."""
    chain_count, topic_count, _ = chains.topics.shape
    proposals = _Proposals(
        topics=np.empty(chains.topics.shape),
        points=np.empty((chain_count, POINT)),
        log_ratios=np.empty((chain_count, topic_count)),
        steps=np.empty(len(chains.log_steps)),
    )
    work = np.zeros(WORKSPACE)
    last_move = JOINT_ON_RIDGE if ridge_moves else JOINT
    evaluate(target, chains.topics, work)
    for sweep in range(topic_draws.shape[1] * thin):
        if sweep == 0 or adapt_rate > 0:
            for step in range(len(chains.log_steps)):
                proposals.steps[step] = math.exp(chains.log_steps[step])
        draw = sweep // thin if sweep % thin == thin - 1 else _NOT_KEPT
        _sweep(
            target, approximation, chains, proposals, work, last_move, adapt_rate, draw, topic_draws, hyper_draws, rng
        )
