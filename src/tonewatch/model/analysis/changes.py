"""What changed between two windows, what may come next, and which articles account for a move."""

from typing import NamedTuple

import polars as pl

from tonewatch.core.compiled import Array
from tonewatch.model.inference.diagnostics import mean_and_band
from tonewatch.model.inference.posterior import Posterior, random_stream

OTHER_WINDOWS = "other windows"


class Change(NamedTuple):
    change: float
    lower: float
    upper: float
    p_fell: float


class Forecast(NamedTuple):
    mean: float
    lower: float
    upper: float
    p_falls: float


def change(posterior: Posterior, topic: int, earlier: int, later: int) -> Change:
    states = posterior.states(topic)
    return summarise_move(states[later] - states[earlier])


def summarise_move(move: Array) -> Change:
    """From its draws."""
    p_fell = float((move < 0).mean())
    mean, lower, upper = mean_and_band(move[None])[:, 0].tolist()
    return Change(mean, lower, upper, p_fell)


def forecast(posterior: Posterior, topic: int) -> Forecast:
    """The level in the window after the last."""
    draws = posterior.topic(topic)
    last = posterior.states(topic)[-1]
    shocks = random_stream(posterior.seed, "forecast", topic).standard_normal(len(last))
    ahead = draws.mu + draws.theta * (last - draws.mu) + draws.sigma_eta * shocks
    p_falls = float((ahead < last).mean())
    mean, lower, upper = mean_and_band(ahead[None])[:, 0].tolist()
    return Forecast(mean, lower, upper, p_falls)


def pulls(posterior: Posterior, topic: int, earlier: int, later: int) -> tuple[Array, float]:
    """How much each of the two windows' readings counts in the move, and the level from which the move starts.

    The derivative of a posterior mean by a reading is its covariance with that reading's score function.
    """
    ends = [earlier, later]
    states = posterior.states(topic, exact_readings=True)
    move = states[later] - states[earlier]
    precision = posterior.weights(topic)[:, ends].T / posterior.topic(topic).sigma ** 2
    score_function = precision * (states[ends] - posterior.panel.y[ends, topic, None])
    return (score_function * (move - move.mean())).mean(axis=1), float(states[earlier].mean())


def split_move(articles: pl.DataFrame, by: str, start: float, move: float) -> pl.DataFrame:
    """`by, contribution, articles, earlier, tone`, the largest first. `articles` has its windows' `pull, earlier`.

    A story or article also has the headline that did most for its contribution. The last row is what the other
    windows' news adds through the smoothing, so that the column sums to the move.
    """
    weight = pl.col("weight")
    contribution = pl.col("contribution")
    share_of_window = weight / weight.sum().over("window")
    rows = articles.with_columns(contribution=pl.col("pull") * share_of_window * (pl.col("adjusted") - start))

    has_headlines = by != "outlet" and "title" in rows
    labels = [name for name in ("outlet", "title", "url") if has_headlines and name in rows]
    leading = (contribution * contribution.sum()).arg_max()
    # The quick reader's estimates count in a contribution, but are never shown as a tone.
    has_estimates = "estimated" in rows
    scored_weight = weight * ~pl.col("estimated") if has_estimates else weight
    estimated = [pl.col("estimated").sum().cast(pl.Int64)] if has_estimates else []
    parts = rows.group_by(by, maintain_order=True).agg(
        contribution.sum(),
        pl.len().cast(pl.Int64).alias("articles"),
        pl.col("earlier").sum().cast(pl.Int64),
        ((pl.col("score") * scored_weight).sum() / scored_weight.sum()).fill_nan(None).alias("tone"),
        *(pl.col(name).get(leading) for name in labels),
        *estimated,
    )
    largest_first = parts.sort(contribution.abs(), descending=True, maintain_order=True)
    rest = pl.DataFrame({"part": OTHER_WINDOWS, "contribution": move - float(parts["contribution"].sum())})
    return pl.concat([largest_first.select(pl.lit(by).alias("part"), pl.all()), rest], how="diagonal")
