"""Choosing models that read a store's news, and keeping out the articles that they cannot read."""

import polars as pl

from tonewatch.core.calendar import Period
from tonewatch.pipeline.score.scorers import stored_scorers
from tonewatch.scoring.default_models import MULTILINGUAL_DEFAULTS, default_models
from tonewatch.scoring.languages import UNKNOWN, detect
from tonewatch.settings import Settings
from tonewatch.store import articles, scores
from tonewatch.store.database import Database

# An outlet that is this often in another language writes its unclear headlines in it too.
_MOSTLY = 0.8
_ENOUGH = 3
_SAMPLE = 2_000  # headlines


def with_models_for_news(database: Database, settings: Settings) -> Settings:
    """Names the multilingual model, if no tone model is named and the language or the news calls for them.

    The news has a say only until some of it is scored, so that a published series never changes its scorer unasked.
    """
    if settings.tone_model:
        return settings
    counts: dict[str | None, int] = {}
    with database.transaction() as connection:
        if not settings.language and not scores.has_sample(connection, stored_scorers(connection, settings).tone):
            counts = dict(detect(articles.random_titles(connection, _SAMPLE)).value_counts().iter_rows())
    models = default_models(counts, settings.language or "auto", settings.preset)
    if models != MULTILINGUAL_DEFAULTS:
        return settings
    return settings.model_copy(update={"tone_model": models.tone})


def detected(unexamined: pl.DataFrame) -> pl.DataFrame:
    """Adds `language`. The title is what gets scored, so the summary speaks only where the title is unclear."""
    language = detect(unexamined["title"].fill_null(""))
    unclear = (language.is_null() & unexamined["summary"].is_not_null()).arg_true()
    language.scatter(unclear, detect(unexamined["summary"].gather(unclear)))
    return unexamined.with_columns(language=language.fill_null(UNKNOWN))


def examine(database: Database, period: Period) -> None:
    with database.transaction() as connection:
        rows = articles.unexamined(connection, period)
    if len(rows):
        examined = detected(rows)
        with database.transaction(write=True) as connection:
            articles.set_languages(connection, examined)


def readable_languages(language: str | None) -> list[str] | None:
    """An unclear article gets the benefit of the doubt."""
    return [language, UNKNOWN] if language else None


def is_plainly_foreign(language: str | None) -> pl.Expr:
    readable = readable_languages(language)
    return ~pl.col("language").is_in(readable).fill_null(True) if readable else pl.lit(False)


def is_foreign(language: str | None) -> pl.Expr:
    """For all the articles of whole windows, among which an unclear one can go by its outlet."""
    if language is None:
        return pl.lit(False)
    is_unclear = pl.col("language").eq_missing(UNKNOWN)
    clear = (pl.col("language").is_not_null() & ~is_unclear).sum().over("window", "outlet_key")
    foreign = is_plainly_foreign(language).sum().over("window", "outlet_key")
    return is_plainly_foreign(language) | (is_unclear & (clear >= _ENOUGH) & (foreign >= _MOSTLY * clear))
