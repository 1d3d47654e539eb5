"""The command that shows what the scores mean."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tonewatch
from tonewatch.cli.options import (
    HARDWARE,
    PRESET,
    SCORERS,
    STORE,
    AsJson,
    BudgetFlag,
    Flags,
    command_budget,
    with_flags,
)
from tonewatch.cli.tables import show_json, show_table
from tonewatch.cli.terminal import printable, progress_bar
from tonewatch.report.numbers import percent, signed

if TYPE_CHECKING:
    import polars as pl

app = typer.Typer()


@app.command()
@with_flags(STORE, PRESET, SCORERS, HARDWARE)
def audit(
    settings: Flags,
    labels: Annotated[Path | None, typer.Option(help="A file of headlines (title) that you labelled (label).")] = None,
    top: Annotated[int, typer.Option(min=1, help="Headlines at each end.")] = 5,
    query: Annotated[str | None, typer.Option(help="Of a saved query's matches, or any phrase's.")] = None,
    budget: BudgetFlag = None,
    as_json: AsJson = False,
) -> None:
    """Read the headlines at the ends of each scale, and see how much goes unmatched or has no topic."""
    limit = command_budget(budget)
    with tonewatch.Monitor(create=False, **settings) as monitor, progress_bar(limit) as progress:
        found = monitor.audit(top, labels, query=query, budget=limit, progress=progress)
    if as_json:
        show_json(vars(found))
        return
    _show_extremes(found.extremes)
    shares = [
        (row["topic"], f"{row['articles']:,}", signed(row["mean_tone"]), percent(row["unmatched_share"]))
        for row in found.shares.to_dicts()
    ]
    show_table(["topic", "articles", "mean tone", "no word matched"], shares)
    if found.no_topic_share is not None:
        print(f"{percent(found.no_topic_share)} of the scored articles have no topic, and are in no topic's index.")
    if found.foreign_share:
        print(f"{found.foreign_share:.2%} of all articles are not in the scorer's language, and are outside the index.")
    if len(found.readers):
        _show_readers(found.readers)
    if len(found.shortcuts):
        header = "shortcut", "topic", "state", "checked", "RMS error", "error in the band"
        show_table(header, map(_shortcut_cells, found.shortcuts.to_dicts()))
    if agreed := found.agreement:
        print(
            f"Against your {agreed['headlines']:,} labels: Spearman {agreed['spearman']:.2f} (95% interval "
            f"{agreed['lower']:.2f} to {agreed['upper']:.2f}); {percent(agreed['unmatched_share'])} unmatched, counted "
            f"as 0. Rows without a label or a headline: {agreed['without_label']:,}."
        )


def _show_extremes(extremes: "pl.DataFrame") -> None:
    for (topic, end), rows in extremes.partition_by("topic", "end", as_dict=True).items():
        print(printable(f"{topic}, {end}:"))
        for row in rows.to_dicts():
            value = f"{row['relevance']:.2f}" if "relevant" in end else signed(row["score"])
            line = f"  {value:>5}  {row['outlet']}: {row['title'] or ''}"[:200]
            print(printable(f"{line} [{row['words']}]" if row["words"] else line))


def _show_readers(readers: "pl.DataFrame") -> None:
    from tonewatch.report.readers import readers_in_words

    rows = [
        (row["topic"], f"{row['full_model']:,}", f"{row['quick_reader']:,}", signed(row["relevance_agreement"]))
        for row in readers.to_dicts()
    ]
    show_table(["topic", "scored by the full model", "estimated", "agreement on relevance"], rows)
    print(readers_in_words(readers))


def _shortcut_cells(row: dict[str, Any]) -> list[object]:
    styles = {"rms_error": ".3f", "error_in_band": ".3f"}
    numbers = [None if row[name] is None else format(row[name], style) for name, style in styles.items()]
    state = "on" if row["on"] else "off: it failed its check"
    return [row["shortcut"], row["topic"], state, f"{row['checks']:,}", *numbers]
