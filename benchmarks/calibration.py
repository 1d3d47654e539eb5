"""Simulation-based calibration of the sampler, for every variant.

Usage: PYTHONPATH=tests python benchmarks/calibration.py [DATA_SETS]
"""

import sys

from ranks import calibrate
from tonewatch.model.priors import VARIANTS

if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1_000
    for variant in VARIANTS:
        result = {name: round(float(value), 4) for name, value in calibrate(variant, count).items()}
        print(variant, count, result, flush=True)
