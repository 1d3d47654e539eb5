"""A rerun with nothing new, on a store that is as large as if every article had been scored.

Usage: python benchmarks/rerun.py STORE ARCHIVE, after `tonewatch run ARCHIVE --budget 15m`. A copy of the store is
filled with its own scores, dealt out at random, and each waiting headline becomes a story of its own.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import polars as pl

import tonewatch
from tonewatch.store import scores


def fill(store, copy):
    with tonewatch.Monitor(store, create=False) as monitor:
        monitor.copy_to(copy)
    with tonewatch.Monitor(copy) as monitor, monitor._database.transaction(write=True) as connection:
        sheet, start = monitor._workspace.sheet(), time.perf_counter()
        waiting = sheet.backlog()["id"].sort()
        dealt = sheet.fully_scored.sample(len(waiting), with_replacement=True, seed=0)
        for question in sheet.plan.questions:
            scores.save(connection, question, dealt.select(id=pl.lit(waiting), value=sheet.answer(question), way=1))
        print(f"stored {len(waiting) / (time.perf_counter() - start):,.0f} articles' scores a second", flush=True)
        connection.exec_driver_sql("UPDATE articles SET story = id WHERE story IS NULL")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as pool:
        pool.submit(fill, sys.argv[1], copy := Path(folder, "full.db")).result()
        command = [
            sys.executable,
            "-X",
            "importtime",
            "-m",
            "tonewatch",
            "run",
            sys.argv[2],
            "--db",
            copy,
            "--out",
            folder,
        ]
        start, rerun = time.perf_counter(), subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        loaded = any(line.endswith(" torch") for line in rerun.stderr.read().splitlines())
        peak = os.wait4(rerun.pid, 0)[2].ru_maxrss / 2**20
        print(
            f"{time.perf_counter() - start:.1f} s, {peak:.1f} GB; PyTorch loaded: {loaded}; the store is {copy.stat().st_size / 2**20:.0f} MB"
        )
