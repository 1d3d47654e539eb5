"""Is the index fit to publish? Its bands, and what a lost outlet, wire copy and later data do to it, on real news.

Usage: python benchmarks/index.py DATA_FOLDER [bands|mix|copies|realtime|shocks|fed]
"""

import sys
import time
import warnings
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

import tonewatch
from tonewatch.model.adjust.copies import repeats_another_row
from tonewatch.model.adjust.means import readings_from_sums
from tonewatch.model.adjust.sums import Sums, count_articles, sum_scores, with_keys
from tonewatch.model.method import Method
from tonewatch.tables.comparison import outside_series

DATA, SAMPLES = Path(sys.argv[1]), 20
ARTICLES = pl.read_parquet(DATA / "scored_69_weeks.parquet").with_columns(
    pl.col("published").str.to_datetime(time_zone="UTC")
)
WEEKS = ARTICLES["published"].dt.truncate("1w").unique().sort()


def thin(window, size, seed):
    """A random sample of each window's articles, and the others."""
    shuffled = ARTICLES.unique("article").sort("article").sample(fraction=1, shuffle=True, seed=seed)
    sample = shuffled.group_by(pl.col("published").dt.truncate(f"1{window[0]}")).head(size)["article"]
    chosen = pl.col("article").is_in(sample.implode())
    return ARTICLES.filter(chosen), ARTICLES.filter(~chosen)


def panel_on(fit, rows, method):
    """What the model would see of other articles, in the fit's windows."""
    rows = with_keys(rows, method.calendar)
    rows = rows.with_columns(copy=repeats_another_row(rows) if method.merges_copies else False)
    sums = Sums(count_articles(rows), sum_scores(rows, method.threshold))
    return readings_from_sums(sums, fit.readings.windows, fit.topics, method).panel


def thin_sample_test(window, size, seed, preset=None, noise="gaussian"):
    """Coverage of the 90% band and squared error, allowing for the sampling noise of the other articles' mean."""
    sample, others = thin(window, size, seed)
    fit = tonewatch.smooth(sample, window=window, preset=preset, noise=noise)
    target, kish = (panel_on(fit, others, Method(window=window, preset=name)) for name in (preset, None))
    noise = (np.exp(2 * kish.measured_log_sigma) / kish.n.clip(min=1e-9)).ravel()
    usable = (noise < 0.01) & (fit.readings.n.ravel() > 0)
    error = fit.series["mean"].to_numpy() - target.y.ravel()
    half_width = np.sqrt(((fit.series["upper"] - fit.series["lower"]).to_numpy() / 2) ** 2 + 1.645**2 * noise)
    return (np.abs(error) < half_width)[usable].mean(), (error**2 - noise)[usable].mean()


def show_thin(window, size, **options):
    coverage, squared = np.mean([thin_sample_test(window, size, seed, **options) for seed in range(SAMPLES)], axis=0)
    print(f"{size} a {window}, {options}: band covers {coverage:.1%}, RMS error {squared**0.5:.4f}", flush=True)


def bands():
    for window, size in (("week", 100), ("week", 400), ("day", 60)):
        for preset in ("default", "paper"):
            show_thin(window, size, preset=preset)


def shocks():
    for size in (100, 400):
        show_thin("week", size, noise="student")


def mix():
    def rise(rows, preset):
        later, mean = pl.col("window") >= WEEKS[34].date(), pl.col("mean")
        series = tonewatch.smooth(rows, preset=preset).series
        return (
            series.group_by("topic").agg(mean.filter(later).mean() - mean.filter(~later).mean()).sort("topic")["mean"]
        )

    largest = ARTICLES["outlet"].value_counts(sort=True)["outlet"].head(4)
    for preset in ("default", "paper"):
        without = (ARTICLES.filter((pl.col("outlet") != name) | (pl.col("published") < WEEKS[34])) for name in largest)
        shifts = np.array([rise(rows, preset) for rows in without]) - rise(ARTICLES, preset).to_numpy()
        print(f"{preset}: largest shift {np.abs(shifts).max():.4f}, RMS {np.sqrt((shifts**2).mean()):.4f}")


def copies():
    """The copies get new ids and have no titles, so only their numbers give them away."""
    outlets = ARTICLES["outlet"].unique().sort()
    for name, rows in (("all", ARTICLES), ("400 a week", thin("week", 400, 0)[0])):
        week = rows.filter(pl.col("published").is_between(WEEKS[40], WEEKS[41], "left"))
        copied = [
            week.with_columns(
                pl.col("article") + 10**7 * k, pl.col("published") + timedelta(seconds=k), outlet=pl.lit(outlets[k])
            )
            for k in range(1, 11)
        ]
        for preset in ("default", "paper"):
            before, after = (
                tonewatch.smooth(frame, preset=preset)
                .series.filter(window=WEEKS[40].date())
                .select(pl.col("upper") - pl.col("lower"))
                for frame in (rows, pl.concat([rows, *copied]))
            )
            print(f"{name}, {preset}: the band narrows by at most {1 - (after / before).min().item():.1%}")


def realtime():
    from peers import numpyro_draws, read_arrays

    path = Path(__file__).parents[1] / "tests" / "reference" / "paper_shape.csv"
    tonewatch.smooth(table := pl.read_csv(path))
    for name, frame in (("101 x 6", table), ("the scored articles", ARTICLES)):
        start = time.perf_counter()
        tonewatch.smooth(frame, realtime=True).series  # noqa: B018
        print(f"real time, {name}: {time.perf_counter() - start:.1f} s")
    print(
        "one NumPyro fit: {:.1f} s, {:.1f} s without compiling".format(*numpyro_draws(*read_arrays(path), 10_000)[1:])
    )


def fed():
    fit, theirs = tonewatch.smooth(ARTICLES), outside_series(DATA / "index_sf_fed_daily.csv.gz")
    print(fit.compare(theirs).filter(topic="economy").to_dicts())
    for since, until in (("2023-02-27", "2023-03-13"), ("2023-09-25", "2023-10-09"), ("2023-09-25", "2023-10-23")):
        print(fit.change(since, until).filter(pl.col("topic").is_in(["economy", "geopolitics"])).rows())


if __name__ == "__main__":
    warnings.simplefilter("ignore", tonewatch.TonewatchWarning)
    for part in sys.argv[2:] or ["bands", "mix", "copies", "realtime", "shocks", "fed"]:
        globals()[part]()
