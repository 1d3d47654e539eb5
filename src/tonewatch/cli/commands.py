"""The root command. The others are thin calls to `Monitor` and the public functions."""

from typing import Annotated

import typer

import tonewatch
from tonewatch.cli import (
    auditing,
    briefing,
    collecting,
    publishing,
    queries,
    running,
    serving,
    smoothing,
    sources,
    stories,
    storing,
    watching,
)
from tonewatch.cli.options import Db

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for commands in (running, serving, collecting, watching, briefing, stories, auditing, publishing, smoothing, storing):
    app.add_typer(commands.app)
app.add_typer(queries.app, name="queries")
app.add_typer(sources.app, name="sources")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tonewatch {tonewatch.__version__}")
        raise typer.Exit


@app.callback()
def root(
    context: typer.Context,
    db: Db = None,
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_print_version)] = False,
) -> None:
    """From headlines to a tone index with honest bands. Start with `tonewatch demo` or `tonewatch run FILE`."""
    context.obj = db
