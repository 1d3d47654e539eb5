"""Does tone follow wording or subject? On model-labelled pairs that word one event warmly and coldly.

Usage: python benchmarks/wording.py
"""

from pathlib import Path

import polars as pl

import tonewatch
from tonewatch.scoring import scorer

PAIRS = pl.read_csv(Path(__file__).with_name("wording_pairs.csv"))


def effects(**options):
    """Warm minus cold wording of one event, good minus bad events worded alike, and the share of pairs in order."""
    warm, cold = (tonewatch.score(PAIRS[side], [], **options)["score"].fill_null(0) for side in ("warm", "cold"))
    both, good = (warm + cold) / 2, PAIRS["subject"] == "good"
    return (warm - cold).mean(), both.filter(good).mean() - both.filter(~good).mean(), (warm > cold).mean()


if __name__ == "__main__":
    results = {"default": effects(), "word list": effects(tone_model="words")}
    scorer.TONE_PROMPT = "The sentiment of this news is {}."
    for name, result in (results | {scorer.TONE_PROMPT: effects()}).items():
        print("{}: wording {:.2f}, subject {:.2f}, warm above cold in {:.0%}".format(name, *result))
