"""Articles, and any ready-made scores, from a file."""

import json
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from tonewatch.collect.identity import MAX_TITLE, hashed, identity_key, mentions, text_hashes
from tonewatch.collect.options import SourceOptions
from tonewatch.collect.ready_made import ready_made, ready_made_key
from tonewatch.core.text import plain, tidy
from tonewatch.tables import inputs
from tonewatch.tables.columns import OUTLET, PUBLISHED, TITLE, Problem, Table, Unreadable
from tonewatch.tables.dates import parse_instants

COLUMNS = {
    "published": PUBLISHED,
    "title": TITLE,
    "outlet": OUTLET,
    "url": ("url", "link", "web_url"),
    "summary": ("summary", "description", "abstract"),
    "body": ("body", "content", "full_text", "article_text", "body_text", "text"),
}
MAX_BODY = 20_000  # characters; no model reads further
_TIME_OF_DAY = r"^\d{1,2}:\d\d(:\d\d(\.\d+)?)?\s*[A-Za-z ]*$"
_EXCEL_TIME_OF_DAY = r"^1899-12-3[01] "


@dataclass(frozen=True)
class Collected:
    """A row per usable row of the file, so an article with several ready-made topics may have several."""

    rows: pl.DataFrame  # the stored columns; `unnamed` where the file gives no outlet; any `ReadyMade.columns`
    scorer: str | None
    filtered: int
    unreadable: list[Unreadable]


def column_names(options: SourceOptions) -> dict[str, tuple[str, ...]]:
    chosen = {
        "title": options.title_column,
        "published": options.date_column,
        "outlet": options.outlet_column,
        "url": options.url_column,
        "score": options.score_column,
    }
    return {**COLUMNS, **{role: (name,) for role, name in chosen.items() if name}}


def read_articles(table: Table, file_name: str, options: SourceOptions, timezone: str, now: datetime) -> Collected:
    names = column_names(options)
    times, scores = _times(table, names["published"]), ready_made(table, options)
    if options.title_column or not scores:
        table.require(names["title"], "Name the headlines' column with --title-column.")
    for name in filter(None, (options.outlet_column, options.url_column)):
        table.require([name])
    cells = {role: table.find_or_empty(names[role]) for role in ("title", "outlet", "url", "summary")}
    rows = pl.DataFrame(
        {
            "published": parse_instants(times, timezone, options.date_order).dt.truncate("1s"),
            "url": tidy(cells.pop("url")),
            **{role: plain(column) for role, column in cells.items()},
        }
    )
    if (body := table.find(names["body"])) is not None and body.name != cells["title"].name and body.dtype == pl.String:
        rows = rows.with_columns(body=plain(body.str.head(MAX_BODY)))
    problems: list[Problem] = [
        (rows["published"].is_null(), times, "is not a whole date in a known spelling and time zone"),
        (rows["published"] > now + inputs.FUTURE_SLACK, times, "is in the future"),
        (rows["published"].dt.epoch("s") == 0, times, "is the Unix epoch, which stands for no date"),
        (rows["title"].str.len_chars() > MAX_TITLE, cells["title"], f"is over {MAX_TITLE:,} characters"),
    ]
    if scores:
        rows, problems = rows.hstack(scores.columns), problems + scores.problems
    else:
        problems.append((rows["title"].is_null(), cells["title"], "holds no headline"))
    usable, unreadable = _set_aside(table, problems)

    host = pl.col("url").str.to_lowercase().str.extract(r"^https?://(?:[^/@]*@)?(?:www\.)?([^/:?#]+)")
    rows = rows.with_columns(
        outlet=pl.coalesce("outlet", pl.lit(options.outlet, pl.String), host),
        unnamed=pl.col("outlet").is_null(),
        text_hash=text_hashes(rows["title"]),
    )
    # Neither the time zone nor the file's name is part of an identity, so that changing them adds nothing.
    as_written = (
        rows if timezone == "UTC" else rows.with_columns(published=parse_instants(times, "UTC", options.date_order))
    )
    key = as_written.filter(usable).select(ready_made_key(rows.columns) if scores else identity_key())
    rows = rows.filter(usable).with_columns(
        identity=hashed(key.to_series()), outlet=pl.col("outlet").fill_null(file_name)
    )
    wanted = rows.filter(mentions(options.keywords)) if options.keywords else rows
    return Collected(
        wanted, scores.scorer if scores else None, len(rows) - len(wanted), sorted(table.unreadable + unreadable)
    )


def _times(table: Table, names: tuple[str, ...]) -> pl.Series:
    """The date column, joined with a column of clock times if the file keeps them apart."""
    dates = table.require(names, "Name the dates' column with --date-column.")
    clock = table.find(["time"])
    if clock is None or clock.name == dates.name or clock.dtype not in (pl.String, pl.Time):
        return dates
    days = dates.cast(pl.String).str.replace(r"[ T]00:00:00(\.0+)?$", "")
    clock = clock.cast(pl.String).str.replace(_EXCEL_TIME_OF_DAY, "")
    joinable = clock.str.contains(_TIME_OF_DAY) & ~days.str.contains(r":|^\d{9,}")
    return (days + " " + clock).zip_with(joinable.fill_null(False), days) if joinable.any() else dates


def _set_aside(table: Table, problems: list[Problem]) -> tuple[pl.Series, list[Unreadable]]:
    """Which rows have no problem, and each other row with its first."""
    usable, unreadable = pl.repeat(True, len(table.cells), eager=True), []
    for bad, column, problem in problems:
        bad = bad.fill_null(False) & usable
        usable &= ~bad
        for row, value, cells in zip(
            table.rows.filter(bad), column.filter(bad), table.cells.filter(bad).rows(), strict=True
        ):
            content = json.dumps(dict(zip(table.header, cells, strict=True)), ensure_ascii=False, default=str)
            unreadable.append(Unreadable(row, f"{column.name} {str(value or '')[:60]!r} {problem}", content))
    return usable, unreadable
