"""The command that runs unattended."""

import signal
import time
from typing import Annotated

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
from tonewatch.cli.terminal import log
from tonewatch.core.budget import Budget

app = typer.Typer()


@app.command()
@with_flags(STORE, PRESET, POLLING, WINDOWS, SCORERS, STORIES, HARDWARE, MODEL, WEBHOOK)
def watch(
    settings: Flags,
    out: Out = DEFAULT_OUT,
    every: Annotated[str, typer.Option(help="From the start of one round to the next.")] = "1h",
) -> None:
    """Fetch, score, report and alert, again and again. Survives errors; stops on SIGTERM or Ctrl-C."""
    from tonewatch.pipeline.publish.watching import repeat

    def cycle(budget: Budget) -> None:
        # Opened anew, so that changed settings apply without a restart.
        with tonewatch.Monitor(create=False, **settings) as monitor:
            try:
                monitor.run(out=out, budget=budget, fetched=lambda fetched: log(fetch_summary(fetched)))
                log(f"Wrote {out / 'report.html'}.")
            except tonewatch.NotEnoughDataError as error:
                log(f"No index yet. {error}")
            finally:  # a silent source deserves its alert whatever else failed
                round_began = int(time.time() - budget.elapsed)
                for raised, text in monitor.alerts(budget=0)["raised", "text"].reverse().rows():
                    if raised.timestamp() >= round_began:
                        log(f"Alert: {text}")

    if (seconds := Budget(every).seconds) < 1:
        raise tonewatch.InputError("--every must be at least a second.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tonewatch.Monitor(create=False, **settings) as monitor:
            store = monitor.settings.db
        repeat(cycle, seconds, store, log)
    except KeyboardInterrupt:
        log("Stopped.")
