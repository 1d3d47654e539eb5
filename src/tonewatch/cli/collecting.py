"""The commands that bring news in."""

import signal
import time
from typing import Annotated

import typer

import tonewatch
from tonewatch.budget import Budget
from tonewatch.cli.options import (
    COLUMNS,
    DEFAULT_OUT,
    HARDWARE,
    MODEL,
    POLLING,
    PRESET,
    READING,
    SCORERS,
    SOURCE_HELP,
    SOURCES,
    STORE,
    STORIES,
    WEBHOOK,
    WINDOWS,
    ZONE,
    Flags,
    Out,
    with_flags,
)
from tonewatch.cli.terminal import add_summary, fetch_summary, log, note

app = typer.Typer()


@app.command()
@with_flags(STORE, ZONE, SOURCES, POLLING, COLUMNS, READING)
def add(settings: Flags, source: Flags, sources: Annotated[list[str], typer.Argument(help=SOURCE_HELP)]) -> None:
    """Import files, and register feeds and channels. Adding one again stores nothing twice."""
    failures = 0
    with tonewatch.Monitor(**settings) as monitor:
        for name in sources:
            try:
                print(add_summary(monitor.add(name, tonewatch.SourceOptions(**source))))
            except tonewatch.InputError as error:  # the other sources are still added
                failures += 1
                note(f"Error: {error}")
    raise typer.Exit(1 if failures else 0)


@app.command()
@with_flags(STORE, POLLING)
def fetch(
    settings: Flags,
    force: Annotated[bool, typer.Option("--force", help="Also poll sources that are backing off.")] = False,
) -> None:
    """Poll the feeds and channels that are due. One that fails is reported, and stops no other."""
    with tonewatch.Monitor(create=False, **settings) as monitor:
        print(fetch_summary(monitor.fetch(force=force)))


@app.command()
@with_flags(STORE, PRESET, POLLING, WINDOWS, SCORERS, STORIES, HARDWARE, MODEL, WEBHOOK)
def watch(
    settings: Flags,
    out: Out = DEFAULT_OUT,
    every: Annotated[str, typer.Option(help="From the start of one round to the next.")] = "1h",
) -> None:
    """Fetch, score, report and alert, again and again. Survives errors; stops on SIGTERM or Ctrl-C."""
    from tonewatch.pipeline.watching import repeat

    def cycle(budget: Budget) -> None:
        # Opened anew, so that changed settings apply without a restart.
        with tonewatch.Monitor(create=False, **settings) as monitor:
            try:
                monitor.run(out=out, budget=budget, fetched=lambda fetched: log(fetch_summary(fetched)))
                log(f"Wrote {out / 'report.html'}.")
            except tonewatch.NotEnoughDataError as error:
                log(f"No index yet. {error}")
            finally:  # a silent source deserves its alert whatever else failed
                for raised, text in monitor.alerts(budget=0)["raised", "text"].reverse().rows():
                    if raised.timestamp() >= int(time.time() - budget.elapsed):
                        log(f"Alert: {text}")

    if (seconds := Budget(every).seconds) < 1:
        raise tonewatch.InputError("--every must be at least a second.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tonewatch.Monitor(create=False, **settings) as monitor:
            store = monitor.path
        repeat(cycle, seconds, store, log)
    except KeyboardInterrupt:
        log("Stopped.")


@app.command()
def telegram_login() -> None:
    """Log in to Telegram once, so that channels can be fetched."""
    import asyncio

    from tonewatch.collect.telegram import log_in, login_file
    from tonewatch.settings import load_settings

    asyncio.run(log_in(load_settings({}).telegram_account))
    print(f"Logged in. Keep {login_file()} private.")
