"""Fitting the store's index, or a series that stands apart from it: overall, an outlet group's, a query's."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from datetime import UTC, datetime
from itertools import groupby
from typing import NamedTuple

import polars as pl

from tonewatch.api.smoothing import warn_of
from tonewatch.core.budget import Budget
from tonewatch.core.calendar import Day
from tonewatch.core.errors import InputError, NotEnoughDataError, TonewatchWarning
from tonewatch.core.progress import OnProgress
from tonewatch.model.adjust.sums import Sums
from tonewatch.model.evidence import AllNews, ArticleSums, AtBasePeriodMix
from tonewatch.model.fit import Fit
from tonewatch.model.realtime import with_realtime
from tonewatch.pipeline.index import queries
from tonewatch.pipeline.index.panel import PanelFit, SideBySide, check_compared
from tonewatch.pipeline.index.realtime import realtime_levels
from tonewatch.pipeline.index.samples import Selection, of_outlets
from tonewatch.pipeline.index.stored_fit import StoredFit
from tonewatch.pipeline.index.stored_sums import stored_sums
from tonewatch.pipeline.index.views import View
from tonewatch.pipeline.score.agreement import shared_errors
from tonewatch.pipeline.score.languages import is_plainly_foreign
from tonewatch.pipeline.score.scorers import Scorers, stored_scorers
from tonewatch.settings import Settings
from tonewatch.store import cache, search
from tonewatch.store.database import Database
from tonewatch.tables.inputs import ALL

_MIXED_SHARE = 0.02  # of foreign news; below it, the better English model is worth the loss


class Material(NamedTuple):
    """What a series is made from."""

    evidence: ArticleSums
    matches: pl.DataFrame | None = None  # a query's scored sample


class Indexer:
    """Serves one command, and reads the store's sums once for all of its series."""

    def __init__(self, database: Database, settings: Settings, budget: Budget, on_progress: OnProgress) -> None:
        self.database = database
        self.settings = settings
        self.method = settings.method
        self._budget = budget
        self._on_progress = on_progress
        self._sums: dict[Selection, Sums] = {}
        self._read_ahead: dict[tuple[search.Query, Day | None, str | None], queries.Sampled] = {}
        self.scorers = self._read_scorers()

    def _read_scorers(self) -> Scorers:
        with self.database.transaction() as connection:
            return stored_scorers(connection, self.settings)

    def scorers_of(self, view: View) -> Scorers:
        if not view.query:
            return self.scorers
        with self.database.transaction() as connection:
            return stored_scorers(connection, self.settings, search.named(connection, view.query))

    def load(self, views: Sequence[View]) -> None:
        """Bring these views' sums up to date together, in one pass over the articles that have changed."""
        if any(view.panel for view in views):
            raise InputError("A panel gives series, parameters, events and charts. For the rest, name a query.")
        wanted = dict.fromkeys(view.selection(self.settings) for view in views if not view.query)
        if missing := [selection for selection in wanted if selection not in self._sums]:
            self._sums |= stored_sums(self.database, self.method, self.scorers, missing)

    def load_queries(self, views: Sequence[View]) -> None:
        """Find and score these views' matches together, so that they share the budget and each pass over the store."""
        for (as_of, group), alike in groupby(views, lambda view: (view.as_of, view.group)):
            wanted = self._named([view.query for view in alike if view.query])
            by_name = {query.name: query for query in wanted if (query, as_of, group) not in self._read_ahead}
            if by_name:
                sampled = self._sampled(View(as_of=as_of, group=group), list(by_name.values()))
                self._read_ahead |= {(query, as_of, group): own for query, own in sampled.items()}

    def sums(self, view: View) -> Sums:
        """Of a view that is not a query's."""
        self.load([view])
        sums = self._sums.get(view.selection(self.settings))
        if sums is not None and len((sums := sums.known_before(view.as_of_day)).articles):
            return sums
        if view.group:
            raise NotEnoughDataError(f"No outlet of the group {view.group!r} has such news.")
        what = f"article that was known before {view.as_of}" if view.as_of else "articles"
        raise NotEnoughDataError(f"The store has no {what}. Bring some with `tonewatch add SOURCE`.")

    def fit(self, view: View) -> StoredFit:
        evidence, matches = self._of_panel(view) if view.panel else self.material(view)
        plain = Fit.of(evidence.readings(datetime.now(UTC), view.as_of_day), self.method)
        plain = replace(plain, as_of=view.as_of_day, articles=matches).between(view.since, view.until)
        if view.realtime:
            # Polars' hashes, which stamp the windows, may differ between its versions.
            key = cache.key_for(
                "real time", view.subject, evidence.topics, self.method, self.settings.base_period, pl.__version__
            )
            levels = realtime_levels(self.database, key, evidence, plain, self._budget, self._on_progress)
            plain = with_realtime(plain, levels)
        selection = view.selection(self.settings)
        fitted = {field.name: getattr(plain, field.name) for field in fields(plain)}
        kind = PanelFit if view.panel else StoredFit
        fit = kind(**fitted, database=self.database, scorers=self.scorers, selection=selection)
        warn_of(fit)
        return fit

    def fits(self, views: Sequence[View]) -> list[StoredFit]:
        """Each is fitted apart. Of several, one that has too little news is left out with a warning."""
        if len(views) == 1:
            return [self.fit(views[0])]
        if fitted := [fit for _, fit in self.possible_fits(views)]:
            return fitted
        raise NotEnoughDataError("None of these queries has enough news for a series.")

    def possible_fits(self, views: Sequence[View]) -> Iterator[tuple[View, StoredFit]]:
        self.load_queries(views)
        for view in views:
            try:
                yield view, self.fit(view)
            except NotEnoughDataError as error:
                warnings.warn(f"There is no series for the {view.subject}: {error}", TonewatchWarning, stacklevel=4)

    def material(self, view: View) -> Material:
        if view.query:
            return self._of_query(view, view.query)
        sums = self.sums(view)
        if view.is_whole_index:
            self._warn_of_left_out(sums)
        if sums.scores.is_empty():
            raise NotEnoughDataError(
                f"No article has been scored by {self.scorers.tone.model} for these topics. Run `tonewatch score`, "
                "or allow a longer --budget."
            )
        scaled = replace(sums, scores=self.with_measured_errors(sums.scores, "w_error", view))
        topics = list(view.selection(self.settings).topics(self.scorers))
        return Material(AtBasePeriodMix(scaled, self.method, topics, is_sample=True, base=self.settings.base_period))

    def _warn_of_left_out(self, sums: Sums) -> None:
        reasons = {
            "foreign": f"are not in the scorer's language ({self.scorers.language})",
            "unscorable": "lack a title or a ready-made score",
        }
        total = int(sums.articles["articles"].sum())
        for flag, reason in reasons.items():
            if count := int(sums.articles[flag].sum()):
                message = f"Articles that {reason} are outside the index: {count:,} of {total:,}."
                if flag == "foreign" and count > _MIXED_SHARE * total and not self.settings.tone_model:
                    message += " With --language any, a multilingual model scores them all."
                warnings.warn(message, TonewatchWarning, stacklevel=5)

    def with_measured_errors(self, rows: pl.DataFrame, column: str, view: View) -> pl.DataFrame:
        """Scales a column that marks the shortcuts' answers by the size of the bias that they may share."""
        if not rows[column].max():
            return rows
        by_topic = not (view.query or view.overall)
        with self.database.transaction() as connection:
            errors = shared_errors(connection, self.scorers if by_topic else replace(self.scorers, topics={}))
        size = pl.col("topic").replace_strict(errors, default=errors[ALL], return_dtype=pl.Float64)
        return rows.with_columns(pl.col(column) * size)

    def _of_query(self, view: View, name_or_query: str | search.Query) -> Material:
        """A query's tone is at its matches' own mix of outlets, and its attention at the reference mix."""
        (query,) = self._named([name_or_query])
        self.load_queries([replace(view, query=query)])
        sums, rows = self._read_ahead.pop((query, view.as_of, view.group))
        if sums.articles.is_empty():
            raise NotEnoughDataError(_no_match(view, query))
        return Material(ArticleSums(sums, self.method, [query.name], is_sample=True, all_news=self._news(view)), rows)

    def _of_panel(self, view: View) -> Material:
        if view.panel is True:
            with self.database.transaction() as connection:
                compared = search.saved(connection)
        else:
            compared = self._named(view.panel_queries)
        check_compared(compared)
        news = self._news(view)
        sampled = self._sampled(view, compared)
        evidence = SideBySide.of({query.name: sums for query, (sums, _) in sampled.items()}, self.method, news)
        return Material(evidence, pl.concat(rows for _, rows in sampled.values()))

    def _named(self, names_or_queries: Sequence[str | search.Query]) -> list[search.Query]:
        """Each query once."""
        with self.database.transaction() as connection:
            return list(dict.fromkeys(search.named(connection, query) for query in names_or_queries))

    def _news(self, view: View) -> AllNews:
        return AllNews(self.sums(View(as_of=view.as_of, overall=True, group=view.group)), self.settings.base_period)

    def _sampled(self, view: View, wanted: Sequence[search.Query]) -> dict[search.Query, queries.Sampled]:
        """Of queries with different names, among the view's news."""
        outlets = view.selection(self.settings).outlets
        matches = {}
        for query, found in queries.each_matching(self.database, wanted, self.method.calendar).items():
            known = found.filter(pl.col("known_day") < view.as_of_day) if view.as_of else found
            matches[query] = of_outlets(known, outlets)
        scored = queries.each_scored(self.database, self.settings, matches, self._budget, self._on_progress)
        if not self.scorers.tone.revision:  # that may have been the model's first use
            self.scorers = self._read_scorers()
        rows = queries.random_samples(scored, self.method)
        self._warn_of_foreign_matches(rows)
        rows = self.with_measured_errors(rows, "shortcut_error", View(overall=True))
        return queries.summed(scored, rows, self.method)

    def _warn_of_foreign_matches(self, rows: pl.DataFrame) -> None:
        scorer = self.scorers.tone_scorer
        if not (self.scorers.language and scorer.reads_text):
            return
        # An article's language may not be stored yet, but a model leaves no other without a tone.
        is_foreign = is_plainly_foreign(self.scorers.language) if scorer.abstains else pl.col("score").is_nan()
        if (count := len(rows.filter(is_foreign))) > _MIXED_SHARE * len(rows):
            message = (
                f"Matches that are not in the scorer's language ({self.scorers.language}) count towards attention but "
                f"have no tone: {count:,} of {len(rows):,}."
            )
            if not self.settings.tone_model:
                message += " After `tonewatch score --language any`, a multilingual model scores them all."
            warnings.warn(message, TonewatchWarning, stacklevel=6)


def _no_match(view: View, query: search.Query) -> str:
    source = f" of the group {view.group!r}" if view.group else ""
    time = f" that was known before {view.as_of}" if view.as_of else ""
    sense = f" as {query.description}" if query.description else ""
    return f"No headline{source}{time} mentions {query.name!r}{sense}.{search.why_no_match(query)}"
