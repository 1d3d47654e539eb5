"""The commands around a published index: changes, alerts, vintages and the reference mix."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import tonewatch
from tonewatch.cli.options import (
    GROUP,
    HARDWARE,
    MODEL,
    PERIOD,
    PRESET,
    SCORERS,
    STORE,
    STORIES,
    SUBJECT,
    TIMING,
    WEBHOOK,
    WINDOWS,
    AsJson,
    BudgetFlag,
    Flags,
    Since,
    Until,
    command_budget,
    with_flags,
)
from tonewatch.cli.tables import show_json, show_table
from tonewatch.cli.terminal import note, progress_bar
from tonewatch.report.numbers import chance, signed

if TYPE_CHECKING:
    import polars as pl

_PARTS_SHOWN = 15
app = typer.Typer()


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
    period: Annotated[
        Literal["month", "quarter", "year"] | None, typer.Option(help="Compare two such periods in place of windows.")
    ] = None,
    by: Annotated[Literal["story", "outlet", "article"], typer.Option(help="What to split a move by.")] = "story",
    budget: BudgetFlag = None,
    as_json: AsJson = False,
) -> None:
    """How tone changed between two windows and what comes next; for one topic, the stories or outlets behind it."""
    from tonewatch.report.wording import change_sentence

    if name and period:
        raise tonewatch.InputError("A move is split between two windows. Give a topic or --period, not both.")
    limit = command_budget(budget)
    with tonewatch.Monitor(create=False, **settings) as monitor, progress_bar(limit) as progress:
        fit = monitor.fit(budget=limit, progress=progress, **view)
        parts = monitor.explain(fit, name, by, since, until, budget=limit, progress=progress) if name else None
    if period:
        _show_periods(fit.change_by_period(period, since, until), period, as_json=as_json)
        return
    moves = fit.change(since, until)
    if parts is None and as_json:
        show_json({"changes": moves, "forecast": fit.forecast()})
    elif parts is None:
        _show_moves(moves, fit.forecast(), fit.readings.noun)
    elif as_json:
        show_json(parts)
    else:
        print(change_sentence(moves.filter(topic=name).row(0, named=True), fit.readings.noun))
        _show_parts(parts, by)


def _show_periods(moves: "pl.DataFrame", period: str, *, as_json: bool) -> None:
    if as_json:
        show_json(moves)
        return
    print(f"From the {period} that begins on {moves['since'][0]} to that of {moves['until'][0]}, with 90% intervals:")
    rows = []
    for move in moves.to_dicts():
        attention = ""
        if move["attention_change"] is not None:
            change, lower, upper = (100 * move[f"attention_{name}"] for name in ("change", "lower", "upper"))
            attention = _band(change, lower, upper, digits=2)
        tone = _band(move["change"], move["lower"], move["upper"])
        caution = "" if move["moved"] else "no detectable movement in tone"
        rows.append((move["topic"], tone, chance(move["p_fell"]), attention, caution))
    show_table(["topic", "tone", "fell", "attention, in points", ""], rows)


def _show_moves(moves: "pl.DataFrame", forecasts: "pl.DataFrame", noun: str) -> None:
    print(f"From the {noun} of {moves['since'][0]} to that of {moves['until'][0]}, with 90% intervals:")
    rows = [
        (
            move["topic"],
            _band(move["change"], move["lower"], move["upper"]),
            chance(move["p_fell"]),
            _band(ahead["mean"], ahead["lower"], ahead["upper"]),
            "" if move["moved"] else "no detectable movement",
        )
        for move, ahead in zip(moves.to_dicts(), forecasts.to_dicts(), strict=True)
    ]
    show_table(["topic", "change", "fell", f"forecast for {forecasts['window'][0]}", ""], rows)


def _show_parts(parts: "pl.DataFrame", by: str) -> None:
    """The last row of `parts` is the other windows'."""
    own = parts[:-1]
    rows: list[tuple[object, ...]] = []
    for part in own.head(_PARTS_SHOWN).to_dicts():
        later = part["articles"] - part["earlier"]
        label = part.get("title") or part[by]
        tone = "estimated" if part["tone"] is None else signed(part["tone"])
        rows.append((signed(part["contribution"], 4), tone, part["earlier"], later, label))
    if len(rest := own[_PARTS_SHOWN:]):
        rows.append((signed(float(rest["contribution"].sum()), 4), "", "", "", f"({len(rest):,} more)"))
    rows.append((signed(parts["contribution"][-1], 4), "", "", "", "(other windows)"))
    show_table(["part", "tone", "articles before", "after", by], rows)


def _band(mean: float, lower: float, upper: float, digits: int = 3) -> str:
    return f"{signed(mean, digits)} ({signed(lower, digits)} to {signed(upper, digits)})"


@app.command()
@with_flags(STORE, PRESET, WINDOWS, SCORERS, HARDWARE, MODEL, TIMING, GROUP, PERIOD)
def panel(
    settings: Flags,
    view: Flags,
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[QUERY]...", help="Saved queries or any phrases. Default: all saved queries.", show_default=False
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A .csv, .parquet, .json or .jsonl file. Default: CSV on standard output.")
    ] = None,
    budget: BudgetFlag = None,
) -> None:
    """Several queries side by side, for a regression: tone, attention and share of voice for each in every window."""
    from tonewatch.tables.write import write_csv, write_table

    limit = command_budget(budget)
    with tonewatch.Monitor(create=False, **settings) as monitor, progress_bar(limit) as progress:
        table = monitor.fit(panel=names or True, budget=limit, progress=progress, **view).series
    if out:
        write_table(table, out)
        note(f"Wrote {len(table):,} rows to {out}.")
    else:
        write_csv(table, sys.stdout.buffer)


@app.command()
@with_flags(STORE, PRESET, WINDOWS, SCORERS, HARDWARE, MODEL, WEBHOOK)
def alerts(
    settings: Flags,
    as_of: Annotated[
        str | None, typer.Option(help="Show what would have been raised as this day began. Stores and sends nothing.")
    ] = None,
    since: Annotated[str | None, typer.Option(help="With --as-of, replay every day from this one.")] = None,
    budget: BudgetFlag = None,
    as_json: AsJson = False,
) -> None:
    """Look for credible moves, spikes in volume and silent sources, and list all alerts so far, the newest first."""
    if since and not as_of:
        raise tonewatch.InputError("A replay needs its last day too: add --as-of DAY.")
    limit = command_budget(budget)
    with tonewatch.Monitor(create=False, **settings) as monitor, progress_bar(limit) as progress:
        if as_of:
            raised = monitor.replay_alerts(as_of, since, budget=limit, progress=progress)
        else:
            raised = monitor.alerts(budget=limit, progress=progress)
    if as_json:
        show_json(raised)
    elif raised.is_empty():
        print("No alerts.")
    else:
        rows = [(f"{alert['raised']:%Y-%m-%d %H:%M}", alert["kind"], alert["text"]) for alert in raised.to_dicts()]
        show_table(["raised (UTC)", "kind", ""], rows)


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
