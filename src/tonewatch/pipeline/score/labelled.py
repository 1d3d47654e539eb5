"""The store's tone scorer against the user's own labelled headlines, which need not be in the store."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tonewatch.core.budget import Budget
from tonewatch.core.errors import InputError
from tonewatch.core.labels import LABEL_SIGNS
from tonewatch.core.text import plain, tidy
from tonewatch.pipeline.score.scorers import located_scorers
from tonewatch.scoring.scorer import Request
from tonewatch.settings import Settings
from tonewatch.store.database import Database
from tonewatch.tables.columns import TITLE, Table
from tonewatch.tables.numerals import is_missing, parse_numbers
from tonewatch.tables.read import read_table

_LABEL = ("label", "tone", "sentiment", "score", "rating", "valence")
_NO_LABEL = ["mixed", "unclear", "unsure"]


def agreement_with_labels(database: Database, settings: Settings, source: Any) -> dict[str, Any]:
    is_file = isinstance(source, str | Path)
    table = read_table(Path(source), {"title": TITLE, "label": _LABEL}) if is_file else Table.of_frame(source)
    rows = pl.DataFrame({"title": plain(table.require(TITLE)), "label": _labels(table)})
    labelled = rows.drop_nulls()
    if labelled["label"].n_unique() < 2 or len(labelled) < 5:
        raise InputError(f"{table.source} needs at least 5 labelled headlines, and labels that differ.")

    scorers = located_scorers(database, settings, Budget(None))
    question = scorers.tone.with_options(in_passages=False, weighed_by=())  # these are headlines
    scorers.tone_scorer.load([question])
    tones = scorers.tone_scorer.answer(Request.of_all(labelled["title"].to_list(), [question])).values[:, 0]
    both = labelled.with_columns(score=np.nan_to_num(tones))
    spearman = both.select(pl.corr("label", "score", method="spearman").fill_nan(0.0)).item()
    # Fisher's transformation, with Fieller, Hartley and Pearson's variance for ranks.
    centre = math.atanh(np.clip(spearman, -0.999999, 0.999999))
    half_width = 1.96 * math.sqrt(1.06 / (len(both) - 3))
    return {
        "scorer": scorers.tone.model,
        "headlines": len(both),
        "without_label": len(rows) - len(both),
        "spearman": spearman,
        "lower": math.tanh(centre - half_width),
        "upper": max(spearman, math.tanh(centre + half_width)),
        "unmatched_share": float(np.isnan(tones).mean()),
    }


def _labels(table: Table) -> pl.Series:
    table.refuse_unreadable()
    cells = table.require(_LABEL, "Label each headline with a number, or as positive, neutral or negative.")
    words = tidy(cells).str.to_lowercase()
    (numbers,) = parse_numbers(cells)
    labels = numbers.fill_null(words.replace_strict(LABEL_SIGNS, default=None, return_dtype=pl.Float64))
    unknown = labels.is_null() & ~is_missing(cells) & ~words.is_in(_NO_LABEL)
    table.refuse(unknown, cells, "is not a number, positive, neutral or negative")
    return labels
