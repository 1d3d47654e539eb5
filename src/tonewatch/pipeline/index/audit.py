"""Sorting by the number and reading the headlines: what do the scores mean?"""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.core.errors import InputError, ModelError, NotEnoughDataError
from tonewatch.core.text import plain, tidy
from tonewatch.pipeline.score.agreement import shortcut_table
from tonewatch.pipeline.score.sheet import Sheet
from tonewatch.pipeline.score.workspace import Workspace
from tonewatch.scoring import hub
from tonewatch.scoring.engine import Engine
from tonewatch.scoring.questions import Question, is_ready_made, is_word_list
from tonewatch.store import articles
from tonewatch.tables.columns import TITLE, Table
from tonewatch.tables.inputs import ALL
from tonewatch.tables.numerals import is_missing, parse_numbers
from tonewatch.tables.read import read_table

_LABEL = ("label", "tone", "sentiment", "score", "rating", "valence")
_SIGNS = {"positive": 1, "pos": 1, "neutral": 0, "neu": 0, "negative": -1, "neg": -1}
_NO_LABEL = ["mixed", "unclear", "unsure"]


@dataclass(frozen=True)
class Audit:
    """`shares` and `extremes` describe the articles that the index uses."""

    shares: pl.DataFrame  # topic, articles, mean_tone, unmatched_share; `all` comes first
    no_topic_share: float | None
    extremes: pl.DataFrame  # topic, end, score, relevance, published, outlet, title, url, words
    agreement: dict[str, Any] | None
    foreign_share: float | None  # of all articles, those that are not in the scorer's language
    shortcuts: pl.DataFrame  # shortcut, topic, on, checks, rms_error, mass_kept, error_in_band


def audit(workspace: Workspace, top: int, labels: Any = None) -> Audit:
    agreement = None if labels is None else _agreement(workspace, labels)
    sheet, threshold = workspace.sheet(), workspace.settings.threshold
    samples = {ALL: sheet.sample(None)} | {topic: sheet.sample(topic) for topic in sheet.plan.topics}
    if samples[ALL].is_empty() and agreement is None:
        raise NotEnoughDataError("No article has been scored yet. Run `tonewatch score`.")
    score, weight = pl.col("score").fill_nan(None), pl.col("weight")
    rows = pl.concat(samples.values()).with_columns(score).filter(weight >= threshold)
    shares = rows.group_by("topic", maintain_order=True).agg(
        articles=pl.len(),
        mean_tone=((score * weight).sum() / weight.filter(score.is_not_null()).sum()).fill_nan(None),
        unmatched_share=score.is_null().mean(),
    )
    with workspace.database.transaction() as connection:
        shortcuts = shortcut_table(connection, sheet.plan, threshold)
    foreign = sheet.foreign / len(sheet.frame) if sheet.plan.language and len(sheet.frame) else None
    extremes = _with_words(_extremes(workspace, rows, top), sheet.plan.tone)
    return Audit(shares, _no_topic_share(sheet, threshold), extremes, agreement, foreign, shortcuts)


def _no_topic_share(sheet: Sheet, threshold: float) -> float | None:
    if not sheet.plan.topics:
        return None
    relevances = [sheet.answer(question) for question in sheet.plan.topics.values()]
    share: float | None = sheet.fully_scored.select((pl.max_horizontal(relevances) < threshold).mean()).item()
    return share


def _extremes(workspace: Workspace, rows: pl.DataFrame, top: int) -> pl.DataFrame:
    toned, topical = rows.drop_nulls("score"), rows.filter(pl.col("topic") != ALL)
    ends = {
        "warmest": toned.sort("score", descending=True, maintain_order=True),
        "coldest": toned.sort("score", maintain_order=True),
        "most relevant": topical.sort("weight", descending=True, maintain_order=True),
        "least relevant": topical.sort("weight", maintain_order=True),
    }
    # More than are shown, since one headline may have been run many times.
    near = pl.concat(
        ordered.group_by("topic", maintain_order=True).head(20 * top).with_columns(end=pl.lit(end))
        for end, ordered in ends.items()
    )
    with workspace.database.transaction() as connection:
        details = articles.details(connection, near["article"]).select("title", "url", article="id")
    distinct = near.join(details, on="article", maintain_order="left").unique(
        ["topic", "end", "title"], keep="first", maintain_order=True
    )
    shown = distinct.group_by("topic", "end", maintain_order=True).head(top).rename({"weight": "relevance"})
    ordered = shown.sort(pl.col("topic").cast(pl.Enum(rows["topic"].unique(maintain_order=True))), maintain_order=True)
    return ordered.select("topic", "end", "score", "relevance", "published", "outlet", "title", "url")


def _with_words(extremes: pl.DataFrame, tone: Question) -> pl.DataFrame:
    """The words of each title that counted, if a word list made the scores and is still as it was."""
    words: list[str | None] = [None] * len(extremes)
    with suppress(ModelError, InputError):
        if is_word_list(tone.model) and (listed := hub.word_list(tone.model)).revision == tone.revision:
            counted = listed.matches(extremes["title"].to_list())
            words = [", ".join(f"{word} {value:+.2g}" for word, value in found) for found in counted]
    return extremes.with_columns(words=pl.Series(words, dtype=pl.String))


def _agreement(workspace: Workspace, source: Any) -> dict[str, Any]:
    """The store's tone scorer on the user's own labelled headlines, which need not be in the store."""
    is_file = isinstance(source, str | Path)
    table = read_table(Path(source), {"title": TITLE, "label": _LABEL}) if is_file else Table.of_frame(source)
    rows = pl.DataFrame({"title": plain(table.require(TITLE)), "label": _labels(table)})
    labelled = rows.drop_nulls()
    if labelled["label"].n_unique() < 2 or len(labelled) < 5:
        raise InputError(f"{table.source} needs at least 5 labelled headlines, and labels that differ.")
    workspace.find_models(Budget(None))
    with workspace.database.transaction() as connection:
        tone = workspace.plan(connection).tone
    if is_ready_made(tone.model):
        raise InputError("The store's tone is ready-made, so it cannot score labelled headlines. Name a --tone-model.")
    settings = workspace.settings
    engine = Engine([tone], tone, settings.device, settings.precision, settings.check_model)
    tones = engine.scorer(tone).tone(labelled["title"].to_list())
    both = labelled.with_columns(score=np.nan_to_num(tones))
    spearman = both.select(pl.corr("label", "score", method="spearman").fill_nan(0.0)).item()
    # Fisher's transformation, with Fieller, Hartley and Pearson's variance for ranks.
    centre, reach = math.atanh(np.clip(spearman, -0.999999, 0.999999)), 1.96 * math.sqrt(1.06 / (len(both) - 3))
    return {
        "scorer": tone.model,
        "headlines": len(both),
        "without_label": len(rows) - len(both),
        "spearman": spearman,
        "lower": math.tanh(centre - reach),
        "upper": max(spearman, math.tanh(centre + reach)),
        "unmatched_share": float(np.isnan(tones).mean()),
    }


def _labels(table: Table) -> pl.Series:
    table.refuse_unreadable()
    cells = table.require(_LABEL, "Label each headline with a number, or as positive, neutral or negative.")
    words = tidy(cells).str.to_lowercase()
    labels = parse_numbers(cells)[0].fill_null(words.replace_strict(_SIGNS, default=None, return_dtype=pl.Float64))
    unknown = labels.is_null() & ~is_missing(cells) & ~words.is_in(_NO_LABEL)
    table.refuse(unknown, cells, "is not a number, positive, neutral or negative")
    return labels
