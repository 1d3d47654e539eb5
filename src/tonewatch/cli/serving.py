"""The dashboard's command."""

import typer

app = typer.Typer()
