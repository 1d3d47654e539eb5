"""The commands that bring news in."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

import tonewatch
from tonewatch.cli.adding import (
    COLUMNS,
    IMPORTING,
    POLLING,
    READING,
    SOURCE_HELP,
    SOURCES,
    add_summary,
    errors_of,
    fetch_summary,
    source_flags,
)
from tonewatch.cli.options import STORE, Flags, with_flags
from tonewatch.cli.terminal import note, printable
from tonewatch.core.errors import NoStoreError

app = typer.Typer()


@app.command()
@with_flags(STORE, SOURCES, POLLING, IMPORTING, COLUMNS, READING)
def add(settings: Flags, source: Flags, sources: Annotated[list[str], typer.Argument(help=SOURCE_HELP)]) -> None:
    """Import files, and register feeds and channels. Adding one again stores nothing twice."""
    options = tonewatch.SourceOptions(**source_flags(source))
    with ExitStack() as stack:
        try:
            monitor = tonewatch.Monitor(create=not options.dry_run, **settings)
        except NoStoreError:  # a dry run starts none
            settings["db"] = Path(stack.enter_context(TemporaryDirectory()), "dry-run.db")
            monitor = tonewatch.Monitor(**settings)
        results = stack.enter_context(monitor).add_many(sources, options)
    if options.dry_run:
        print("This is a dry run, so nothing is stored. It would be:")
    for line in add_summary(results):
        print(printable(line))
    failures = errors_of(results)
    for error in failures:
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
def telegram_login() -> None:
    """Log in to Telegram once, so that channels can be fetched."""
    import asyncio

    from tonewatch.collect.telegram import log_in, login_file
    from tonewatch.settings import load_settings

    asyncio.run(log_in(load_settings({}).telegram_account))
    print(f"Logged in. Keep {login_file()} private.")
