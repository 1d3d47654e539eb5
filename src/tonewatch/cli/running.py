"""The main job, and its stages that score and report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import tonewatch
from tonewatch.cli import STARTED
from tonewatch.cli.adding import (
    COLUMNS,
    POLLING,
    READING,
    SOURCE_HELP,
    SOURCES,
    add_before_run,
    fetch_summary,
)
from tonewatch.cli.options import (
    DEFAULT_OUT,
    HARDWARE,
    MODEL,
    PERIOD,
    PRESET,
    SCORERS,
    STORE,
    STORIES,
    SUBJECT,
    WEBHOOK,
    WINDOWS,
    BudgetFlag,
    Compare,
    Flags,
    Out,
    command_budget,
    with_flags,
)
from tonewatch.cli.terminal import note, progress_bar, show_report
from tonewatch.core.budget import Budget, spoken_duration

if TYPE_CHECKING:
    from tonewatch.pipeline.ingest.fetching import Fetched

app = typer.Typer()
ALERTS_SECONDS = 1.0


@app.command()
@with_flags(HARDWARE)
def demo(settings: Flags, out: Out = Path("tonewatch-demo"), budget: BudgetFlag = "170s") -> None:
    """Run the main job on a fictional archive with a tracked company, in a store of its own."""
    from tonewatch import demo
    from tonewatch.settings import Settings
    from tonewatch.tables.write import write_table

    write_table(demo.archive_with_events(), out / "headlines.csv")
    # Naming every setting keeps the user's own tonewatch.toml and environment out of the demo.
    defaults = {name: field.default for name, field in Settings.model_fields.items()}
    own: Flags = defaults | settings | {"db": out / "demo.db", "topics": demo.TOPICS}
    with tonewatch.Monitor(**own) as monitor:
        monitor.save_query(tonewatch.Query(demo.COMPANY))
    _run([str(out / "headlines.csv")], out, Budget(budget, STARTED), own, {}, {})
    print(f"Dashboard: tonewatch serve --db {out / 'demo.db'}")


@app.command()
@with_flags(
    STORE, PRESET, WINDOWS, SCORERS, STORIES, HARDWARE, MODEL, SUBJECT, SOURCES, POLLING, COLUMNS, READING, WEBHOOK
)
def run(
    settings: Flags,
    source: Flags,
    view: Flags,
    sources: Annotated[list[str] | None, typer.Argument(help=SOURCE_HELP, show_default=False)] = None,
    out: Out = DEFAULT_OUT,
    budget: BudgetFlag = None,
    compare: Compare = None,
) -> None:
    """The main job: add, fetch, score, cluster, smooth and alert; writes report.html and series.csv."""
    _run(sources or [], out, Budget(budget, STARTED), settings, source, view | {"compare": compare})


def _note_fetch(fetched: "Fetched") -> None:
    if fetched.polled or fetched.waiting:
        note(fetch_summary(fetched))


def _run(sources: list[str], out: Path, budget: Budget, settings: Flags, source: Flags, view: Flags) -> None:
    with tonewatch.Monitor(create=bool(sources), **settings) as monitor:
        add_before_run(monitor, sources, source)
        budget.reserve(ALERTS_SECONDS)
        try:
            with progress_bar(budget) as progress:
                reported = monitor.run(out=out, budget=budget, progress=progress, fetched=_note_fetch, **view)
        except tonewatch.NotEnoughDataError:  # a silent source deserves its alert before there is an index
            _raise_alerts(monitor)
            raise
        show_report(*reported, out)
        _raise_alerts(monitor)


def _raise_alerts(monitor: "tonewatch.Monitor") -> None:
    known = set(monitor.alerts(look=False)["key"])
    for alert in monitor.alerts(budget=0).reverse().to_dicts():
        if alert["key"] not in known:
            note(f"Alert: {alert['text']}")
            if alert["title"]:
                note(f"    {alert['title']} {alert['url'] or ''}".rstrip())


@app.command()
@with_flags(STORE, PRESET, WINDOWS, SCORERS, HARDWARE)
def score(
    settings: Flags,
    budget: BudgetFlag = None,
    reset: Annotated[bool, typer.Option("--reset-shortcuts", help="Fit the shortcuts afresh.")] = False,
) -> None:
    """Score tone and topics, evenly across windows. Stop at any time; the next run goes on."""
    limit = command_budget(budget)
    with tonewatch.Monitor(create=False, **settings) as monitor, progress_bar(limit) as progress:
        if reset:
            monitor.reset_shortcuts()
        done, total, seconds_left = monitor.score(limit, progress)
    estimate = f", which would take about {spoken_duration(seconds_left)}" if seconds_left else ""
    print(f"Scored {done:,} articles; {total - done:,} are left{estimate}.")


@app.command()
@with_flags(STORE, PRESET, WINDOWS, SCORERS, HARDWARE, MODEL, SUBJECT, PERIOD)
def report(
    settings: Flags, view: Flags, out: Out = DEFAULT_OUT, budget: BudgetFlag = None, compare: Compare = None
) -> None:
    """Fit the index to what is scored; writes report.html and its tables. Only a query's matches are scored."""
    report_store(settings, view | {"compare": compare}, out, command_budget(budget), paper=False)


def report_store(settings: Flags, view: Flags, out: Path, budget: Budget, *, paper: bool) -> None:
    with tonewatch.Monitor(create=False, **settings) as monitor, progress_bar(budget) as progress:
        reported = monitor.report(out, paper=paper, budget=budget, progress=progress, **view)
    show_report(*reported, out)
