"""Articles, and any ready-made scores, from a table's rows."""

import ast
import json
import re
from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl

from tonewatch.collect.identity import MAX_NAME, MAX_TITLE, text_hashes
from tonewatch.collect.options import SourceOptions
from tonewatch.collect.ready_made import ReadyMade, ready_made
from tonewatch.core.text import plain, tidy
from tonewatch.tables import inputs
from tonewatch.tables.columns import OUTLET, Problem, Table, Unreadable, name_key
from tonewatch.tables.dates import UNCLEAR_DAY, is_unclear_day, parse_instants
from tonewatch.tables.decoding import decode, json_text
from tonewatch.tables.names import names_of

MAX_BODY = 20_000  # characters; no model reads further
# The outlet as the file spells it. Any other columns that could name one have this as their prefix.
WRITTEN_OUTLET = "written_outlet"

_ROLES = ("published", "title", "outlet", "url", "summary", "body")
# What R, pandas, SQL and NewsAPI write in place of nothing.
_MISSING = ["NA", "<NA>", "N/A", "#N/A", "NaN", "nan", "None", "NULL", "null", "\\N", "[Removed]"]
_PYTHON_VALUE = r"""^(b'.*'|b".*"|\{\s*['"].*\})$"""
_NUMBERED_TITLE = re.compile(r"(top|headline|title|news)\d+")
_TIME_OF_DAY = r"^\d{1,2}:\d\d(:\d\d(\.\d+)?)?\s*[A-Za-z ]*$"
_EXCEL_TIME_OF_DAY = r"^1899-12-3[01] "
_CREDITED = r"^(?<headline>.+) [-|\u2013\u2014] (?<credit>.+)$"
_HOST = r"^https?://(?:[^/@]*@)?(?:www\.)?([^/:?#]+)"
_AGGREGATOR = "news.google.com"


@dataclass(frozen=True)
class Collected:
    """A row per usable row of the table, so an article with several ready-made topics may have several.

    Beside the stored columns and any ready-made ones, `rows` has `position` in the table, `row`, the link's `host`, and
    the cells as they are `written_...`, by which a file's row is known again however it is read.
    Times are Unix seconds.
    """

    rows: pl.DataFrame
    scorer: str | None
    columns: dict[str, str]  # the column that was taken for each role
    unreadable: list[tuple[int, Unreadable]]  # each with its position
    has_bad_numbers: bool


def column_names(options: SourceOptions) -> dict[str, tuple[str, ...]]:
    chosen = {
        "title": options.title_column,
        "published": options.date_column,
        "outlet": options.outlet_column,
        "url": options.url_column,
        "score": options.score_column,
    }
    return {role: names_of(role) for role in _ROLES} | {role: (name,) for role, name in chosen.items() if name}


def date_cells(table: Table, options: SourceOptions) -> pl.Series:
    """The date column, joined with a column of clock times if the file keeps them apart."""
    dates = table.require(column_names(options)["published"], "Name the dates' column with --date-column.")
    clock = table.find(names_of("clock"))
    if clock is None or clock.name == dates.name or clock.dtype not in (pl.String, pl.Time) or dates.dtype.is_nested():
        return dates
    days = dates.cast(pl.String).str.replace(r"[ T]00:00:00(\.0+)?$", "")
    clock = clock.cast(pl.String).str.replace(_EXCEL_TIME_OF_DAY, "")
    joinable = clock.str.contains(_TIME_OF_DAY) & ~days.str.contains(r":|^\d{9,}")
    return (days + " " + clock).zip_with(joinable.fill_null(False), days) if joinable.any() else dates


def read_articles(table: Table, options: SourceOptions, now: datetime) -> Collected:
    """`options.timezone` and `options.outlet` are those that hold for this file."""
    names = column_names(options)
    table, positions = _one_title_a_row(table, names["title"])
    times = date_cells(table, options)
    scores = ready_made(table, options)
    if options.title_column or not scores:
        table.require(names["title"], "Name the headlines' column with --title-column.")
    for name in filter(None, (options.outlet_column, options.url_column)):
        table.require([name])
    cells = {"title": table.find_or_empty(names["title"])}
    cells |= {role: _optional(table, names[role]) for role in ("outlet", "url", "summary", "body")}
    if cells["body"].name == cells["title"].name or cells["body"].dtype != pl.String:
        del cells["body"]

    rows = _times(times, options).hstack(_texts(cells)).with_columns(position=positions, row=table.rows)
    rows = rows.hstack(_other_outlets(table, cells["outlet"]))
    if scores:
        rows = rows.hstack(scores.columns)
    rows = _with_outlets(rows, options.outlet)
    usable, unreadable = _set_aside(table, positions, _problems(rows, times, cells, scores, now))
    rows = _with_hashes(rows.filter(usable))
    taken = {"date": times.name} | {role: column.name for role, column in cells.items() if column.name}
    if options.score_column:
        taken["score"] = options.score_column
    has_bad_numbers = bool(scores and any(problem.bad.any() for problem in scores.problems))
    return Collected(rows, scores.scorer if scores else None, taken, unreadable, has_bad_numbers)


def _one_title_a_row(table: Table, title_names: tuple[str, ...]) -> tuple[Table, pl.Series]:
    """Some tables give a day's headlines side by side, as Top1, Top2 and so on. Also returns each row's position."""
    positions = pl.int_range(len(table.cells), eager=True)
    numbered = [str(place) for place, name in enumerate(table.header) if _NUMBERED_TITLE.fullmatch(name_key(name))]
    if len(numbered) < 2 or table.find(title_names) is not None:
        return table, positions
    long = table.cells.with_columns(title=pl.concat_list(pl.col(numbered).cast(pl.String)), position=positions)
    long = long.explode("title").drop_nulls("title")
    rows = table.rows.gather(long["position"])
    return replace(table, header=[*table.header, "title"], cells=long.drop("position"), rows=rows), long["position"]


def _optional(table: Table, names: tuple[str, ...]) -> pl.Series:
    column = table.find_or_empty(names)
    return table.find_or_empty(()) if column.dtype.is_nested() or column.dtype == pl.Object else column


def _times(cells: pl.Series, options: SourceOptions) -> pl.DataFrame:
    says_utc = name_key(cells.name).endswith(("utc", "gmt"))
    zone = "UTC" if says_utc else options.timezone or "UTC"
    published = parse_instants(cells, zone, options.date_order)
    written = published if zone == "UTC" else parse_instants(cells, "UTC", options.date_order)
    times = pl.DataFrame({"published": published, "written_time": written})
    return times.select(pl.all().dt.truncate("1s").dt.epoch("s"))


def _texts(cells: dict[str, pl.Series]) -> pl.DataFrame:
    written_title = plain(cells["title"])
    written_outlet = plain(cells["outlet"])
    texts = {
        "written_title": written_title,
        WRITTEN_OUTLET: written_outlet,
        "title": _without_python_spelling(written_title),
        "outlet": _without_python_spelling(written_outlet),
        "url": tidy(cells["url"]),
        "summary": plain(cells["summary"]),
    }
    if "body" in cells:
        texts["body"] = plain(cells["body"].str.head(MAX_BODY))
    values = pl.exclude("written_title", WRITTEN_OUTLET)
    return pl.DataFrame(texts).with_columns(pl.when(~values.is_in(_MISSING)).then(values))


def _without_python_spelling(texts: pl.Series) -> pl.Series:
    """Scripts often save bytes as b'...', and a nested field as {'main': ...}."""
    spelled = (texts.str.contains(_PYTHON_VALUE) & (texts.str.len_bytes() <= MAX_TITLE)).arg_true()
    if spelled.is_empty():
        return texts
    values = pl.Series([_python_value(text) for text in texts.gather(spelled)], dtype=pl.String)
    return texts.clone().scatter(spelled, plain(values))


def _python_value(text: str) -> str | None:
    try:
        value = json.loads(text) if text.startswith('{"') else ast.literal_eval(text)
    except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
        # Bytes whose backslashes or quotation marks were lost on the way.
        return text[2:-1] if text.startswith("b") else text
    return decode(value) if isinstance(value, bytes) else json_text(value)


def _other_outlets(table: Table, taken: pl.Series) -> list[pl.Series]:
    """The columns that an earlier import may have taken in this one's place."""
    keys = set(map(name_key, OUTLET)) - {name_key(taken.name)}
    others = [
        column
        for name, column in zip(table.header, table.cells, strict=True)
        if name_key(name) in keys and column.dtype == pl.String
    ]
    return [plain(column).alias(f"{WRITTEN_OUTLET}:{number}") for number, column in enumerate(others)]


def _with_outlets(rows: pl.DataFrame, chosen: str | None) -> pl.DataFrame:
    """An outlet's credit at the end of a title is no part of the headline. Google News names the outlet only there."""
    rows = rows.with_columns(host=pl.col("url").str.to_lowercase().str.extract(_HOST).str.head(MAX_NAME))
    named = pl.coalesce("outlet", pl.lit(chosen, pl.String))
    rows = rows.with_columns(outlet=pl.coalesce(named, "host"))
    credited = rows["title"].str.contains(r" [-|\u2013\u2014] ").arg_true()
    if credited.is_empty():
        return rows

    def letters(name: pl.Expr) -> pl.Expr:
        return name.str.to_lowercase().str.strip_prefix("the ").str.replace_all(r"[\W_]", "")

    parts = rows[credited].select(
        "title", "outlet", "host", pl.col("title").str.extract_groups(_CREDITED).alias("parts")
    )
    credit = pl.col("credit")
    aggregated = pl.col("outlet") == _AGGREGATOR
    site = pl.col("host").str.replace(r"(\.co|\.com)?\.\w+$", "")
    is_credit = pl.any_horizontal(aggregated, *(letters(credit) == letters(name) for name in (pl.col("outlet"), site)))
    parts = parts.unnest("parts").select(
        title=pl.when(is_credit).then("headline").otherwise("title"),
        outlet=pl.when(aggregated).then(credit).otherwise("outlet"),
    )
    return rows.with_columns(rows[column.name].clone().scatter(credited, column) for column in parts)


def _with_hashes(rows: pl.DataFrame) -> pl.DataFrame:
    text_hash = text_hashes(rows["title"])
    mended = rows["title"].ne_missing(rows["written_title"]).arg_true()
    written_hash = text_hash.clone().scatter(mended, text_hashes(rows["written_title"].gather(mended)))
    return rows.with_columns(text_hash=text_hash, written_hash=written_hash).drop("written_title")


def _problems(
    rows: pl.DataFrame, times: pl.Series, cells: dict[str, pl.Series], scores: ReadyMade | None, now: datetime
) -> list[Problem]:
    undated = rows["published"].is_null()
    problems = [Problem(undated & is_unclear_day(times), times, UNCLEAR_DAY)] if undated.any() else []
    problems += [
        Problem(undated, times, "is not a whole date in a known spelling and time zone"),
        Problem(rows["published"] > (now + inputs.FUTURE_SLACK).timestamp(), times, "is in the future"),
        Problem(rows["title"].str.len_chars() > MAX_TITLE, cells["title"], f"is over {MAX_TITLE:,} characters"),
        Problem(rows["outlet"].str.len_chars() > MAX_NAME, cells["outlet"], f"is over {MAX_NAME} characters"),
    ]
    if scores:
        return problems + scores.problems
    return [*problems, Problem(rows["title"].is_null(), cells["title"], "holds no headline")]


def _set_aside(
    table: Table, positions: pl.Series, problems: list[Problem]
) -> tuple[pl.Series, list[tuple[int, Unreadable]]]:
    """Which rows have no problem, and each other row with its first."""
    usable = pl.repeat(True, len(table.cells), eager=True)
    unreadable = []
    for problem in problems:
        bad = (problem.bad.fill_null(False) & usable).arg_true()
        if bad.is_empty():
            continue
        usable = usable.scatter(bad, False)
        values = problem.column.gather(bad).cast(pl.String).fill_null("").str.head(60)
        # As text, since Python has no year 0 or 10000.
        contents = table.cells[bad].with_columns(pl.selectors.temporal().dt.to_string()).iter_rows()
        for position, row, value, cells in zip(positions[bad], table.rows[bad], values, contents, strict=True):
            content = json.dumps(dict(zip(table.header, cells, strict=True)), ensure_ascii=False, default=str)
            unreadable.append((position, Unreadable(row, f"{problem.column.name} {value!r} {problem.text}", content)))
    return usable, unreadable
