"""Which language a text is in, so that a model is not asked about one that it cannot read."""

import numpy as np
import polars as pl

UNKNOWN = "un"
ENGLISH = "en"

_OPENING = 300  # characters
_CHUNK = 4_096  # texts
_LIKELY = 0.4
# Foreign names can outweigh the rest of a short English headline, so another language must all but rule English out.
_RULED_OUT = 0.01
# An outlet that is this often in one language writes its unclear headlines in it too.
_MOSTLY, _ENOUGH = 0.8, 3


def detect(texts: pl.Series) -> pl.Series:
    """Each text's ISO 639-1 code, or null where it is unclear. An answer depends on that text alone."""
    # In lower case, because Capitalised Headlines are unlike the prose that the detector learned from.
    openings = texts.cast(pl.String).fill_null("").str.head(_OPENING).str.to_lowercase()
    codes: list[str | None] = []
    for start in range(0, len(openings), _CHUNK):
        codes += _detect(openings.slice(start, _CHUNK).to_list())
    return pl.Series(codes, dtype=pl.String)


def _detect(texts: list[str]) -> list[str | None]:
    from tonewatch.scoring.detector import load_detector

    detector = load_detector()
    probabilities = detector.probabilities(texts)
    likeliest = np.array(detector.codes)[probabilities.argmax(axis=1)]
    english = probabilities[:, detector.codes.index(ENGLISH)]
    is_clear = (probabilities.max(axis=1) > _LIKELY) & ((likeliest == ENGLISH) | (english < _RULED_OUT))
    return [code if clear else None for code, clear in zip(likeliest.tolist(), is_clear, strict=True)]


def languages(articles: pl.DataFrame) -> pl.Series:
    """An ISO 639 code for each `outlet, title, summary`, or UNKNOWN. The detector abstains rather than guess."""
    # The title is what gets scored, so the summary speaks only where the title is unclear.
    found = detect(articles["title"])
    unclear = (found.is_null() & articles["summary"].is_not_null()).arg_true()
    found.scatter(unclear, detect(articles["summary"].gather(unclear)))
    language = pl.col("language")
    usual = language.drop_nulls().mode().sort().first()
    settled = (language.count() >= _ENOUGH) & ((language == usual).mean() >= _MOSTLY)
    filled = language.fill_null(pl.when(settled).then(usual).over("outlet")).fill_null(UNKNOWN)
    return articles.with_columns(language=found).select(filled).to_series()
