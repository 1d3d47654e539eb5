"""Writing the store's report, and keeping each series in it as a vintage."""

import json
import warnings
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import polars as pl

import tonewatch
from tonewatch.core.budget import Budget
from tonewatch.core.errors import NotEnoughDataError, TonewatchWarning
from tonewatch.model.fit import Fit
from tonewatch.pipeline.index.indexing import Indexer
from tonewatch.pipeline.index.views import View
from tonewatch.pipeline.score.workspace import Workspace
from tonewatch.pipeline.stories.explaining import with_headlines
from tonewatch.report.files import rehearse, write_paper, write_report
from tonewatch.report.provenance import Companion, Provenance, ScorerInfo
from tonewatch.scoring.questions import TOPIC_PROMPT, is_ready_made
from tonewatch.store import articles, published


class Reported(NamedTuple):
    """A written report's index, and how much scoring stands behind it."""

    fit: Fit
    provenance: Provenance


def publish(indexer: Indexer, out: Path, outside: pl.DataFrame | None, *, paper: bool) -> Reported:
    fit = indexer.fit()
    companions = list(_companions(indexer))
    known = replace(
        provenance(indexer), vintage=_keep(indexer, indexer.view, fit), companions=companions, outside=outside
    )
    (write_paper if paper else write_report)(fit, out, known)
    return Reported(fit, known)


def _companions(indexer: Indexer) -> Iterator[Companion]:
    for view in indexer.companions():
        try:
            fit = indexer.fit(view)
        except NotEnoughDataError as error:
            warnings.warn(f"There is no series for the {view.subject}: {error}", TonewatchWarning, stacklevel=4)
        else:
            _keep(indexer, view, fit)
            yield Companion(view.subject, view.description, fit)


def provenance(indexer: Indexer) -> Provenance:
    workspace, sheet = indexer.workspace, indexer.sheet
    tone, first_topic = sheet.plan.tone, next(iter(sheet.plan.topics.values()), None)
    return Provenance(
        source=workspace.database.path.name,
        articles=len(sheet.frame),
        outlets=sheet.frame["outlet"].n_unique(),
        scored=None if indexer.view.query else len(sheet.fully_scored),
        seconds_left=sheet.seconds_left,
        tone=ScorerInfo(tone.model, tone.revision, tone.hypothesis.strip(), tone.part),
        topic=first_topic and ScorerInfo(first_topic.model, first_topic.revision, TOPIC_PROMPT, first_topic.part),
        descriptions={} if first_topic and is_ready_made(first_topic.model) else workspace.settings.topics,
        subject=indexer.view.description,
        headlines=lambda parts: with_headlines(workspace, parts),
    )


def _keep(indexer: Indexer, view: View, fit: Fit) -> int:
    workspace, plan = indexer.workspace, indexer.sheet.plan
    with workspace.database.transaction(write=True) as connection:
        settings = {
            "version": tonewatch.__version__,
            **asdict(fit.method),
            "tone": plan.tone._asdict(),
            "topics": {name: question._asdict() for name, question in plan.topics.items() if name in fit.topics},
            "base_period": published.mix(connection)["since", "until"].head(1).to_dicts(),
            "query": asdict(workspace.query(view.query)) if view.query else None,
            "group": workspace.settings.groups.get(view.group or ""),
        }
        as_of = fit.as_of.isoformat() if fit.as_of else None
        return published.keep_vintage(
            connection, view.subject, as_of, json.dumps(settings, default=str), fit.series, fit.parameters
        )


def reserve_for_report(workspace: Workspace, view: View, budget: Budget) -> None:
    """Pay the one-off costs (compiling, bundling) now by a rehearsal, and hold back time for the real report."""
    rehearse()
    settings, queries = workspace.settings, len(workspace.saved_queries())
    with workspace.database.transaction() as connection:
        times = articles.timeline(connection)["published"]
    windows = len(settings.method.calendar.windows(times, datetime.now(UTC))) if len(times) else 0
    series = 2 + len(settings.asked_topics) + len(settings.groups) + queries
    fitting = (2e-4 * windows + 1e-6 * len(times)) * series * (20 if settings.noise == "student" else 1)
    refitting = windows * (0.1 * (1 + queries) + fitting / 2) if view.realtime else 0
    budget.reserve(3 + 0.005 * budget.seconds + 3e-6 * len(times) * series + fitting + refitting)
