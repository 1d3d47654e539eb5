"""Are the bands honest on real news? Fit a thin random sample, and compare with the articles left out.

Usage: python benchmarks/bands.py DATA_FOLDER
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import tonewatch

SAMPLES = 10


def thin_sample_test(rows, window, size, preset, seed):
    """Coverage of the 90% band and squared error, allowing for the sampling noise of the other articles' mean."""
    rows = rows.with_columns(window=pl.col("published").dt.truncate(f"1{window[0]}").dt.date())
    shuffled = rows.unique("article").sort("article").sample(fraction=1, shuffle=True, seed=seed)
    chosen = pl.col("article").is_in(shuffled.group_by("window").head(size)["article"].implode())
    series = tonewatch.smooth(rows.filter(chosen), window=window, preset=preset).series
    weight = pl.col("weight")
    others = (
        rows.filter(~chosen)
        .with_columns(variance=pl.col("score").var().over("topic"))
        .group_by("window", "topic")
        .agg(
            truth=(pl.col("score") * weight).sum() / weight.sum(),
            noise=(pl.col("variance") * weight**2).sum() / weight.sum() ** 2,
        )
    )
    both = series.join(others, on=["window", "topic"]).drop_nulls("y").filter(pl.col("noise") < 0.01)
    error = both["mean"] - both["truth"] - (both["y_adjusted"] - both["y"])
    half_width = (((both["upper"] - both["lower"]) / 2) ** 2 + 1.645**2 * both["noise"]).sqrt()
    return (error.abs() < half_width).mean(), (error**2 - both["noise"]).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore", tonewatch.TonewatchWarning)
    articles = pl.read_parquet(Path(sys.argv[1]) / "scored_69_weeks.parquet")
    articles = articles.with_columns(pl.col("published").str.to_datetime(time_zone="UTC"))
    for window, size in (("week", 100), ("week", 400), ("day", 60)):
        for preset in ("default", "paper"):
            coverage, squared = np.mean(
                [thin_sample_test(articles, window, size, preset, seed) for seed in range(SAMPLES)], axis=0
            )
            print(f"{size} a {window}, {preset}: band covers {coverage:.1%}, RMS error {squared**0.5:.3f}", flush=True)
