import shutil
from contextlib import ExitStack
from datetime import timedelta

import polars as pl
import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

import tonewatch
from dashboard_server import HOSTILE, serving
from helpers import MONDAY, news
from tonewatch.web.app import create_app

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Twelve weeks whose last two turn bad, with one hostile story at the end."""
    folder, title = tmp_path_factory.mktemp("dashboard"), pl.col("title")
    late = pl.col("published") >= MONDAY + timedelta(weeks=10)
    rows = news(days=84, per_day=8).with_columns(
        title=pl.when(late).then(title.str.replace("good", "bad") + " crisis").otherwise(title)
    )
    hostile = rows.tail(2).with_columns(
        title=HOSTILE + pl.Series([" zqxv kwpt bad", " zqxv kwpt awful"]),
        outlet=pl.Series(["@Tiny", "=Small"]),
        url=pl.lit("javascript:alert(1)"),
    )
    pl.concat([rows, hostile]).write_parquet(folder / "news.parquet")
    with tonewatch.Monitor(
        folder / "news.db", tone_model="words", language="any", groups={"pair": ["Courier", "Post"]}
    ) as monitor:
        monitor.run([folder / "news.parquet"], folder / "report")
        monitor.save_query(tonewatch.Query("Praise", ["superb"]))
        monitor.alerts()
    return folder / "news.db"


@pytest.fixture(scope="session")
def site(store):
    with serving("--db", shutil.copy(store, store.with_name("served.db"))) as address:
        yield address


@pytest.fixture
def local():
    """Opens a dashboard within this process, which is quick to start. Its requests are those of its own pages."""
    with ExitStack() as stack:
        yield lambda guard=None, **settings: stack.enter_context(
            TestClient(create_app(guard, **settings), "http://localhost", headers={"Origin": "http://localhost"})
        )


@pytest.fixture
def open_page(browser, request):
    """By default of `site`. Pages must raise no error, and load nothing from elsewhere."""
    problems, contexts = [], []

    def note(message):
        if message.type == "error" and "status of 400" not in message.text:  # a wrong choice's page
            problems.append(message.text)

    def opened(path="/", base=None, **options):
        base = base or request.getfixturevalue("site")
        contexts.append(browser.new_context(base_url=base, **options))
        page = contexts[-1].new_page()
        page.on("request", lambda sent: sent.url.startswith(base) or problems.append(sent.url))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", note)
        page.goto(path)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert [problem for problem in problems if "ERR_CONNECTION_REFUSED" not in str(problem)] == []  # of ended servers
