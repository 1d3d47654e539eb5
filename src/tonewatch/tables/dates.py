"""Dates and times as people write them. What cannot be read for certain is null, never a guess."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

import polars as pl
from dateutil import parser

from tonewatch.core.errors import InputError

DateOrder = Literal["dmy", "mdy", "ymd"]

INSTANT = pl.Datetime("us", "UTC")
# Bare numbers in this range are a spreadsheet's days, from 1973 to 2064.
_SERIAL_DAYS = (27_000, 60_000)
_SERIAL_DAY_OF_1970 = 25_569
# Smaller ones are also recent days as Stata, SAS and R count them.
_UNCLEAR_DAYS = (10_000, _SERIAL_DAYS[0] - 1)
UNCLEAR_DAY = (
    "is an ambiguous day number: Excel counts from 1900, Stata and SAS from 1960, and R from 1970. "
    "Save the column as dates, such as 2024-01-31"
)

_HOURS = {
    "UTC": 0, "UT": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2,
    "EET": 2, "EEST": 3, "MSK": 3, "SAST": 2, "WAT": 1, "EAT": 3, "PKT": 5, "IST": 5.5, "SGT": 8, "HKT": 8, "AWST": 8,
    "JST": 9, "KST": 9, "ACST": 9.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "BRT": -3, "EST": -5, "EDT": -4,
    "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10,
}  # fmt: skip
_REGIONS = {"ET": "America/New_York", "CT": "America/Chicago", "MT": "America/Denver", "PT": "America/Los_Angeles"}
_ENGLISH_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# How months begin in Dutch, French, German, Italian, Portuguese and Spanish, where English differs.
_MONTHS = {
    "ene": "Jan", "gen": "Jan", "fev": "Feb", "mrz": "Mar", "mrt": "Mar", "maa": "Mar", "abr": "Apr", "avr": "Apr",
    "mai": "May", "mag": "May", "mei": "May", "juin": "Jun", "giu": "Jun", "juil": "Jul", "lug": "Jul", "ago": "Aug",
    "aou": "Aug", "set": "Sep", "out": "Oct", "okt": "Oct", "ott": "Oct", "dez": "Dec", "dic": "Dec",
} | {month.lower(): month for month in _ENGLISH_MONTHS}  # fmt: skip
_WEEKDAYS = (
    "(mon|tues|wednes|thurs|fri|satur|sun)day|(mon|diens|donners|frei|sams|sonn)tag|mittwoch|"
    "(maan|dins|woens|donder|vrij|zater|zon)dag|(lun|mar|mercre|jeu|vendre|same)di|dimanche|"
    "lunes|martes|mi[eé]rcoles|jueves|viernes|s[aá]bado|domingo|(lune|marte|mercole|giove|vener)d[iì]|sabato|domenica"
)
# What archives and services write around a date, and what is put in its place.
_REWRITES = {
    rf"(?i)\b({_WEEKDAYS})\b,? *": "",
    r"^[\p{L}-]+\.?, *(\d{1,2}\.? )": "$1",  # any other weekday before a day
    r"(?i)(\d{4}|[AP]M),? [^\d]*\b(edition|final)\b.*$": "$1",
    r"\b([ECMP])(?:astern|entral|ountain|acific)(?: Standard| Daylight)? Time$": "${1}T",
    r"^(\d\d)/(\d\d)/(\d{4}), (.* [AP]M), \+0000 UTC$": "$3-$1-$2 $4 UTC",  # Google News, which is month first
    r"([-+]\d{4}) [A-Z]{3,4}$": "$1",
    r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)(Z?)$": "$1-$2-${3}T$4:$5:$6$7",
    r"( Uhr|[, ]+)$": "",
}
_NUMERIC_DATE = r"(?:^|\s)(?<a>\d{1,2})(?<mark>[/.\- ]) ?(?<b>\d{1,2})[/.\- ] ?(?<c>\d{4}|\d{2})(?:$|[\sT,])"
_ISO_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M", "%Y-%m-%d")
_LONGEST = 100


def parse_instants(
    column: pl.Series, zone: str = "UTC", order: DateOrder | None = None, *, skip_ambiguous: bool = False
) -> pl.Series:
    """Instants in UTC. Times that name no zone, and bare dates, are read in `zone`.

    A column whose day and month could be swapped is an error; `skip_ambiguous` judges each value alone, as null.
    """
    if column.dtype == pl.Date or column.dtype == pl.Datetime:
        aware = getattr(column.dtype, "time_zone", None)
        return (column if aware else _localise(column.cast(pl.Datetime("us")), zone)).cast(INSTANT)
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise InputError(f"The column {column.name!r} holds {column.dtype} values, not dates.")
    text = column.cast(pl.String).str.strip_chars()
    instants = _from_iso(text, zone)
    if instants.null_count() > text.null_count():
        rest = text.filter(instants.is_null()).drop_nulls().unique(maintain_order=True)
        instants = instants.fill_null(
            text.replace_strict(rest, _from_other(rest, zone, order, skip_ambiguous), default=None)
        )
    return instants


def is_unclear_day(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).cast(pl.Float64, strict=False).is_between(*_UNCLEAR_DAYS)


def order_examples(column: pl.Series) -> pl.Series:
    """A few dates such as 31/01/2024 that say as much about the order of day and month as the whole column."""
    if column.dtype == pl.Categorical:
        column = column.cast(pl.String)
    text = column if column.dtype == pl.String else pl.Series(dtype=pl.String)
    found = _numeric_parts(_rewritten(text.filter(text.str.contains(_NUMERIC_DATE)).unique(maintain_order=True)))
    kind = pl.struct(
        "mark",
        day_first=pl.col("a") > 12,
        month_first=pl.col("b") > 12,
        same=pl.col("a") == pl.col("b"),
        year_digits=pl.col("c").str.len_chars(),
    )
    return found.drop_nulls("a").filter(kind.is_first_distinct())["text"]


def settle_order(examples: pl.Series) -> DateOrder:
    """The one order that dates such as 31/01/2024 allow."""
    found = _numeric_parts(examples)
    day_first = found.filter(pl.col("a") > 12)["text"]
    month_first = found.filter(pl.col("b") > 12)["text"]
    advice = "Say which with --date-order dmy, mdy or ymd."
    if (found["mark"] == "-").all() and (found["c"].str.len_chars() == 2).all():
        raise InputError(f"The date {found['text'][0]!r} could begin or end with its year. {advice}")
    if len(day_first) and len(month_first):
        raise InputError(f"The dates {day_first[0]!r} and {month_first[0]!r} differ in their order. {advice}")
    if len(month_first):
        return "mdy"
    unclear = found.filter(pl.col("a") != pl.col("b"), pl.col("mark") != ".")["text"]  # dots go with day first
    if len(unclear) and not len(day_first):
        raise InputError(f"The date {unclear[0]!r} could be day first or month first. {advice}")
    return "dmy"


def _localise(naive: pl.Series, zone: str) -> pl.Series:
    """A repeated hour is read as its first pass, and a skipped one as the hour after."""

    def place(times: pl.Series) -> pl.Series:
        return times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").cast(INSTANT)

    return place(naive).fill_null(place(naive + timedelta(hours=1)))


def _from_iso(text: pl.Series, zone: str) -> pl.Series:
    text = text.str.extract(r"^(\d{4}-.*)").str.replace(" ", "T", literal=True)
    instants = text.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="us", strict=False).cast(INSTANT)
    for spelling in _ISO_FORMATS:
        if instants.null_count() > text.null_count():
            instants = instants.fill_null(_localise(text.str.to_datetime(spelling, time_unit="us", strict=False), zone))
    return instants


def _from_other(text: pl.Series, zone: str, order: DateOrder | None, skip_ambiguous: bool) -> pl.Series:
    number = text.cast(pl.Float64, strict=False)
    words = _year_first(_in_english(_rewritten(text)), order, skip_ambiguous)
    instants = _from_number(number, zone).fill_null(_from_iso(words, zone)).fill_null(_from_email(words))
    open_rows = (instants.is_null() & number.is_null() & words.is_not_null()).arg_true()
    spelled = [_from_words(value, ZoneInfo(zone)) for value in words.gather(open_rows)]
    return instants.scatter(open_rows, pl.Series(spelled, dtype=INSTANT)) if spelled else instants


def _rewritten(text: pl.Series) -> pl.Series:
    plain = pl.first().str.normalize("NFKC").str.strip_chars()
    for pattern, replacement in _REWRITES.items():
        plain = plain.str.replace(pattern, replacement)
    return text.to_frame().select(plain).to_series()


def _in_english(text: pl.Series) -> pl.Series:
    """Translate the month of a date that is written day first."""
    parts = text.str.extract_groups(
        r"^(?<day>\d{1,2})\.? (?:de )?(?<month>\p{L}+)\.? (?:de )?(?<rest>.*)"
    ).struct.unnest()
    start = pl.col("month").str.to_lowercase().str.normalize("NFD").str.replace_all(r"\p{M}", "")
    month = pl.coalesce(start.str.head(length).replace_strict(_MONTHS, default=None) for length in (4, 3))
    return parts.select(pl.format("{} {} {}", "day", month, "rest")).to_series().fill_null(text)


def _from_email(text: pl.Series) -> pl.Series:
    """The spelling that feeds use, without dateutil's cost."""
    numeric = text.str.replace(" (GMT|UTC)$", " +0000").str.extract(r"^(\d+ \w+ \d{4} [\d:]+ [-+]\d{4})$")
    return numeric.str.to_datetime("%d %b %Y %H:%M:%S %z", time_unit="us", strict=False).cast(INSTANT)


def _from_number(number: pl.Series, zone: str) -> pl.Series:
    """Serial days, 20240131, 202401312359, 20240131235900, or Unix time from 1973 on in seconds down to nanoseconds."""
    value = pl.first()
    digits = value.cast(pl.Int64, strict=False).cast(pl.String)
    serial_seconds = ((pl.when(value.is_between(*_SERIAL_DAYS)).then(value) - _SERIAL_DAY_OF_1970) * 86_400).round()
    local = pl.coalesce(
        (serial_seconds * 1e6).cast(pl.Int64).cast(pl.Datetime("us")),
        digits.str.extract(r"^(\d{8})$").str.to_datetime("%Y%m%d", time_unit="us", strict=False),
        digits.str.extract(r"^((?:19|20)\d{10})$").str.to_datetime("%Y%m%d%H%M", time_unit="us", strict=False),
        digits.str.extract(r"^(\d{14})$").str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False),
    )
    unix = pl.coalesce(
        pl.when(value.is_between(1e8 * unit, 5e9 * unit)).then(value * (1e6 / unit)) for unit in (1, 1e3, 1e6, 1e9)
    )
    both = number.to_frame().select(local=local, unix=unix.round().cast(pl.Int64).cast(INSTANT))
    return _localise(both["local"], zone).fill_null(both["unix"])


def _numeric_parts(text: pl.Series) -> pl.DataFrame:
    """`a, mark, b, c` of a/b/c, beside the `text`."""
    parts = text.str.extract_groups(_NUMERIC_DATE).struct.unnest()
    return parts.with_columns(pl.col("a", "b").cast(pl.Int32, strict=False), text=text)


def _year_first(text: pl.Series, order: DateOrder | None, skip_ambiguous: bool) -> pl.Series:
    """Rewrite 31/01/2024 and its kin as 2024-01-31, in the one order that the whole column allows."""
    parts = _numeric_parts(text)
    found = parts.drop_nulls("a")
    if found.is_empty():
        return text
    if skip_ambiguous:  # dateutil reads the others rightly
        unclear = (pl.max_horizontal("a", "b") <= 12) & (pl.col("a") != pl.col("b"))
        return parts.select(pl.when(unclear).then(None).otherwise("text")).to_series()
    order = order or settle_order(found["text"])
    year, month, day = (pl.col("abc"[order.index(field)]).cast(pl.Int32) for field in "ymd")
    year = pl.when(year < 70).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    rest = pl.col("text").str.replace(_NUMERIC_DATE, " ").str.strip_chars()
    rewritten = pl.format("{}-{}-{} {}", year, *(part.cast(pl.String).str.zfill(2) for part in (month, day)), rest)
    return parts.select(pl.coalesce(rewritten.str.strip_chars(), "text")).to_series()


def _from_words(text: str, zone: tzinfo) -> datetime | None:
    if len(text) > _LONGEST or re.match(r"\d{4}-(1[3-9]|[2-9]\d)-", text):  # dateutil would swap day and month
        return None
    text = re.sub(r"(?:GMT|UTC) ?(?=[-+]\d)", " ", text)  # dateutil reads GMT+3 the POSIX way, as -03:00
    text = re.sub(r"\s*\([^()]*\)$", "", text)
    try:
        moment = parser.parse(text, default=datetime(4, 1, 1), tzinfos=_named_zone)  # noqa: DTZ001
        # A missing year, month or day comes from the default, so another default exposes it.
        if moment.year == 4 or 1 in (moment.month, moment.day):
            other = parser.parse(text, default=datetime(8, 3, 2), tzinfos=_named_zone)  # noqa: DTZ001
            if other != moment:
                return None
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    except ValueError, ArithmeticError, KeyError:
        return None


def _named_zone(name: str | None, offset: int | None) -> tzinfo | None:
    """Raises KeyError for an unknown name, which dateutil alone would read as local time."""
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name is None:
        return None
    return ZoneInfo(_REGIONS[name]) if name in _REGIONS else timezone(timedelta(hours=_HOURS[name]))
