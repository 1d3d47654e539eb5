"""The commands about stories and outlets."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import tonewatch
from tonewatch.cli.options import (
    HARDWARE,
    PRESET,
    STORE,
    STORIES,
    TONE,
    ZONE,
    AsJson,
    BudgetFlag,
    Flags,
    Since,
    Until,
    command_budget,
    with_flags,
)
from tonewatch.cli.tables import show_json, show_table
from tonewatch.cli.terminal import note, printable, progress_bar
from tonewatch.report.numbers import percent, signed

if TYPE_CHECKING:
    import polars as pl

_STRANDS_SHOWN = 3
app = typer.Typer()


@app.command()
@with_flags(STORE, ZONE, STORIES, HARDWARE)
def stories(
    settings: Flags,
    story: Annotated[int | None, typer.Argument(help="A story's id, to see each of its headlines.")] = None,
    since: Since = None,
    until: Until = None,
    top: Annotated[int, typer.Option(min=1, help="How many stories to show.")] = 20,
    follow: Annotated[bool, typer.Option("--follow", help="The running story of that id, day by day.")] = False,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Cluster everything afresh. Story ids change.")] = False,
    budget: BudgetFlag = None,
    as_json: AsJson = False,
) -> None:
    """Running stories by independent newsrooms, above their strands; by default those of the newest 24 hours."""
    if follow and story is None:
        raise tonewatch.InputError("Say which story to follow, by an id that `tonewatch stories` lists.")
    limit = command_budget(budget)
    with tonewatch.Monitor(create=False, **settings) as monitor, progress_bar(limit) as progress:
        if rebuild:
            monitor.cluster(limit, progress, rebuild=True)
        if story is None:
            rows = monitor.stories(since, until, budget=limit, progress=progress).head(top)
            strands = monitor.stories(since, until, strands=True, budget=0)
        elif follow:
            rows = monitor.follow(story, since, until, budget=limit, progress=progress)
        else:
            rows = monitor.story(story, budget=limit, progress=progress)
    if as_json:
        show_json(rows)
    elif story is None:
        _show_running_stories(rows, strands)
    elif follow:
        columns = ["day", "newsrooms", "headlines", "story", "title"]
        show_table(columns, rows[columns].rows())
    else:
        for row in rows.iter_rows(named=True):
            copy = "" if row["independent"] else " (copy)"
            _show_headline(f"{row['published']:%Y-%m-%d %H:%M} {signed(row['score']):>5}  {row['outlet']}{copy}: ", row)


def _show_running_stories(rows: "pl.DataFrame", strands: "pl.DataFrame") -> None:
    if rows.is_empty():
        print("No two headlines of this period share a story.")
        return
    print("newsrooms outlets    story")
    for row in rows.iter_rows(named=True):
        _show_headline(f"{row['newsrooms']:9} {row['outlets']:7} {row['story']:8}  {row['outlet']}: ", row, 28)
        others = strands.filter(running=row["story"]).remove(story=row["story"])
        for strand in others.head(_STRANDS_SHOWN).iter_rows(named=True):
            _show_headline(f"{strand['story']:26}    - ", strand | {"url": None})
        if len(others) > _STRANDS_SHOWN:
            print(f"{'':30}- and {len(others) - _STRANDS_SHOWN} more strands")


def _show_headline(lead: str, row: dict[str, Any], indent: int = 24) -> None:
    print(printable(f"{lead}{row['title'] or ''}"[:400]))
    if row["url"]:
        print(" " * indent + printable(row["url"]))


@app.command()
@with_flags(STORE, PRESET, ZONE, STORIES, TONE, HARDWARE)
def outlets(
    settings: Flags,
    only: Annotated[str | None, typer.Option("--topic", help="Only this topic's stories.")] = None,
    since: Since = None,
    until: Until = None,
    budget: BudgetFlag = None,
    as_json: AsJson = False,
) -> None:
    """Each outlet's wording against its peers on the same stories. Clusters and scores what that needs."""
    from tonewatch.stories.framing import EXPLORATORY

    limit = command_budget(budget)
    with tonewatch.Monitor(create=False, **settings) as monitor, progress_bar(limit) as progress:
        table = monitor.outlets(only, since, until, budget=limit, progress=progress)
    if table["exploratory"].any():
        note(EXPLORATORY)
    if as_json:
        show_json(table)
    else:
        _show_outlets(table)


def _show_outlets(table: "pl.DataFrame") -> None:
    ranked = table.filter("ranked")
    waiting = table.filter(~table["ranked"])
    for (group,), rows in ranked.partition_by("group", as_dict=True).items():
        if ranked["group"].n_unique() > 1:
            print(f"Group {group}, which shares no chain of stories with another:")
        header = "rank", "outlet", "wording", "95% interval", "differs", "stories", "vs story mean", "naive mean"
        show_table([*header, "naive gap", "of it subject", "unmatched"], map(_outlet_cells, rows.iter_rows(named=True)))
    if len(ranked):
        print(
            "Wording is tone against the average outlet on the same stories. Only 'differs' allows for many outlets "
            "and repeated looks.\nFor comparison only: the gap to each story's mean, which shrinks effects, and the "
            "naive mean of all headlines, which is mostly subject."
        )
    else:
        print("No outlet has enough shared stories for a number yet.")
    if len(waiting):
        show_table(["waiting", "stories", "more needed, about"], waiting["outlet", "stories", "stories_needed"].rows())


def _outlet_cells(row: dict[str, Any]) -> list[object]:
    interval = f"{signed(row['lower'], 3)} to {signed(row['upper'], 3)}"
    return [
        row["rank"],
        row["outlet"],
        signed(row["effect"], 3),
        interval,
        "yes" if row["differs"] else "no",
        row["stories"],
        *(signed(row[name], 3) for name in ("story_mean_gap", "naive_mean", "naive_gap")),
        *(percent(row[name]) for name in ("subject_share", "unmatched_share")),
    ]
