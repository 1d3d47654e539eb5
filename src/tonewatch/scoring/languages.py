"""Which language a text is in, so that a model is not asked about one that it cannot read."""

import polars as pl
import pycld2

UNKNOWN = "un"
_OPENING = 600
# An outlet that is this often in one language writes its unclear headlines in it too.
_MOSTLY, _ENOUGH = 0.8, 3


def detect(texts: pl.Series) -> pl.Series:
    """Each text's ISO 639-1 code, or null where it is unclear. An answer depends on that text alone."""
    return pl.Series([_detect(text) for text in texts.fill_null("")], dtype=pl.String)


def languages(articles: pl.DataFrame) -> pl.Series:
    """An ISO 639 code for each `outlet, title, summary`, or UNKNOWN. The detector abstains rather than guess."""
    # The title is what gets scored, so the summary speaks only where the title is unclear.
    found = pl.Series([_detect(title) for title in articles["title"].fill_null("")], dtype=pl.String)
    unclear = (found.is_null() & articles["summary"].is_not_null()).arg_true()
    found.scatter(unclear, pl.Series([_detect(text) for text in articles["summary"].gather(unclear)], dtype=pl.String))
    language = pl.col("language")
    usual = language.drop_nulls().mode().sort().first()
    settled = (language.count() >= _ENOUGH) & ((language == usual).mean() >= _MOSTLY)
    filled = language.fill_null(pl.when(settled).then(usual).over("outlet")).fill_null(UNKNOWN)
    return articles.with_columns(language=found).select(filled).to_series()


def _detect(text: str) -> str | None:
    try:
        code = pycld2.detect(text[:_OPENING], isPlainText=True)[2][0][1]
    except pycld2.error:  # a character that Unicode does not allow in text
        return None
    return None if code == UNKNOWN else str(code).partition("-")[0]
