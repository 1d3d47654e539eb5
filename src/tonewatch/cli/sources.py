"""`tonewatch sources` and its subcommands."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import tonewatch
from tonewatch.cli.options import STORE, AsJson, Db, Flags, with_flags
from tonewatch.cli.tables import show_json, show_table

app = typer.Typer()
Names = Annotated[list[str], typer.Argument(help="Ids or addresses, as `tonewatch sources` lists them.")]


@app.callback(invoke_without_command=True)
def sources(
    context: typer.Context,
    db: Db = None,
    as_json: AsJson = False,
) -> None:
    """Show each source's health; or pause, resume, remove, rename, merge and export them."""
    context.obj = db or context.obj
    if context.invoked_subcommand:
        return
    with tonewatch.Monitor(context.obj, create=False) as monitor:
        health = monitor.sources.health()
    if as_json:
        show_json(health)
    else:
        header = "id", "source", "outlet", "health", "a day", "last success", "last error"
        show_table(header, map(_health_cells, health.iter_rows(named=True)))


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


def _health_cells(row: dict[str, Any]) -> tuple[object, ...]:
    success, failure, retry = (
        row[name] and f"{row[name]:%Y-%m-%d %H:%M}" for name in ("last_success", "last_failure", "next_try")
    )
    state = f"{row['health']}, next try {retry}" if retry else row["health"]
    error = failure and f"{failure} {row['last_error']}"
    return row["id"], row["source"], row["outlet"], state, row["items_per_day"], success, error
