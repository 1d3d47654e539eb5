"""The command that runs unattended."""

import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import tonewatch
from tonewatch.cli.adding import (
    POLLING,
    fetch_summary,
)
from tonewatch.cli.options import (
    DEFAULT_OUT,
    HARDWARE,
    MODEL,
    PRESET,
    SCORERS,
    STORE,
    STORIES,
    WEBHOOK,
    WINDOWS,
    Flags,
    Out,
    with_flags,
)
from tonewatch.cli.terminal import log, messages_not_tracebacks
from tonewatch.core.budget import Budget

if TYPE_CHECKING:
    from tonewatch.pipeline.publish.watching import Supervisor

app = typer.Typer()
Every = Annotated[str, typer.Option(help="From the start of one round of collecting to the next.")]
DEFAULT_EVERY = "1h"


@app.command()
@with_flags(STORE, PRESET, POLLING, WINDOWS, SCORERS, STORIES, HARDWARE, MODEL, WEBHOOK)
def watch(settings: Flags, out: Out = DEFAULT_OUT, every: Every = DEFAULT_EVERY) -> None:
    """Fetch, score, report and alert, again and again. Survives errors; stops on SIGTERM or Ctrl-C."""
    from tonewatch.pipeline.publish.watching import Supervisor

    seconds = seconds_between_rounds(every)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _keep_watching(settings, out, seconds, Supervisor())
    except KeyboardInterrupt:
        log("Stopped.")


def watch_for_server(settings: Flags, out: Path, seconds: float, supervisor: "Supervisor") -> None:
    """What the process of a dashboard's collector does."""
    with messages_not_tracebacks():
        _keep_watching(settings, out, seconds, supervisor)


def seconds_between_rounds(every: str) -> float:
    if (seconds := Budget(every).seconds) < 1:
        raise tonewatch.InputError("--every must be at least a second.")
    return seconds


def _keep_watching(flags: Flags, out: Path, seconds: float, supervisor: "Supervisor") -> None:
    from tonewatch.pipeline.publish.watching import fetch_with, repeat
    from tonewatch.settings import load_settings

    with tonewatch.Monitor(create=False, **flags) as monitor:
        last_good = monitor.settings

    def cycle(budget: Budget) -> None:
        nonlocal last_good
        try:
            last_good = load_settings(flags)
        except tonewatch.InputError:  # the rest can wait until the typo is mended, but feeds forget
            log(fetch_summary(fetch_with(last_good)))
            raise
        # Opened anew, so that changed settings apply without a restart.
        with tonewatch.Monitor(create=False, **flags) as monitor:
            _round(monitor, out, budget, supervisor)

    repeat(cycle, seconds, last_good.db, log, supervisor)


def _round(monitor: "tonewatch.Monitor", out: Path, budget: Budget, supervisor: "Supervisor") -> None:
    try:
        monitor.run(
            out=out,
            budget=budget,
            progress=supervisor.note_progress,
            fetched=lambda fetched: log(fetch_summary(fetched)),
        )
        log(f"Wrote {out / 'report.html'}.")
    except tonewatch.NotEnoughDataError as error:
        log(f"No index yet. {error}")
    finally:  # a silent source deserves its alert whatever else failed
        round_began = int(time.time() - budget.elapsed)
        for raised, text in monitor.alerts(budget=0)["raised", "text"].reverse().rows():
            if raised.timestamp() >= round_began:
                log(f"Alert: {text}")
