import io
import random
import subprocess
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import pytest

from tonewatch.cli import main

REFERENCE = Path(__file__).with_name("reference")
MONDAY = datetime(2024, 1, 1, tzinfo=UTC)
COMMAND = [sys.executable, "-m", "tonewatch"]


def cli(*arguments, ok=True, own_process=False, **options):
    """In this process unless it needs its own, since starting one takes seconds. A budget counts from that start."""
    arguments = list(map(str, arguments))
    if own_process or options or "--budget" in arguments:
        result = subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, **options)
    else:
        result = _run_here(arguments)
    assert "Traceback" not in result.stderr, result.stderr
    assert (result.returncode == 0) == ok, result.stderr
    return result


def _run_here(arguments):
    out, errors = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with (
        redirect_stdout(out),
        redirect_stderr(errors),
        warnings.catch_warnings(),
        patch("sys.argv", ["tonewatch", *arguments]),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    code = ended.value.code
    message = f"{code}\n" if isinstance(code, str) else ""
    return subprocess.CompletedProcess(
        arguments, 1 if message else code or 0, out.buffer.getvalue().decode(), errors.getvalue() + message
    )


def headlines(count=240, weeks=6, seed=0):
    """Distinct headlines in the tiny models' vocabulary."""
    rng = random.Random(seed)
    rows = [
        (
            MONDAY + timedelta(seconds=int(number * weeks * 7 * 86_400 / count)),
            rng.choice(["Courier", "Ledger"]),
            f"{rng.choice(['markets', 'football'])} {rng.choice(['soar', 'plunge', 'meeting'])} {seed}{number}",
        )
        for number in range(count)
    ]
    return pl.DataFrame(rows, ["published", "outlet", "title"], orient="row")


def scored(days=70, per_day=30, level=lambda day: 0.0, seed=0, noise=0.3):
    """Scored articles whose true tone is `level(day)`, from a Monday on."""
    rng = np.random.default_rng(seed)
    day = np.arange(days).repeat(per_day)
    seconds = day * 86_400 + rng.integers(86_400, size=len(day))
    score = (np.array([level(d) for d in day]) + rng.normal(0, noise, len(day))).clip(-1, 1)
    return pl.DataFrame({"published": [MONDAY + timedelta(seconds=int(s)) for s in seconds], "score": score})


def news(days=28, per_day=12, seed=0, warm="Courier"):
    """Events with made-up names, each told by four outlets in the word list's terms. One outlet is always warm."""
    rng, rows = random.Random(seed), []
    for event in range(days * per_day):
        names = ["".join(rng.choices("bcdfgklmprtvz", k=6)) for _ in range(8)]
        start, mood = MONDAY + timedelta(days=event // per_day, hours=rng.randrange(20)), rng.choice(["good", "bad"])
        for outlet in rng.sample(["Courier", "Ledger", "Post", "Daily", "Wire"], 4):
            words = [*rng.sample(names, 8), mood, outlet.lower() + names[0], *["superb"] * (outlet == warm)]
            link = f"https://{outlet.lower()}.example/{event}"
            rows.append((start + timedelta(seconds=rng.randrange(9_000)), outlet, " ".join(words), link, event))
    return pl.DataFrame(rows, ["published", "outlet", "title", "url", "event"], orient="row")


def from_outlets(levels=None, days=140, per_day=30, **options):
    """`scored`, shared at random among outlets that each have a level of their own."""
    levels, rows = levels or {"Gloom": -0.3, "Plain": 0.0, "Cheer": 0.2}, scored(days, per_day, noise=0.2, **options)
    names = pl.Series("outlet", np.random.default_rng(7).choice(list(levels), len(rows)))
    return rows.with_columns(names, (pl.col("score") + names.replace_strict(levels)).clip(-1, 1))
