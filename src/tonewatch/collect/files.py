"""Articles, and any ready-made scores, from a file."""

import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import polars as pl

from tonewatch.collect.articles import MAX_TITLE, hashed, identity_key
from tonewatch.errors import InputError
from tonewatch.tables import inputs
from tonewatch.tables.columns import PUBLISHED, TITLE, Table, Unreadable
from tonewatch.tables.dates import DateOrder, parse_instants
from tonewatch.tables.numerals import Scale, is_missing, parse_numbers, to_tone
from tonewatch.tables.read import read_table
from tonewatch.tables.text import plain, tidy

COLUMNS = {
    "published": PUBLISHED,
    "title": TITLE,
    "outlet": ("outlet", "publisher", "publication", "source_name", "source", "newsroom", "channel"),
    "url": ("url", "link", "web_url"),
    "summary": ("summary", "description", "abstract"),
}
_TIME_OF_DAY = r"^\d{1,2}:\d\d(:\d\d(\.\d+)?)?\s*[A-Za-z ]*$"
_EXCEL_TIME_OF_DAY = r"^1899-12-3[01] "


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """What a file cannot say for itself."""

    title_column: str | None = None
    date_column: str | None = None
    outlet_column: str | None = None
    url_column: str | None = None
    score_column: str | None = None
    outlet: str | None = None
    scale: Scale | None = None
    date_order: DateOrder | None = None
    encoding: str = "utf-8"
    sheet: str | None = None

    @property
    def columns(self) -> dict[str, tuple[str, ...]]:
        chosen = {
            "title": self.title_column,
            "published": self.date_column,
            "outlet": self.outlet_column,
            "url": self.url_column,
            "score": self.score_column,
        }
        return {**COLUMNS, **{role: (name,) for role, name in chosen.items() if name}}


@dataclass(frozen=True)
class Collected:
    """A row per usable row of the source, so an article with several ready-made topics has several."""

    rows: pl.DataFrame  # identity, published, outlet, title, url, summary, text_hash; perhaps score, topic, weight
    unreadable: list[Unreadable]


def read_articles(path: Path, options: FileOptions, timezone: str, now: datetime) -> Collected:
    names = options.columns
    table = read_table(path, names, encoding=options.encoding, sheet=options.sheet)
    times = _times(table, options)
    if options.title_column or not options.score_column:
        table.require(names["title"], "Name the headlines' column with --title-column.")
    for role, flag in (("outlet", options.outlet_column), ("url", options.url_column)):
        if flag:
            table.require(names[role])
    cells = {role: _or_empty(table, names[role]) for role in ("title", "outlet", "url", "summary")}
    rows = pl.DataFrame(
        {
            "published": parse_instants(times, timezone, options.date_order).dt.truncate("1s"),
            "url": tidy(cells.pop("url")),
            **{role: plain(column) for role, column in cells.items()},
        }
    )
    problems = [
        (rows["published"].is_null(), times, "is not a whole date in a known spelling and time zone"),
        (rows["published"] > now + inputs.FUTURE_SLACK, times, "is in the future"),
        (rows["published"].dt.epoch("s") == 0, times, "is the Unix epoch, which stands for no date"),
        (rows["title"].str.len_chars() > MAX_TITLE, cells["title"], f"is over {MAX_TITLE:,} characters"),
    ]
    if options.score_column:
        ready_made, bad_scores = _ready_made(table, options)
        rows, problems = rows.hstack(ready_made), problems + bad_scores
    else:
        problems.append((rows["title"].is_null(), cells["title"], "holds no headline"))
    usable, unreadable = _set_aside(table, problems)

    host = pl.col("url").str.to_lowercase().str.extract(r"^https?://(?:[^/@]*@)?(?:www\.)?([^/:?#]+)")
    rows = rows.filter(usable).with_columns(outlet=pl.coalesce("outlet", pl.lit(options.outlet, pl.String), host))
    key = _ready_made_key(rows.columns) if options.score_column else identity_key()
    rows = rows.with_columns(
        identity=hashed(rows.select(key).to_series()),
        text_hash=hashed(rows["title"].fill_null("")),
        # The file's name is no part of an identity, so that a renamed copy adds nothing.
        outlet=pl.col("outlet").fill_null(path.name.partition(".")[0] or path.name),
    )
    return Collected(rows, sorted(table.unreadable + unreadable))


def _or_empty(table: Table, names: tuple[str, ...]) -> pl.Series:
    column = table.find(names)
    return pl.Series(names[0], dtype=pl.String).extend_constant(None, len(table.cells)) if column is None else column


def _times(table: Table, options: FileOptions) -> pl.Series:
    """The date column, joined with a column of clock times if the file keeps them apart."""
    dates = table.require(options.columns["published"], "Name the dates' column with --date-column.")
    clock = table.find(["time"])
    if clock is None or clock.name == dates.name or clock.dtype not in (pl.String, pl.Time):
        return dates
    days = dates.cast(pl.String).str.replace(r"[ T]00:00:00(\.0+)?$", "")
    clock = clock.cast(pl.String).str.replace(_EXCEL_TIME_OF_DAY, "")
    joinable = clock.str.contains(_TIME_OF_DAY) & ~days.str.contains(r":|^\d{9,}")
    return (days + " " + clock).zip_with(joinable.fill_null(False), days) if joinable.any() else dates


def _ready_made(table: Table, options: FileOptions) -> tuple[pl.DataFrame, list[tuple[pl.Series, pl.Series, str]]]:
    """`score` and `item`, with `topic` and `weight` if the file has them; and what is wrong with them."""
    score_cells = table.require(options.columns["score"])
    topic, weight_cells = table.find(["topic"]), table.find(inputs.COLUMNS["weight"])
    score, *weights = parse_numbers(score_cells, *([] if weight_cells is None else [weight_cells]))
    score, outside, problem = to_tone(score, options.scale)
    table.refuse(outside, score_cells, problem)  # the other rows are then on the wrong scale too
    if len(score) and score.is_null().all():
        raise InputError(f"{table.source}: no value in the column {score_cells.name!r} is a number.")
    problems = [(score.is_null() & ~is_missing(score_cells), score_cells, "is not a number")]
    columns = {"score": score, "item": tidy(_or_empty(table, ("article", "id")))}
    if topic is not None:
        columns |= {"topic": tidy(topic), "weight": weights[0] if weights else pl.ones(len(score), eager=True)}
        if weight_cells is not None:
            bad = ~(columns["weight"] >= 0).fill_null(False) & columns["topic"].is_not_null()
            problems.append((bad, weight_cells, "is not a number of 0 or more"))
    return pl.DataFrame(columns), problems


def _ready_made_key(columns: list[str]) -> pl.Expr:
    """Like `identity_key`, but rows that share one are separate articles if their ids, or else their scores, differ."""
    # With neither an id nor a title, equal rows are separate ratings.
    occurrence = pl.int_range(pl.len()).over("outlet", "published", "score", *{"topic"} & set(columns))
    untitled = pl.coalesce("item", pl.format("{}#{}", pl.col("score").fill_null(float("nan")), occurrence))
    number = pl.coalesce("item", pl.col("score").cast(pl.String)).rank("dense").over(identity_key())
    suffix = pl.when(pl.col("title").is_null()).then(untitled).when(number > 1).then(number.cast(pl.String))
    return pl.concat_str(identity_key(), suffix, separator="\x1f", ignore_nulls=True)


def _set_aside(table: Table, problems: list[tuple[pl.Series, pl.Series, str]]) -> tuple[pl.Series, list[Unreadable]]:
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
