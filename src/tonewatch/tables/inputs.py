"""The two tables that the model takes, checked. Any bad row stops the fit: part of a table would mislead."""

import math
import warnings
from datetime import datetime, timedelta

import polars as pl

from tonewatch.core.errors import InputError, NotEnoughDataError, TonewatchWarning
from tonewatch.core.text import one_spelling, tidy
from tonewatch.tables.columns import OUTLET, PUBLISHED, TITLE, Table
from tonewatch.tables.dates import UNCLEAR_DAY, DateOrder, is_unclear_day, parse_instants
from tonewatch.tables.numerals import Scale, is_missing, parse_numbers, to_tone
from tonewatch.tables.strays import stray_days

# The topic of articles that have none.
ALL = "all"
COLUMNS = {
    "window": ("window", "week", "month", "day", "period", "date"),
    "published": PUBLISHED,
    "topic": ("topic", "category"),
    "y": ("y",),
    "n": ("n",),
    "score": ("score", "tone", "sentiment"),
    "weight": ("weight", "relevance"),
    "outlet": OUTLET,
}
# Clocks and time zones can put real news this far ahead.
FUTURE_SLACK = timedelta(days=2)
# Smaller labels number the windows, and larger ones are dates.
_MOST_WINDOW_NUMBERS = 20_000


def is_window_table(table: Table) -> bool:
    table.refuse_unreadable()
    found = {role for role, names in COLUMNS.items() if table.find(names) is not None}
    if not found & {"y", "n", "score"}:
        table.require(
            COLUMNS["score"], "Give scored articles (published, score) or a window table (window, topic, y, n)."
        )
    if table.cells.is_empty():
        raise NotEnoughDataError(f"{table.source} has no rows, so there is nothing to smooth.")
    return {"y", "n"} <= found or "score" not in found


def window_table(table: Table, scale: Scale | None, order: DateOrder | None) -> pl.DataFrame:
    """`window, topic, y, n`."""
    labels, y_cells, n_cells = (table.require(COLUMNS[role]) for role in ("window", "y", "n"))
    window = first_days(labels, order)
    table.refuse(window.is_null(), labels, "is not a date" if window.dtype == pl.Date else "is not a whole number")
    y, n = parse_numbers(y_cells, n_cells)
    table.refuse(y.is_null() & ~is_missing(y_cells), y_cells, "is not a number")
    table.refuse(n.is_null() & ~(is_missing(n_cells) & y.is_null()), n_cells, "is not a plain number")
    table.refuse(n < 0, n_cells, "is negative")
    table.refuse((n > 1e12) | ((n > 0) & (n < 1e-12)), n_cells, "is outside 1e-12..1e12")
    table.refuse(y.is_null() & (n > 0), y_cells, "is missing although n is above 0")
    y, outside, problem = to_tone(y, scale)
    table.refuse(outside & (n > 0), y_cells, problem)
    frame = pl.DataFrame({"window": window, "topic": _topics(table), "y": y, "n": n})
    repeated = ~frame.select("window", "topic").to_struct().is_first_distinct()
    if repeated.any():
        table.refuse(repeated, labels, f"is repeated for the topic {frame['topic'].filter(repeated)[0]!r}")
    return _without_strays(frame, "window", table.source) if window.dtype == pl.Date else frame


def scored_articles(
    table: Table, scale: Scale | None, order: DateOrder | None, timezone: str, now: datetime
) -> pl.DataFrame:
    """`published, score, topic, weight`, and what else the model can use. Unscored rows are passed over."""
    times = table.require(PUBLISHED)
    score_cells = table.require(COLUMNS["score"])
    published = parse_instants(times, timezone, order)
    if published.has_nulls():
        table.refuse(is_unclear_day(times), times, UNCLEAR_DAY)
    table.refuse(published.is_null(), times, "is not a date")
    table.refuse(published > now + FUTURE_SLACK, times, "is in the future")
    optional = {
        role: table.find(COLUMNS.get(role, [role]))
        for role in ("weight", "scored_share", "reference_share", "shortcut_error")
    }
    cells = {"score": score_cells} | {role: column for role, column in optional.items() if column is not None}
    numbers = dict(zip(cells, parse_numbers(*cells.values()), strict=True))
    unscored = is_missing(score_cells)
    for role, values in numbers.items():
        table.refuse(values.is_null() & ~unscored, cells[role], "is not a number")
    if "weight" in numbers:
        table.refuse(~numbers["weight"].is_between(0, 1e12), cells["weight"], "is negative or over 1e12")
    numbers["score"], outside, problem = to_tone(numbers["score"], scale)
    table.refuse(outside, score_cells, problem)
    if unscored.all():
        raise NotEnoughDataError(f"No row of {table.source} has a score.")
    if (matched := table.find(["matched"])) is not None:  # as exported from a word list
        unscored &= tidy(matched).str.to_lowercase().ne_missing("false")
    if unscored.any():
        warnings.warn(
            f"Rows without a score are passed over: {unscored.sum():,} in {table.source}.", TonewatchWarning, 2
        )
    frame = pl.DataFrame(
        {"published": published, "topic": _topics(table), **numbers, **_labels(table, timezone, order)}
    ).filter(~unscored)
    frame = _without_strays(frame, "published", table.source).with_columns(pl.col("score").fill_null(math.nan))
    return frame if "weight" in numbers else frame.with_columns(weight=1.0)


def _without_strays(frame: pl.DataFrame, column: str, source: str) -> pl.DataFrame:
    day = pl.col(column).dt.epoch("d")
    # An article has a row for each of its topics.
    counts = frame.group_by("topic", day=day).len().group_by("day").agg(articles=pl.col("len").max())
    is_stray = day.is_in(stray_days(counts))
    strays = frame.filter(is_stray)[column].dt.to_string("%Y-%m-%d")
    if strays.is_empty():
        return frame
    which = f"{len(strays):,} in {source}, such as {strays[0]}"
    if len(strays) == len(frame):
        raise InputError(f"Every date is a placeholder: {which}.")
    message = f"Rows whose date is a placeholder, or lies far from all the others, are set aside: {which}."
    warnings.warn(message, TonewatchWarning, stacklevel=3)
    return frame.filter(~is_stray)


def _labels(table: Table, timezone: str, order: DateOrder | None) -> dict[str, pl.Series]:
    labels = {name: column for name in ("article", "story") if (column := table.find([name])) is not None}
    if (outlets := table.find(OUTLET)) is not None:
        labels["outlet"] = one_spelling(tidy(outlets).fill_null("unnamed"))
    if (titles := table.find(TITLE)) is not None:
        labels["title"] = titles
    if (copies := table.find(["copy"])) is not None:
        spelled = tidy(copies).str.to_lowercase()
        if spelled.drop_nulls().is_in(["true", "false"]).all():  # a column of this name may also hold an article's text
            labels["copy"] = spelled.eq_missing("true")
    if (times := table.find(["known"])) is not None:
        labels["known"] = parse_instants(times, timezone, order)
        table.refuse(labels["known"].is_null() & ~is_missing(times), times, "is not a date")
    return labels


def _topics(table: Table) -> pl.Series:
    column = table.find(COLUMNS["topic"])
    if column is None:
        return pl.repeat(ALL, len(table.cells), eager=True)
    topics = tidy(column)
    table.refuse(topics.is_null(), column, "names no topic")
    return one_spelling(topics)


def first_days(labels: pl.Series, order: DateOrder | None) -> pl.Series:
    """Each window's first day as written, whatever its zone, or its number."""
    if labels.dtype.is_temporal():
        return labels.dt.date()
    text = tidy(labels)
    if not (days := text.str.to_date("%Y-%m-%d", strict=False)).has_nulls() and (text.str.len_bytes() == 10).all():
        return days
    number = text.cast(pl.Float64, strict=False)
    if (number.abs() < _MOST_WINDOW_NUMBERS).sum() > len(text) / 2:
        return number.cast(pl.Int64, strict=False).set(number != number.floor(), None)
    if (text.str.contains(r"^\d{4}-W\d\d$")).all():
        return (text + "-1").str.to_date("%G-W%V-%u", strict=False)
    firsts = text.str.replace(r"^(\d{4}-\d\d-\d\d)[T /].*", "$1").str.replace(r"^(\d{4}-\d\d)$", "${1}-01")
    return parse_instants(firsts, "UTC", order).dt.date()
