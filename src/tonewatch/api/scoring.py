"""Scoring texts directly, with no store."""

from collections.abc import Iterable
from typing import Any, get_args

import numpy as np
import polars as pl

from tonewatch.core import defaults
from tonewatch.core.defaults import Precision, Preset
from tonewatch.core.errors import InputError
from tonewatch.core.text import plain
from tonewatch.scoring import hub
from tonewatch.scoring.naming import scorer_named
from tonewatch.scoring.questions import Topics, preset_models, topic_descriptions
from tonewatch.scoring.scorer import ByModel, Request, Runtime, Scorer
from tonewatch.scoring.tone import ToneScale, default_scale
from tonewatch.tables.columns import TITLE, Table

# Texts tokenised at a time: enough to sort into even batches, few enough to bound memory.
_CHUNK = 2_048


def score(
    texts: Iterable[str | None] | Any,
    topics: Topics | None = None,
    *,
    preset: Preset | None = None,
    tone_model: str | None = None,
    topic_model: str | None = None,
    tone_scale: ToneScale | None = None,
    device: str = defaults.DEVICE,
    precision: Precision = defaults.PRECISION,
    check_model: bool = True,
) -> pl.DataFrame:
    """`score` (tone, -1 to 1) and a relevance column (0 to 1) per topic, in input order. A blank text gets nulls.

    `texts` is strings, or a frame with a `title` or `text` column. `topics` is a dict of ids to descriptions or a
    list of descriptions; the default is the paper's eight, and `[]` asks for tone alone. `tone_model="words"` is the
    word list: tone alone unless topics are named, and null where no word matches.
    """
    tone_scale = tone_scale or default_scale(preset)
    if tone_scale not in get_args(ToneScale):
        raise InputError(f"The tone scale is {' or '.join(get_args(ToneScale))}, not {tone_scale!r}.")
    runtime = Runtime(device, precision, check_model)
    default_tone, default_topic = preset_models(preset)
    tone_scorer = scorer_named(hub.canonical_name(str(tone_model or default_tone)), runtime)
    topic_scorer = scorer_named(hub.canonical_name(str(topic_model or default_topic)), runtime)
    if topics is None and not topic_model and not tone_scorer.is_model:
        topics = []
    described = topic_descriptions(topics)

    cleaned = plain(_as_series(texts)).alias("")
    distinct = cleaned.drop_nulls().unique(maintain_order=True)
    values = _answers(distinct, tone_scorer, tone_scale, topic_scorer, list(described.values()))
    answers = pl.DataFrame({"": distinct} | dict(zip(["score", *described], values.T, strict=True)), nan_to_null=True)
    return cleaned.to_frame().join(answers, on="", how="left", maintain_order="left").drop("")


def _answers(
    texts: pl.Series, tone_scorer: Scorer, scale: ToneScale, topic_scorer: Scorer, descriptions: list[str]
) -> np.ndarray:
    """(texts, tone and then each topic)."""
    if texts.is_empty():
        return np.empty((0, 1 + len(descriptions)))
    tone_scorer = tone_scorer.located()
    scorers = {tone_scorer.pin.model: tone_scorer}
    questions = [tone_scorer.tone_question(scale)]
    if descriptions:
        topic_scorer = topic_scorer.located("topics")
        scorers[topic_scorer.pin.model] = topic_scorer
        questions += map(topic_scorer.topic_question, descriptions)
    both = ByModel(list(scorers.values()))
    both.load(questions)
    chunks = (texts.slice(start, _CHUNK).to_list() for start in range(0, len(texts), _CHUNK))
    return np.vstack([both.answer(Request.of_all(chunk, questions)).values for chunk in chunks])


def _as_series(texts: Any) -> pl.Series:
    if isinstance(texts, pl.LazyFrame | pl.DataFrame) or hasattr(texts, "columns"):
        return Table.of_frame(texts).require(TITLE)
    if hasattr(texts, "to_frame"):
        return Table.of_frame(texts.rename("text").to_frame()).require(["text"])
    try:
        return pl.Series([texts] if isinstance(texts, str) else list(texts), dtype=pl.String)
    except TypeError:
        raise InputError("texts must be strings (or None for a blank), a series of them, or a frame.") from None
