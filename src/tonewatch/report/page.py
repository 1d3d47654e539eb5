"""The self-contained HTML report."""

from collections.abc import Sequence
from datetime import UTC, datetime

from markupsafe import Markup

from tonewatch.model.fit import Fit
from tonewatch.report import charts, wording
from tonewatch.report.checks import Table
from tonewatch.report.figures import Figure, series_rows
from tonewatch.report.html import environment, vega_bundle
from tonewatch.report.provenance import Provenance


def render(
    fit: Fit, provenance: Provenance, figures: Sequence[Figure], tables: Sequence[Table], notes: Sequence[str]
) -> str:
    windows = fit.windows
    last_day = fit.readings.last_day_of(windows[-1])
    return (
        environment()
        .get_template("report.html")
        .render(
            fit=fit,
            provenance=provenance,
            period=f"{wording.window_label(windows[0])} to {wording.window_label(last_day)}",
            headline=wording.headline(fit),
            scoring_status=wording.scoring_status(provenance),
            cautions=[*wording.cautions(fit), *notes],
            summaries=wording.topic_summaries(fit),
            figures=figures,
            tables=tables,
            card=charts.topic_card(charts.TimeAxis.of(fit.readings, len(windows))),
            series=series_rows(fit, provenance.outside),
            companions=[
                (other, summary, series_rows(other.fit, provenance.outside))
                for other in provenance.companions
                for summary in wording.topic_summaries(other.fit)
            ],
            changes=wording.latest_changes(fit),
            tracking=list(map(wording.tracking_sentence, wording.tracking(fit, provenance).to_dicts())),
            vega=Markup(vega_bundle()),
            now=datetime.now(UTC),
        )
    )
