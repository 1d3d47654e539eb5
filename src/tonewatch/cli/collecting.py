"""The commands that bring news in."""

from typing import Annotated

import typer

import tonewatch
from tonewatch.cli.adding import (
    COLUMNS,
    POLLING,
    READING,
    SOURCE_HELP,
    SOURCES,
    add_summary,
    fetch_summary,
    source_flags,
)
from tonewatch.cli.options import (
    STORE,
    ZONE,
    Flags,
    with_flags,
)
from tonewatch.cli.terminal import note

app = typer.Typer()


@app.command()
@with_flags(STORE, ZONE, SOURCES, POLLING, COLUMNS, READING)
def add(settings: Flags, source: Flags, sources: Annotated[list[str], typer.Argument(help=SOURCE_HELP)]) -> None:
    """Import files, and register feeds and channels. Adding one again stores nothing twice."""
    failures = 0
    with tonewatch.Monitor(**settings) as monitor:
        for name in sources:
            try:
                print(add_summary(monitor.add(name, tonewatch.SourceOptions(**source_flags(source)))))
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
def telegram_login() -> None:
    """Log in to Telegram once, so that channels can be fetched."""
    import asyncio

    from tonewatch.collect.telegram import log_in, login_file
    from tonewatch.settings import load_settings

    asyncio.run(log_in(load_settings({}).telegram_account))
    print(f"Logged in. Keep {login_file()} private.")
