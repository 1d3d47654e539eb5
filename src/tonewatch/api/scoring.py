"""Scoring texts directly, with no store."""

import re
import warnings
from collections.abc import Iterable, Mapping, Set
from typing import Any, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tonewatch.core import defaults
from tonewatch.core.defaults import Precision, Preset, ToneScale
from tonewatch.core.errors import InputError, TonewatchWarning
from tonewatch.core.text import plain
from tonewatch.scoring import hub, languages
from tonewatch.scoring.default_models import MULTILINGUAL_DEFAULTS, default_models
from tonewatch.scoring.naming import scorer_named
from tonewatch.scoring.passages import InPassages, in_passages
from tonewatch.scoring.questions import Question, Topics, topic_descriptions
from tonewatch.scoring.scorer import Answerer, ByModel, Mask, Request, Runtime, Scorer
from tonewatch.scoring.targets import Names, target_names
from tonewatch.scoring.tone import default_scale
from tonewatch.tables.columns import TITLE, Table

# Texts tokenised at a time: enough to sort into even batches, few enough to bound memory.
_CHUNK = 1_024


def score(
    texts: Iterable[str | None] | Any,
    topics: Topics | None = None,
    *,
    targets: str | Iterable[str | Iterable[str] | None] | None = None,
    language: str = "auto",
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

    With `targets`, `score` is tone towards a target. Give one name for all the texts, or one entry for each: a name,
    a list of a name and its aliases, or None for the text's own tone.

    `language` chooses the default model: `"en"` the English one, `"any"` or another code the multilingual one, and
    `"auto"` the one that suits most of the texts. An English model gives nulls for texts in other languages.

    Long texts are scored in passages. `tone_scale="polar"` is P(positive) - P(negative) of a text's beginning.
    """
    scale = tone_scale or default_scale(preset)
    if scale not in get_args(ToneScale):
        raise InputError(f"The tone scale is {' or '.join(get_args(ToneScale))}, not {scale!r}.")
    if not re.fullmatch("auto|[a-z]{2,3}", str(language)):
        raise InputError(f"The language is auto, any or a code such as de, not {language!r}.")
    runtime = Runtime(device, precision, check_model)
    if topics is None and tone_model and not topic_model and not _named(tone_model, runtime).is_model:
        topics = []
    described = topic_descriptions(topics)

    given = plain(_as_series(texts)).to_frame("text")
    target_numbers, distinct_targets = _numbered_targets(targets, len(given))
    given = given.with_columns(target=target_numbers)
    if scale == "polar" and any(distinct_targets):
        raise InputError("Tone towards a target is on the graded scale only.")
    rows = given.drop_nulls("text").unique(maintain_order=True)
    detected = languages.detect(rows["text"])
    counts = dict(detected.value_counts().iter_rows())
    models = default_models(counts, language, preset)
    uses_a_default = not tone_model or (described and not topic_model)
    if uses_a_default and language == "auto" and models == MULTILINGUAL_DEFAULTS:
        _warn(f"Most of these texts are not in English, so the multilingual model {models.tone} scores them.")
    scorers = [_named(tone_model or models.tone, runtime)]
    scorers += [_named(topic_model or models.topic, runtime)] * len(described)

    readable = _readable(detected, counts, scorers, insist=language == "any" or preset == "paper")
    values = _answers(rows, distinct_targets, scorers, scale, list(described.values()), readable)
    answers = pl.DataFrame(values, ["score", *described], orient="row", nan_to_null=True)
    places = given.join(rows.with_row_index("place"), on=given.columns, how="left", maintain_order="left")["place"]
    return answers.select(pl.all().gather(places))


def _named(name: str, runtime: Runtime) -> Scorer:
    return scorer_named(hub.canonical_name(str(name)), runtime)


def _numbered_targets(targets: Any, texts: int) -> tuple[pl.Series, list[Names]]:
    """For each text, its target's place among the distinct ones. No target has no names."""
    if targets is None or isinstance(targets, str):
        return pl.zeros(texts, pl.Int64, eager=True), [() if targets is None else target_names(targets)]
    if hasattr(targets, "isna"):  # pandas gives None for a missing value only when asked
        targets = targets.to_numpy(object, na_value=None)
    if isinstance(targets, Mapping | Set) or not isinstance(targets, Iterable):
        raise InputError("targets must be one name, or a list with an entry for each text.")
    place_of: dict[Names, int] = {}
    places = [place_of.setdefault(() if entry is None else target_names(entry), len(place_of)) for entry in targets]
    if len(places) != texts:
        raise InputError(
            f"There are {texts:,} texts and {len(places):,} targets. Give an entry for each text; a target with "
            "aliases is a list inside that list."
        )
    return pl.Series(places, dtype=pl.Int64), list(place_of)


def _warn(message: str, depth: int = 1) -> None:
    warnings.warn(message, TonewatchWarning, stacklevel=depth + 2)


def _readable(detected: pl.Series, counts: Mapping[str | None, int], scorers: list[Scorer], *, insist: bool) -> Mask:
    """(texts, scorers). An unclear text is taken to be like most of the others."""
    is_foreign = (detected != languages.ENGLISH).fill_null(not languages.is_mostly_english(counts)).to_numpy()
    is_english_only = np.array([scorer.language == languages.ENGLISH for scorer in scorers])
    unreadable = is_foreign[:, None] & is_english_only
    if unreadable.any():
        model = scorers[is_english_only.argmax()].pin.model
        commonest = detected.filter(is_foreign).drop_nulls().mode().sort()[0]
        outcome = "Their scores mean little." if insist else "They get nulls."
        _warn(
            f"{is_foreign.sum():,} of {len(is_foreign):,} distinct texts are in other languages, such as "
            f'{commonest!r}, and {model!r} reads English only. {outcome} With language="any" and no model named, '
            "the multilingual model scores them all.",
            depth=2,
        )
    readable: Mask = np.ones_like(unreadable) if insist else ~unreadable
    return readable


def _answers(
    rows: pl.DataFrame,
    targets: list[Names],
    scorers: list[Scorer],
    scale: ToneScale,
    descriptions: list[str],
    wanted: Mask,
) -> NDArray[np.float64]:
    """For rows of `text, target`: (rows, tone and then each topic), with NaN where no answer is wanted."""
    values = np.full(wanted.shape, np.nan)
    if not wanted.any():
        return values
    tone_scorer = scorers[0].located("tone")
    located = {tone_scorer.pin.model: tone_scorer}
    tones = [tone_scorer.target_question(names) if names else tone_scorer.tone_question(scale) for names in targets]
    topics: list[Question] = []
    if descriptions:
        topic_scorer = scorers[-1].located("topics")
        located[topic_scorer.pin.model] = topic_scorer
        topics = [topic_scorer.topic_question(description) for description in descriptions]
    both = ByModel(list(located.values()))
    both.load([*tones, *topics])
    if scale != "polar":
        tones = [in_passages(tone, topics) for tone in tones]
        topics = [in_passages(topic) for topic in topics]

    for start in range(0, len(rows), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        values[chunk] = _answer_chunk(InPassages(both), rows[chunk], tones, topics, wanted[chunk])
    values[~wanted] = np.nan
    return values


def _answer_chunk(
    answerer: Answerer, rows: pl.DataFrame, tones: list[Question], topics: list[Question], wanted: Mask
) -> NDArray[np.float64]:
    """Each text is asked the topics, and the one question about tone that has its target."""
    targets = rows["target"].unique().sort()
    is_own = rows["target"].to_numpy()[:, None] == targets.to_numpy()
    questions = [*(tones[target] for target in targets), *topics]
    request = Request(rows["text"].to_list(), questions, np.hstack([is_own & wanted[:, :1], wanted[:, 1:]]))
    by_target, by_topic = np.hsplit(answerer.answer(request).values, [len(targets)])
    return np.column_stack([by_target[is_own], by_topic])


def _as_series(texts: Any) -> pl.Series:
    if isinstance(texts, pl.LazyFrame | pl.DataFrame) or hasattr(texts, "columns"):
        return Table.of_frame(texts).require(TITLE)
    if hasattr(texts, "to_frame"):
        return Table.of_frame(texts.rename("text").to_frame()).require(["text"])
    try:
        return pl.Series([texts] if isinstance(texts, str) else list(texts), dtype=pl.String)
    except TypeError:
        raise InputError("texts must be strings (or None for a blank), a series of them, or a frame.") from None
