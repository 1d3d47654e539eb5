"""The stored pipeline: add, fetch, score, fit, report, export."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import polars as pl

from tonewatch.collect.options import SourceOptions
from tonewatch.core.budget import Budget
from tonewatch.core.calendar import Day
from tonewatch.core.errors import InputError, ModelError, TonewatchWarning
from tonewatch.core.progress import Progress, Report, unreported
from tonewatch.pipeline.index.audit import Audit, audit
from tonewatch.pipeline.index.queries import matching, scored_matches
from tonewatch.pipeline.index.reference import rebase
from tonewatch.pipeline.index.views import View
from tonewatch.pipeline.ingest.adding import add_source
from tonewatch.pipeline.ingest.fetching import Fetched, fetch
from tonewatch.pipeline.ingest.importing import Added
from tonewatch.pipeline.ingest.registry import Registry
from tonewatch.pipeline.publish.exports import articles_table, scores_table
from tonewatch.pipeline.publish.vintages import Vintages
from tonewatch.pipeline.score.scoring import score_backlog
from tonewatch.pipeline.score.workspace import Workspace
from tonewatch.scoring import hub
from tonewatch.scoring.scorer import check_labels
from tonewatch.settings import Settings, load_settings, recalled, worth_remembering
from tonewatch.store import scores, search, shortcuts
from tonewatch.store import settings as stored_settings
from tonewatch.store.alerts import listed_alerts
from tonewatch.store.copying import copy_store
from tonewatch.store.database import Database
from tonewatch.store.scores import Pin
from tonewatch.store.search import Query
from tonewatch.tables.comparison import outside_series

if TYPE_CHECKING:
    from tonewatch.model.fit import Fit
    from tonewatch.pipeline.index.indexing import Indexer
    from tonewatch.pipeline.publish.reporting import Reported

Export = Literal["articles", "scores", "series", "parameters", "stories", "outlets"]
Limit = Budget | float | str | None
# Of a run's budget, before scoring; stories also get whatever scoring leaves. Starting them takes some seconds.
STORIES_SHARE, LEAST_FOR_STORIES = 0.03, 8.0
QUERIES_SHARE = 0.15


class Monitor:
    """A store and the settings to work on it.

    Keyword arguments are settings (`window="day"`, `topics=[...]`). They override `tonewatch.toml`, and the store
    remembers them once they have been used to add, score or report.
    """

    def __init__(self, db: str | Path | None = None, *, create: bool = True, **settings: Any) -> None:
        self._flags = settings | ({"db": str(db)} if db else {})
        self._database = Database(load_settings(self._flags).db, create=create)
        with self._database.transaction() as connection:
            self._recalled = recalled(stored_settings.recall(connection), self._flags)
        self._workspace = Workspace(self._database, load_settings(self._flags, self._recalled))
        self.path, self.sources, self.vintages = (
            self._database.path,
            Registry(self._database),
            Vintages(self._workspace),
        )

    @property
    def settings(self) -> Settings:
        return self._workspace.settings

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def version(self) -> object:
        """A value that changes whenever anything is written to the store. It costs next to nothing."""
        return self._database.version()

    def close(self) -> None:
        """Close the store's connections, as leaving a `with` block does."""
        self._database.close()

    def add(self, source: str | Path, options: SourceOptions | None = None) -> Added:
        """Import a file, or register a feed, a site's feed, an OPML list, a Telegram channel or "starter".

        Adding a source again stores nothing twice.
        """
        added = add_source(self._database, str(source), options or SourceOptions(), self.settings)
        implied = dict(added.implied_settings)
        if "topics" in self._flags:
            implied.pop("topic_model", None)
        self._flags = implied | self._flags
        self._workspace.settings = load_settings(self._flags, self._recalled)
        self._remember(only={*implied, "timezone"})  # the other flags have not been tried yet
        return added

    def fetch(self, *, force: bool = False) -> Fetched:
        """Poll the feeds and channels that are due. `force` also polls those that are backing off after failures."""
        fetched = fetch(self._database, self.sources.pollable(), self.settings, force=force)
        for source in fetched.failed:
            warnings.warn(f"{source.name}: {source.last_error}", TonewatchWarning, stacklevel=2)
        return fetched

    def score(self, budget: Limit = None, progress: Report = unreported) -> Progress:
        """Score the backlog evenly across windows until it or the budget ends. Every batch is committed."""
        return score_backlog(self._workspace, Budget.of(budget), progress, ready=self._remember)

    def reset_shortcuts(self) -> None:
        """Forget the shortcuts, those that failed included, so that the next large job fits them afresh."""
        with self._database.transaction(write=True) as connection:
            shortcuts.reset(connection)

    def cluster(self, budget: Limit = None, progress: Report = unreported, *, rebuild: bool = False) -> Progress:
        """Give new headlines their stories. `rebuild` starts afresh, which changes story ids."""
        from tonewatch.pipeline.stories.clustering import cluster_new

        done = cluster_new(self._workspace, Budget.of(budget), progress, rebuild=rebuild)
        self._remember(only={"story_model"})
        return done

    def stories(
        self, since: Day | None = None, until: Day | None = None, *, budget: Limit = None, progress: Report = unreported
    ) -> pl.DataFrame:
        """The stories that ran in a period, by independent newsrooms. The default period is the newest 24 hours."""
        from tonewatch.pipeline.stories.outlets import last_day, top_stories

        period = self.settings.method.calendar.period(since, until) if since or until else last_day(self._workspace)
        ranked = top_stories(self._workspace, period, Budget.of(budget), progress)
        self._remember(only={"story_model"})
        return ranked

    def story(self, story: int, *, budget: Limit = None, progress: Report = unreported) -> pl.DataFrame:
        """One story's headlines, with their tone and whether each is independent. Scores those that need it."""
        from tonewatch.pipeline.stories.outlets import story_headlines

        return story_headlines(self._workspace, story, Budget.of(budget), progress)

    def outlets(
        self,
        topic: str | None = None,
        since: Day | None = None,
        until: Day | None = None,
        *,
        budget: Limit = None,
        progress: Report = unreported,
    ) -> pl.DataFrame:
        """Each outlet's wording against its peers on the same stories. Clusters and scores what that needs."""
        from tonewatch.pipeline.stories.outlets import outlet_framing

        period = self.settings.method.calendar.period(since, until)
        return outlet_framing(self._workspace, period, topic, Budget.of(budget), progress)

    def audit(self, top: int = 5, labels: Any = None) -> Audit:
        """The headlines at the ends of each scale. `labels` is a file or frame of your own `title, label`."""
        return audit(self._workspace, top, labels)

    def fit(self, *, budget: Limit = None, progress: Report = unreported, **view: Any) -> "Fit":
        """The index, from the articles below each window's scoring frontier.

        `view` may hold `as_of`, `realtime`, `overall`, `group` and `query`. A query's matches are scored first, within
        the budget.
        """
        return self._indexer(View(**view), budget, progress).fit()

    def explain(
        self,
        fit: "Fit",
        topic: str,
        by: str = "story",
        since: Day | None = None,
        until: Day | None = None,
        *,
        budget: Limit = None,
        progress: Report = unreported,
    ) -> pl.DataFrame:
        """`Fit.explain`, with each story's first headline and link. Clusters the two windows if they need it."""
        from tonewatch.pipeline.stories.explaining import explained

        return explained(self._workspace, fit, topic, by, (since, until), Budget.of(budget), progress)

    def preview(self, *, budget: Limit = None, progress: Report = unreported, **view: Any) -> "Reported":
        """The index and what stands behind it, as `report` returns them, with no files and no vintage."""
        from tonewatch.pipeline.publish.reporting import Reported, provenance

        indexer = self._indexer(View(**view), budget, progress)
        return Reported(indexer.fit(), provenance(indexer))

    def report(
        self,
        out: str | Path,
        *,
        paper: bool = False,
        compare: Any = None,
        budget: Limit = None,
        progress: Report = unreported,
        **view: Any,
    ) -> "Reported":
        """Write `report.html` and its tables, and keep the series as a vintage.

        `paper` adds the paper's tables and figures, and `compare` an outside series from a file or frame.
        """
        from tonewatch.pipeline.publish.reporting import publish

        outside = None if compare is None else outside_series(compare)
        reported = publish(self._indexer(View(**view), budget, progress), Path(out), outside, paper=paper)
        self._remember()
        return reported

    def run(
        self,
        sources: Iterable[str | Path] = (),
        out: str | Path = "tonewatch-report",
        *,
        budget: Limit = None,
        progress: Report = unreported,
        fetched: Callable[[Fetched], object] = lambda _: None,
        compare: Any = None,
        **view: Any,
    ) -> "Reported":
        """Add, fetch, score, cluster and report, all within the budget."""
        from tonewatch.pipeline.publish.reporting import reserve_for_report

        budget, chosen = Budget.of(budget), View(**view)
        # Mistakes show now, not after the scoring.
        if compare is not None:
            outside_series(compare)
        chosen.check(self.settings)
        for source in [sources] if isinstance(sources, str | Path) else sources:
            self.add(source)
        fetched(self.fetch())
        Path(out).mkdir(parents=True, exist_ok=True)
        if budget.limited:
            reserve_for_report(self._workspace, chosen, budget)
            self._cluster_if_possible(budget.part(STORIES_SHARE), progress)
            queries = [self._workspace.query(chosen.query)] if chosen.query else self.queries()
            for query in queries:
                scored_matches(self._workspace, query, None, budget.part(QUERIES_SHARE / len(queries)), progress)
        self.score(budget, progress)
        self._cluster_if_possible(budget, progress)
        return self.report(out, compare=compare, budget=budget, progress=progress, **view)

    def alerts(self, *, look: bool = True, budget: Limit = None, progress: Report = unreported) -> pl.DataFrame:
        """All alerts so far, the newest first. With `look`, finds new ones and sends any that wait to the webhook."""
        from tonewatch.pipeline.publish.alerts import check
        from tonewatch.pipeline.publish.webhook import deliver

        if look:
            check(self._indexer(View(), budget, progress))
        if look and self.settings.webhook:
            deliver(self._database, self.settings.webhook.get_secret_value())
        with self._database.transaction() as connection:
            return listed_alerts(connection)

    def matches(
        self, query: str | Query, since: Day | None = None, until: Day | None = None, *, group: str | None = None
    ) -> pl.DataFrame:
        """The headlines that a saved query or any phrase matches, the newest first, with any tone that they have."""
        found = self._workspace.of_group(matching(self._workspace, self._workspace.query(query)), group)
        within = found.filter(self.settings.method.calendar.period(since, until).holds(pl.col("published")))
        return articles_table(self._workspace, within["id"]).sort("published", "id", descending=True)

    def queries(self) -> list[Query]:
        """The saved queries."""
        return self._workspace.saved_queries()

    def save_query(self, query: Query) -> int:
        """Save a query, or replace the one of its name. Returns how many headlines match so far."""
        with self._database.transaction(write=True) as connection:
            search.save(connection, query)
        return len(matching(self._workspace, query))

    def remove_query(self, name: str) -> None:
        """Remove a saved query. Its vintages stay."""
        with self._database.transaction(write=True) as connection:
            search.remove(connection, name)

    def rebase(self, since: Day | None = None, until: Day | None = None) -> pl.DataFrame:
        """Take the reference mix from another period, by default the last 13 weeks. Returns the outlets' shares."""
        return rebase(self._workspace, self.settings.method.calendar.period(since, until))

    def export(
        self,
        table: Export,
        *,
        vintage: int | Day | None = None,
        budget: Limit = None,
        progress: Report = unreported,
        **view: Any,
    ) -> pl.DataFrame:
        """A whole table. `scores` is what the index uses, so `smooth` turns it into the same series.

        `stories` and `outlets` first cluster and score what they need, within the budget. `view` is as for `fit`.
        """
        if table not in get_args(Export):
            raise InputError(f"The tables are {', '.join(get_args(Export))}, not {table!r}.")
        if vintage is not None:
            return self.vintages.table(vintage, table, View(**view).subject)
        if table in ("series", "parameters"):
            fit = self.fit(budget=budget, progress=progress, **view)
            return fit.series if table == "series" else fit.parameters
        if table == "scores":
            indexer = self._indexer(View(**view), budget, progress)
            return scores_table(indexer.evidence(indexer.view)[0].rows, indexer.sheet.plan.tone.model)
        if View(**view) != View():
            raise InputError(f"The {table} are always exported whole: dates, queries and groups choose a series.")
        if table == "stories":
            return self.stories(date(2, 1, 1), budget=budget, progress=progress)
        return self.outlets(budget=budget, progress=progress) if table == "outlets" else articles_table(self._workspace)

    def copy_to(self, db: str | Path) -> dict[str, int]:
        """Copy the whole store into an empty one, on either engine. Returns the rows of each table."""
        with closing(Database(str(db), create=True)) as target:
            return copy_store(self._database, target)

    def topics(self) -> list[str]:
        """The ids of the store's topics."""
        with self._database.transaction() as connection:
            return list(self._workspace.plan(connection).topics)

    def pins(self) -> list[Pin]:
        """The model revisions that the store scores with."""
        with self._database.transaction() as connection:
            return list(scores.pinned(connection).values())

    def pin(self, model: str, revision: str | None = None) -> Pin:
        """Score with this revision of a model from now on; by default its newest. Older scores are kept apart."""
        files = hub.locate(hub.canonical_name(model), revision, refresh=True)
        if files.kind != "encoder":
            check_labels(files, for_topics=False)
        chosen = Pin(files.name, files.revision, files.kind)
        with self._database.transaction(write=True) as connection:
            scores.pin(connection, chosen)
        return chosen

    def _cluster_if_possible(self, budget: Budget, progress: Report) -> None:
        """The index does not wait for stories, nor fail with them."""
        try:
            if budget.left > LEAST_FOR_STORIES:
                self.cluster(budget, progress)
        except ModelError as error:
            advice = "With --story-model words they need no model."
            warnings.warn(f"New headlines have no stories yet. {error} {advice}", TonewatchWarning, stacklevel=3)

    def _remember(self, only: set[str] | None = None) -> None:
        flags = {name: value for name, value in self._flags.items() if only is None or name in only}
        if not flags:  # so that a reader never waits for a writer
            return
        with self._database.transaction(write=True) as connection:
            stored = stored_settings.recall(connection)
            if (kept := recalled(stored, flags) | worth_remembering(self.settings, flags)) != stored:
                stored_settings.remember(connection, kept)

    def _indexer(self, view: View, budget: Limit, progress: Report) -> "Indexer":
        from tonewatch.pipeline.index.indexing import Indexer

        view.check(self.settings)
        return Indexer(self._workspace, view, Budget.of(budget), progress)
