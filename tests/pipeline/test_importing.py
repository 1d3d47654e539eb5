import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonewatch
from helpers import headlines, scored
from tonewatch import InputError, Monitor, SourceOptions
from tonewatch.tables import read, unpacking

pytestmark = pytest.mark.usefixtures("engine")

ROWS = [
    ("2024-01-13T09:30:00Z", "Courier", 'Caf\u00e9 shuts; owner says "never again", leaves'),
    ("2024-01-14T18:00:00Z", "Ledger", "Markets rally"),
]
FRAME = pl.DataFrame(ROWS, ["published", "outlet", "title"], orient="row")
CSV = FRAME.write_csv()
SAVED_AS = {
    "a.csv": CSV,
    "a.tsv": FRAME.write_csv(separator="\t"),
    "unquoted.tsv": FRAME.write_csv(separator="\t", quote_style="never"),
    "semicolons.CSV": "\ufeffsep=;\r\n" + FRAME.write_csv(separator=";", line_terminator="\r\n"),
    "titled.csv": "My export\nDate,2024-02-01\n\n" + CSV.replace("Z,C", "Z, C") + ",,\n \n",
    "mac.csv": CSV.replace("published,outlet,title", "Pub Date ,SOURCE,Headline").replace("\n", "\r"),
    "split.csv": CSV.replace("published", "date,time").replace("T09", ",09").replace("T18", ",18").replace("Z,", ","),
    "a.jsonl": FRAME.write_ndjson(),
    "a.json": FRAME.write_json(),
}


def stored(monitor):
    articles = monitor.export("articles")
    return articles.select(pl.col("published").dt.to_string("%FT%TZ"), "outlet", "title").rows()


def add(name, content, **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with Monitor() as monitor:
        return monitor.add(name, SourceOptions(**options)), stored(monitor)


@pytest.mark.parametrize("name", SAVED_AS)
def test_every_spelling_gives_the_same_articles_once(name):
    assert add(name, SAVED_AS[name])[1] == ROWS
    again, rows = add(f"{name}.gz", gzip.compress(SAVED_AS[name].encode()))
    assert (again.added, again.known, rows) == (0, 2, ROWS)


def test_parquet_and_workbooks():
    import xlsxwriter

    typed = FRAME.with_columns(pl.col("published").str.to_datetime(time_zone="UTC"))
    typed.write_parquet("a.parquet")
    with xlsxwriter.Workbook("a.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Exported by hand")
        typed.with_columns(pl.col("published").dt.replace_time_zone(None)).write_excel(book, "News", position="B3")
    with Monitor() as monitor:
        assert [monitor.add(name).added for name in ("a.xlsx", "a.parquet")] == [2, 0]
        assert stored(monitor) == ROWS


@given(st.lists(st.text('ab ,;"\t|\n', min_size=1, max_size=12), min_size=1, max_size=6), st.sampled_from(",;\t|"))
def test_any_quoted_title_survives(titles, separator):
    frame = pl.DataFrame({"published": "2024-01-01", "title": [f"x{title}x" for title in titles]})
    frame.write_csv("any.csv", separator=separator)
    table = read.read_table(Path("any.csv"), {"title": ["title"], "published": ["published"]})
    assert table.require(["title"]).to_list() == frame["title"].to_list()


def test_unreadable_rows_are_counted_named_and_written_out():
    bad = [
        "someday,A,No date",
        "2024-01-01,A,",
        "2099-01-01,A,Too early",
        "2024-01-01,A,One,too many",
        '2024-01-02,A,"Open, quote',
    ]
    imported, rows = add("a.csv", "published,outlet,title\n" + "\n".join(bad) + "\n" + CSV.partition("\n")[2])
    assert rows == ROWS
    written = pl.read_csv(imported.unreadable_file)
    assert written["row"].to_list() == [2, 3, 4, 5, 6]
    assert "'someday' is not a whole date" in written["reason"][0]
    assert "Open, quote" in written["content"][4]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "when,what\n2024-01-01,x", "no 'published' column; it has 'when', 'what'. Name .* --date-column"),
        ("a.csv", "date,title\n01/02/2024,x", "--date-order"),
        ("a.csv", "date,title\nnever,x", "No row .* Row 2"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-20], "Cannot read"),
        ("a.parquet", b"PAR1 and no more", "Cannot read"),
        ("a.xlsx", b"PK\x03\x04 and no more", "Cannot read"),
        ("a.csv", "date,title\n" + 'a","b\n' * 5_000, "unbalanced"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.jsonl", json.dumps({f"k{n}": 1 for n in range(2000)}), "more than 1,000 columns"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_get_a_message(name, content, message):
    with pytest.raises(InputError, match=message):
        add(name, content)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_other_encodings(encoding):
    assert add("a.csv", CSV.encode(encoding))[1] == ROWS


def test_a_wrong_encoding_flag_is_named():
    with pytest.raises(InputError, match=r"line 2 is not utf-8.*--encoding"):
        add("a.csv", CSV.encode("cp1252"), encoding="utf-8")


def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(unpacking, "ALWAYS_UNPACKED", 10_000)
    with pytest.raises(InputError, match="times as large unpacked"):
        add("a.csv.gz", gzip.compress(b"0" * 100_000))


def test_the_outlet_comes_from_a_flag_the_link_or_the_file_name():
    content = "date,title,link\n2024-01-01,One,https://www.Example.org/1\n2024-01-01,Two,"
    assert [row[1] for row in add("wire.csv", content)[1]] == ["example.org", "wire"]
    assert add("copy of wire.csv", content)[0].added == 0
    assert add("other.csv", "date,title\n2024-01-01,Two", outlet="Ledger")[1][-1][1] == "Ledger"


def test_ready_made_tone_needs_no_model_and_keeps_equal_ratings():
    ratings = scored().select(pl.col("published").dt.date(), stars=(pl.col("score") * 2 + 3).round())
    ratings.write_csv("reviews.csv")
    with Monitor() as monitor:
        with pytest.raises(InputError, match="--scale"):
            monitor.add("reviews.csv", SourceOptions(score_column="stars"))
        options = SourceOptions(score_column="Stars", scale=(1, 5))
        assert [monitor.add("reviews.csv", options).added for _ in range(2)] == [len(ratings), 0]
    with Monitor() as monitor:
        fit, provenance = monitor.run()
    assert provenance.tone.model == "column:stars"
    direct = tonewatch.smooth(ratings.rename({"stars": "score"}), scale=(1, 5)).series
    assert fit.series.drop("effective_outlets").equals(direct.drop("effective_outlets"))


def test_ready_made_topics_and_corrected_scores():
    base = headlines().with_row_index("article").with_columns(score=(pl.col("article") % 7) / 10)
    table = pl.concat(
        [base.with_columns(topic=pl.lit("a"), weight=0.5), base[::2].with_columns(topic=pl.lit("b"), weight=0.9)]
    )
    table.write_csv("scores.csv")
    with Monitor() as monitor:
        assert monitor.add("scores.csv", SourceOptions(score_column="score")).added == len(base)
        assert monitor.fit().series["y", "n"].equals(tonewatch.smooth(table).series["y", "n"])
        table.with_columns(score=pl.when(article=1).then(-1.0).otherwise("score")).write_csv("scores.csv")
        corrected = monitor.add("scores.csv", SourceOptions(score_column="score"))
        assert (corrected.added, corrected.replaced_scores) == (0, 1)
        assert monitor.export("articles")["score"][1] == -1


def test_migrations_build_exactly_the_schema():
    from alembic.autogenerate import compare_metadata
    from alembic.migration import MigrationContext

    from tonewatch.store.database import HEAD, Database
    from tonewatch.store.schema import metadata

    with closing(Database("odd %?# name.db", create=True)) as database, database.transaction() as connection:
        context = MigrationContext.configure(
            connection, opts={"include_name": lambda name, *_: "headline_words" not in str(name)}
        )
        assert context.get_current_revision() == HEAD
        assert compare_metadata(context, metadata) == []
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_stores_that_are_not_ours_are_left_alone():
    Monitor("newer.db").close()
    for name, statement in {
        "newer.db": "UPDATE alembic_version SET version_num = '9999'",
        "other.db": "CREATE TABLE t (x)",
    }.items():
        with closing(sqlite3.connect(name)) as connection, connection:
            connection.execute(statement)
    Path("text.db").write_text(CSV * 50)
    for name, message in {
        "newer.db": "newer Tonewatch",
        "other.db": "another program",
        "text.db": "not a database",
    }.items():
        before = Path(name).read_bytes()
        with pytest.raises(tonewatch.StoreError, match=message):
            Monitor(name)
        assert Path(name).read_bytes() == before
    with pytest.raises(tonewatch.StoreError) as refusal:
        Monitor("mysql://user:secret@localhost/news")
    assert "secret" not in str(refusal.value)
