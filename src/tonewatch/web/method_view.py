"""The view of what stands behind the numbers."""

from contextlib import suppress
from dataclasses import replace

import polars as pl
from fastapi import APIRouter

from tonewatch.core.errors import NotEnoughDataError
from tonewatch.model.analysis.study import Study
from tonewatch.report.checks import PAPER_TABLES, paper_tables
from tonewatch.report.figures import paper_figures
from tonewatch.web.access import Access, Pending
from tonewatch.web.downloads import Chart
from tonewatch.web.index import Chosen, Index
from tonewatch.web.pages import Page, view
from tonewatch.web.verdict import verdict

router = APIRouter()
_AUDIT_TABLES = ("shares", "extremes", "shortcuts", "readers")


@view(router, "/method", "parameters", *_AUDIT_TABLES, *(name for _, name in PAPER_TABLES.values()))
def method(access: Access, choice: Chosen) -> Page:
    """The audit of the scores, the model's parameters, and the paper's checks."""
    page = Page(context={"fit": None, "audit": None})
    try:
        index = replace(choice, mode="smoothed").index(access)
        checked = access.read(("checks", choice), lambda _: _checks(index), _contents(index))
        page = Page(dict(checked.tables), page.context | checked.context, checked.charts)
    except NotEnoughDataError as reason:
        access.notes.append(f"The model's checks must wait. {reason}")
    except Pending:
        pass
    with suppress(Pending):
        audit = access.read("audit", lambda monitor: monitor.audit(top=3))
        page.tables |= {name: getattr(audit, name) for name in _AUDIT_TABLES}
        page.context["audit"] = audit
    return page


def _contents(index: Index) -> object:
    """The checks take some thirty fits, so they are made again only if the series has changed."""
    return index.fit.method, index.provenance.scored, index.provenance.articles, index.fit.series.hash_rows().sum()


def _checks(index: Index) -> Page:
    fit = index.fit
    study = Study(fit)
    checks, notes = paper_tables(study)
    figures = paper_figures(study)
    tables = {PAPER_TABLES[check.name][1]: check.rows for check in checks}
    context = {
        "fit": fit,
        "provenance": index.provenance,
        "made": index.made,
        "verdict": verdict(fit, index.provenance, tables),
        "remarks": [*notes, *study.warnings],
        "checks": checks,
        "figures": figures,
        "rows": index.rows,
    }
    charts = {}
    for figure in figures:
        title, _, caption = figure.caption.partition(". ")
        rows = index.rows if figure.rows is None else figure.rows
        lists = [name for name, dtype in rows.schema.items() if dtype == pl.List]
        numbers = fit.series if figure.rows is None else rows.explode(lists) if lists else rows
        charts[figure.name] = Chart(title, figure.spec, rows, numbers, [caption, index.source])
    return Page(tables | {"parameters": fit.parameters}, context, charts)
