"""Does tone follow wording or subject? On model-labelled pairs that word one event warmly and coldly.

Usage: python benchmarks/wording.py
"""

from pathlib import Path

import polars as pl

import tonewatch

PAIRS = pl.read_csv(Path(__file__).with_name("wording_pairs.csv"))
SCORERS = {"graded": {}, "polar": {"tone_scale": "polar"}, "word list": {"tone_model": "words"}}

if __name__ == "__main__":
    is_good = PAIRS["subject"] == "good"
    for name, options in SCORERS.items():
        warm = tonewatch.score(PAIRS["warm"], [], **options)["score"].fill_null(0)
        cold = tonewatch.score(PAIRS["cold"], [], **options)["score"].fill_null(0)
        events = (warm + cold) / 2
        print(
            f"{name}: warm minus cold wording {(warm - cold).mean():.2f},",
            f"good minus bad events {events.filter(is_good).mean() - events.filter(~is_good).mean():.2f},",
            f"warm above cold in {(warm > cold).mean():.0%}",
        )
