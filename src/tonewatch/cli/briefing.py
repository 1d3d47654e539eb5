"""The commands for a briefing or a paper: what happened, a chart, and the referee's table."""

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
    SUBJECT,
    WINDOWS,
    AsJson,
    BudgetFlag,
    Compare,
    Flags,
    command_budget,
    with_flags,
)
from tonewatch.cli.tables import show_json, show_table
from tonewatch.cli.terminal import note, progress_bar, show_events
from tonewatch.report.numbers import signed

app = typer.Typer()
# Events and the referee's table are of the whole history as it looks now, or as of one day.
_HINDSIGHT = SUBJECT._replace(flags={name: flag for name, flag in SUBJECT.flags.items() if name != "realtime"})


@app.command()
@with_flags(STORE, PRESET, WINDOWS, SCORERS, HARDWARE, MODEL, _HINDSIGHT, PERIOD)
def events(settings: Flags, view: Flags, budget: BudgetFlag = None, as_json: AsJson = False) -> None:
    """What happened: each episode of tone or attention, with its size and a headline of the story behind it."""
    from tonewatch.report.events import no_events, numbered_events

    limit = command_budget(budget)
    with tonewatch.Monitor(create=False, **settings) as monitor, progress_bar(limit) as progress:
        if as_json:
            show_json(monitor.events(budget=limit, progress=progress, **view))
            return
        fits = monitor.fits(budget=limit, progress=progress, **view)
        found = numbered_events([("", fit) for fit in fits])
    show_events(found)
    if found.is_empty():
        print(no_events(fits[0]))


@app.command()
@with_flags(STORE, PRESET, WINDOWS, SCORERS, HARDWARE, MODEL, SUBJECT, PERIOD)
def chart(
    settings: Flags,
    view: Flags,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TOPIC]...", help="Default: the queries, or else every topic.", show_default=False),
    ] = None,
    out: Annotated[Path, typer.Option(help="A .png, .svg or .pdf file; or .csv for the numbers.")] = Path("chart.png"),
    measure: Annotated[
        Literal["tone", "attention", "product"], typer.Option(help="The product is tone times attention.")
    ] = "tone",
    standardise: Annotated[bool, typer.Option("--standardise", help="In standard deviations from the mean.")] = False,
    title: Annotated[str | None, typer.Option(help="In place of the measure's name.", show_default=False)] = None,
    source: Annotated[str | None, typer.Option(help="What the source line says the news is.")] = None,
    compare: Compare = None,
    budget: BudgetFlag = None,
) -> None:
    """One chart of topics and queries, with a legend, numbered events and a source line."""
    limit = command_budget(budget)
    drawing: Flags = {
        "measure": measure,
        "standardise": standardise,
        "title": title,
        "source": source,
        "compare": compare,
    }
    with tonewatch.Monitor(create=False, **settings) as monitor, progress_bar(limit) as progress:
        monitor.chart(out, names or (), budget=limit, progress=progress, **(drawing | view))
    note(f"Wrote {out}.")


@app.command()
@with_flags(STORE, PRESET, WINDOWS, SCORERS, HARDWARE, MODEL, _HINDSIGHT, PERIOD)
def robustness(
    settings: Flags,
    view: Flags,
    out: Annotated[Path | None, typer.Option(help="Also write all columns to a .csv or .parquet file.")] = None,
    as_json: AsJson = False,
) -> None:
    """The referee's table: the index by the word list, without each correction and without each large outlet."""
    from tonewatch.tables.write import write_table

    limit = command_budget(None)
    with tonewatch.Monitor(create=False, **settings) as monitor, progress_bar(limit) as progress:
        table = monitor.robustness(progress=progress, **view)
    if out:
        write_table(table, out)
    if as_json:
        show_json(table)
        return
    topics = table["topic"].unique(maintain_order=True).to_list()
    rows = []
    for (variant,), own in table.partition_by("variant", as_dict=True).items():
        correlations = dict(own["topic", "correlation"].rows())
        rows.append([variant, *(signed(correlations.get(topic)) for topic in topics)])
    print("The correlation of each variant's tone with the default's:")
    show_table(["", *topics], rows)
