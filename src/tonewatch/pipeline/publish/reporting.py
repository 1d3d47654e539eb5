"""Writing the store's report, and keeping each series in it as a vintage."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

import tonewatch
from tonewatch.model.adjust.mix import base_period
from tonewatch.model.adjust.sums import Sums
from tonewatch.model.fit import Fit
from tonewatch.pipeline.index.indexer import Indexer
from tonewatch.pipeline.index.readers import readers_table
from tonewatch.pipeline.index.views import View
from tonewatch.pipeline.score.backlog import seconds_to_answer
from tonewatch.pipeline.score.encoder import SKIMMED
from tonewatch.report.files import write_paper, write_report
from tonewatch.report.provenance import Companion, Provenance, ScorerInfo
from tonewatch.report.readers import readers_in_words
from tonewatch.scoring.questions import Question
from tonewatch.scoring.scorer import Scorer
from tonewatch.scoring.tone import WORDS_SHARE, hypotheses_of
from tonewatch.store import quick, scores, search, vintages


class Published(NamedTuple):
    """An index, and how much scoring stands behind it."""

    fit: Fit
    provenance: Provenance


def preview(indexer: Indexer, view: View) -> Published:
    fit = indexer.fit(view)
    return Published(fit, _provenance(indexer, view, fit))


def publish(indexer: Indexer, views: list[View], out: Path, outside: pl.DataFrame | None, *, paper: bool) -> Published:
    """The first view is the report's subject, and any others stand beside it."""
    view, *others = views
    others += _companion_views(indexer, view)
    indexer.load([view, *others])
    if view.query:
        indexer.load_queries([view, *others])
    fit, provenance = preview(indexer, view)
    vintage = _keep_vintage(indexer, view, fit)
    companions = []
    for other, other_fit in indexer.possible_fits(others):
        _keep_vintage(indexer, other, other_fit)
        companions.append(Companion(other.subject, _subject(indexer, other), other_fit))
    provenance = replace(provenance, vintage=vintage, companions=companions, outside=outside)
    write = write_paper if paper else write_report
    write(fit, out, provenance)
    return Published(fit, provenance)


def _companion_views(indexer: Indexer, view: View) -> list[View]:
    """The series that a report of the whole index shows beside it."""
    if not view.is_whole_index:
        return []
    overall = replace(view, realtime=False, overall=True)
    views = [overall] if indexer.scorers.topics else []
    views += [replace(overall, group=name) for name in indexer.settings.groups]
    with indexer.database.transaction() as connection:
        return views + [replace(view, query=query) for query in search.saved(connection)]


def _provenance(indexer: Indexer, view: View, fit: Fit) -> Provenance:
    """The counts are those of the series' own articles, in the windows that it shows."""
    assert fit.readings.basis
    sums = fit.readings.basis.sums
    is_shown = pl.col("window").is_between(fit.windows[0], fit.windows[-1])
    shown = Sums(sums.articles.filter(is_shown), sums.scores.filter(is_shown))
    scorers = indexer.scorers_of(view)
    asked = fit.every_topic.topics
    has_topics = not (view.query or view.panel or view.overall) and bool(scorers.topics)
    topic_question = scorers.topic_scorer.topic_question("[description]").about(scorers.tone.field)
    return Provenance(
        source=indexer.database.path.name,
        articles=int(shown.articles["articles"].sum()),
        outlets=shown.articles["outlet_key"].n_unique(),
        scored=_fully_scored(shown, len(asked)),
        readers=_readers(indexer, shown),
        quick_reader=_quick_reader(indexer) if shown.has_estimates else None,
        seconds_left=None if view.query or view.panel else _seconds_left(indexer, shown, has_topics),
        tone=_described(scorers.tone_scorer, scorers.tone),
        topic=_described(scorers.topic_scorer, topic_question) if has_topics else None,
        descriptions=indexer.settings.topics if has_topics and scorers.topic_scorer.reads_text else {},
        subject=_subject(indexer, view),
    )


def _subject(indexer: Indexer, view: View) -> str:
    """A query is told with its terms, unless its name is all there is to it."""
    if not view.query:
        return view.description
    with indexer.database.transaction() as connection:
        query = search.named(connection, view.query)
    subject = replace(view, query=query).description
    if query.terms and list(query.terms) != [query.name]:
        subject += f" They hold any of: {'; '.join(query.terms)}."
    if query.exclude:
        subject += f" They hold none of: {'; '.join(query.exclude)}."
    if query.within != "title":
        subject += f" The {query.within} is searched too."
    if query.description:
        subject += f" A model left out those that do not mention {query.description}."
    return subject


def source_line(provenance: Provenance, fit: Fit) -> str:
    """For a chart. A query's counts are of its matches, which would mislead beside other series."""
    news = "news headlines"
    if "all_articles" not in fit.readings.windows:
        news = f"{provenance.articles:,} headlines"
    if not provenance.tone:
        return news
    scorer = "the word list" if provenance.tone.model == "words" else provenance.tone.model
    return f"{news}, with tone by {scorer}"


def _described(scorer: Scorer, question: Question) -> ScorerInfo:
    if not scorer.reads_text:
        return ScorerInfo(scorer.label, question.model, "", [])
    hypothesis = question.hypothesis.strip()
    prompts = [hypothesis] if question.asks_relevance else hypotheses_of(hypothesis) if hypothesis else []
    words_share = WORDS_SHARE if question.options.word_list else 0.0
    return ScorerInfo(scorer.label, question.model, question.revision, prompts, question.field, words_share)


def _quick_reader(indexer: Indexer) -> ScorerInfo:
    with indexer.database.transaction() as connection:
        stored = quick.encoder_revision(connection) or ""
        names = {pin.revision: name for name, pin in scores.pinned(connection).items()}
    revision = stored.removesuffix(SKIMMED)
    vectors = "embeddings" if revision == stored else "word vectors"
    label = f"A regression on each headline's words and outlet, and on the {vectors} of"
    return ScorerInfo(label, names.get(revision, "an earlier model"), revision, [])


def _fully_scored(sums: Sums, topics: int) -> int:
    """The articles that the full model has scored for every topic."""
    by_window = sums.scored("window", "topic").group_by("window").agg(pl.len(), pl.col("scored").min())
    return int(by_window.filter(len=topics)["scored"].sum())


def _readers(indexer: Indexer, sums: Sums) -> str:
    if not sums.has_estimates:
        return ""
    with indexer.database.transaction() as connection:
        return readers_in_words(readers_table(connection, indexer.scorers, sums))


def _seconds_left(indexer: Indexer, sums: Sums, has_topics: bool) -> float | None:
    scorers = indexer.scorers
    scorable = sums.articles.select((pl.col("articles") - pl.col("foreign") - pl.col("unscorable")).sum()).item()
    sampled = dict(sums.scored("topic").rows())
    missing = {scorers.tone: scorable - max(sampled.values(), default=0)}
    if has_topics:
        missing |= {question: scorable - sampled.get(topic, 0) for topic, question in scorers.topics.items()}
    with indexer.database.transaction() as connection:
        costs = scores.asked(connection)
    return seconds_to_answer({q: count for q, count in missing.items() if q in scorers.open_questions}, costs)


def _keep_vintage(indexer: Indexer, view: View, fit: Fit) -> int | None:
    """Of the whole series, whichever days the report shows."""
    if not indexer.database.writable:
        return None
    scorers = indexer.scorers_of(view)
    whole = fit.whole
    base = None if view.query else base_period(indexer.sums(view), indexer.settings.base_period, view.as_of_day)
    definition = {
        "version": tonewatch.__version__,
        **asdict(fit.method),
        "tone": scorers.tone._asdict(),
        "topics": {name: question._asdict() for name, question in scorers.topics.items() if name in fit.topics},
        "base_period": [{"since": base.first, "until": base.last}] if base else [],
        "group": indexer.settings.groups.get(view.group or ""),
    }
    as_of = fit.as_of.isoformat() if fit.as_of else None
    series = whole.series
    parameters = fit.parameters
    with indexer.database.transaction(write=True) as connection:
        definition["query"] = asdict(search.named(connection, view.query)) if view.query else None
        return vintages.keep(connection, view.subject, as_of, json.dumps(definition, default=str), series, parameters)
