"""Kill import, fetch and score at random moments, and fill the disk; then compare with an undisturbed run.

Usage: PYTHONPATH=tests python benchmarks/kills.py [SMALL_DISK]
SMALL_DISK is an empty folder on a file system of about 100 MB, such as a tmpfs, which this fills.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from feed_server import FeedServer
from killing import contents, kill_and_rerun, run, stages, undisturbed
from tiny_models import sentiment_bert


def fill_disk(folder, disk, rows, model):
    """Whether every stage failed cleanly on a nearly full disk, and the rerun matched."""
    with FeedServer() as server:
        commands = stages(folder, server, rows, model)
        store = disk / "full.db"
        filler = disk / "filler"
        statuses = []
        for stage in commands:
            with suppress(OSError), filler.open("wb", buffering=0) as file:
                while True:
                    file.write(bytes(2**20))
            with filler.open("r+b") as file:
                file.truncate(filler.stat().st_size - 300_000)
            statuses.append(run(stage, store))
            filler.unlink()
            statuses.append(run(stage, store))
        return statuses == [1, 0] * 3 and contents(store) == undisturbed(commands, folder / "roomy.db")[0]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "model").mkdir()
        tiny = sentiment_bert(scratch / "model")
        print("stores that differ after 50 or more kills:", kill_and_rerun(scratch, 50, 40_000, tiny), flush=True)
        if sys.argv[1:]:
            print(
                "a full disk is a clean error, and the rerun matches:",
                fill_disk(scratch, Path(sys.argv[1]), 40_000, tiny),
            )
