"""What changed between two windows, what may come next, and which articles account for a move."""

import polars as pl

from tonewatch.core.compiled import Array
from tonewatch.model.inference.diagnostics import mean_and_band
from tonewatch.model.inference.posterior import Posterior, random_stream

OTHER_WINDOWS = "other windows"


def change(posterior: Posterior, topic: int, earlier: int, later: int) -> tuple[float, float, float, float]:
    """The move's mean and 90% interval, and the probability that tone fell."""
    states = posterior.states(topic)
    move = states[later] - states[earlier]
    fell = float((move < 0).mean())
    mean, lower, upper = mean_and_band(move[None])[:, 0].tolist()
    return mean, lower, upper, fell


def forecast(posterior: Posterior, topic: int) -> tuple[float, float, float, float]:
    """The next window's level and its 90% band, and the probability that it is below the last."""
    draws, last = posterior.topic(topic), posterior.states(topic)[-1]
    shocks = random_stream(posterior.seed, "forecast", topic).standard_normal(len(last))
    ahead = draws.mu + draws.theta * (last - draws.mu) + draws.sigma_eta * shocks
    falls = float((ahead < last).mean())
    mean, lower, upper = mean_and_band(ahead[None])[:, 0].tolist()
    return mean, lower, upper, falls


def pulls(posterior: Posterior, topic: int, earlier: int, later: int) -> tuple[Array, float]:
    """How much each of the two windows' readings counts in the move, and the level from which the move starts.

    The derivative of a posterior mean by a reading is its covariance with that reading's score function.
    """
    states, ends = posterior.states(topic, exact_readings=True), [earlier, later]
    move, panel = states[later] - states[earlier], posterior.panel
    precision = posterior.weights(topic)[:, ends].T / posterior.topic(topic).sigma ** 2
    score = precision * (states[ends] - panel.y[ends, topic, None])
    return (score * (move - move.mean())).mean(axis=1), float(states[earlier].mean())


def split_move(articles: pl.DataFrame, by: str, start: float, move: float) -> pl.DataFrame:
    """`by, contribution, articles, earlier, tone`, the largest first. `articles` has its windows' `pull, earlier`.

    The last row is what the other windows' news adds through the smoothing, so that the column sums to the move.
    """
    weight = pl.col("weight")
    contribution = pl.col("pull") * weight / weight.sum().over("window") * (pl.col("score") - start)
    parts = (
        articles.with_columns(contribution=contribution)
        .group_by(by, maintain_order=True)
        .agg(
            pl.col("contribution").sum(),
            pl.len().cast(pl.Int64).alias("articles"),
            pl.col("earlier").sum().cast(pl.Int64),
            ((pl.col("raw_score") * weight).sum() / weight.sum()).alias("tone"),
        )
        .sort(pl.col("contribution").abs(), descending=True, maintain_order=True)
        .select(pl.lit(by).alias("part"), pl.all())
    )
    rest = pl.DataFrame({"part": OTHER_WINDOWS, "contribution": move - float(parts["contribution"].sum())})
    return pl.concat([parts, rest], how="diagonal")
