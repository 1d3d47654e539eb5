"""The view of what stands behind the numbers."""

from typing import Any

from fastapi import APIRouter

from tonewatch.core.errors import NotEnoughDataError
from tonewatch.model.analysis.study import Study
from tonewatch.monitor import Monitor
from tonewatch.report import wording
from tonewatch.report.checks import PAPER_TABLES, paper_tables
from tonewatch.report.figures import paper_figures, series_rows
from tonewatch.web.access import Access
from tonewatch.web.pages import Page, view

router = APIRouter()


@view(router, "/method", "parameters", "shares", "extremes", "shortcuts", *(name for _, name in PAPER_TABLES.values()))
def method(access: Access) -> Page:
    """The audit of the scores, the model's parameters, and the paper's checks."""
    page = access.read("method", _method_page)
    access.notes += page.context["notes"]
    return page


def _method_page(monitor: Monitor) -> Page:
    audit = monitor.audit(top=3)
    tables = {"shares": audit.shares, "extremes": audit.extremes, "shortcuts": audit.shortcuts}
    context: dict[str, Any] = {"audit": audit, "fit": None}
    try:
        fit, provenance = monitor.preview()
    except NotEnoughDataError as reason:
        return Page("method.html", tables, context | {"notes": [f"The model's checks must wait. {reason}"]})
    study = Study(fit)
    checks, notes = paper_tables(study)
    figures = paper_figures(study)
    tables |= {"parameters": fit.parameters} | {PAPER_TABLES[check.name][1]: check.rows for check in checks}
    context |= {"fit": fit, "provenance": provenance, "checks": checks, "figures": figures, "rows": series_rows(fit)}
    return Page("method.html", tables, context | {"notes": [*wording.cautions(fit), *notes, *study.warnings]})
