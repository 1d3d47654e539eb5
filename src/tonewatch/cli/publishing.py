"""The commands around a published index: changes, alerts, queries, vintages and the reference mix."""

import json
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import tonewatch
from tonewatch.cli.options import (
    HARDWARE,
    MODEL,
    PRESET,
    SCORERS,
    STORE,
    STORIES,
    SUBJECT,
    WEBHOOK,
    WINDOWS,
    AsJson,
    BudgetFlag,
    Db,
    Flags,
    Since,
    Until,
    command_budget,
    with_flags,
)
from tonewatch.cli.tables import show_json, show_table
from tonewatch.cli.terminal import printable, progress_bar
from tonewatch.report.numbers import chance, signed

if TYPE_CHECKING:
    import polars as pl

_PARTS_SHOWN = 15
app, queries_app = typer.Typer(), typer.Typer()
app.add_typer(queries_app, name="queries")


@app.command()
@with_flags(STORE, PRESET, WINDOWS, SCORERS, STORIES, HARDWARE, MODEL, SUBJECT)
def changes(
    settings: Flags,
    view: Flags,
    name: Annotated[
        str | None, typer.Argument(metavar="[TOPIC]", help="Split this topic's move.", show_default=False)
    ] = None,
    since: Annotated[str | None, typer.Option(help="A day of the earlier window. Default: the one before.")] = None,
    until: Annotated[str | None, typer.Option(help="A day of the later window. Default: the last.")] = None,
    by: Annotated[Literal["story", "outlet", "article"], typer.Option(help="What to split a move by.")] = "story",
    budget: BudgetFlag = None,
    as_json: AsJson = False,
) -> None:
    """How tone changed between two windows and what comes next; for one topic, the stories or outlets behind it."""
    from tonewatch.report.wording import change_sentence

    limit = command_budget(budget)
    with tonewatch.Monitor(create=False, **settings) as monitor, progress_bar(limit) as progress:
        fit = monitor.fit(budget=limit, progress=progress, **view)
        parts = monitor.explain(fit, name, by, since, until, budget=limit, progress=progress) if name else None
    moves, ahead = fit.change(since, until), fit.forecast()
    if as_json:
        show_json({"changes": moves, "forecast": ahead} if parts is None else parts)
    elif parts is None:
        print(
            f"From the {fit.readings.noun} of {moves['since'][0]} to that of {moves['until'][0]}, with 90% intervals:"
        )
        cells = (
            (
                move[0],
                _band(*move[3:6]),
                chance(move[6]),
                _band(*then[2:5]),
                "" if move[7] else "no detectable movement",
            )
            for move, then in zip(moves.rows(), ahead.rows(), strict=True)
        )
        show_table(["topic", "change", "fell", f"forecast for {ahead['window'][0]}", ""], cells)
    else:
        print(change_sentence(moves.filter(topic=name).row(0, named=True), fit.readings.noun))
        _show_parts(parts, by)


def _show_parts(parts: "pl.DataFrame", by: str) -> None:
    """The last row of `parts` is the other windows'."""
    shown, rest = parts[:-1].head(_PARTS_SHOWN), parts[:-1][_PARTS_SHOWN:]
    rows: list[tuple[object, ...]] = [
        (
            signed(row["contribution"], 4),
            signed(row["tone"]),
            row["earlier"],
            row["articles"] - row["earlier"],
            row.get("title") or row[by],
        )
        for row in shown.iter_rows(named=True)
    ]
    if len(rest):
        rows.append((signed(float(rest["contribution"].sum()), 4), "", "", "", f"({len(rest):,} more)"))
    rows.append((signed(parts["contribution"][-1], 4), "", "", "", "(other windows)"))
    show_table(["part", "tone", "articles before", "after", by], rows)


def _band(mean: float, lower: float, upper: float) -> str:
    return f"{signed(mean, 3)} ({signed(lower, 3)} to {signed(upper, 3)})"


@app.command()
@with_flags(STORE, PRESET, WINDOWS, SCORERS, HARDWARE, MODEL, WEBHOOK)
def alerts(settings: Flags, budget: BudgetFlag = None, as_json: AsJson = False) -> None:
    """Look for credible moves, spikes in volume and silent sources, and list all alerts so far, the newest first."""
    limit = command_budget(budget)
    with tonewatch.Monitor(create=False, **settings) as monitor, progress_bar(limit) as progress:
        raised = monitor.alerts(budget=limit, progress=progress)
    if as_json:
        show_json(raised)
    elif raised.is_empty():
        print("No alerts.")
    else:
        show_table(
            ["raised (UTC)", "kind", ""],
            ((f"{at:%Y-%m-%d %H:%M}", *rest) for at, *rest in raised["raised", "kind", "text"].rows()),
        )


@app.command()
@with_flags(STORE)
def vintages(
    settings: Flags,
    drop_before: Annotated[str | None, typer.Option(help="Delete, for good, those made before this day.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the series that have been reported. `export series --vintage ID` gives one again."""
    with tonewatch.Monitor(create=False, **settings) as monitor:
        if drop_before:
            print(f"Deleted {monitor.vintages.drop(drop_before):,} vintages.")
            return
        rows = monitor.vintages.all().to_dicts()
    if as_json:
        show_json(
            [
                row | {"made": f"{row['made']:%Y-%m-%dT%H:%M:%SZ}", "settings": json.loads(row["settings"])}
                for row in rows
            ]
        )
    else:
        show_table(
            ["id", "made (UTC)", "subject", "as of"],
            ((row["id"], f"{row['made']:%Y-%m-%d %H:%M}", row["subject"], row["as_of"]) for row in rows),
        )


@app.command()
@with_flags(STORE)
def rebase(settings: Flags, since: Since = None, until: Until = None) -> None:
    """Take the reference mix of outlets from another period; by default the last 13 weeks. Levels shift."""
    with tonewatch.Monitor(create=False, **settings) as monitor:
        mix = monitor.rebase(since, until)
    print(
        f"The reference mix is now that of {mix['outlet'].n_unique():,} outlets, "
        f"from {mix['since'][0]:%Y-%m-%d} to {mix['until'][0]:%Y-%m-%d}."
    )


@queries_app.callback(invoke_without_command=True)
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


@queries_app.command()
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


@queries_app.command()
@with_flags(STORE)
def remove(settings: Flags, name: str) -> None:
    """Remove a saved query. Its vintages stay."""
    with tonewatch.Monitor(create=False, **settings) as monitor:
        monitor.remove_query(name)
    print("Removed.")
