"""Does framing name the innocent, and find the guilty? Simulated worlds, and real news with its outlets shuffled.

Usage: PYTHONPATH=tests python benchmarks/framing.py [STORE...]
Each store holds real news that `tonewatch outlets` has scored.
"""

import sys

import numpy as np
import polars as pl

import tonewatch
from tonewatch.stories.effects import estimate_effects
from tonewatch.stories.framing import RANKED_HALF_WIDTH, RANKED_STORIES, voices_of
from tonewatch.stories.newsrooms import mark_independent
from worlds import world

OUTLETS = 35
RUNS = 100
SHUFFLES = 500


def ever_accused(seed, **noise):
    """Over a year of daily looks at a world without effects. The estimator is called directly, for speed."""
    rows = world(np.zeros(OUTLETS), 365, seed, **noise)
    story = rows["story"].to_numpy()
    score = rows["score"].to_numpy()
    outlet = rows["outlet"].rank("dense").to_numpy().astype(int) - 1
    for end in np.searchsorted(rows["day"].to_numpy(), np.arange(2, 366)):
        found = estimate_effects(story[:end], outlet[:end], score[:end])
        if (found.differs & (found.half_width <= RANKED_HALF_WIDTH) & (found.stories >= RANKED_STORIES)).any():
            return True
    return False


def recovered_share(table, column):
    return (table[column] * table["truth"]).sum() / (table["truth"] ** 2).sum()


def recovery(within_bloc, days, **noise):
    joint = []
    against_story_mean = []
    covered = []
    bloc_effects = np.where(np.arange(OUTLETS) < OUTLETS // 2, 0.05, -0.05)
    for seed in range(RUNS):
        effects = bloc_effects + np.random.default_rng(seed).normal(0, 0.01, OUTLETS)
        effects -= effects.mean()
        table = tonewatch.framing(world(effects, days, seed, within_bloc=within_bloc, **noise)).sort("outlet")
        table = table.with_columns(truth=effects).filter("ranked")
        joint.append(recovered_share(table, "effect"))
        against_story_mean.append(recovered_share(table, "story_mean_gap"))
        covered.extend(table["truth"].is_between(table["lower"], table["upper"]))
    recovered = f"{np.mean(joint):.1%} (the gap to the story's mean {np.mean(against_story_mean):.0%})"
    return f"recovers {recovered}, covers {np.mean(covered):.1%}"


def power(stories, **noise):
    """How often one outlet's effect of 0.10 is found, at the look when it has this many shared stories."""
    effects = np.eye(OUTLETS)[0] * 0.1
    found = 0
    for seed in range(RUNS):
        rows = world(effects, stories // 6 + 5, seed, **noise)
        last = rows.filter(outlet="outlet 00")["story"][stories - 1]
        found += tonewatch.framing(rows.filter(pl.col("story") <= last)).filter(outlet="outlet 00")["differs"].item()
    return found / RUNS


def simulate(spread, **noise):
    accused = np.mean([ever_accused(seed, **noise) for seed in range(RUNS)])
    print(f"  a year of daily looks accuses someone in {accused:.0%} of runs")
    days = 60 if spread < 0.3 else 120
    for within_bloc in (0.0, 0.8):
        print(f"  {within_bloc:.0%} within blocs: {recovery(within_bloc, days, **noise)}")
    print("  finds 0.10:", {stories: power(stories, **noise) for stories in (100, 200, 300, 400, 600, 800)}, flush=True)


def shuffled(voices, rng):
    """The outlets of each story change places."""
    order = np.lexsort([rng.random(len(voices)), voices["story"]])
    return voices.with_columns(pl.col("outlet").gather(order))


def real(store):
    with tonewatch.Monitor(store, create=False) as monitor:
        voices = voices_of(mark_independent(monitor.export("articles").drop_nulls("story")))
    by_story = voices.group_by("story", maintain_order=True).agg("score")["score"]
    spread = ((by_story.list.var() * (by_story.list.len() - 1)).sum() / (len(voices) - len(by_story))) ** 0.5
    table = tonewatch.framing(voices)
    needed = table.filter(~pl.col("ranked")).select((pl.col("stories") + pl.col("stories_needed")).median()).item()
    print(
        f"{store}: {len(by_story)} stories, spread {spread:.2f};",
        f"{table['ranked'].sum()} ranked, {table['differs'].sum()} differ; a rank takes about {needed:.0f} stories",
    )
    rng = np.random.default_rng(0)
    flagged = [tonewatch.framing(shuffled(voices, rng))["differs"].any() for _ in range(SHUFFLES)]
    print(f"  shuffles that flag nobody: {1 - np.mean(flagged):.1%}")
    levels = np.array([scores + [np.nan] * (OUTLETS - len(scores)) for scores in by_story.to_list()])
    simulate(spread, levels=levels)


if __name__ == "__main__":
    print("normal noise of 0.18")
    simulate(0.18)
    for path in sys.argv[1:]:
        real(path)
