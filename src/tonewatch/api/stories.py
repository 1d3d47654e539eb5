"""Stories and framing for a frame, with no store."""

from typing import Any

import polars as pl

from tonewatch.core.calendar import Calendar, Day
from tonewatch.core.defaults import DEVICE, PRECISION, TIMEZONE, Precision
from tonewatch.core.text import one_spelling, plain, tidy
from tonewatch.scoring import hub
from tonewatch.scoring.questions import STORY_MODEL, WORDS
from tonewatch.stories.clustering import Embed, place
from tonewatch.stories.framing import compare_outlets, voices_of
from tonewatch.stories.newsrooms import mark_independent
from tonewatch.tables.columns import OUTLET, PUBLISHED, TITLE, Table
from tonewatch.tables.dates import DateOrder, parse_instants
from tonewatch.tables.inputs import COLUMNS
from tonewatch.tables.numerals import Scale, is_missing, parse_numbers, to_tone


def cluster(
    frame: Any,
    *,
    model: str = STORY_MODEL,
    device: str = DEVICE,
    precision: Precision = PRECISION,
    date_order: DateOrder | None = None,
) -> pl.DataFrame:
    """The rows of `frame` (`published, outlet, title`), in order, with `story`: the row of the story's first headline.

    A headline that joins no other, boilerplate and a blank are each a story of one. `model="words"` uses shared
    vocabulary alone, and downloads nothing.
    """
    table = Table.of_frame(frame)
    headlines = pl.DataFrame(
        {
            "id": table.rows,
            "published": _published(table, date_order),
            "outlet": one_spelling(tidy(table.find_or_empty(OUTLET)).fill_null("")),
            "title": plain(table.require(TITLE)),
        }
    ).with_columns(story=pl.lit(None, pl.Int64))
    if headlines.is_empty():
        return table.as_frame().with_columns(story=table.rows)
    embed = None if model == WORDS else _embedding(model, device, precision)
    placed = pl.concat(place(headlines, embed)).sort("id")
    return table.as_frame().with_columns(placed["story"])


def _embedding(model: str, device: str, precision: Precision) -> Embed:
    from tonewatch.scoring.embedder import load_embedder

    embedder = load_embedder(hub.locate(hub.canonical_name(str(model)), purpose="stories"), device, precision)
    return lambda headlines: embedder.embed(headlines["title"].to_list())


def _published(table: Table, date_order: DateOrder | None) -> pl.Series:
    times = table.require(PUBLISHED)
    published = parse_instants(times, TIMEZONE, date_order)
    table.refuse(published.is_null(), times, "is not a date")
    return published


def framing(
    frame: Any,
    *,
    since: Day | None = None,
    until: Day | None = None,
    scale: Scale | None = "unbounded",
    date_order: DateOrder | None = None,
) -> pl.DataFrame:
    """Each outlet's wording against its peers on the same stories, from `story, outlet, score`.

    An outlet that is not `ranked` has no numbers, only `stories_needed`. With `title`, wire copy is left out. With
    `published`, `since` and `until` (both inclusive) keep the stories that began in a period.
    """
    table = Table.of_frame(frame)
    rows = pl.DataFrame({"outlet": _outlets(table), "score": _scores(table, scale), "story": _stories(table)})
    title = table.find(TITLE)
    exploratory = bool(since or until)
    dates_tell_copies = title is not None and table.find(PUBLISHED) is not None
    if exploratory or dates_tell_copies:
        rows = rows.with_columns(published=_published(table, date_order))
    if title is not None:
        rows = mark_independent(rows.with_columns(title=plain(title)))
    if exploratory:
        began = pl.when(pl.col("story").is_null()).then("published").otherwise(pl.col("published").min().over("story"))
        rows = rows.filter(Calendar().period(since, until).holds(began))
    return compare_outlets(voices_of(rows), rows).with_columns(exploratory=exploratory)


def _outlets(table: Table) -> pl.Series:
    cells = table.require(OUTLET)
    outlets = tidy(cells)
    table.refuse(outlets.is_null(), cells, "names no outlet")
    return one_spelling(outlets)


def _scores(table: Table, scale: Scale | None) -> pl.Series:
    cells = table.require(COLUMNS["score"])
    (numbers,) = parse_numbers(cells)
    table.refuse(numbers.is_null() & ~is_missing(cells), cells, "is not a number")
    scores, off_scale, problem = to_tone(numbers, scale)
    table.refuse(off_scale, cells, problem)
    return scores


def _stories(table: Table) -> pl.Series:
    stories = table.require(["story"])
    if stories.dtype.is_integer():
        return stories
    if stories.dtype.is_float():  # pandas' integers with gaps
        return stories.fill_nan(None)
    return tidy(stories)
