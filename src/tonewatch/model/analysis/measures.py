"""What can be drawn or compared: tone, attention, and their product."""

from typing import Literal

import numpy as np
import polars as pl

from tonewatch.core.compiled import Array
from tonewatch.model.attention import Attention
from tonewatch.model.inference.diagnostics import mean_and_band
from tonewatch.model.inference.posterior import Posterior, random_stream

Measure = Literal["tone", "attention", "product"]
VALUE_COLUMNS = ("value", "lower", "upper")


def product_summary(posterior: Posterior, attention: Attention) -> Array:
    """(value, lower, upper) of tone times attention, by window and topic. Their errors are taken as independent."""
    a, b = (np.nan_to_num(parameter, nan=1.0) for parameter in attention.beta())
    by_topic = []
    for topic in range(posterior.topic_count):
        states = posterior.states(topic)
        shares = random_stream(posterior.seed, "attention", topic).beta(a[:, [topic]], b[:, [topic]], states.shape)
        value = states.mean(axis=1) * attention.share[:, topic]
        _, lower, upper = mean_and_band(states * shares)
        by_topic.append(np.where(np.isnan(value), np.nan, [value, np.minimum(lower, value), np.maximum(upper, value)]))
    return np.stack(by_topic, axis=2)


def standardised(rows: pl.DataFrame) -> pl.DataFrame:
    """Each topic's values less their mean, over their standard deviation."""
    value = pl.col("value")
    return rows.with_columns(((pl.col(VALUE_COLUMNS) - value.mean()) / value.std()).over("topic").fill_nan(None))
