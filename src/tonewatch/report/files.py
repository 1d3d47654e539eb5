"""Writing a report's folder."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from tonewatch.core.errors import TonewatchWarning
from tonewatch.model.analysis.study import Study
from tonewatch.model.fit import Fit
from tonewatch.model.inference.simulation import simulate
from tonewatch.model.method import Method
from tonewatch.model.readings import from_window_table
from tonewatch.report.checks import PAPER_TABLES, Table, paper_tables
from tonewatch.report.figures import Figure, paper_figures, to_svg
from tonewatch.report.html import vega_bundle
from tonewatch.report.page import render
from tonewatch.report.provenance import Provenance
from tonewatch.tables.write import replacing, write_table


def write_report(fit: Fit, out: str | Path, provenance: Provenance | None = None) -> None:
    """`report.html`, `series.csv`, `parameters.csv` and `changes.csv`."""
    study = Study(fit)
    _write(study, Path(out), provenance, paper_figures(study))


def write_paper(fit: Fit, out: str | Path, provenance: Provenance | None = None) -> None:
    """The report with the paper's tables in it, those tables as CSV, and Figures 1 to 6 as PNG, SVG and PDF."""
    study, folder = Study(fit), Path(out)
    tables, notes = paper_tables(study)
    for name in PAPER_TABLES:  # an earlier run's table would pass for this one's
        (folder / "tables" / f"{name}.csv").unlink(missing_ok=True)
    for table in tables:
        write_table(table.rows, folder / "tables" / f"{table.name}.csv")
    write_table(study.parameters, folder / "tables" / "parameters-by-variant.csv")
    figures = paper_figures(study)
    for figure in figures:
        _write_figure(figure, fit, folder / "figures")
    _write(study, folder, provenance, figures, tables, notes)


def _write(
    study: Study,
    folder: Path,
    provenance: Provenance | None,
    figures: Sequence[Figure],
    tables: Sequence[Table] = (),
    notes: Sequence[str] = (),
) -> None:
    fit, provenance = study.fit, provenance or Provenance()
    notes = [*notes, *study.warnings]
    for note in notes:
        warnings.warn(note, TonewatchWarning, stacklevel=3)
    write_table(fit.series, folder / "series.csv")
    write_table(fit.parameters, folder / "parameters.csv")
    ahead = fit.forecast().select(pl.col("mean", "lower", "upper").name.prefix("forecast_"))
    write_table(fit.change().hstack(ahead), folder / "changes.csv")
    companions = [
        other.fit.series.select(pl.lit(other.subject).alias("subject"), pl.all()) for other in provenance.companions
    ]
    if companions:
        write_table(pl.concat(companions, how="diagonal"), folder / "companions.csv")
    else:
        (folder / "companions.csv").unlink(missing_ok=True)  # an earlier run's would pass for this one's
    with replacing(folder / "report.html") as file:
        file.write(render(fit, provenance, figures, tables, notes).encode())


def _write_figure(figure: Figure, fit: Fit, folder: Path) -> None:
    import vl_convert

    svg = to_svg(figure, fit)
    for suffix, content in {
        "svg": svg.encode(),
        "png": vl_convert.svg_to_png(svg, scale=2),
        "pdf": vl_convert.svg_to_pdf(svg),
    }.items():
        with replacing(folder / f"{figure.name}.{suffix}") as file:
            file.write(content)


def rehearse() -> None:
    """Compile the sampler and bundle the chart library, if this machine has not yet."""
    table = simulate(8, 1).table
    Fit.of(from_window_table(table, None, table["window"][0]), Method(draws=100)).series  # noqa: B018
    vega_bundle()
