"""Time and peak memory of `tonewatch smooth` as the table grows. Usage: python benchmarks/scaling.py"""

import resource
import sys
import tempfile
from pathlib import Path

from sampling import like_the_paper, process_seconds

# The peak is in bytes on macOS, and in kilobytes on Linux.
UNITS_A_GIGABYTE = 1e9 if sys.platform == "darwin" else 1e6

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for windows, topics in ((365, 10), (3_650, 10), (365, 100), (3_650, 100)):
            table = Path(scratch) / "table.csv"
            like_the_paper(windows, topics).write_csv(table)
            seconds = process_seconds("-m", "tonewatch", "smooth", table, "--out", scratch, "--scale", "unbounded")
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / UNITS_A_GIGABYTE
            print(f"{windows:,} x {topics}: {seconds:.1f} s, largest peak so far {peak:.2f} GB", flush=True)
