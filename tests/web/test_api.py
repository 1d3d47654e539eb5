import html
import io
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

import tonewatch
from dashboard_server import serving, settled
from helpers import cli, news
from tonewatch.web import access

VIEWS = ["/", "/window", "/search", "/stories", "/story/1", "/follow/1", "/outlets", "/sources", "/alerts", "/method"]
VIEWS += ["/topic", "/compare", "/names", "/topics", "/groups", "/webhook"]
TOKEN = "a-long-enough-secret"


def api(path):
    return "/api/overview" if path == "/" else f"/api{path}"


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
    data = client.get("/api" + address.replace("/?", "/overview?"))
    page = settled(client, address)
    assert (page.status_code, data.status_code) == (status, status)
    assert cause in page.text and cause in data.json()["detail"]


@given(
    st.sampled_from(VIEWS),
    st.dictionaries(
        st.sampled_from(
            ["q", "day", "since", "until", "topic", "page", "group", "path", "self", "story", "title", "name", "change"]
        ),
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


@pytest.mark.parametrize(
    ("address", "kept", "cause"),
    [
        ("/?since=2024-03-01&until=2024-02-01", 'name="until" value="2024-02-01"', "before it begins"),
        ("/search?q=zqxv&window=month", 'value="month" selected', "no series for this choice"),
        ("/search?q=superb&until=2020-01-01", 'value="superb"', "runs from"),
        ("/search?q=zqxv&group=pair", 'value="pair" selected', "No headline of the group"),
        ("/compare?topic=war&q=bad", 'value="bad" checked', "no topic"),
        ("/outlets?page=0&since=2024-02-01", 'value="2024-02-01"', "page:"),
    ],
)
def test_a_wrong_choice_keeps_its_form(client, address, kept, cause):
    text = settled(client, address).text
    assert kept in text and cause in text


def test_a_real_time_window_explains_the_step_of_the_real_time_line(client):
    line = table(client, "/", "series", mode="realtime")
    for position in (5, 11):
        move = client.get("/api/window", params={"day": line["window"][position], "mode": "realtime"}).json()
        step = line["realtime_mean"][position] - line["realtime_mean"][position - 1]
        assert move["change"][0]["change"] == pytest.approx(step, abs=1e-9)
        assert sum(part["contribution"] for part in move["stories"]) == pytest.approx(step)
    assert "no move here" in client.get("/api/window?day=2024-01-08&mode=realtime").json()["detail"]


def test_a_topic_s_headlines_are_those_behind_its_last_reading(client):
    for until in ("2024-01-01", "2024-02-05"):
        reply = client.get("/api/topic", params={"until": until}).json()
        scores = [row["score"] for row in reply["headlines"]]
        assert sum(scores) / len(scores) == pytest.approx(reply["series"][-1]["y"])


def test_a_running_story_has_its_headlines_mean_and_share(client, store):
    reply = client.get("/api/follow/1").json()
    headlines = pl.DataFrame(reply["headlines"])
    (day,) = [row for row in reply["series"] if row["headlines"]]
    with tonewatch.Monitor(store) as monitor:
        everything = monitor.export("articles", since=day["window"], until=day["window"])
    interval = stats.t.interval(0.9, len(headlines) - 1, headlines["score"].mean(), stats.sem(headlines["score"]))
    assert (day["lower"], day["upper"]) == pytest.approx(interval)
    assert day["attention"] == pytest.approx(len(headlines) / len(everything))


def test_a_running_story_s_share_is_of_whole_windows(client, store):
    with tonewatch.Monitor(store) as monitor:
        january = monitor.export("articles", until="2024-01-31")
    headlines = client.get("/api/follow/1").json()["headlines"]
    (share,) = table(client, "/compare", "series", story=1, window="month").filter(measure="attention")["value"]
    assert share == pytest.approx(len(headlines) / len(january))


def test_a_comparison_holds_each_series_as_its_own_page_has_it(client):
    rows = table(client, "/compare", "series", topic="all", q=["Praise", "bad"], story=1)
    own = table(client, "/search", "series", q="Praise")
    assert rows["topic"].n_unique() == 4
    assert rows.filter(topic="Praise", measure="attention")["value"].to_list() == own["attention"].to_list()
    assert "at most 8" in client.get("/api/compare", params={"q": list("abcdefghi")}).json()["detail"]


def test_every_chart_downloads_as_a_picture_and_as_data(client):
    addresses = ["/", "/search?q=zqxv+OR+superb", "/compare?q=bad&story=1", "/follow/1", "/method", "/outlets"]
    for address in addresses:
        text = settled(client, address).text
        links = [html.unescape(link) for link in re.findall(r'href="([^"]+)"[^>]* download>', text)]
        assert len(links) == 4 * (text.count('class="chart"') + text.count('id="ranked-')) > 0
        for link in links:
            if "format=svg" in link:
                assert "Source: Tonewatch" in client.get(link).text
            elif "format=csv" in link:
                assert len(pl.read_csv(io.BytesIO(client.get(link).content)))
    assert client.get("/api/overview?format=png").content.startswith(b"\x89PNG")
    assert client.get("/api/overview?format=pdf").content.startswith(b"%PDF")


def test_method_gives_its_verdict_first_and_for_the_window_asked(client):
    text = settled(client, "/method?window=month").text
    assert text.index("too little history to test the bands") < text.index("<table")
    assert "3 months" in text


def test_a_few_forecasts_do_not_pass_for_a_test_of_the_bands(client):
    by_week, by_day = (settled(client, f"/method?window={window}").text for window in ("week", "day"))
    assert "too little history to test the bands" in by_week and "it takes 20 to tell" in by_week
    assert "too little history" not in by_day and "intervals held in" in by_day


def test_a_replaced_store_is_never_served_as_current(store, local):
    shutil.copy(store, "tonewatch.db")
    client = local()
    assert len(client.get("/api/overview").json()["series"]) == 12
    with tonewatch.Monitor("other.db", tone_model="words", language="any") as monitor:
        monitor.run(news(days=21))
    Path("other.db").replace("tonewatch.db")
    reply = client.get("/api/overview").json()
    assert len(reply["series"]) == 3 and reply["current"]


def test_a_page_past_the_last_is_the_last(client):
    assert re.search(r"Page (\d+) of \1;", settled(client, "/search?q=superb&page=999").text)


def test_pages_follow_the_store_from_nothing_to_a_series(engine, local):
    client = local(story_model="words")
    for _ in ("missing", "empty"):
        assert all("Bring in news" in settled(client, path).text for path in ("/", "/stories", "/outlets"))
        without_id = [path for path in VIEWS if not path.endswith("/1")]
        assert {client.get(api(path)).status_code for path in without_id} == {200}
        assert {settled(client, path).status_code for path in without_id} == {200}
        tonewatch.Monitor().close()
    with tonewatch.Monitor(tone_model="words", language="any") as monitor:
        monitor.add(news(days=1).head(1))
        assert news(days=1)["title"][0] in settled(client, "/").text
        for days, expected in ((1, "top stories of 1 Jan 2024"), (21, "Tone by week")):
            monitor.add(news(days=days))
            monitor.score()
            assert expected in settled(client, "/").text
    assert client.get("/api/overview").json()["current"]

    warm = len(news(days=21).filter(outlet="Courier"))
    assert f"{warm} in all" in settled(client, "/search?q=supe*").text
    assert f"{warm} headlines match" in settled(client, "/names?name=Praise&terms=superb%0Azzzz").text
    found = client.get("/api/search", params={"q": "good OR bad NOT superb"}).json()
    assert len(found["series"]) == 3 and len(found["headlines"]) > warm


def test_a_headline_that_waits_for_its_story_opens_with_all_its_newsrooms(local):
    rows = news(days=1)
    with tonewatch.Monitor(tone_model="words", language="any", timezone="Pacific/Kiritimati") as monitor:
        monitor.add(rows)
        monitor.score()
        headline = monitor.newest().row(0, named=True)
    text = settled(local(), f"/story/{headline['id']}?title={headline['title']}").text
    assert "Independent newsrooms: 4" in text and f">{headline['title']}</h1>" in text
    assert "/stories?day=2024-01-02" in text and "2 Jan 2024, " in text
    assert "Made up" not in settled(local(), "/story/1?title=Made up").text


def test_work_that_does_not_fit_a_round_goes_on(tiny_finbert, monkeypatch, local):
    rows = news(days=21, per_day=3).with_columns(pl.col("title").str.replace_many(["good", "bad"], ["soar", "plunge"]))
    with tonewatch.Monitor(tone_model=tiny_finbert, topics=[]) as monitor:
        monitor.add(rows)
        monitor.score(budget=0)
    client = local()
    monkeypatch.setattr(access, "WORK_SECONDS", 0)
    assert client.get("/api/search?q=superb").json()["unfinished"]
    assert client.get("/api/search?q=plunge").json()["unfinished"]
    assert "Scored 0 of" in client.get("/search?q=superb").text
    monkeypatch.setattr(access, "WORK_SECONDS", 60)
    assert "not tone towards it" in settled(client, "/search?q=superb").text
    assert not client.post("/api/search?q=plunge").json()["unfinished"]


def test_a_missing_model_leaves_a_note(store, local):
    news(days=1, seed=5).write_parquet("news.parquet")
    cli("add", "news.parquet", "--db", shutil.copy(store, "tonewatch.db"))
    reply = local(story_model="no such/model").get("/api/stories?day=2024-01-01").json()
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
