import shutil
from contextlib import ExitStack
from datetime import timedelta

import polars as pl
import pytest
from fastapi.testclient import TestClient

import tonewatch
from dashboard_server import HOSTILE, serving
from helpers import MONDAY, news
from tonewatch.web.app import create_app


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
