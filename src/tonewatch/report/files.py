"""Writing a report's folder."""

import hashlib
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from filelock import FileLock

from tonewatch.core.errors import TonewatchWarning
from tonewatch.model.analysis.study import Study
from tonewatch.model.fit import EVENT_COLUMNS, Fit
from tonewatch.model.inference.simulation import simulate
from tonewatch.model.method import Method
from tonewatch.model.readings import from_window_table
from tonewatch.report.checks import PAPER_TABLES, Table, paper_tables
from tonewatch.report.figures import PICTURE_SUFFIXES, Figure, paper_figures, to_svg, write_picture
from tonewatch.report.html import vega_bundle
from tonewatch.report.page import render, report_events
from tonewatch.report.provenance import Provenance
from tonewatch.report.wording import compared_measures, shows_the_end
from tonewatch.tables.write import write_table

_STAGE = ".unfinished"
_PAGE = "report.html"
_OPTIONAL_TABLES = ("companions.csv", "leads-and-lags.csv")
TABLE_FILES = ("series.csv", "parameters.csv", "changes.csv", "events.csv", *_OPTIONAL_TABLES)


def write_report(fit: Fit, out: str | Path, provenance: Provenance | None = None) -> None:
    """`report.html`, `series.csv`, `parameters.csv`, `changes.csv` and `events.csv`."""
    study = Study(fit.whole)
    with _staged(Path(out), _OPTIONAL_TABLES) as folder:
        _write_page_and_series(fit, folder, provenance, paper_figures(study, fit), [], study.warnings)


def write_paper(fit: Fit, out: str | Path, provenance: Provenance | None = None) -> None:
    """The report with the paper's tables in it, those tables as CSV, and Figures 1 to 6 as PNG, SVG and PDF."""
    study = Study(fit.whole)
    tables, notes = paper_tables(study)
    with _staged(Path(out), [*_OPTIONAL_TABLES, *(f"tables/{name}.csv" for name in PAPER_TABLES)]) as folder:
        for table in tables:
            write_table(table.rows, folder / "tables" / f"{table.name}.csv")
        write_table(study.parameters, folder / "tables" / "parameters-by-variant.csv")
        figures = paper_figures(study, fit)
        for figure in figures:
            svg = to_svg(figure, fit)
            for suffix in PICTURE_SUFFIXES:
                write_picture(svg, folder / "figures" / f"{figure.name}{suffix}")
        _write_page_and_series(fit, folder, provenance, figures, tables, [*notes, *study.warnings])


@contextmanager
def _staged(out: Path, optional: Sequence[str]) -> Iterator[Path]:
    """A folder whose files take the place of those in `out` only once they are all whole.

    An earlier run's `optional` files go too, since they would pass for this one's.
    """
    out.mkdir(parents=True, exist_ok=True)
    stage = out / _STAGE
    # One user's writers take turns. The lock lies elsewhere, so that the folder holds only the report.
    name = hashlib.sha256(repr((out.resolve(), os.environ.get("HOME"))).encode()).hexdigest()[:16]
    with FileLock(Path(tempfile.gettempdir(), f"tonewatch-{name}.lock")):
        shutil.rmtree(stage, ignore_errors=True)  # what a killed run left
        stage.mkdir()
        try:
            yield stage
            # The page goes first and comes back last, so that it never stands beside another run's numbers.
            for old in (_PAGE, *optional):
                (out / old).unlink(missing_ok=True)
            files = [file for file in stage.rglob("*") if file.is_file()]
            for file in sorted(files, key=lambda file: file.name == _PAGE):
                target = out / file.relative_to(stage)
                target.parent.mkdir(exist_ok=True)
                file.replace(target)
        finally:
            shutil.rmtree(stage, ignore_errors=True)


def _write_page_and_series(
    fit: Fit,
    folder: Path,
    provenance: Provenance | None,
    figures: Sequence[Figure],
    tables: Sequence[Table],
    notes: Sequence[str],
) -> None:
    provenance = provenance or Provenance()
    for note in notes:
        warnings.warn(note, TonewatchWarning, stacklevel=3)
    write_table(fit.series, folder / "series.csv")
    write_table(fit.parameters, folder / "parameters.csv")
    forecast = pl.when(shows_the_end(fit)).then(pl.col("mean", "lower", "upper")).name.prefix("forecast_")
    write_table(fit.change().hstack(fit.forecast().select(forecast)), folder / "changes.csv")
    write_table(report_events(fit, provenance).select(*EVENT_COLUMNS, "subject"), folder / "events.csv")
    if provenance.outside is not None:
        leads = [
            fit.leads_and_lags(provenance.outside, measure).with_columns(measure=pl.lit(measure))
            for measure in compared_measures(fit)
        ]
        write_table(pl.concat(leads), folder / "leads-and-lags.csv")
    companions = [
        other.fit.series.select(pl.lit(other.subject).alias("subject"), pl.all()) for other in provenance.companions
    ]
    if companions:
        write_table(pl.concat(companions, how="diagonal"), folder / "companions.csv")
    (folder / _PAGE).write_bytes(render(fit, provenance, figures, tables, notes).encode())


def rehearse() -> None:
    """Compile the sampler and bundle the chart library, if this machine has not yet."""
    table = simulate(8, 1).table
    Fit.of(from_window_table(table, None, table["window"][0]), Method(draws=100)).series  # noqa: B018
    vega_bundle()
