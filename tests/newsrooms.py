"""Simulated news in which the true attention is known."""

import numpy as np
import polars as pl
from scipy.special import expit, logit

from helpers import MONDAY

# Each outlet's interest in banks, relative to that of the two together.
INTEREST = {"Ledger": 1.6, "Courier": 0.4}


def bursty_news(weeks=30, per_day=100, burst=0.0, seed=0, peak=None, slump=None):
    """Scored articles on banks or sport, and each week's true share of banks at an even mix of the two outlets.

    `burst` is the standard deviation of a day's logit. In the week `peak`, a bank fails and the share doubles. In the
    week `slump`, the failure lowers tone instead.
    """
    rng = np.random.default_rng(seed)
    truth = np.full(weeks, 0.15)
    if peak is not None:
        truth[peak] *= 2
    day = np.arange(7 * weeks).repeat(per_day)
    week = day // 7
    daily_share = expit(logit(truth.repeat(7)) + rng.normal(0, burst, 7 * weeks))
    if burst:  # a burst adds nothing on average
        daily_share *= 0.15 / expit(logit(0.15) + rng.normal(0, burst, 100_000)).mean()
    outlet = pl.Series(list(INTEREST)).gather(rng.integers(2, size=len(day)))
    is_banks = rng.random(len(day)) < daily_share[day] * outlet.replace_strict(INTEREST).to_numpy()
    is_failure = is_banks & np.isin(week, [peak, slump]) & (rng.random(len(day)) < 0.5)
    score = rng.normal(0, 0.3, len(day)) - 0.7 * (is_failure & (week == slump))
    words = rng.integers(300, size=(len(day), 3))
    titles = [
        f"{'Tarnby Savings fails' if fails else 'The latest'} w{a} w{b} w{c}"
        for fails, (a, b, c) in zip(is_failure, words, strict=True)
    ]
    rows = pl.DataFrame(
        {
            "article": np.arange(len(day)),
            "second": day * 86_400 + rng.integers(86_400, size=len(day)),
            "outlet": outlet,
            "title": titles,
            "topic": np.where(is_banks, "banks", "sport"),
            "score": score.clip(-1, 1),
        }
    )
    return rows.with_columns(published=MONDAY + pl.duration(seconds="second")).drop("second"), truth
