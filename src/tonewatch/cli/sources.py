"""`tonewatch sources` and its subcommands."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import tonewatch
from tonewatch.cli.options import STORE, Flags, with_flags
from tonewatch.cli.terminal import show_sources

app = typer.Typer()
Names = Annotated[list[str], typer.Argument(help="Ids or addresses, as `tonewatch sources` lists them.")]


@app.callback(invoke_without_command=True)
def sources(
    context: typer.Context,
    db: Annotated[str | None, typer.Option(help=STORE.flags["db"][1], show_default=False)] = None,
    as_json: Annotated[bool, typer.Option("--json", help="JSON instead of a table.")] = False,
) -> None:
    """Show each source's health; or pause, resume, remove, rename, merge and export them."""
    context.obj = db or context.obj
    if context.invoked_subcommand:
        return
    from tonewatch.tables.write import to_json

    with tonewatch.Monitor(context.obj, create=False) as monitor:
        health = monitor.sources.health()
    if as_json:
        sys.stdout.buffer.write(to_json(health) + b"\n")
    else:
        show_sources(health)


def _set_status(settings: Flags, names: list[str], status: Literal["active", "paused", "removed"]) -> None:
    with tonewatch.Monitor(create=False, **settings) as monitor:
        for source in monitor.sources.set_status(names, status):
            print(f"{source.name} is {status}.")


@app.command()
@with_flags(STORE)
def pause(settings: Flags, names: Names) -> None:
    """Stop polling sources. Their articles stay."""
    _set_status(settings, names, "paused")


@app.command()
@with_flags(STORE)
def resume(settings: Flags, names: Names) -> None:
    """Poll paused sources again."""
    _set_status(settings, names, "active")


@app.command()
@with_flags(STORE)
def remove(settings: Flags, names: Names) -> None:
    """Take sources off the list. Their articles stay."""
    _set_status(settings, names, "removed")


@app.command("merge", help="Merge the outlet OLD into NEW, for stored and future articles.")
@app.command("rename", help="Rename the outlet OLD to NEW, for stored and future articles.")
@with_flags(STORE)
def rename(settings: Flags, old: str, new: str) -> None:
    with tonewatch.Monitor(create=False, **settings) as monitor:
        print(f"{monitor.sources.rename_outlet(old, new):,} articles now belong to {new}.")


@app.command()
@with_flags(STORE)
def opml(settings: Flags, out: Annotated[Path | None, typer.Option(help="Default: standard output.")] = None) -> None:
    """Write the feeds as OPML, without their passwords."""
    with tonewatch.Monitor(create=False, **settings) as monitor:
        (out.write_bytes if out else sys.stdout.buffer.write)(monitor.sources.opml())
