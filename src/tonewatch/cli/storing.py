"""The commands about the store itself: its tables, its pinned models, and copying it."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import tonewatch
from tonewatch.cli.options import (
    HARDWARE,
    MODEL,
    PERIOD,
    PRESET,
    SCORERS,
    STORE,
    STORIES,
    SUBJECT,
    WINDOWS,
    BudgetFlag,
    Flags,
    command_budget,
    with_flags,
)
from tonewatch.cli.terminal import note, progress_bar

app = typer.Typer()


@app.command()
@with_flags(STORE, PRESET, WINDOWS, SCORERS, STORIES, HARDWARE, MODEL, SUBJECT, PERIOD)
def export(
    settings: Flags,
    view: Flags,
    table: Annotated[
        Literal["articles", "scores", "series", "parameters", "events", "stories", "outlets"], typer.Argument()
    ],
    out: Annotated[
        Path | None, typer.Option(help="A .csv, .parquet, .json or .jsonl file. Default: CSV on standard output.")
    ] = None,
    vintage: Annotated[str | None, typer.Option(help="As it was reported: a vintage's id, or a day.")] = None,
    budget: BudgetFlag = None,
) -> None:
    """Write a whole table. `smooth` turns the scores back into the same series."""
    from tonewatch.tables.write import write_csv, write_table

    limit = command_budget(budget)
    with tonewatch.Monitor(create=False, **settings) as monitor, progress_bar(limit) as progress:
        frame = monitor.export(table, vintage=vintage, budget=limit, progress=progress, **view)
    if out:
        write_table(frame, out)
        note(f"Wrote {len(frame):,} rows to {out}.")
    else:
        write_csv(frame, sys.stdout.buffer)


@app.command()
@with_flags(STORE)
def pin(
    settings: Flags,
    model: Annotated[
        str | None, typer.Argument(help="A hub name or folder. Without it, list the pins.", show_default=False)
    ] = None,
    revision: Annotated[str | None, typer.Option(help="A commit, tag or branch. Default: the newest.")] = None,
) -> None:
    """Show or change the model revisions that the store scores with. A new revision starts a new set of scores."""
    with tonewatch.Monitor(create=model is not None, **settings) as monitor:
        for pinned in [monitor.pin(model, revision)] if model else monitor.pins():
            print(pinned.model, pinned.revision)


@app.command()
@with_flags(STORE)
def copy(
    settings: Flags,
    target: Annotated[str, typer.Argument(help="A new SQLite file, or an empty PostgreSQL database's URL.")],
) -> None:
    """Copy the whole store, from either engine to either."""
    with tonewatch.Monitor(create=False, **settings) as monitor:
        counts = monitor.copy_to(target)
    print(f"Copied {counts['articles']:,} articles, {counts['scores']:,} scores and all that goes with them.")
