"""The store's articles and scores as whole tables."""

import polars as pl

from tonewatch.pipeline.score.workspace import Workspace
from tonewatch.scoring.questions import is_word_list
from tonewatch.store import articles, scores

_SCORE = pl.col("score").fill_nan(None)


def _matched(tone_model: str) -> dict[str, pl.Expr]:
    """A word list's empty score may mean that no word matched."""
    return {"matched": pl.col("score").is_not_nan()} if is_word_list(tone_model) else {}


def articles_table(workspace: Workspace, wanted: pl.Series | None = None) -> pl.DataFrame:
    with workspace.database.transaction() as connection:
        tone = workspace.plan(connection).tone
        details = articles.details(connection, wanted)
        tones = scores.answers(connection, tone, wanted).rename({"value": "score"})
    rows = details.join(tones, on="id", how="left", maintain_order="left")
    named = "id", "published", "outlet", "title", "url", _SCORE, "story", "first_seen", "forwarded"
    return rows.select(*named, **_matched(tone.model))


def scores_table(rows: pl.DataFrame, tone_model: str) -> pl.DataFrame:
    named = "published", _SCORE, "topic", "weight", "outlet", "article", "title", "scored_share"
    return rows.select(*named, "story", "known", "^(reference_share|shortcut_error)$", **_matched(tone_model))
