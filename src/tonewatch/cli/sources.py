"""`tonewatch sources` and its subcommands."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import tonewatch
from tonewatch.cli.options import STORE, AsJson, Db, Flags, with_flags
from tonewatch.cli.tables import show_json, show_table
from tonewatch.cli.terminal import printable

app = typer.Typer()
Names = Annotated[list[str], typer.Argument(help="Ids or addresses, as `tonewatch sources` lists them.")]


@app.callback(invoke_without_command=True)
def sources(
    context: typer.Context,
    db: Db = None,
    as_json: AsJson = False,
) -> None:
    """Show each source's health; or pause, resume, remove, undo, rename, merge and export them."""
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


@app.command()
@with_flags(STORE)
def undo(
    settings: Flags,
    source: Annotated[
        str | None, typer.Argument(help="A file, folder, zip or id. Default: all files of the last import.")
    ] = None,
) -> None:
    """Take back an import. Articles that another source also brought stay."""
    with tonewatch.Monitor(create=False, **settings) as monitor:
        undone = monitor.sources.undo(source)
    names = ", ".join(undone.sources) if len(undone.sources) <= 3 else f"{len(undone.sources):,} files"
    print(printable(f"Undid the import of {names}. Articles removed: {undone.removed:,}."))
    if undone.restored:
        print(f"Articles that have their earlier time or outlet again: {undone.restored:,}.")
    if undone.settings:
        print(f"Settings that are as before: {', '.join(undone.settings)}.")


@app.command()
@with_flags(STORE)
def prune(settings: Flags) -> None:
    """Set aside stored articles whose date is a placeholder, such as 1900-01-01, or far from all the others."""
    with tonewatch.Monitor(create=False, **settings) as monitor:
        count, file = monitor.sources.prune()
    print(f"Articles set aside: {count:,}. They are in {file}." if count else "No stored date is out of place.")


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
        document = monitor.sources.opml()
    if out:
        out.write_bytes(document)
    else:
        sys.stdout.buffer.write(document)


def _health_cells(row: dict[str, Any]) -> tuple[object, ...]:
    state = row["health"]
    if row["next_try"]:
        state += f", next try {row['next_try']:%Y-%m-%d %H:%M}"
    success = row["last_success"] and f"{row['last_success']:%Y-%m-%d %H:%M}"
    error = row["last_failure"] and f"{row['last_failure']:%Y-%m-%d %H:%M} {row['last_error']}"
    return row["id"], row["source"], row["outlet"], state, row["items_per_day"], success, error
