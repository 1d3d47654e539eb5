"""The front door to a store: add, fetch, score, fit, report, export."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import polars as pl

from tonewatch.collect.options import SourceOptions
from tonewatch.core import defaults
from tonewatch.core.budget import Budget
from tonewatch.core.calendar import Day, Period, parse_day
from tonewatch.core.errors import InputError, ModelError, TonewatchWarning
from tonewatch.core.progress import OnProgress, Progress, ignore_progress
from tonewatch.pipeline.index.views import View, group_outlets
from tonewatch.pipeline.ingest.adding import add_sources
from tonewatch.pipeline.ingest.fetching import Fetched, fetch
from tonewatch.pipeline.ingest.importing import Added
from tonewatch.pipeline.ingest.registry import Registry
from tonewatch.pipeline.publish.vintages import Vintages
from tonewatch.pipeline.score.backlog import score_backlog
from tonewatch.pipeline.score.definition import configure, store_definition
from tonewatch.pipeline.score.scorers import pin_newest, stored_scorers
from tonewatch.scoring.scorer import Pin
from tonewatch.settings import DEFINITION, SCORER_SETTINGS, Settings, load_settings
from tonewatch.store import scores, search, shortcuts
from tonewatch.store import settings as stored_settings
from tonewatch.store.alerts import listed_alerts
from tonewatch.store.copying import copy_store
from tonewatch.store.database import Database
from tonewatch.store.search import Query
from tonewatch.tables.comparison import outside_series

# These load the sampler, which adding and scoring can do without.
if TYPE_CHECKING:
    from tonewatch.model.analysis.measures import Measure
    from tonewatch.model.fit import Fit
    from tonewatch.pipeline.index.audit import Audit
    from tonewatch.pipeline.index.indexer import Indexer
    from tonewatch.pipeline.publish.reporting import Published
    from tonewatch.pipeline.stories.following import RunningStory

Export = Literal["articles", "scores", "series", "parameters", "events", "stories", "outlets"]
Limit = Budget | float | str | None

# How a run shares out its budget. Stories and queries come before the index's sample, and get what that leaves too.
REPORT_SECONDS = 4.0
REPORT_SHARE = 0.03
REAL_TIME_SHARE = 0.25
STORIES_SHARE = 0.03
QUERIES_SHARE = 0.15
SECONDS_TO_START_STORIES = 8.0


class Monitor:
    """A store and the settings to work on it.

    Keyword arguments are settings (`window="day"`, `topics=[...]`), and override `tonewatch.toml`. `add`, `score` and
    `run` make them the store's definition. For every other method they hold for this object alone.
    """

    def __init__(self, db: str | Path | None = None, *, create: bool = True, **settings: Any) -> None:
        self._flags = settings | ({"db": str(db)} if db else {})
        self._implied: dict[str, Any] = {}  # by the last file of ready-made scores
        self._database = Database(load_settings(self._flags).db, create=create)
        self.path = self._database.path
        self.sources = Registry(self._database)

    @property
    def settings(self) -> Settings:
        """This object's own, over those of the environment and `tonewatch.toml`, over the store's definition."""
        with self._database.transaction() as connection:
            stored = stored_settings.recall(connection)
        not_undone = {name: value for name, value in self._implied.items() if stored.get(name) == value}
        return load_settings(not_undone | self._flags, stored)

    @property
    def vintages(self) -> Vintages:
        return Vintages(self._database, self.settings.method.calendar)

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

    def add(self, source: Any, options: SourceOptions | None = None) -> Added:
        """Import a file, a folder or a frame, or register a feed, a site, an OPML list, a channel or "starter".

        Adding a source again stores nothing twice.
        """
        (added,) = self.add_many([source], options)
        if added.error:
            raise added.error
        return added

    def add_many(self, sources: Iterable[Any], options: SourceOptions | None = None) -> list[Added]:
        """As `add`, and faster for many small files. A source that fails has its `error` set, and stops no other."""
        options = options or SourceOptions()
        results = add_sources(self._database, list(sources), options, self.settings, self._flags.keys())
        if all(added.error for added in results) or options.dry_run:
            return results
        implied = {name: value for added in results for name, value in added.implied_settings.items()}
        if "topics" in self._flags:
            implied.pop("topic_model", None)
        self._implied |= implied
        with self._database.transaction() as connection:
            settings = load_settings(implied | self._flags, stored_settings.recall(connection))
        # Models have not been tried yet, and a zone is here the files' own.
        store_definition(self._database, settings, DEFINITION - SCORER_SETTINGS - {"timezone"} | implied.keys())
        return results

    def configure(self, **settings: Any) -> None:
        """Store `topics`, `groups` or `webhook`. One that a flag, a variable or `tonewatch.toml` gives is refused."""
        configure(self._database, self._flags, settings)

    def fetch(self, *, force: bool = False) -> Fetched:
        """Poll the feeds and channels that are due. `force` also polls those that are backing off after failures."""
        fetched = fetch(self._database, self.sources.pollable(), self.settings, force=force)
        for source in fetched.failed:
            warnings.warn(f"{source.name}: {source.last_error}", TonewatchWarning, stacklevel=2)
        return fetched

    def score(self, budget: Limit = None, progress: OnProgress = ignore_progress) -> Progress:
        """Score the backlog evenly across windows until it or the budget ends. Every batch is committed."""
        return score_backlog(self._database, self.settings, Budget.of(budget), progress)

    def reset_shortcuts(self) -> None:
        """Forget the shortcuts, those that failed included, so that the next large job fits them afresh."""
        with self._database.transaction(write=True) as connection:
            shortcuts.reset(connection)

    def cluster(
        self, budget: Limit = None, progress: OnProgress = ignore_progress, *, rebuild: bool = False
    ) -> Progress:
        """Give new headlines their stories. `rebuild` starts afresh, which changes story ids."""
        from tonewatch.pipeline.stories.clustering import cluster_new, forget_stories

        budget = Budget.of(budget)
        if rebuild:
            forget_stories(self._database, self.settings, budget)
        done = cluster_new(self._database, self.settings, Period(), budget, progress)
        self._keep_story_model()
        return done

    def stories(
        self,
        since: Day | None = None,
        until: Day | None = None,
        *,
        strands: bool = False,
        budget: Limit = None,
        progress: OnProgress = ignore_progress,
    ) -> pl.DataFrame:
        """A period's running stories, by its independent newsrooms. The default period is the newest 24 hours.

        With `strands`, there is a row for each of their strands, whose `running` is the id of the leading one.
        """
        from tonewatch.pipeline.stories.listing import last_day, top_stories

        period = self._period(since, until) if since or until else last_day(self._database)
        ranked = top_stories(self._database, self.settings, period, Budget.of(budget), progress, strands=strands)
        self._keep_story_model()
        return ranked

    def follow(
        self,
        story: int,
        since: Day | None = None,
        until: Day | None = None,
        *,
        budget: Limit = None,
        progress: OnProgress = ignore_progress,
    ) -> pl.DataFrame:
        """The running story that a story belongs to, a row a day. By default, from a week before to a week after."""
        return self._running_story(story, self._period(since, until), Budget.of(budget), progress).days()

    def running_story(
        self,
        story: int,
        since: Day | None = None,
        until: Day | None = None,
        *,
        budget: Limit = None,
        progress: OnProgress = ignore_progress,
    ) -> "RunningStory":
        """As `follow`, in whole windows: its scored `headlines`, `days()`, and `series(calendar)`."""
        from tonewatch.pipeline.stories.following import in_whole_windows

        budget = Budget.of(budget)
        period = in_whole_windows(self._database, self.settings.method.calendar, story, self._period(since, until))
        followed = self._running_story(story, period, budget.part(0.5), progress)
        return followed.scored(self._database, self.settings, budget, progress)

    def newest(self, count: int = 20) -> pl.DataFrame:
        """The newest headlines of the last day that has news."""
        from tonewatch.pipeline.stories.listing import newest_headlines

        return newest_headlines(self._database, count)

    def headlines(self, fit: "Fit", topic: str, day: Day | None = None) -> pl.DataFrame:
        """The headlines behind a topic's reading in the window that holds a day, by default the last."""
        from tonewatch.pipeline.stories.listing import counted_headlines

        return counted_headlines(self._database, fit, topic, day)

    def story(self, story: int, *, budget: Limit = None, progress: OnProgress = ignore_progress) -> pl.DataFrame:
        """One story's headlines, with their tone and whether each is independent. Clusters and scores what it needs."""
        from tonewatch.pipeline.stories.listing import story_headlines

        return story_headlines(self._database, self.settings, story, Budget.of(budget), progress)

    def outlets(
        self,
        topic: str | None = None,
        since: Day | None = None,
        until: Day | None = None,
        *,
        budget: Limit = None,
        progress: OnProgress = ignore_progress,
    ) -> pl.DataFrame:
        """Each outlet's wording against its peers on the same stories. Clusters and scores what that needs."""
        from tonewatch.pipeline.stories.outlets import outlet_framing

        period = self._period(since, until)
        return outlet_framing(self._database, self.settings, period, topic, Budget.of(budget), progress)

    def audit(
        self,
        top: int = 5,
        labels: Any = None,
        *,
        query: str | Query | None = None,
        budget: Limit = None,
        progress: OnProgress = ignore_progress,
    ) -> "Audit":
        """The headlines at the ends of each scale. `labels` is a file or frame of your own `title, label`.

        With a `query`, it is of that query's matches, which are scored within the budget.
        """
        from tonewatch.pipeline.index.audit import audit, audit_query

        if query and labels is not None:
            raise InputError("Labels are compared with the store's tone, not with a query's. Give one or the other.")
        if query:
            return audit_query(self._indexer(budget, progress), self._named(query), top)
        return audit(self._database, self.settings, top, labels)

    def fit(self, *, budget: Limit = None, progress: OnProgress = ignore_progress, **view: Any) -> "Fit":
        """The index, from the random sample that has been scored so far.

        `view` may hold `as_of`, `realtime`, `overall`, `group`, `query`, `since` and `until`. The budget bounds the
        scoring of a query's matches, and the refitting for real time.
        """
        return self._indexer(budget, progress).fit(self._view(view))

    def fits(self, *, budget: Limit = None, progress: OnProgress = ignore_progress, **view: Any) -> list["Fit"]:
        """As `fit`, where `query` may be a list: a fit for each."""
        indexer = self._indexer(budget, progress)
        return [indexer.fit(chosen) for chosen in self._views(view)]

    def events(self, *, budget: Limit = None, progress: OnProgress = ignore_progress, **view: Any) -> pl.DataFrame:
        """`topic, kind, since, until, size, lower, upper, story, title`: the episodes of tone and of attention.

        `view` is as for `fits`. `Fit.events` has more columns.
        """
        from tonewatch.model.fit import EVENT_COLUMNS

        events = pl.concat(fit.events for fit in self.fits(budget=budget, progress=progress, **view))
        return events.select(EVENT_COLUMNS).sort("since", maintain_order=True)

    def chart(
        self,
        out: str | Path,
        topics: Sequence[str] = (),
        *,
        measure: "Measure" = "tone",
        standardise: bool = False,
        compare: Any = None,
        title: str | None = None,
        source: str | None = None,
        budget: Limit = None,
        progress: OnProgress = ignore_progress,
        **view: Any,
    ) -> pl.DataFrame:
        """Draw these topics and the view's queries on one chart, as `write_chart` does. With neither, every topic."""
        from tonewatch.pipeline.publish.reporting import preview, source_line
        from tonewatch.report.briefing import check_chart_path, write_chart

        check_chart_path(Path(out))
        names = [topics] if isinstance(topics, str) else list(topics)
        views = self._views(view)
        if names and views[0].query:
            views.insert(0, self._view(view | {"query": None}))
        indexer = self._indexer(budget, progress)
        first = preview(indexer, views[0])
        fits = [first.fit, *map(indexer.fit, views[1:])]
        names += [fit.topics[0] for fit, chosen in zip(fits, views, strict=True) if chosen.query]
        return write_chart(
            fits,
            out,
            topics=names,
            measure=measure,
            standardise=standardise,
            compare=compare,
            title=title,
            source=source or source_line(first.provenance, first.fit),
        )

    def robustness(self, *, budget: Limit = None, progress: OnProgress = ignore_progress, **view: Any) -> pl.DataFrame:
        """The index by the word list, without each correction and without each large outlet, against the default.

        The columns are `variant, topic, correlation, attention_correlation, shift, largest_gap`.
        """
        from tonewatch.pipeline.publish.robustness import robustness

        return robustness(self._indexer(budget, progress), self._view(view))

    def explain(
        self,
        fit: "Fit",
        topic: str,
        by: str = "story",
        since: Day | None = None,
        until: Day | None = None,
        *,
        budget: Limit = None,
        progress: OnProgress = ignore_progress,
    ) -> pl.DataFrame:
        """`Fit.explain`, after clustering the two windows if they need it. A story comes with a headline and link."""
        from tonewatch.pipeline.stories.clustering import cluster_new

        if by == "story":
            budget = Budget.of(budget)
            earlier, later = fit.readings.windows["window"].gather(list(fit.positions(since, until)))
            calendar = fit.method.calendar
            cluster_new(self._database, self.settings, calendar.span(later, later), budget.part(0.5), progress)
            cluster_new(self._database, self.settings, calendar.span(earlier, earlier), budget, progress)
        return fit.explain(topic, by, since, until)

    def preview(self, *, budget: Limit = None, progress: OnProgress = ignore_progress, **view: Any) -> "Published":
        """The index and what stands behind it, as `report` returns them, with no files and no vintage."""
        from tonewatch.pipeline.publish.reporting import preview

        return preview(self._indexer(budget, progress), self._view(view))

    def report(
        self,
        out: str | Path,
        *,
        paper: bool = False,
        compare: Any = None,
        budget: Limit = None,
        progress: OnProgress = ignore_progress,
        **view: Any,
    ) -> "Published":
        """Write `report.html` and its tables, and keep the series as a vintage.

        `paper` adds the paper's tables and figures, and `compare` an outside series from a file or frame. Of several
        queries, the first is the subject and the others stand beside it.
        """
        from tonewatch.pipeline.publish.reporting import publish

        outside = None if compare is None else outside_series(compare)
        return publish(self._indexer(budget, progress), self._views(view), Path(out), outside, paper=paper)

    def run(
        self,
        sources: Iterable[Any] = (),
        out: str | Path = defaults.REPORT_FOLDER,
        *,
        budget: Limit = None,
        progress: OnProgress = ignore_progress,
        fetched: Callable[[Fetched], object] = lambda _: None,
        compare: Any = None,
        **view: Any,
    ) -> "Published":
        """Add, fetch, score, cluster and report, all within the budget."""
        from tonewatch.report.files import rehearse

        budget = Budget.of(budget)
        # Mistakes show now, not after the scoring.
        views = self._views(view)
        if compare is not None:
            outside_series(compare)
        is_one_source = isinstance(sources, str | Path) or hasattr(sources, "columns")
        for added in self.add_many([sources] if is_one_source else sources):
            if added.error:
                raise added.error
        fetched(self.fetch())
        Path(out).mkdir(parents=True, exist_ok=True)

        work = budget
        if budget.limited:
            rehearse()
            budget.reserve(REPORT_SECONDS + REPORT_SHARE * budget.seconds)
            work = budget.part(1 - REAL_TIME_SHARE) if views[0].realtime else budget
            self._cluster_if_possible(work.part(STORIES_SHARE), progress)
            self._score_queries(views, work.part(QUERIES_SHARE), progress)
        self.score(work, progress)
        self._cluster_if_possible(work, progress)
        return self.report(out, compare=compare, budget=budget, progress=progress, **view)

    def alerts(
        self, *, look: bool = True, budget: Limit = None, progress: OnProgress = ignore_progress
    ) -> pl.DataFrame:
        """All alerts so far, the newest first. With `look`, finds new ones and sends any that wait to the webhook."""
        from tonewatch.pipeline.publish.alerts import raise_new_alerts
        from tonewatch.pipeline.publish.webhook import deliver

        if look and self._database.writable:
            raise_new_alerts(self._indexer(budget, progress))
            if webhook := self.settings.webhook:
                deliver(self._database, webhook.get_secret_value())
        with self._database.transaction() as connection:
            return listed_alerts(connection)

    def watchlist(self) -> pl.DataFrame:
        """`kind, subject, active, since, text`: what the alerts watch, and from when."""
        from tonewatch.pipeline.publish.watchlist import watchlist

        return watchlist(self._indexer(0, ignore_progress))

    def test_webhook(self) -> None:
        """Post a test message to the webhook, and raise an error if it does not arrive."""
        from tonewatch.pipeline.publish.webhook import send_test

        if not (webhook := self.settings.webhook):
            raise InputError("No webhook is set.")
        if cause := send_test(webhook.get_secret_value()):
            raise InputError(f"The test post was not delivered ({cause}). Check the webhook's address.")

    def replay_alerts(
        self, as_of: Day, since: Day | None = None, *, budget: Limit = None, progress: OnProgress = ignore_progress
    ) -> pl.DataFrame:
        """The alerts that a look would have raised as the day `as_of` began, or on each day from `since` to then.

        Nothing is stored or sent.
        """
        from tonewatch.pipeline.publish.alerts import replay_alerts

        budget = Budget.of(budget)
        return replay_alerts(self._indexer(budget, progress), parse_day(since or as_of), parse_day(as_of), budget)

    def matches(
        self, query: str | Query, since: Day | None = None, until: Day | None = None, *, group: str | None = None
    ) -> pl.DataFrame:
        """The headlines that a saved query or any phrase matches, the newest first, with any tone that they have."""
        view = View(query=query, since=since, until=until, group=group)
        return self._matching_articles(view, Budget(0), ignore_progress).sort("published", "id", descending=True)

    def queries(self) -> list[Query]:
        """The saved queries."""
        with self._database.transaction() as connection:
            return search.saved(connection)

    def save_query(self, query: Query) -> int:
        """Save a query, or replace the one of its name. Returns how many headlines match so far."""
        settings = self.settings
        with self._database.transaction(write=True) as connection:
            stored_scorers(connection, settings, query)  # refuses what the store's scorer cannot do
            search.save(connection, query)
        return len(self._matching(query))

    def remove_query(self, name: str) -> None:
        """Remove a saved query. Its vintages stay."""
        with self._database.transaction(write=True) as connection:
            search.remove(connection, name)

    def rebase(self, since: Day | None = None, until: Day | None = None) -> pl.DataFrame:
        """Take the reference mix from another period, by default the last 13 weeks. Returns the outlets' shares."""
        from tonewatch.pipeline.index.rebasing import rebase

        return rebase(self._indexer(None, ignore_progress), since, until)

    def export(
        self,
        table: Export,
        *,
        vintage: int | Day | None = None,
        budget: Limit = None,
        progress: OnProgress = ignore_progress,
        **view: Any,
    ) -> pl.DataFrame:
        """A whole table. `scores` is what the index uses, so `smooth` turns it into the same series.

        `stories` and `outlets` first cluster and score what they need, within the budget. `view` is as for `fit`.
        """
        from tonewatch.pipeline.publish import exports
        from tonewatch.pipeline.stories.listing import top_stories

        if table not in get_args(Export):
            raise InputError(f"The tables are {', '.join(get_args(Export))}, not {table!r}.")
        if table == "events" and vintage is None:
            return self.events(budget=budget, progress=progress, **view)
        if table == "series" and vintage is None:
            return pl.concat(fit.series for fit in self.fits(budget=budget, progress=progress, **view))
        chosen = self._view(view)
        period = self._period(chosen.since, chosen.until)
        if vintage is not None:
            return exports.windows_within(self.vintages.table(vintage, table, chosen.subject), chosen)
        if table == "parameters":
            return self._indexer(budget, progress).fit(chosen).parameters
        if table == "scores":
            return exports.scores_table(self._indexer(budget, progress), chosen)
        if table == "articles" and chosen.query and not (chosen.as_of or chosen.realtime or chosen.overall):
            return self._matching_articles(chosen, Budget.of(budget), progress)
        if chosen != View(since=chosen.since, until=chosen.until):
            raise InputError(f"Only --since and --until narrow the {table}; the other choices are of a series.")
        if table == "stories":
            return top_stories(self._database, self.settings, period, Budget.of(budget), progress, strands=True)
        if table == "outlets":
            return self.outlets(None, chosen.since, chosen.until, budget=budget, progress=progress)
        return exports.articles_table(self._database, self.settings, period)

    def copy_to(self, db: str | Path) -> dict[str, int]:
        """Copy the whole store into an empty one, on either engine. Returns the rows of each table."""
        with closing(Database(str(db), create=True)) as target:
            return copy_store(self._database, target)

    def topics(self) -> list[str]:
        """The ids of the store's topics."""
        settings = self.settings
        with self._database.transaction() as connection:
            return list(stored_scorers(connection, settings).topics)

    def pins(self) -> list[Pin]:
        """The model revisions that the store scores with."""
        with self._database.transaction() as connection:
            return list(scores.pinned(connection).values())

    def pin(self, model: str, revision: str | None = None) -> Pin:
        """Score with this revision of a model from now on; by default its newest. Older scores are kept apart."""
        return pin_newest(self._database, model, revision)

    def _period(self, since: Day | None, until: Day | None) -> Period:
        return self.settings.method.calendar.period(since, until)

    def _running_story(self, story: int, period: Period, budget: Budget, progress: OnProgress) -> "RunningStory":
        from tonewatch.pipeline.stories.following import running_story

        followed = running_story(self._database, self.settings, story, period, budget, progress)
        self._keep_story_model()
        return followed

    def _view(self, choices: dict[str, Any]) -> View:
        view, *others = self._views(choices)
        if others:
            raise InputError("This takes one query at a time. Reports, charts, events and series take several.")
        return view

    def _views(self, choices: dict[str, Any]) -> list[View]:
        """One for each query."""
        given = choices.get("query")
        queries: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
        views = [View(**choices | {"query": query}) for query in queries or [None]]
        views[0].check(self.settings)
        return [view for position, view in enumerate(views) if view not in views[:position]]

    def _indexer(self, budget: Limit, progress: OnProgress) -> "Indexer":
        from tonewatch.pipeline.index.indexer import Indexer

        return Indexer(self._database, self.settings, Budget.of(budget), progress)

    def _matching(self, query: Query) -> pl.DataFrame:
        from tonewatch.pipeline.index.queries import matching

        return matching(self._database, query, self.settings.method.calendar)

    def _matching_articles(self, view: View, budget: Budget, progress: OnProgress) -> pl.DataFrame:
        from tonewatch.pipeline.index.queries import scored_matches
        from tonewatch.pipeline.index.samples import of_outlets
        from tonewatch.pipeline.publish.exports import articles_table

        assert view.query is not None
        settings = self.settings
        query = self._named(view.query)
        period = self._period(view.since, view.until)
        found = of_outlets(self._matching(query), group_outlets(settings, view.group))
        found = found.filter(period.holds(pl.col("published")))
        scored = scored_matches(self._database, settings, query, found, budget, progress)
        return articles_table(self._database, settings, period, scored["id"], query)

    def _named(self, query: str | Query) -> Query:
        with self._database.transaction() as connection:
            return search.named(connection, query)

    def _score_queries(self, views: list[View], budget: Budget, progress: OnProgress) -> None:
        from tonewatch.pipeline.index.queries import scored_matches

        queries = [self._named(view.query) for view in views if view.query] or self.queries()
        for done, query in enumerate(queries):
            share = budget.part(1 / (len(queries) - done))
            scored_matches(self._database, self.settings, query, self._matching(query), share, progress)

    def _cluster_if_possible(self, budget: Budget, progress: OnProgress) -> None:
        """The index does not wait for stories, nor fail with them."""
        try:
            if budget.left > SECONDS_TO_START_STORIES:
                self.cluster(budget, progress)
        except ModelError as error:
            advice = "With --story-model words they need no model."
            warnings.warn(f"New headlines have no stories yet. {error} {advice}", TonewatchWarning, stacklevel=3)

    def _keep_story_model(self) -> None:
        """No number of the index depends on it, but stories by two models should not meet."""
        if self._database.writable:
            store_definition(self._database, self.settings, {"story_model"})
