"""The order in which the full model answers, once the quick reader can tell where that helps the index most."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sqlalchemy import Connection

from tonewatch.core.calendar import Calendar, Period
from tonewatch.model.adjust.sums import with_keys
from tonewatch.pipeline.score.batches import Backlog
from tonewatch.pipeline.score.estimates import estimated
from tonewatch.scoring.questions import Question
from tonewatch.scoring.quick import sampling
from tonewatch.scoring.quick.lessons import Lesson
from tonewatch.scoring.scorer import Mask
from tonewatch.scoring.tone import hypotheses_of
from tonewatch.store import articles, quick, scores
from tonewatch.store.scores import Standard

# Beside topics, the tone of all headlines gets this much of the time.
OVERALL_SHARE = 0.05
# Articles that the quick reader has not read come after all that it has.
_LAST = 1e12


class Schedule(NamedTuple):
    """A backlog's pairs in their turn. Each window and each topic gets the same time."""

    rows: NDArray[np.integer]
    columns: NDArray[np.integer]
    relevant: Mask  # (articles, questions): what is known to pass the threshold, and so needs its tone


def schedule(
    connection: Connection,
    backlog: Backlog,
    windows: Sequence[Period],
    encoder: str,
    tone: Question,
    guides: Mapping[Question, Lesson],
    standard: Standard,
) -> Schedule:
    """`guides` has one for each topic of the backlog."""
    positions = backlog.ids.to_frame("id").with_row_index("row")
    turns = np.empty(backlog.lacks.shape, np.float32)
    turns[:] = _LAST * (1 + np.arange(len(turns))[:, None] / len(turns))
    relevant = np.zeros_like(backlog.lacks)
    tone_passes = len(hypotheses_of(tone.hypothesis)) if tone in backlog.questions else 0
    by_column = {str(column): guides[topic] for column, topic in enumerate(backlog.questions) if topic in guides}

    for window in windows:
        headlines = with_keys(quick.headlines(connection, encoder, articles.ids_in(connection, window)), Calendar())
        rows = estimated(headlines, by_column).with_columns(headlines["rank"])
        rows = rows.join(positions, on="id", how="left", maintain_order="left")
        waiting = rows.drop_nulls("row")
        places = waiting["row"].to_numpy()
        for column, question in enumerate(backlog.questions):
            if question in guides:
                expected = pl.col(str(column))
                order = sampling.priority(sampling.size_of(expected))
                cost = 1 + tone_passes * expected
                answered = waiting["id"].filter(~backlog.lacks[places, column])
                passed = scores.answers(connection, question, answered, standard).filter(
                    pl.col("value") >= standard.threshold
                )
                relevant[places, column] = waiting["id"].is_in(passed["id"].implode()).to_numpy()
            else:
                order = pl.col("rank")
                cost = pl.repeat(tone_passes / (OVERALL_SHARE * len(guides) or 1), pl.len())
            ordered = rows.sort(order).select("row", turn=cost.cum_sum()).drop_nulls("row")
            turns[ordered["row"].to_numpy(), column] = ordered["turn"].to_numpy()

    pending = np.flatnonzero(backlog.lacks | relevant)
    in_turn = pending[np.argsort(turns.ravel()[pending], kind="stable")]
    pair_rows, pair_columns = np.divmod(in_turn, len(backlog.questions))
    return Schedule(pair_rows, pair_columns, relevant)
