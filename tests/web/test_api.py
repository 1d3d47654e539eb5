import io
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import polars as pl
import pytest
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import tonewatch
from dashboard_server import serving
from helpers import cli, news
from tonewatch.web import access
from tonewatch.web.app import create_app

VIEWS = ["/", "/window", "/search", "/stories", "/story/1", "/follow/1", "/outlets", "/sources", "/alerts", "/method"]
TOKEN = "a-long-enough-secret"


def api(path):
    return "/api/overview" if path == "/" else f"/api{path}"


def local(**settings):
    return TestClient(create_app(**settings), "http://localhost")


@pytest.fixture(scope="module")
def client(site):
    with httpx.Client(base_url=site, timeout=60, trust_env=False) as opened:
        yield opened


def table(client, path, name, **parameters):
    return pl.read_csv(io.BytesIO(client.get(api(path), params={"format": "csv", "table": name, **parameters}).content))


def test_openapi_names_every_view_and_its_tables(client):
    described = client.get("/openapi.json").json()
    assert described == client.get("/api/openapi.json").json()
    assert (
        set(described["paths"])
        == {api(path).replace("/1", "/{story}") for path in VIEWS}
        < set(client.get("/api/").json())
    )
    for path, methods in described["paths"].items():
        schema = described["components"]["schemas"][methods["get"]["operationId"].title()]
        assert set(client.get(path.format(story=1)).json()) == set(schema["properties"])


def test_the_downloads_are_the_python_results_whole(client, store):
    with tonewatch.Monitor(store) as monitor:
        fit, outlets, matches = monitor.fit(), monitor.outlets(), monitor.matches("superb")
    assert_frame_equal(table(client, "/", "series")["mean", "lower", "upper"], fit.series["mean", "lower", "upper"])
    assert table(client, "/", "series", since="2024-01-10", until="2024-01-22")["window"].to_list() == [
        "2024-01-08",
        "2024-01-15",
        "2024-01-22",
    ]
    assert table(client, "/outlets", "outlets")["effect"].to_list() == pytest.approx(outlets["effect"].to_list())
    assert len(table(client, "/search", "headlines", q="praise", page=2)) == len(matches) > 50
    assert table(client, "/search", "headlines", q="bad", group="pair")["outlet"].n_unique() == 2
    move = client.get("/api/window", params={"day": "2024-03-13"}).json()
    for split in ("stories", "outlets"):
        assert sum(part["contribution"] for part in move[split]) == pytest.approx(
            fit.change(until="2024-03-13")["change"][0]
        )


def test_downloads_run_no_formulas_and_json_keeps_the_text(client):
    rows = table(client, "/search", "headlines", q="zqxv")
    assert [text[:2] for text in sorted([*rows["title"], *rows["outlet"]])] == ["'=", "'=", "'=", "'@"]
    assert client.get("/api/search?q=zqxv").json()["headlines"][0]["title"].startswith("=1+1")


@pytest.mark.parametrize(
    ("address", "status", "cause"),
    [
        ("/?since=yesterday", 400, "not a date"),
        ("/?since=2030-01-01", 400, "runs from 2024-01-01"),
        ("/?window=year", 422, "window"),
        ("/?group=nobody", 400, "no group"),
        ("/window?topic=war", 400, "no topic"),
        ("/story/99999999999999999999999", 400, "no story"),
        ("/search?q=%3F", 400, "letter or digit"),
        ("/nowhere", 404, "Not Found"),
    ],
)
def test_a_bad_address_is_told_its_cause(client, address, status, cause):
    page, data = client.get(address), client.get("/api" + address.replace("/?", "/overview?"))
    assert (page.status_code, data.status_code) == (status, status)
    assert cause in page.text and cause in data.json()["detail"]


@given(
    st.sampled_from(VIEWS),
    st.dictionaries(
        st.sampled_from(["q", "day", "since", "until", "topic", "page", "group", "path", "self"]),
        st.text(max_size=12) | st.dates().map(str),
    ),
)
def test_no_parameters_break_a_page(client, path, parameters):
    assert client.get(path, params=parameters).status_code in (200, 400, 422)


def test_other_hosts_and_other_sites_are_refused(client):
    for host in (
        "evil.example",
        "localhost.evil.example",
        "127.0.0.1.evil.example",
        "evil.example@localhost",
        "localhost/x",
    ):
        assert client.get("/api/sources", headers={"Host": host}).status_code == 400
    assert client.get("/api/sources", headers={"Host": "[::1]:80"}).status_code == 200
    assert client.post("/outlets", headers={"Origin": "https://evil.example"}).status_code == 403
    for kind, status in (("image", 403), ("document", 200)):
        assert (
            client.get("/outlets", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": kind}).status_code
            == status
        )


def test_any_other_address_needs_a_token(store):
    assert "TONEWATCH_TOKEN" in cli("serve", "--host", "0.0.0.0", ok=False).stderr
    assert "16 characters" in cli("serve", "--token", "short", ok=False).stderr
    with serving("--db", store, "--token", TOKEN) as address, httpx.Client(base_url=address, trust_env=False) as client:
        for path in ("/sources", "/api/sources", "/openapi.json", "/static/report.js"):
            for wrong in ("", "Bearer wrong", "Basic !", f"Bearer {TOKEN}x"):
                assert client.get(path, headers={"Authorization": wrong}).status_code == 401
            assert client.get(path, auth=("anyone", TOKEN)).status_code == 200
            assert (
                client.get(path, headers={"Authorization": f"Bearer {TOKEN}", "Host": "news.example"}).status_code
                == 200
            )


def test_pages_follow_the_store_from_nothing_to_a_series(engine):
    def soon(condition):
        assert any(condition() or time.sleep(0.1) for _ in range(300))

    with local() as client:
        for _ in ("missing", "empty"):
            assert all(
                "tonewatch add starter" in client.get(path).text for path in ("/", "/stories", "/sources", "/outlets")
            )
            without_id = [path for path in VIEWS if not path.endswith("/1")]
            assert {client.get(address).status_code for path in without_id for address in (path, api(path))} == {200}
            tonewatch.Monitor().close()
        with tonewatch.Monitor(tone_model="words", language="any") as monitor:
            for days, expected in ((1, "top stories"), (21, "Tone by week")):
                news(days=days).write_parquet("news.parquet")
                monitor.add("news.parquet")
                monitor.score()
                soon(lambda expected=expected: expected in client.get("/").text)
        soon(lambda: client.get("/api/overview").json()["current"])


def test_work_that_does_not_fit_a_request_goes_on_by_a_post(tiny_finbert, monkeypatch):
    news(days=21, per_day=3).with_columns(
        pl.col("title").str.replace_many(["good", "bad"], ["soar", "plunge"])
    ).write_parquet("news.parquet")
    with tonewatch.Monitor(tone_model=tiny_finbert, topics=[]) as monitor:
        monitor.add("news.parquet")
        monitor.score(budget=0)
    with local() as client:
        monkeypatch.setattr(access, "WORK_SECONDS", 0)
        assert "Do more now" in client.get("/search?q=superb").text
        monkeypatch.setattr(access, "WORK_SECONDS", 60)
        page = client.post("/search?q=superb")
        assert "Do more now" not in page.text and "not tone towards it" in page.text


def test_a_missing_model_leaves_a_note(store):
    news(days=1, seed=5).write_parquet("news.parquet")
    cli("add", "news.parquet", "--db", shutil.copy(store, "tonewatch.db"))
    with local(story_model="no such/model") as client:
        reply = client.get("/api/stories?day=2024-01-01").json()
    assert reply["stories"] and "Only what was done before" in reply["notes"][0]


def test_many_clients_beside_a_writer_get_no_errors(store):
    with serving("--db", shutil.copy(store, "tonewatch.db")) as address, ThreadPoolExecutor(20) as clients:
        paths = [*VIEWS, "/search?q=bad", "/?window=day"] * 6
        replies = clients.map(lambda path: httpx.get(address + path, timeout=60, trust_env=False, verify=False), paths)
        with tonewatch.Monitor() as monitor:
            for seed in (1, 2, 3):
                news(days=2, seed=seed).write_parquet("more.parquet")
                monitor.run(["more.parquet"], "out")
        assert {reply.status_code for reply in replies} == {200}
