"""Fitting the store's index, or a series that stands apart from it: overall, an outlet group's, a query's."""

import warnings
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

import polars as pl

from tonewatch.api.smoothing import with_warnings, with_wording
from tonewatch.core.budget import Budget
from tonewatch.core.calendar import Period
from tonewatch.core.errors import NotEnoughDataError, TonewatchWarning
from tonewatch.core.progress import Report
from tonewatch.model.evidence import Articles, fit_evidence
from tonewatch.model.fit import Fit
from tonewatch.pipeline.index.queries import scored_matches
from tonewatch.pipeline.index.reference import keep_mix, reference_mix
from tonewatch.pipeline.index.views import View
from tonewatch.pipeline.score.agreement import shared_errors
from tonewatch.pipeline.score.plan import Plan
from tonewatch.pipeline.score.sheet import Sheet
from tonewatch.pipeline.score.workspace import Workspace
from tonewatch.store import articles
from tonewatch.store.search import Query
from tonewatch.tables.inputs import ALL


@dataclass
class Indexer:
    """Reads the store once for all the series that are fitted together."""

    workspace: Workspace
    view: View
    budget: Budget
    report: Report

    @cached_property
    def moment(self) -> datetime | None:
        return self.workspace.settings.method.calendar.start_of(self.view.as_of) if self.view.as_of else None

    @cached_property
    def sheet(self) -> Sheet:
        return self.workspace.sheet().before(self.moment)

    def fit(self, view: View | None = None) -> Fit:
        view, method = view or self.view, self.workspace.settings.method
        evidence, mix = self.evidence(view)
        fit = fit_evidence(
            replace(evidence, rows=with_wording(evidence.rows)), datetime.now(UTC), view.as_of, realtime=view.realtime
        )
        if mix is not None and not view.as_of and method.fixed_mix and not method.follows_paper:
            keep_mix(self.workspace, mix)
        return with_warnings(fit)

    def evidence(self, view: View) -> tuple[Articles, pl.DataFrame | None]:
        """What a series is made from, and its reference mix. A query's mix is its matches' own."""
        if view.query:
            return self._matches(self.workspace.query(view.query), view.group), None
        rows, mix = self._rows(overall=view.overall)
        rows, timeline = (self.workspace.of_group(frame, view.group) for frame in (rows, self.sheet.frame))
        topics = None if view.overall else self.sheet.topics
        return Articles(
            rows, timeline, topics, self.workspace.settings.method, mix["until"][0] if len(mix) else None
        ), mix

    def _rows(self, *, overall: bool) -> tuple[pl.DataFrame, pl.DataFrame]:
        sheet = self.sheet
        if sheet.frame.is_empty():
            when = f" that was known before {self.view.as_of}" if self.moment else "s"
            raise NotEnoughDataError(f"The store has no article{when}. Bring some with `tonewatch add SOURCE`.")
        rows = sheet.sample(None) if overall else sheet.scored_articles()
        if rows.is_empty():
            raise NotEnoughDataError(
                f"No article has been scored by {sheet.plan.tone.model} for these topics. Run `tonewatch score`, "
                "or allow a longer --budget."
            )
        if not overall and sheet.foreign:
            message = f"Articles that are not in the scorer's language ({sheet.plan.language}) are outside the index"
            warnings.warn(f"{message}: {sheet.foreign:,}.", TonewatchWarning, stacklevel=4)
        if not overall and (unscorable := len(sheet.frame) - len(sheet.scorable) - sheet.foreign):
            warnings.warn(
                f"Articles that lack a title or a ready-made score are outside the index: {unscorable:,}.",
                TonewatchWarning,
                stacklevel=4,
            )
        mix = reference_mix(self.workspace, sheet, rows, self.moment)
        shares = mix.select("topic", "outlet", reference_share="share")
        labelled = self._with_errors(rows, sheet.plan).join(self._labels, on="article", maintain_order="left")
        mixed = labelled.join(shares, on=["topic", "outlet"], how="left", maintain_order="left")
        return mixed.with_columns(pl.col("reference_share").fill_null(0.0)), mix

    def _with_errors(self, rows: pl.DataFrame, plan: Plan) -> pl.DataFrame:
        """`shortcut` gives way to the size of the bias that such an article's score may share with the others."""
        if not rows["shortcut"].any():
            return rows.drop("shortcut")
        with self.workspace.database.transaction() as connection:
            errors = shared_errors(connection, plan, self.workspace.settings.threshold)
        size = pl.col("topic").replace_strict(errors, default=errors[ALL], return_dtype=pl.Float64)
        return rows.with_columns(shortcut_error=size * pl.col("shortcut")).drop("shortcut")

    @cached_property
    def _labels(self) -> pl.DataFrame:
        scored = self.sheet.frame.filter(self.sheet.answer(self.sheet.plan.tone).is_not_null())["id"]
        with self.workspace.database.transaction() as connection:
            return articles.labels(connection, scored if len(scored) < len(self.sheet.frame) / 2 else None)

    def _matches(self, query: Query, group: str | None) -> Articles:
        database, method = self.workspace.database, self.workspace.settings.method
        found, rows = scored_matches(self.workspace, query, self.moment, self.budget, self.report)
        if found.is_empty():
            raise NotEnoughDataError(f"No headline mentions {query.name!r}.")

        def count_all(windows: pl.Series) -> pl.Series:
            periods = [Period(method.calendar.start_of(window), method.calendar.end_of(window)) for window in windows]
            with database.transaction() as connection:
                return pl.Series([articles.count(connection, *period, self.moment) for period in periods])

        with database.transaction() as connection:
            rows = rows.join(articles.labels(connection, rows["article"]), on="article", maintain_order="left")
            plan = self.workspace.plan(connection)
            # The windows run to the store's end, so that a name that has left the news shows as such.
            newest = articles.newest(connection, self.moment)
        rows, found = (self.workspace.of_group(frame, group) for frame in (rows, found))
        return Articles(
            self._with_errors(rows, replace(plan, topics={})),
            found,
            [query.name],
            method,
            count_all=count_all,
            through=newest,
        )

    def companions(self) -> list[View]:
        """The series that a report of the whole index shows beside it."""
        if self.view.subject != View().subject:
            return []
        plain = replace(self.view, realtime=False)
        return [
            *([replace(plain, overall=True)] if self.sheet.plan.topics else []),
            *(replace(plain, group=name, overall=True) for name in self.workspace.settings.groups),
            *(replace(self.view, query=query) for query in self.workspace.saved_queries()),
        ]
