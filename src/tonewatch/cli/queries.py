"""`tonewatch queries` and its subcommands."""

from pathlib import Path
from typing import Annotated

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
from tonewatch.core.defaults import TextField

_SHOWN = 10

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
        show_table(["name", "any of", "none of", "within", "about", "tone"], map(_cells, saved))


def _cells(query: "tonewatch.Query") -> list[str | None]:
    terms = ["; ".join(query.terms), "; ".join(query.exclude)]
    return [query.name, *terms, query.within, query.description, "towards it" if query.towards else "of the text"]


@app.command()
@with_flags(STORE)
def add(
    settings: Flags,
    name: str,
    terms: Annotated[
        list[str] | None, typer.Argument(help="Phrases, perhaps with *, =, AND, OR and NOT. Default: the name.")
    ] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="Leave out headlines with this; repeat for more.")] = None,
    within: Annotated[TextField, typer.Option(help="What is searched beside the title.")] = "title",
    description: Annotated[
        str | None, typer.Option(help='What the name must mean, such as "the technology company".')
    ] = None,
    towards: Annotated[bool, typer.Option(help="Tone towards what the terms name, not of the whole headline.")] = False,
) -> None:
    """Save a query, or replace the one of that name."""
    from tonewatch.store.search import why_no_match

    query = tonewatch.Query(name, terms or (), exclude or (), within, description, towards)
    with tonewatch.Monitor(**settings) as monitor:
        count = monitor.save_query(query)
        matches = monitor.matches(query)
    print(printable(f"Saved. {count:,} headlines mention {name} so far."))
    if len(matches):
        print("A random sample" + (", before the description is applied to new matches:" if description else ":"))
        shown = matches.sample(min(_SHOWN, len(matches)), seed=0).sort("published")
        show_table(
            ["day", "outlet", "headline"],
            ((at.date(), *rest) for at, *rest in shown["published", "outlet", "title"].rows()),
        )
    elif hint := why_no_match(query):
        print(hint.strip())


@app.command("import")
@with_flags(STORE)
def import_list(
    settings: Flags,
    file: Annotated[
        Path, typer.Argument(help="A table with name, and perhaps terms, exclude, within, description and towards.")
    ],
) -> None:
    """Save a query for each row of a table, or replace the one of that name."""
    from tonewatch.pipeline.index.query_lists import read_queries

    # If the store's scorer cannot give tone towards a name, that shows before anything is saved.
    listed = sorted(read_queries(file), key=lambda query: not query.towards)
    with tonewatch.Monitor(**settings) as monitor:
        counts = {query.name: monitor.save_query(query) for query in listed}
    show_table(["name", "headlines so far"], ((name, f"{count:,}") for name, count in sorted(counts.items())))
    print("Saved.")


@app.command()
@with_flags(STORE)
def remove(settings: Flags, name: str) -> None:
    """Remove a saved query. Its vintages stay."""
    with tonewatch.Monitor(create=False, **settings) as monitor:
        monitor.remove_query(name)
    print("Removed.")
