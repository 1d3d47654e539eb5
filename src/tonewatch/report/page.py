"""The self-contained HTML report."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import polars as pl
from markupsafe import Markup

from tonewatch.model.fit import Fit
from tonewatch.report import charts, wording
from tonewatch.report.checks import Table
from tonewatch.report.events import no_events, numbered_events, span_label
from tonewatch.report.figures import Figure, series_rows
from tonewatch.report.html import environment, vega_bundle
from tonewatch.report.provenance import Companion, Provenance


class CompanionCard(NamedTuple):
    companion: Companion
    summary: wording.TopicSummary
    rows: pl.DataFrame


def report_events(fit: Fit, provenance: Provenance) -> pl.DataFrame:
    """Those of the index and of the series beside it."""
    return numbered_events([("", fit), *((other.subject, other.fit) for other in provenance.companions)])


def render(
    fit: Fit, provenance: Provenance, figures: Sequence[Figure], tables: Sequence[Table], notes: Sequence[str]
) -> str:
    windows = fit.windows
    last_day = fit.readings.last_day_of(windows[-1])
    events = report_events(fit, provenance)
    companions = []
    for other in provenance.companions:
        marks = fit.marks if wording.is_query(other.fit) else None  # those of all the news, which are at hand
        rows = series_rows(other.fit, provenance.outside, events.filter(subject=other.subject), marks)
        companions += [CompanionCard(other, summary, rows) for summary in wording.topic_summaries(other.fit)]
    template = environment().get_template("report.html")
    return template.render(
        fit=fit,
        provenance=provenance,
        period=span_label(windows[0], last_day),
        events=events,
        no_events=no_events(fit),
        headline=wording.headline(fit),
        scoring_status=wording.scoring_status(provenance),
        cautions=[*wording.cautions(fit), *notes],
        summaries=wording.topic_summaries(fit),
        figures=figures,
        tables=tables,
        card=charts.topic_card(charts.TimeAxis.of(fit.readings, len(windows))),
        series=series_rows(fit, provenance.outside, events.filter(subject="")),
        companions=companions,
        changes=wording.latest_changes(fit),
        comparisons=wording.comparison_sentences(fit, provenance),
        vega=Markup(vega_bundle()),
        now=datetime.now(UTC),
    )
