"""`tonewatch queries` and its subcommands."""

from typing import TYPE_CHECKING, Annotated

import typer

import tonewatch
from tonewatch.cli.options import (
    STORE,
    AsJson,
    Db,
    Flags,
    with_flags,
)
from tonewatch.cli.tables import show_json, show_table
from tonewatch.cli.terminal import printable

if TYPE_CHECKING:
    pass

app = typer.Typer()


@app.callback(invoke_without_command=True)
def queries(context: typer.Context, db: Db = None, as_json: AsJson = False) -> None:
    """List, add and remove saved keyword queries. Each gets a series in the report, and alerts."""
    context.obj = db or context.obj
    if context.invoked_subcommand:
        return
    with tonewatch.Monitor(context.obj, create=False) as monitor:
        saved = monitor.queries()
    if as_json:
        show_json([vars(query) for query in saved])
    else:
        show_table(
            ["name", "any of", "none of"],
            ((query.name, "; ".join(query.terms), "; ".join(query.exclude)) for query in saved),
        )


@app.command()
@with_flags(STORE)
def add(
    settings: Flags,
    name: str,
    terms: Annotated[
        list[str] | None, typer.Argument(help="Words or phrases; end one in * for any ending. Default: the name.")
    ] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="Leave out headlines with this; repeat for more.")] = None,
) -> None:
    """Save a query, or replace the one of that name."""
    with tonewatch.Monitor(**settings) as monitor:
        count = monitor.save_query(tonewatch.Query(name, terms or (), exclude or ()))
    print(printable(f"Saved. {count:,} headlines mention {name} so far."))


@app.command()
@with_flags(STORE)
def remove(settings: Flags, name: str) -> None:
    """Remove a saved query. Its vintages stay."""
    with tonewatch.Monitor(create=False, **settings) as monitor:
        monitor.remove_query(name)
    print("Removed.")
