"""The quick reader's index against a complete reading by the full model.

python benchmarks/quick_reader.py complete STORE READING.parquet LEAST      # hours; it can be stopped and resumed
python benchmarks/quick_reader.py compare STORE READING.parquet SECONDS     # after `run --budget SECONDS` on STORE
python benchmarks/quick_reader.py grow STORE NEWS.csv SECONDS               # a live store by day, with so long each hour
"""

import sys
import time
import warnings
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import tonewatch
from tonewatch.core.calendar import Period
from tonewatch.model.adjust.sums import Sums, count_articles, sum_scores
from tonewatch.model.evidence import AtBasePeriodMix
from tonewatch.model.fit import Fit
from tonewatch.pipeline.index import samples
from tonewatch.pipeline.index.both_readers import QUICK_COLUMNS
from tonewatch.scoring import speedups
from tonewatch.scoring.scorer import Request
from tonewatch.store import days, scores, shortcuts

HELD_OUT = date(2023, 5, 22)  # the estimator was developed on the weeks before
SHIFT = -0.1
SHUFFLES = 40
DATES = ("published", "known", "window", "day", "known_day")


def complete(monitor, reading, least):
    """Week by week, each relevance that is expected to reach `least`, and the tone of what passes the threshold.

    Other relevances count as 0. The store's own answers are used where it has them.
    """
    indexer = monitor._indexer(None, None)
    scorers = indexer.scorers
    names = ["tone", *scorers.topics]
    is_tone = np.arange(len(names)) == 0
    done = [pl.read_parquet(reading)] if reading.exists() else []
    with indexer.database.transaction() as connection:
        scorer = scorers.tone_scorer
        if calibration := shortcuts.calibrations(connection).get(scorers.tone):
            scorer = speedups.Int8Scorer.wrapping(scorer, calibration)
        windows = sorted(days.window_versions(connection, indexer.method.calendar))
        for window in windows[done[0]["window"].n_unique() if done else 0 :]:
            ((_, rows),) = samples.read_windows(connection, [window], indexer.method.calendar, scorers)
            rows = samples.scorable(rows).unique("title")
            request = Request.of_all(rows["title"].to_list(), scorers.questions)
            values = rows.select("score", "^answer_.*$").to_numpy(writable=True)
            wanted = ~is_tone
            if least:
                wanted = wanted & (rows.select("^estimate_.*$").to_numpy() >= least)
            lacking = wanted & np.isnan(values)
            values = np.where(lacking, scorer.answer(request.only(lacking)).values, values)
            values = np.where(wanted | is_tone, values, 0)
            is_relevant = (values[:, 1:] >= monitor.settings.threshold).any(axis=1, keepdims=True)
            lacking = is_tone & is_relevant & np.isnan(values)
            values = np.where(lacking, scorer.answer(request.only(lacking)).values, values)
            done.append(rows.select("window", "title", *map(pl.Series, names, values.T, strict=True)))
            pl.concat(done).write_parquet(reading)


def grow(store, file, seconds):
    """The first week comes at once and gets two minutes. The rest arrives by the hour."""
    news = pl.read_csv(file, try_parse_dates=True).sort("published")
    is_first_week = pl.col("published") < pl.col("published").min().dt.truncate("1d") + timedelta(weeks=1)
    hours = news.remove(is_first_week).group_by(hour=pl.col("published").dt.truncate("1h"), maintain_order=True)
    spent = 0.0
    with tonewatch.Monitor(store, window="day") as monitor:
        for rows, budget in [(news.filter(is_first_week), 120), *((rows, seconds) for _, rows in hours)]:
            monitor.add(rows)
            start = time.monotonic()
            monitor.score(budget)
            spent += time.monotonic() - start
    print(f"{spent:.0f} seconds of scoring")


class Comparison:
    """One topic's rows as the store has them, with the complete reading's `true_score` and `true_weight`."""

    def __init__(self, indexer, topic, reading):
        self.method = indexer.method
        self.topic = topic
        scorers = replace(indexer.scorers, topics={topic: indexer.scorers.topics[topic]})
        with indexer.database.transaction() as connection:
            runs = samples.read_period(connection, Period(), self.method.calendar, scorers)
            rows = pl.concat(samples.selected_sample(run, scorers, samples.Selection(), self.method) for run in runs)
            costs = scores.asked(connection)
        self.seconds_an_article = sum(costs[question] for question in indexer.scorers.questions)
        self.windows = rows["window"].n_unique()  # of which the reading may hold only the first
        # The reading may have been made with other windows, or of the first weeks only.
        truth = (
            reading.sort(topic)
            .unique("title", keep="last")
            .select("title", true_score=pl.col("tone").fill_nan(0), true_weight=topic)
        )
        is_read = pl.col("day") < reading["window"].max() + timedelta(weeks=1)
        rows = rows.filter(is_read).join(truth, on="title").drop("title").with_columns(shortcut_error=0.0)
        # What the reading passed over counts for nothing on either side.
        self.rows = rows.with_columns(pl.col("weight", "quick_weight") * (pl.col("true_weight") > 0))

    def fit(self, everything, rows):
        sums = Sums(count_articles(everything), sum_scores(rows, self.method.threshold))
        evidence = AtBasePeriodMix(sums, self.method, [self.topic], is_sample=True)
        return Fit.of(evidence.readings(datetime.now(UTC), None), self.method)

    def in_full(self, rows):
        return rows.drop(QUICK_COLUMNS).with_columns(score="true_score", weight="true_weight")

    def plain_sample(self, rows, seconds, seed):
        """The full model alone, evenly over the windows, with no time spent on anything else."""
        each = seconds / self.seconds_an_article / self.windows
        return self.fit(rows, self.in_full(rows).filter(pl.int_range(pl.len()).shuffle(seed).over("window") < each))

    def ppi(self, complete):
        """PPI++ in each window, with the same answers and their probabilities, then smoothed by the same model."""
        means = []
        for (window,), rows in self.rows.filter(~pl.col("copy")).partition_by("window", as_dict=True).items():
            scored = ~rows["estimated"].to_numpy()
            odds, score, weight, quick_score, quick_weight = (
                rows[name].fill_null(0).to_numpy()
                for name in ("odds", "score", "weight", "quick_score", "quick_weight")
            )
            weight = weight * (weight >= self.method.threshold) * scored
            level = np.average(score, weights=weight * (1 + odds) + 1e-12)
            answer = weight * (score - level)
            guess = quick_weight * (quick_score - level)
            leverage = odds * (1 + odds)
            power = np.clip((leverage * answer) @ guess / (leverage @ guess**2 + 1e-12), 0, 1)
            total = (1 + odds) @ answer + power * (guess[~scored].sum() - odds @ guess)
            mass = (1 + odds) @ weight + power * (quick_weight[~scored].sum() - odds @ quick_weight)
            means.append((window, level + total / mass, leverage @ (answer - power * guess) ** 2 / mass**2))
        table = complete.series.join(pl.DataFrame(means, ["window", "ppi", "variance"], orient="row"), on="window")
        sigma = complete.parameters.filter(parameter="sigma")["mean"][0]
        # It is given the complete reading's own corrections for outlets and weekdays.
        y = pl.col("ppi") + pl.col("y_adjusted") - pl.col("y")
        n = 1 / (1 / pl.col("n_effective") + pl.col("variance") / sigma**2)
        table = table.select(y=y, n=n).fill_null(0).fill_nan(0)
        panel = replace(complete.readings.panel, y=table[["y"]].to_numpy(), n=table[["n"]].to_numpy())
        return Fit.of(replace(complete.readings, panel=panel), self.method)


def against(fit, complete):
    line, truth = fit.series, complete.series["mean"]
    lower, upper = line["lower"].to_numpy()[:, None], line["upper"].to_numpy()[:, None]
    levels = complete.posterior.states(0)
    return {
        "correlation": np.corrcoef(line["mean"], truth)[0, 1],
        "rms": ((line["mean"] - truth) ** 2).mean() ** 0.5,
        "covers line": truth.is_between(line["lower"], line["upper"]).mean(),
        "covers level": ((lower <= levels) & (levels <= upper)).mean(),
        "width": (line["upper"] - line["lower"]).median(),
        "attention correlation": np.corrcoef(line["attention"].fill_null(0), complete.series["attention"].fill_null(0))[
            0, 1
        ],
        "attention covers": complete.series["attention"]
        .is_between(line["attention_lower"], line["attention_upper"])
        .mean(),
    }


def show(name, *results):
    print(f"  {name}: " + ", ".join(f"{key} {np.mean([one[key] for one in results]):.4f}" for key in results[0]))


def planted(case, seconds):
    """A fall in the full model's answers over a tenth of the windows, of which the quick reader sees nothing."""
    windows = case.rows["window"].unique().sort()
    during = windows[len(windows) // 2 :][: max(2, len(windows) // 10)].implode()
    shift = SHIFT * pl.col("window").is_in(during)
    rows = case.rows.with_columns(pl.col("true_score") + shift, pl.col("score") + shift * ~pl.col("estimated"))
    truth = case.fit(rows, case.in_full(rows))

    def followed(before, after):
        inside = pl.col("window").is_in(during)
        line = after.series.filter(inside)
        return {
            "share followed": (line["mean"] - before.series.filter(inside)["mean"]).mean() / SHIFT,
            "covered": truth.series.filter(inside)["mean"].is_between(line["lower"], line["upper"]).mean(),
        }

    show("planted shift, both readers", followed(case.fit(case.rows, case.rows), case.fit(rows, rows)))
    pairs = [(case.plain_sample(case.rows, seconds, seed), case.plain_sample(rows, seconds, seed)) for seed in range(3)]
    show("planted shift, a plain sample", *(followed(*pair) for pair in pairs))


def shuffled(case):
    results = []
    for seed in range(SHUFFLES):
        rows = case.rows.with_columns(case.rows.select(DATES).sample(fraction=1, shuffle=True, seed=seed))
        fit = case.fit(rows, rows)
        results.append({"moved": fit.movement["moved"][0], "any episode": len(fit.episodes) > 0})
    show("dates shuffled", *results)


def split_half(case):
    """The correlation between the readings of two random halves of the complete reading."""
    results = []
    for seed in range(5):
        rows = case.rows.sample(fraction=1, shuffle=True, seed=seed)
        halves = [case.fit(half, case.in_full(half)).series for half in (rows[::2], rows[1::2])]
        results.append({name: np.corrcoef(*(half[name] for half in halves))[0, 1] for name in ("y", "y_adjusted")})
    show("split halves of the complete reading", *results)


def compare(monitor, reading, seconds, *, disturbed):
    indexer = monitor._indexer(None, None)
    published = monitor.fit().series
    for topic in reading.columns[3:]:
        case = Comparison(indexer, topic, reading)
        truth = case.fit(case.rows, case.in_full(case.rows))
        print(f"{topic}: lowest in {', '.join(map(str, truth.series.sort('mean')['window'].head(2)))}")
        own = published.filter(topic=topic).join(truth.series, on="window", how="semi")
        lowest = ", ".join(map(str, own.sort("mean")["window"].head(2)))
        correlation = np.corrcoef(own["mean"], truth.series["mean"])[0, 1]
        covers = truth.series["mean"].is_between(own["lower"], own["upper"]).mean()
        rms = ((own["mean"] - truth.series["mean"]) ** 2).mean() ** 0.5
        print(
            f"  as published: correlation {correlation:.4f}, rms {rms:.4f}, covers line {covers:.4f}, lowest in {lowest}"
        )
        if len(later := np.flatnonzero(truth.series["window"] >= HELD_OUT)) > 2:
            correlation = np.corrcoef(own["mean"][later], truth.series["mean"][later])[0, 1]
            print(f"  from {HELD_OUT}: correlation {correlation:.4f}")
        show("both readers", against(case.fit(case.rows, case.rows), truth))
        show("PPI++", {"rms": against(case.ppi(truth), truth)["rms"]})
        for times in (1, 10):
            fits = (case.plain_sample(case.rows, times * seconds, seed) for seed in range(5))
            show(f"a plain sample in {times} times the time", *(against(fit, truth) for fit in fits))
        if disturbed:
            planted(case, seconds)
            shuffled(case)
            split_half(case)


if __name__ == "__main__":
    warnings.simplefilter("ignore", tonewatch.TonewatchWarning)
    action, store, path, *rest = sys.argv[1:]
    if action == "grow":
        sys.exit(grow(store, path, float(rest[0])))
    with tonewatch.Monitor(store, create=False) as opened:
        if action == "complete":
            complete(opened, Path(path), float(rest[0]))
        else:
            compare(opened, pl.read_parquet(path), float(rest[0]), disturbed="--undisturbed" not in rest)
