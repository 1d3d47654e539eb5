"""Files as news services, pandas, R and spreadsheets really write them."""

import bz2
import codecs
import gzip
import io
import json
import os
import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from helpers import cli
from tonewatch import InputError, Monitor, SourceOptions, TonewatchWarning
from tonewatch.tables import blocks
from tonewatch.tables.comparison import outside_series
from tonewatch.tables.decoding import decode
from tonewatch.tables.read import read_table
from tonewatch.tables.write import replacing, write_table

T = "Café chain won\u2019t close"
ISO = "2023-03-13T10:15:00Z"
POST = "Harbour Post"
LINK = "https://harbour.example/1"
PLAIN = {"date": ISO, "title": T, "outlet": POST}
CSV = f"date,title,outlet\n{ISO},{T},{POST}\n"
FRAME = pd.DataFrame([PLAIN]).astype({"date": "datetime64[us, UTC]"})
NYT = {
    "headline": {"main": T, "kicker": None},
    "pub_date": "2023-03-13T10:15:00+0000",
    "source": POST,
    "keywords": [{"name": "a"}],
}
NEWSAPI = {"source": {"id": None, "name": POST}, "title": f"{T} - {POST}", "publishedAt": ISO, "content": "Text"}
REMOVED = {"source": {"id": None, "name": "[Removed]"}, "title": "[Removed]", "publishedAt": "1970-01-01T00:00:00Z"}

SAVED = {
    "newsapi.json": {"status": "ok", "totalResults": 2, "articles": [NEWSAPI, REMOVED]},
    "newsapi-pages.json": [{"articles": []}, {"articles": [NEWSAPI]}],
    "newsapi-pages.jsonl": "\n".join(json.dumps({"status": "ok", "articles": page}) for page in ([], [NEWSAPI])),
    "newsapi-normalised.csv": pd.json_normalize(NEWSAPI).to_csv(),
    "newsapi-frame.csv": pd.DataFrame([NEWSAPI]).to_csv(),
    "nyt.json": {"copyright": "c", "response": {"docs": [NYT], "meta": {"hits": 1}}},
    "nyt-frame.csv": pd.DataFrame([NYT]).to_csv(),
    "nyt.parquet": pd.DataFrame([NYT | {"abstract": ["nested"]}]).to_parquet(),
    "guardian.json": {"response": {"results": [{"webTitle": T, "webPublicationDate": ISO, "fields": {"publication": POST}}]}},
    "gdelt.json": {"articles": [{"url": LINK, "title": T, "seendate": "20230313T101500Z", "domain": "harbour.example"}]},
    "google-news.json": {"search_metadata": {"created_at": ISO}, "news_results": [{"title": T, "source": {"name": POST}, "date": "03/13/2023, 10:15 AM, +0000 UTC"}]},
    "google-news.csv": f'title,published,link\n{T} - {POST},"Mon, 13 Mar 2023 10:15:00 GMT",https://news.google.com/rss/articles/x',
    "gnews.json": [{"title": f"{T} - {POST}", "published date": ISO, "publisher": {"href": LINK, "title": POST}}],
    "media-cloud.csv": f"id,media_name,media_url,publish_date,title,url\n1,{POST},harbour.example,{ISO},{T},{LINK}",
    "factiva.csv": f"HD,PD,ET,SN\n{T},13 March 2023,10:15 GMT,{POST}",
    "factiva.json": {"data": [{"attributes": {"headline": {"main": T}, "publication_datetime": 1678702500000, "source_name": POST}}]},
    "nexis.csv": f'Headline,Publication,Publisher,Published date\n{T},{POST},Harbour Group,"March 13, 2023 Monday 6:15 AM Eastern Time"',
    "proquest.csv": f"Title,pubdate,pubtitle,publisher,DocumentURL\n{T},{ISO},{POST},Harbour Group,https://search.example/1",
    "refinitiv.csv": f"DATE,TIME,HEADLINE_ALERT_TEXT,source\n2023-03-13,10:15:00.704,{T},{POST}",
    "alpha-vantage.json": {"items": "1", "feed": [{"title": T, "time_published": "20230313T101500", "source": POST}]},
    "polygon.json": {"results": [{"publisher": {"name": POST}, "title": T, "published_utc": ISO, "tickers": ["A", "B"]}]},
    "finnhub-by-ticker.json": {"AAA": [{"datetime": 1678702500, "headline": T, "source": POST}], "BBB": []},
    "yahoo.json": [{"id": "1", "content": {"title": T, "pubDate": ISO, "provider": {"displayName": POST}}}],
    "search-engine.json": {"hits": {"hits": [{"_id": "1", "_source": PLAIN}]}},
    "one-article.json": PLAIN | {"authors": [{"name": "A. Writer"}]},
    "one-article-with-related.json": PLAIN | {"related": [{"title": "Other", "date": ISO}]},
    **{f"pandas-{orient}.json": FRAME.to_json(orient=orient, date_format="iso") for orient in ("columns", "index", "split", "table")},
    "pandas.csv.bz2": bz2.compress(FRAME.to_csv().encode()),
    "bytes.csv": f'date,title,outlet\n{ISO},"{T.encode()}",{POST}',
    "wide.csv": f"Date,Source,Top1,Top2\n{ISO},{POST},{T},",
    "r-table.tsv": f'"date"\t"title"\t"outlet"\n"1"\t{ISO}\t"{T}"\t"{POST}"',
    "r-table.txt": f'"date" "title" "outlet"\n"1" {ISO} "{T}" "{POST}"',
    "r-missing.csv": f'"","date","title","source"\n"1",{ISO},"{T}","{POST}"\n"2",{ISO},NA,NA',
    "r-boxed.json": [{name: [value] for name, value in PLAIN.items()}],
    "comma-in-a-name.csv": f"date;title;outlet;Price, EUR\n{ISO};{T};{POST};1,5",
    "twelve-digits.csv": CSV.replace(ISO, "202303131015"),
    "windows.csv": CSV.encode("cp1252"),
}  # fmt: skip


def save(name, content):
    if not isinstance(content, str | bytes):
        content = json.dumps(content, indent=1)
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


@pytest.fixture(scope="module")
def monitor(tmp_path_factory):
    with Monitor(tmp_path_factory.mktemp("store") / "empty.db") as opened:
        yield opened


def tried(monitor, source, **options):
    return monitor.add(source, SourceOptions(dry_run=True, **options))


def understood(added):
    return added.added, added.first, added.headline, added.outlets


EXPECTED = 1, datetime(2023, 3, 13, 10, 15, tzinfo=UTC), T, [POST]


@pytest.mark.parametrize("name", SAVED)
def test_archives_need_no_flags(monitor, name):
    expected = (*EXPECTED[:3], ["harbour.example"]) if name == "gdelt.json" else EXPECTED
    assert understood(tried(monitor, save(name, SAVED[name]))) == expected


def test_dotted_names_work_in_flags(monitor):
    save("a.json", {"rows": [{"story": {"head": T, "by": {"name": POST}}, "meta": {"when": ISO}}]})
    columns = {"title_column": "story.head", "date_column": "meta.when", "outlet_column": "story.by.name"}
    assert understood(tried(monitor, "a.json", **columns)) == EXPECTED


@pytest.mark.parametrize("frame", [FRAME, FRAME.set_index("date"), pd.DataFrame([NYT]), pl.LazyFrame([NEWSAPI])])
def test_frames_are_added_like_files(monitor, frame):
    assert understood(tried(monitor, frame)) == EXPECTED


def test_awkward_pandas_frames():
    frame = pd.DataFrame(
        {"value": [1.5, None, 2], "notes": [1, "a", None]}, pd.period_range("2024-01", periods=3, freq="M")
    )
    assert outside_series(frame)["value"].to_list() == [1.5, 2]
    offset = pd.Series([1.0], pd.DatetimeIndex(["2024-01-01 00:00+05:30"]), name="survey")
    assert [str(value) for value in outside_series(offset).row(0)] == ["2024-01-01", "1.0", "survey"]


def test_folders_and_zips_give_one_total_and_say_what_they_understood():
    for day in range(1, 8):
        save(f"news/{day % 2}/{day}.json", PLAIN | {"date": f"2023-03-0{day}"})
    save("news/more.zip", zipped({"a.csv": CSV, "b.csv.gz": gzip.compress(CSV.encode()), "__MACOSX/._a.csv": "\0"}))
    save("news/README.md", "Notes")
    dry = cli("add", "news", "--dry-run")
    assert "README.md" in dry.stderr
    assert sorted(os.listdir()) == ["news"]  # noqa: PTH208
    assert dry.stdout.splitlines() == [
        "This is a dry run, so nothing is stored. It would be:",
        "All 9 sources: 8 added, 1 already stored or repeated.",
        "  Encoding: utf-8",
        "  Columns:  date from 'date', title from 'title', outlet from 'outlet'",
        "  Dates:    2023-03-01 00:00 to 2023-03-13 10:15 UTC; times without a zone are read in UTC",
        f"  Outlets:  {POST}",
        f"  Headline: {T}",
    ]
    save("news/1/bad.json", PLAIN | {"date": "soon"})
    real = cli("add", "news", ok=False)
    assert "bad.json" in real.stderr
    assert real.stdout.splitlines() == dry.stdout.splitlines()[1:]


def test_small_files_may_differ_in_their_dates_and_decimal_marks():
    save("a.csv", "date;title;tone\n13/01/2024;Port reopens at last;0,5")
    save("b.csv", "date;title;tone\n01/14/2024;Oil falls once more;0.25")
    assert "All 2 sources: 2 added." in cli("add", "a.csv", "b.csv", "--score-column", "tone").stdout


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "date,title\n23082,One", "ambiguous day number"),
        ("a.dta", "<stata_dta><header>", "Stata file"),
        ("a.docx", zipped({"word/document.xml": "<w/>"}), "Word document"),
        ("a.txt", "\n\n     1 of 1 DOCUMENTS\n\n     Harbour Post\n", "Nexis's full text"),
        ("a.csv", "20230313101500-1\t20230313101500\t1\tharbour.example", "GDELT knowledge graph"),
        ("a.html", "<!DOCTYPE html><html><body>One</body></html>", "web page"),
        ("a.json", {"status": "error", "message": "Your key is invalid"}, "no 'published' column"),
        ("a.zip", zipped({"a.csv": "0" * 40_000_000}), "times as large unpacked"),
        ("a.csv", "date,title\n" + "a,\n" * 300_000, "cannot be read, which is most so far"),
        ("a.jsonl", json.dumps(PLAIN | {"body": "x" * 1_000_001}), "a field is over 1,000,000 characters"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(monitor, name, content, message):
    with pytest.raises(InputError, match=message):
        tried(monitor, save(name, content))


def test_a_workbooks_extent_is_checked_before_it_is_loaded(monitor):
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["date", "title"])
        sheet.write("Z200000", "stray")
    with pytest.raises(InputError, match="reaches to cell Z200000"):
        tried(monitor, "a.xlsx")


def test_an_empty_reply_adds_nothing(monitor):
    assert tried(monitor, save("a.json", {"status": "ok", "articles": []})).added == 0


def test_a_stray_byte_costs_only_itself(monitor):
    assert decode(T.encode() + b"\xff") == T + "\ufffd"
    added = tried(monitor, save("a.csv", (CSV + f"{ISO},Oil").encode() + b"\x92s up,A"))
    assert (added.encoding, added.headline, added.garbled) == ("utf-8", T, 1)


def test_the_first_accent_may_come_late():
    save("a.csv", ("date,title\n" + "2024-01-01,Plain\n" * 40_000 + f"2024-01-01,{T}").encode("cp1252"))
    assert read_table(Path("a.csv"), {"title": ["title"]}).require(["title"])[-1] == T


@given(st.lists(st.text('a,"\n', min_size=1, max_size=30), min_size=1, max_size=40))
def test_a_quoted_cell_may_straddle_blocks(titles):
    frame = pl.DataFrame({"published": "2024-01-01", "title": [f"x{title}x" for title in titles] * 5})
    frame.write_csv("any.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_ROWS", 3)
        table = read_table(Path("any.csv"), {"title": ["title"], "published": ["published"]})
    assert table.require(["title"]).to_list() == frame["title"].to_list()


def test_only_a_file_that_excel_would_garble_gets_a_byte_order_mark():
    for title, marked in ((T, True), ("Plain", False)):
        write_table(pl.DataFrame({"title": [title]}), Path("a.csv"))
        assert Path("a.csv").read_bytes() == codecs.BOM_UTF8 * marked + f"title\n{title}\n".encode()
    cli("add", save("b.csv", CSV))
    assert cli("export", "articles").stdout.startswith("id,")


def test_a_killed_writers_file_goes_at_the_next_write():
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        save(f".a.csv.{ended.pid}", "half")
    living = save(f".a.csv.{os.getppid()}", "half")
    with replacing(Path("a.csv")) as file:
        file.write(b"whole")
    assert {path.name for path in Path().iterdir()} == {"a.csv", living}


def test_a_folder_of_other_things_is_refused(monitor):
    save("things/a.pdf", "%PDF-1")
    with pytest.raises(InputError, match=r"holds no table.*a\.pdf"):
        tried(monitor, "things")
    save("things/a.csv", CSV)
    with pytest.warns(TonewatchWarning, match="passed over"):
        assert tried(monitor, "things").added == 1
