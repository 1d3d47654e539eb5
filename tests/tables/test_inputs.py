"""What `smooth` takes, and what it refuses."""

from datetime import UTC, date, datetime

import pandas as pd
import polars as pl
import pytest

import tonewatch
from helpers import REFERENCE, scored
from tonewatch.tables import inputs
from tonewatch.tables.columns import Table

TABLE = pl.read_csv(REFERENCE / "sparse.csv")


def edited(column, value, row=7):
    values = TABLE[column].to_list()
    values[row] = value
    return TABLE.with_columns(pl.Series(column, values, strict=False))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (edited("y", 4.5, 1), r"row 1: y '4.5' is outside -1..1.*--scale"),
        (edited("n", -1.0), "row 7: n '-1.0' is negative"),
        (edited("y", None, 1), r"row 1: y \(empty\) is missing although n"),
        (edited("y", float("inf")), "row 7: y 'inf' is not a number"),
        (edited("y", "about 0.2"), "row 7: y 'about 0.2' is not a number"),
        (edited("window", "Total"), "row 7: window 'Total' is not a date"),
        (edited("window", "2024-01-09"), "not evenly spaced: 2024-01-09"),
        (edited("window", "2024-02-30"), "is not a date"),
        (edited("topic", " "), "row 7: topic .* names no topic"),
        (pl.concat([TABLE, TABLE[5]]), "row 240: window '2024-01-07' is repeated for the topic 'topic2'"),
        (TABLE.drop("n"), "no 'n' column"),
        (TABLE.with_columns(Y=1), "more than one column named 'y'"),
        (scored().with_columns(weight=-1.0), "row 0: weight '-1.0' is negative"),
        (scored().with_columns(pl.col("published").dt.offset_by("75y")), "in the future"),
        ([1, 2], "pandas or Polars"),
    ],
)
def test_bad_rows_are_named(frame, message):
    with pytest.raises(tonewatch.InputError, match=message):
        tonewatch.smooth(frame)


@pytest.mark.parametrize(
    "options",
    [{"variant": "best"}, {"preset": "papre"}, {"draws": 0}, {"seed": -1}, {"window": "fortnightly"},
     {"timezone": "Mars/Base"}, {"week_start": "noday"}, {"threshold": 25}, {"scale": (1, 1)}],
)  # fmt: skip
def test_bad_options_are_named(options):
    with pytest.raises(tonewatch.InputError, match=f"(?i){next(iter(options))[:4]}"):
        tonewatch.smooth(scored(), **options)


def test_a_window_of_a_mistyped_year_is_set_aside():
    with pytest.warns(tonewatch.TonewatchWarning, match="set aside: 1 in the frame, such as 1224-01-07"):
        assert len(inputs.window_table(Table.of_frame(edited("window", "1224-01-07")), None, None)) == len(TABLE) - 1


@pytest.mark.parametrize(
    ("cells", "expected"), [([True, False], [True, False]), (["TRUE", None], [True, False]), (["Text", "true"], None)]
)
def test_a_column_of_copies_is_passed_on(cells, expected):
    table = Table.of_frame(scored().head(2).with_columns(copy=pl.Series(cells)))
    assert (
        inputs.scored_articles(table, None, None, "UTC", datetime.now(UTC)).to_dict(as_series=False).get("copy")
        == expected
    )


def test_a_missing_row_is_a_window_without_news():
    assert tonewatch.smooth(TABLE.filter(pl.col("n") > 0)).series.equals(tonewatch.smooth(TABLE).series)


def test_pandas_frames_give_the_same_result():
    frame = pd.read_csv(REFERENCE / "sparse.csv", parse_dates=["window"])
    expected = tonewatch.smooth(TABLE).series
    assert tonewatch.smooth(frame).series.equals(expected)
    frame["window"] = frame["window"].dt.tz_localize("Europe/Madrid")
    assert tonewatch.smooth(frame.astype({"topic": "category", "y": "Float64"}).set_index("window")).series.equals(
        expected
    )
    articles = scored()
    assert tonewatch.smooth(pd.DataFrame(articles.to_dict(as_series=False))).series.equals(
        tonewatch.smooth(articles).series
    )


def test_a_declared_scale_is_mapped():
    stars = scored().with_columns((pl.col("score") * 2 + 3).round())
    expected = tonewatch.smooth(stars.with_columns((pl.col("score") - 3) / 2)).series
    assert tonewatch.smooth(stars, scale=(1, 5)).series.equals(expected)
    with pytest.raises(tonewatch.InputError, match=r"outside the declared scale 2\.\.5"):
        tonewatch.smooth(stars, scale=(2, 5))


@pytest.mark.parametrize(
    ("labels", "filled"),
    [
        (["2024-01", "2024-02", "2024-04"], date(2024, 3, 1)),
        (["2024-01-31", "2024-02-29", "2024-04-30"], date(2024, 3, 1)),
        (["2024-W01", "2024-W02", "2024-W04"], date(2024, 1, 15)),
        (["2024-01-01", "2024-01-04", "2024-01-10"], date(2024, 1, 7)),
        ([1, 2, 4], 3),
    ],
)
def test_window_tables_settle_their_own_step(labels, filled):
    series = tonewatch.smooth(pl.DataFrame({"window": labels, "y": [0.1, 0.2, 0.0], "n": 5})).series
    assert (len(series), series["window"][2], series["n"][2]) == (4, filled, 0)
