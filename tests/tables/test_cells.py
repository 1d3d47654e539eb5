from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tonewatch import InputError
from tonewatch.core.text import plain
from tonewatch.tables.dates import parse_instants
from tonewatch.tables.numerals import parse_numbers


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-03-05T10:00:00+05:30", "2024-03-05 04:30"),
        ("2024-03-05 10:00:00 -0500", "2024-03-05 15:00"),
        ("2024-03-05 10:00 GMT+3", "2024-03-05 07:00"),
        ("Mon, 06 Jul 2026 00:30:00 CEST", "2026-07-05 22:30"),
        ("Tue Mar 05 2024 10:00:00 GMT+0100 (Central European Time)", "2024-03-05 09:00"),
        ("2026/3/27 14:05:00", "2026-03-27 14:05"),
        (" 7:51  PM ET Fri, 17 July 2020", "2020-07-17 23:51"),
        ("7:51 PM ET Fri, 17 Jan 2020", "2020-01-18 00:51"),
        ("18-Jul-20", "2020-07-18 00:00"),
        ("1 January 2024", "2024-01-01 00:00"),
        ("31/01/2024 9:05 PM", "2024-01-31 21:05"),
        ("1/31/24", "2024-01-31 00:00"),
        ("05.01.2024", "2024-01-05 00:00"),
        ("1394470370000", "2014-03-10 16:52:50"),
        ("1394470370", "2014-03-10 16:52:50"),
        ("20240131", "2024-01-31 00:00"),
        ("20240131235900", "2024-01-31 23:59"),
        ("March 14, 2023 Tuesday 2:30 PM Eastern Time", "2023-03-14 18:30"),
        ("April 2, 2023, Sunday, Late Edition - Final", "2023-04-02 00:00"),
        ("Montag 13. März 2023 14:30 Uhr", "2023-03-13 14:30"),
        ("13 maart 2023 maandag", "2023-03-13 00:00"),
        ("lundi 13 mars 2023", "2023-03-13 00:00"),
        ("2023-03-13 10:15:00 +0100 CET", "2023-03-13 09:15"),
        ("45322.5", "2024-01-31 12:00"),
        *(
            (bad, None)
            for bad in [
                "Jul-18",
                "March 2024",
                "10:30",
                "2024",
                "5 March 2024 10:00 XYZ",
                "2024-13-01",
                "soon",
                "9" * 50,
            ]
        ),
    ],
)
def test_date_spellings(text, expected):
    assert parse_instants(pl.Series([text]))[0] == (expected and datetime.fromisoformat(expected).replace(tzinfo=UTC))


def test_the_whole_column_settles_day_and_month():
    assert parse_instants(pl.Series(["01/02/2024", "13/02/2024"]))[0].month == 2
    assert parse_instants(pl.Series(["01/02/2024", "02/13/2024"]))[0].month == 1
    assert parse_instants(pl.Series(["01/02/2024"]), order="dmy")[0].month == 2
    for unclear in (["01/02/2024"], ["13/02/2024", "02/13/2024"], ["23-01-15"]):
        with pytest.raises(InputError, match="--date-order"):
            parse_instants(pl.Series(unclear))


def test_times_without_a_zone_are_local_even_when_the_clock_skips_them():
    instants = parse_instants(pl.Series(["2024-04-26", "2024-01-10 12:00", "2024-01-10T12:00:00Z"]), "Africa/Cairo")
    assert instants.dt.to_string("%d %H").to_list() == ["25 22", "10 10", "10 12"]


@given(
    st.lists(st.datetimes(datetime(1975, 1, 1), datetime(2060, 1, 1)), min_size=1, max_size=5),  # noqa: DTZ001
    st.sampled_from(
        [
            "%Y-%m-%dT%H:%M:%SZ",
            "%Y/%m/%d %H:%M:%S",
            "%d.%m.%Y %H:%M:%S",
            "%a, %d %b %Y %H:%M:%S GMT",
            "%B %d, %Y %I:%M:%S %p",
        ]
    ),
)
def test_dates_round_trip(moments, spelling):
    parsed = parse_instants(pl.Series([moment.strftime(spelling) for moment in moments]))
    assert parsed.to_list() == [moment.replace(microsecond=0, tzinfo=UTC) for moment in moments]


@given(st.lists(st.none() | st.text("0123456789-/.: TZe+", max_size=22) | st.text(max_size=12), max_size=6))
def test_no_text_crashes_the_parsers(values):
    column = pl.Series(values, dtype=pl.String)
    assert (
        len(parse_instants(column, order="dmy")) == len(parse_numbers(column)[0]) == len(plain(column)) == len(values)
    )


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ([["0,5", "\u22120,25"], ["1.234", "2,500"]], [[0.5, -0.25], [1234, 2.5]]),
        ([["0.5", "1e-2"], ["1,234", "2.500"]], [[0.5, 0.01], [1234, 2.5]]),
        ([["(0.5)", "0.25-"]], [[-0.5, -0.25]]),
        ([["1,234", "n/a", "inf"]], [[None, None, None]]),
    ],
)
def test_columns_settle_the_decimal_mark_together(columns, expected):
    assert [column.to_list() for column in parse_numbers(*map(pl.Series, columns))] == expected


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("Bank won&amp;#x27;t fail", "Bank won't fail"),
        ("Growth &lt;1% as debt &gt;90% of GDP", "Growth <1% as debt >90% of GDP"),
        ("&lt;b&gt;Oil&lt;/b&gt; falls", "Oil falls"),
        ('<p>One</p><p>two <a href="x">links</a></p>', "One two links"),
        ("S&P and AT&T &copy x<a and y>b", "S&P and AT&T &copy x<a and y>b"),
        (" cafe\u0301\u00a0\n shuts\x00", "caf\u00e9 shuts"),
        ("<br/>", None),
    ],
)
def test_plain_text(raw, expected):
    assert plain(pl.Series([raw]))[0] == expected
