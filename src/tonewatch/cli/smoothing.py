"""The commands that fit a file of scores, with no language model."""

from pathlib import Path
from typing import Annotated

import typer

import tonewatch
from tonewatch.cli.adding import (
    READING,
    source_flags,
)
from tonewatch.cli.options import (
    DEFAULT_OUT,
    MODEL,
    PERIOD,
    PRESET,
    STORE,
    TIMING,
    WINDOWS,
    Compare,
    Flags,
    Out,
    with_flags,
)
from tonewatch.cli.running import report_store
from tonewatch.cli.terminal import show_report
from tonewatch.core.budget import Budget

app = typer.Typer()


@app.command()
@with_flags(PRESET, WINDOWS, MODEL, TIMING, PERIOD, READING)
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
    from tonewatch.api.smoothing import fit_table
    from tonewatch.report.files import TABLE_FILES
    from tonewatch.report.provenance import Provenance
    from tonewatch.settings import load_settings
    from tonewatch.tables.comparison import outside_series
    from tonewatch.tables.inputs import COLUMNS
    from tonewatch.tables.read import read_table

    if any(path.resolve() == (out / name).resolve() for name in TABLE_FILES):
        raise tonewatch.InputError(f"The results would overwrite {path}. Choose another folder with --out.")
    source = source_flags(source)
    method = load_settings(settings).method
    scale = source.pop("scale", None)
    order = source.pop("date_order", None)
    outside = outside_series(view["compare"], order) if view.get("compare") else None
    table = read_table(path, COLUMNS, **source)
    fit = fit_table(table, method, scale, order, view.get("as_of"), realtime=view.get("realtime", False))
    fit = fit.between(view.get("since"), view.get("until"))
    scale_text = "{:g}..{:g}".format(*scale) if isinstance(scale, tuple) else ""
    provenance = Provenance(path.name, scale_text, outside=outside)
    write = tonewatch.write_paper if paper else tonewatch.write_report
    write(fit, out, provenance)
    show_report(fit, provenance, out)


@app.command()
@with_flags(STORE, PRESET, WINDOWS, MODEL, TIMING, PERIOD, READING)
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
        report_store(settings, view, out, Budget(None), paper=True)
    print(f"Tables: {out / 'tables'}\nFigures: {out / 'figures'}")
