"""The stored pipeline: add, fetch, score, fit, report, export."""

import warnings
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, get_args

import polars as pl

from tonewatch.budget import Budget
from tonewatch.collect.options import SourceOptions
from tonewatch.errors import InputError, ModelError, NotEnoughDataError, TonewatchWarning
from tonewatch.model.periods import Day
from tonewatch.pipeline.adding import Added, add_source
from tonewatch.pipeline.audit import Audit, audit
from tonewatch.pipeline.exports import articles_table, scores_table
from tonewatch.pipeline.fetching import Fetched, fetch
from tonewatch.pipeline.progress import Progress, Report, unreported
from tonewatch.pipeline.registry import Registry
from tonewatch.pipeline.scoring import score_backlog
from tonewatch.pipeline.sheet import Sheet
from tonewatch.pipeline.workspace import Workspace
from tonewatch.report.provenance import Provenance, ScorerInfo
from tonewatch.scoring import hub
from tonewatch.scoring.questions import TOPIC_PROMPT, is_ready_made
from tonewatch.scoring.scorer import check_labels
from tonewatch.settings import Settings, load_settings, recalled, worth_remembering
from tonewatch.store import articles, scores
from tonewatch.store import settings as stored_settings
from tonewatch.store.database import Database
from tonewatch.store.scores import Pin

if TYPE_CHECKING:
    from tonewatch.model.fit import Fit

Export = Literal["articles", "scores", "series", "parameters", "stories", "outlets"]
Limit = Budget | float | str | None
# Of a run's budget, before scoring; stories also get whatever scoring leaves. Starting them takes some seconds.
STORIES_SHARE, LEAST_FOR_STORIES = 0.03, 8.0


class Reported(NamedTuple):
    """A written report's index, and how much scoring stands behind it."""

    fit: "Fit"
    provenance: Provenance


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
        self.path, self.sources = self._database.path, Registry(self._database)

    @property
    def settings(self) -> Settings:
        return self._workspace.settings

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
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

    def cluster(self, budget: Limit = None, progress: Report = unreported, *, rebuild: bool = False) -> Progress:
        """Give new headlines their stories. `rebuild` starts afresh, which changes story ids."""
        from tonewatch.pipeline.clustering import cluster_new

        done = cluster_new(self._workspace, Budget.of(budget), progress, rebuild=rebuild)
        self._remember(only={"story_model"})
        return done

    def stories(
        self, since: Day | None = None, until: Day | None = None, *, budget: Limit = None, progress: Report = unreported
    ) -> pl.DataFrame:
        """The stories that ran in a period, by independent newsrooms. The default period is the newest 24 hours."""
        from tonewatch.pipeline.coverage import last_day, top_stories

        period = self.settings.method.calendar.period(since, until) if since or until else last_day(self._workspace)
        ranked = top_stories(self._workspace, period, Budget.of(budget), progress)
        self._remember(only={"story_model"})
        return ranked

    def story(self, story: int) -> pl.DataFrame:
        """One story's headlines, with their tone and whether each is independent coverage."""
        from tonewatch.pipeline.coverage import story_headlines

        return story_headlines(self._workspace, story)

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
        from tonewatch.pipeline.coverage import outlet_framing

        period = self.settings.method.calendar.period(since, until)
        return outlet_framing(self._workspace, period, topic, Budget.of(budget), progress)

    def audit(self, top: int = 5, labels: Any = None) -> Audit:
        """The headlines at the ends of each scale. `labels` is a file or frame of your own `title, label`."""
        return audit(self._workspace, top, labels)

    def fit(self) -> "Fit":
        """The index, from the articles below each window's scoring frontier."""
        return self._fit(self._workspace.sheet())

    def report(self, out: str | Path, *, paper: bool = False) -> Reported:
        """Write `report.html`, `series.csv` and `parameters.csv`; with `paper`, also the paper's tables and figures."""
        from tonewatch.report.files import write_paper, write_report

        sheet = self._workspace.sheet()
        fit, provenance = self._fit(sheet), self._provenance(sheet)
        (write_paper if paper else write_report)(fit, out, provenance)
        self._remember()
        return Reported(fit, provenance)

    def run(
        self,
        sources: Iterable[str | Path] = (),
        out: str | Path = "tonewatch-report",
        *,
        budget: Limit = None,
        progress: Report = unreported,
        fetched: Callable[[Fetched], object] = lambda _: None,
    ) -> Reported:
        """Add, fetch, score and report, all within the budget."""
        budget = Budget.of(budget)
        for source in [sources] if isinstance(sources, str | Path) else sources:
            self.add(source)
        fetched(self.fetch())
        Path(out).mkdir(parents=True, exist_ok=True)  # fail now, not after the scoring
        if budget.limited:
            self._reserve_for_report(budget)
        self._cluster_if_possible(budget.part(STORIES_SHARE), progress)
        self.score(budget, progress)
        self._cluster_if_possible(budget, progress)
        return self.report(out)

    def export(self, table: Export, *, budget: Limit = None, progress: Report = unreported) -> pl.DataFrame:
        """A whole table. `scores` is what the index uses, so `smooth` turns it into the same series.

        `stories` and `outlets` first cluster and score what they need, within the budget.
        """
        if table in ("series", "parameters"):
            return self.fit().series if table == "series" else self.fit().parameters
        if table == "stories":
            return self.stories(date(2, 1, 1), budget=budget, progress=progress)
        if table == "outlets":
            return self.outlets(budget=budget, progress=progress)
        if table not in ("articles", "scores"):
            raise InputError(f"The tables are {', '.join(get_args(Export))}, not {table!r}.")
        return articles_table(self._workspace) if table == "articles" else scores_table(self._workspace)

    def pins(self) -> list[Pin]:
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
        with self._database.transaction(write=True) as connection:
            earlier = recalled(stored_settings.recall(connection), flags)
            stored_settings.remember(connection, earlier | worth_remembering(self.settings, flags))

    def _fit(self, sheet: Sheet) -> "Fit":
        from tonewatch.smoothing import fit_articles

        if sheet.frame.is_empty():
            raise NotEnoughDataError("The store has no articles. Bring some with `tonewatch add SOURCE`.")
        scored = sheet.scored_articles()
        if scored.is_empty():
            raise NotEnoughDataError(
                f"No article has been scored by {sheet.plan.tone.model} for these topics. Run `tonewatch score`, "
                "or allow a longer --budget."
            )
        if unscorable := len(sheet.frame) - len(sheet.scorable):
            warnings.warn(
                f"Articles that lack a title or a ready-made score are outside the index: {unscorable:,}.",
                TonewatchWarning,
                stacklevel=3,
            )
        windows = self.settings.method.calendar.windows(sheet.frame["published"], datetime.now(UTC))
        return fit_articles(scored, windows, sheet.topics, self.settings.method)

    def _provenance(self, sheet: Sheet) -> Provenance:
        with self._database.transaction() as connection:
            outlets = len(articles.outlets(connection))
        topics = sheet.plan.topics
        topic_scorer = next(
            (ScorerInfo(question.model, question.revision, TOPIC_PROMPT) for question in topics.values()), None
        )
        return Provenance(
            source=self._database.path.name,
            articles=len(sheet.frame),
            outlets=outlets,
            scored=len(sheet.fully_scored),
            seconds_left=sheet.seconds_left,
            tone=ScorerInfo(*sheet.plan.tone),
            topic=topic_scorer,
            descriptions={} if topic_scorer and is_ready_made(topic_scorer.model) else self.settings.topics,
        )

    def _reserve_for_report(self, budget: Budget) -> None:
        """Pay the one-off costs (compiling, bundling) now by a rehearsal, and hold back time for the real report."""
        from tonewatch.report.files import rehearse

        rehearse()
        with self._database.transaction() as connection:
            published = articles.timeline(connection)["published"]
        windows = len(self.settings.method.calendar.windows(published, datetime.now(UTC))) if len(published) else 0
        per_topic = 1e-4 * windows + 4e-6 * len(published)
        budget.reserve(2.5 + 0.005 * budget.seconds + per_topic * (1 + len(self.settings.topics)))
