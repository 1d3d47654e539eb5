"""Numbers as people write them, and scores on scales other than -1..1."""

import math
from typing import Literal

import polars as pl

from tonewatch.core.errors import InputError

Scale = tuple[float, float] | Literal["unbounded"]

_MISSING = ["", "nan", "na", "n/a", "#n/a", "null", "none"]


def is_missing(column: pl.Series) -> pl.Series:
    if column.dtype.is_numeric():
        return column.is_null() | column.cast(pl.Float64).is_nan()
    return _text(column).str.to_lowercase().is_in(_MISSING).fill_null(True)


def parse_numbers(*columns: pl.Series) -> list[pl.Series]:
    """Finite numbers, or null. The columns settle the decimal mark together; if they cannot, `1,234` stays null."""
    texts = {index: _text(column) for index, column in enumerate(columns) if not column.dtype.is_numeric()}
    marks = [mark for mark in ".," if any(_proves_mark(text, mark) for text in texts.values())]
    numbers = []
    for index, column in enumerate(columns):
        values = texts.get(index, column)
        if index in texts and len(marks) == 1:
            decimal = marks[0]
            group = "," if decimal == "." else "."
            grouped = values.str.contains(rf"^[-+]?[1-9]\d{{0,2}}([{group} ']\d{{3}})+([{decimal}]\d*)?$")
            values = values.str.replace_all(f"[{group} ']", "").zip_with(grouped, values).str.replace(",", ".")
        values = values.cast(pl.Float64, strict=False)
        numbers.append(values.set(~values.is_finite().fill_null(True), None))
    return numbers


def _text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise InputError(f"The column {column.name!r} holds {column.dtype} values, not numbers.")
    text = column.cast(pl.String).str.normalize("NFKC").str.strip_chars().str.replace("\u2212", "-")
    return text.str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)-$", "-$1$2")  # accountants' negatives


def _proves_mark(text: pl.Series, mark: str) -> bool:
    """Whether some value has `mark` where it cannot be separating thousands."""
    has_fraction = text.str.contains(rf"^[-+\d., ']*[{mark}]\d+([eE][-+]?\d+)?$")
    return bool((has_fraction & ~text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+$")).any())


def to_tone(scores: pl.Series, scale: Scale | None) -> tuple[pl.Series, pl.Series, str]:
    """Scores mapped linearly onto -1..1, which of them lie outside their scale, and how to say so."""
    if scale == "unbounded":
        return scores, scores.abs() > 1e6, "is too large to be a score"
    if scale is None:
        advice = "is outside -1..1. For another scale, declare its ends, such as --scale 1..5 or scale=(1, 5)"
        return scores, scores.abs() > 1 + 1e-9, advice
    if len(scale) != 2 or not all(map(math.isfinite, scale)) or scale[0] == scale[1]:
        raise InputError(f"A scale is its most negative and its most positive score, such as (1, 5), not {scale}.")
    tone = (scores - scale[0]) * 2 / (scale[1] - scale[0]) - 1
    return tone, tone.abs() > 1 + 1e-9, f"is outside the declared scale {scale[0]:g}..{scale[1]:g}"
