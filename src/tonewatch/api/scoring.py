"""Scoring texts directly, with no store."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from tonewatch.core.errors import InputError
from tonewatch.core.text import plain
from tonewatch.model.priors import Preset
from tonewatch.scoring import hub
from tonewatch.scoring.questions import TOPIC_PROMPT, Topics, is_word_list, preset_models, topic_descriptions
from tonewatch.scoring.scorer import Precision, Scorer, ToneScorer, check_labels, load_scorer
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
    device: str = "auto",
    precision: Precision = "auto",
    check_model: bool = True,
) -> pl.DataFrame:
    """`score` (tone, -1 to 1) and a relevance column (0 to 1) per topic, in input order. A blank text gets nulls.

    `texts` is strings, or a frame with a `title` or `text` column. `topics` is a dict of ids to descriptions or a
    list of descriptions; the default is the paper's eight, and `[]` asks for tone alone. `tone_model="words"` is the
    word list: tone alone unless topics are named, and null where no word matches.
    """
    if topics is None and not topic_model and is_word_list(str(tone_model)):
        topics = []
    described, cleaned = topic_descriptions(topics), plain(_as_series(texts)).alias("")
    default_tone, default_topic = preset_models(preset)
    distinct = cleaned.drop_nulls().unique(maintain_order=True)
    hypotheses = [TOPIC_PROMPT.format(description) for description in described.values()]
    values = np.empty((len(distinct), 1 + len(hypotheses)))

    def scorer(name: str, for_topics: bool) -> ToneScorer:
        files = hub.locate(hub.canonical_name(str(name)))
        check_labels(files, for_topics=for_topics)
        return load_scorer(files, device, precision, check_model)

    if len(distinct):
        tone = scorer(tone_model or default_tone, for_topics=False)
        topic = scorer(topic_model or default_topic, for_topics=True) if hypotheses else None
    for start in range(0, len(distinct), _CHUNK):
        rows = slice(start, start + _CHUNK)
        chunk = distinct[rows].to_list()
        values[rows, 0] = tone.tone(chunk)
        if isinstance(topic, Scorer):
            pairs = [text for text in chunk for _ in hypotheses], hypotheses * len(chunk)
            values[rows, 1:] = topic.relevance(*pairs).reshape(len(chunk), -1)
    answers = pl.DataFrame({"": distinct} | dict(zip(["score", *described], values.T, strict=True)), nan_to_null=True)
    return cleaned.to_frame().join(answers, on="", how="left", maintain_order="left").drop("")


def _as_series(texts: Any) -> pl.Series:
    if isinstance(texts, pl.LazyFrame | pl.DataFrame) or hasattr(texts, "columns"):
        return Table.of_frame(texts).require(TITLE)
    if hasattr(texts, "to_frame"):
        return Table.of_frame(texts.rename("text").to_frame()).require(["text"])
    try:
        return pl.Series([texts] if isinstance(texts, str) else list(texts), dtype=pl.String)
    except TypeError:
        raise InputError("texts must be strings (or None for a blank), a series of them, or a frame.") from None
