"""The commands: thin calls to `Monitor` and the public functions."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import tonewatch
from tonewatch.budget import Budget, spoken_duration
from tonewatch.cli import STARTED
from tonewatch.cli.collecting import app as collecting_app
from tonewatch.cli.coverage import app as coverage_app
from tonewatch.cli.options import (
    COLUMNS,
    DEFAULT_OUT,
    HARDWARE,
    MODEL,
    POLLING,
    PRESET,
    READING,
    SCORERS,
    SOURCE_HELP,
    SOURCES,
    STORE,
    STORIES,
    SUBJECT,
    TIMING,
    WINDOWS,
    BudgetFlag,
    Compare,
    Db,
    Flags,
    Out,
    command_budget,
    with_flags,
)
from tonewatch.cli.publishing import app as publishing_app
from tonewatch.cli.serving import app as serving_app
from tonewatch.cli.sources import app as sources_app
from tonewatch.cli.terminal import add_summary, fetch_summary, note, progress_bar, show_report

if TYPE_CHECKING:
    from tonewatch.pipeline.fetching import Fetched

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(collecting_app)
app.add_typer(coverage_app)
app.add_typer(publishing_app)
app.add_typer(serving_app)
app.add_typer(sources_app, name="sources")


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


@app.command()
@with_flags(HARDWARE)
def demo(settings: Flags, out: Out = Path("tonewatch-demo")) -> None:
    """Run the main job on a fictional archive, in a store of its own."""
    from tonewatch import demo
    from tonewatch.settings import Settings
    from tonewatch.tables.write import write_table

    write_table(demo.archive(), out / "headlines.csv")
    # Naming every setting keeps the user's own tonewatch.toml and environment out of the demo.
    defaults = {name: field.default for name, field in Settings.model_fields.items()}
    own = defaults | settings | {"db": out / "demo.db", "topics": demo.TOPICS, "exact": True}
    _run([str(out / "headlines.csv")], out, Budget("170s", STARTED), own, {}, {})


@app.command()
@with_flags(STORE, PRESET, WINDOWS, SCORERS, STORIES, HARDWARE, MODEL, SUBJECT, SOURCES, POLLING, COLUMNS, READING)
def run(
    settings: Flags,
    source: Flags,
    view: Flags,
    sources: Annotated[list[str] | None, typer.Argument(help=SOURCE_HELP, show_default=False)] = None,
    out: Out = DEFAULT_OUT,
    budget: BudgetFlag = None,
    compare: Compare = None,
) -> None:
    """The main job: add, fetch, score, cluster and smooth; writes report.html and series.csv."""
    _run(sources or [], out, Budget(budget, STARTED), settings, source, view | {"compare": compare})


def _note_fetch(fetched: "Fetched") -> None:
    if fetched.polled or fetched.waiting:
        note(fetch_summary(fetched))


def _run(sources: list[str], out: Path, budget: Budget, settings: Flags, source: Flags, view: Flags) -> None:
    with tonewatch.Monitor(create=bool(sources), **settings) as monitor:
        for name in sources:
            note(add_summary(monitor.add(name, tonewatch.SourceOptions(**source))))
        with progress_bar(budget) as progress:
            reported = monitor.run(out=out, budget=budget, progress=progress, fetched=_note_fetch, **view)
    show_report(*reported, out)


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
@with_flags(STORE, PRESET, WINDOWS, SCORERS, HARDWARE, MODEL, SUBJECT)
def report(
    settings: Flags, view: Flags, out: Out = DEFAULT_OUT, budget: BudgetFlag = None, compare: Compare = None
) -> None:
    """Fit the index to what is scored; writes report.html and its tables. Only a query's matches are scored."""
    _report_store(settings, view | {"compare": compare}, out, command_budget(budget), paper=False)


def _report_store(settings: Flags, view: Flags, out: Path, budget: Budget, *, paper: bool) -> None:
    with tonewatch.Monitor(create=False, **settings) as monitor, progress_bar(budget) as progress:
        reported = monitor.report(out, paper=paper, budget=budget, progress=progress, **view)
    show_report(*reported, out)


@app.command()
@with_flags(PRESET, WINDOWS, MODEL, TIMING, READING)
def smooth(
    settings: Flags,
    source: Flags,
    view: Flags,
    table: Annotated[
        Path, typer.Argument(help="A window table (window, topic, y, n) or scored articles (published, score).")
    ],
    out: Out = DEFAULT_OUT,
    compare: Compare = None,
) -> None:
    """The model alone, on your own scores: no store and no language model."""
    _report_file(table, settings, source, view | {"compare": compare}, out, paper=False)


def _report_file(path: Path, settings: Flags, source: Flags, view: Flags, out: Path, *, paper: bool) -> None:
    from tonewatch.report.provenance import Provenance
    from tonewatch.settings import load_settings
    from tonewatch.smoothing import fit_table
    from tonewatch.tables.inputs import COLUMNS
    from tonewatch.tables.outside import outside_series
    from tonewatch.tables.read import read_table

    if path.resolve() in {
        (out / name).resolve() for name in ("series.csv", "parameters.csv", "changes.csv", "companions.csv")
    }:
        raise tonewatch.InputError(f"The results would overwrite {path}. Choose another folder with --out.")
    method, scale, order = load_settings(settings).method, source.pop("scale", None), source.pop("date_order", None)
    outside = outside_series(view["compare"], order) if view.get("compare") else None
    fit = fit_table(
        read_table(path, COLUMNS, **source), method, scale, order, view.get("as_of"), realtime="realtime" in view
    )
    provenance = Provenance(path.name, "{:g}..{:g}".format(*scale) if isinstance(scale, tuple) else "", outside=outside)
    (tonewatch.write_paper if paper else tonewatch.write_report)(fit, out, provenance)
    show_report(fit, provenance, out)


@app.command()
@with_flags(STORE, PRESET, WINDOWS, MODEL, TIMING, READING)
def paper(
    settings: Flags,
    view: Flags,
    source: Flags,
    table: Annotated[Path | None, typer.Argument(help="As for smooth. Default: the store.", show_default=False)] = None,
    out: Out = DEFAULT_OUT,
) -> None:
    """All of the paper's tables and figures for your data, with out-of-sample checks of the four variants."""
    if table:
        _report_file(table, settings, source, view, out, paper=True)
    else:
        _report_store(settings, view, out, Budget(None), paper=True)
    print(f"Tables: {out / 'tables'}\nFigures: {out / 'figures'}")


@app.command()
@with_flags(STORE, PRESET, WINDOWS, SCORERS, STORIES, HARDWARE, MODEL, SUBJECT)
def export(
    settings: Flags,
    view: Flags,
    table: Annotated[Literal["articles", "scores", "series", "parameters", "stories", "outlets"], typer.Argument()],
    out: Annotated[
        Path | None, typer.Option(help="A .csv, .parquet, .json or .jsonl file. Default: CSV on standard output.")
    ] = None,
    vintage: Annotated[str | None, typer.Option(help="As it was reported: a vintage's id, or a day.")] = None,
    budget: BudgetFlag = None,
) -> None:
    """Write a whole table. `smooth` turns the scores back into the same series."""
    from tonewatch.tables.write import write_csv, write_table

    limit = command_budget(budget)
    with tonewatch.Monitor(create=False, **settings) as monitor, progress_bar(limit) as progress:
        frame = monitor.export(table, vintage=vintage, budget=limit, progress=progress, **view)
    if out:
        write_table(frame, out)
        note(f"Wrote {len(frame):,} rows to {out}.")
    else:
        write_csv(frame, sys.stdout.buffer)


@app.command()
@with_flags(STORE)
def pin(
    settings: Flags,
    model: Annotated[
        str | None, typer.Argument(help="A hub name or folder. Without it, list the pins.", show_default=False)
    ] = None,
    revision: Annotated[str | None, typer.Option(help="A commit, tag or branch. Default: the newest.")] = None,
) -> None:
    """Show or change the model revisions that the store scores with. A new revision starts a new set of scores."""
    with tonewatch.Monitor(create=model is not None, **settings) as monitor:
        for pinned in [monitor.pin(model, revision)] if model else monitor.pins():
            print(pinned.model, pinned.revision)


@app.command()
@with_flags(STORE)
def copy(
    settings: Flags,
    target: Annotated[str, typer.Argument(help="A new SQLite file, or an empty PostgreSQL database's URL.")],
) -> None:
    """Copy the whole store, from either engine to either."""
    with tonewatch.Monitor(create=False, **settings) as monitor:
        counts = monitor.copy_to(target)
    print(f"Copied {counts['articles']:,} articles, {counts['scores']:,} scores and all that goes with them.")
