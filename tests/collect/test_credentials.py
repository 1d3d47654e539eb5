"""A key in a feed's address reaches its server and nobody else."""

import os
import random
import stat
import string
import time
import warnings
from contextlib import closing
from pathlib import Path
from xml.sax.saxutils import escape

import pytest
from alembic import command
from alembic.config import Config

from feed_server import item, rss
from tonewatch import Monitor, TonewatchWarning
from tonewatch.collect.addresses import without_password
from tonewatch.collect.opml import STARTER, read_opml
from tonewatch.pipeline.publish.alerts import Alert
from tonewatch.store.database import MIGRATIONS, Database
from tonewatch.store.engines import postgresql_engine, sqlite_engine

SITE = "https://goodhope.example"
TOKEN = "9f86d081884c7d659a2feaa0c55ad015"


@pytest.mark.parametrize(
    "address",
    [
        "https://me:hunter@goodhope.example/feed",
        "https://me:hun/ter@goodhope.example/feed",
        "https://me:hun@ter@goodhope.example/feed",
        "www.goodhope.example/feed?apikey=hunter",
        f"{SITE}/feed?q=oil price&API_KEY=hunter&page=2",
        f"{SITE}/feed?accessToken=hunter",
        f"{SITE}/feed?a=1;pw=hunter",
        f"{SITE}/feed?X-Amz-Signature=hunter",
        f"{SITE}/token/hunter/feed.xml",
        f"{SITE}/full?url=https%3A%2F%2Fa.example%2F%3Fkey%3Dhunter",
        f"{SITE}/full?url=https://a.example/?key=hunter",
    ],
)
def test_named_keys_are_hidden(address):
    shown = without_password(f"Source ({address}) failed.")
    assert "hun" not in shown and "ter" not in shown
    assert "goodhope.example/" in shown and shown.endswith(") failed.")
    assert without_password(shown) == shown


@pytest.mark.parametrize("place", ["/private/{}/feed", "/feed/{}.xml", "/feed?u={}", "/feed?{}", "/{}"])
@pytest.mark.parametrize(
    "token",
    [TOKEN, "3f2b8c1e-7a4d-4e2b-9c1a-5d6e7f8a9b0c", "aB3-x9Kq_Lm2Pz", "01234567890123456789", "xKqLmzPRtvWbnHjd"],
)
def test_random_keys_are_hidden_but_feeds_stay_apart(place, token):
    shown = without_password(SITE + place.format(token))
    assert token[:6] not in shown and token[-6:] not in shown
    assert shown != without_password(SITE + place.format(token + "1"))
    assert without_password(shown) == shown


def test_generated_keys_are_hidden():
    rng = random.Random(0)
    for alphabet in ("0123456789abcdef", string.ascii_letters + string.digits + "-_"):
        for _ in range(200):
            key = "".join(rng.choices(alphabet, k=32))
            assert key not in without_password(f"{SITE}/rss/{key}")


@pytest.mark.parametrize("tail", ["://" * 10_000, "a" * 50_000 + "A1A", "?a=" * 10_000], ids=range(3))
def test_a_long_address_takes_no_time(tail):
    start = time.process_time()
    without_password(f"{SITE}/{tail}")
    assert time.process_time() - start < 1


def test_harmless_addresses_stay_whole():
    addresses = [
        f"{SITE}:8080/feed?keywords=oil&author=Ann&code=AAPL&design=2&format=rss2&to=a@b.example",
        f"{SITE}/2026/07/covid-19-update-q3-2026/InternationalBusinessNews/presidentialelection2024.xml",
        f"{SITE}/%D0%9D%D0%BE%D0%B2%D0%BE%D1%81%D1%82%D0%B8/rss?q=%D0%9D%D0%B5%D1%84%D1%82%D1%8C&id=100003114",
        "https://news.google.com/rss/search?q=oil+when:7d&hl=en-US&gl=US&ceid=US:en",
        "https://news.google.com/rss/topics/CAAqJggKIiBDQkFTRWdvSUwyMHZNRGx6TVdZU0FtVnVHZ0pWVXlnQVAB",
        "https://www.youtube.com/feeds/videos.xml?channel_id=UCx7Qw9Lk2Zp4Rt6Yv8Bn1Md",
        *read_opml(STARTER.read_bytes(), "starter"),
    ]
    assert [without_password(address) for address in addresses] == addresses


def test_a_key_reaches_only_its_server(monitor, server):
    path = f"/{TOKEN}/feed?topic=oil&apikey=sesame-open"
    body = rss(
        item("One", f"{SITE}/1?apikey=sesame-open"),
        item("Two", "two"),
        item("Three", f"{SITE}/3?u={TOKEN}"),
        title=f"{SITE}{escape(path)}",
    )
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        added = monitor.add(server.serve(path, body).replace("//", "//me:sesame@"))
        server.serve(path, (302, {"Location": f"ftp://127.0.0.1/sesame-open{path}"}, b""))
        (failed,) = monitor.fetch().failed
        listings = [monitor.sources.health().rows(), monitor.sources.opml(), monitor.export("articles").rows()]
    shown = repr([added, failed.name, failed.last_error, listings, [str(warning.message) for warning in warned]])
    assert added.added == 3
    assert "sesame" not in shown and TOKEN not in shown
    assert "topic=oil" in failed.name and "without its key" in shown


@pytest.mark.filterwarnings("ignore:.*only its owner")
def test_an_older_store_s_alerts_errors_and_links_lose_their_keys(engine):
    location = os.environ.get("TONEWATCH_DB", "old.db")
    address = f"{SITE}/feed?topic=oil&apikey=sesame-open"
    old = postgresql_engine(location) if engine == "postgresql" else sqlite_engine(Path(location))
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS))
    with old.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0004")
        connection.exec_driver_sql(
            "INSERT INTO sources (id, kind, location, status, keywords, private, unchanged_polls, cursor, failures, last_error) "
            f"VALUES (1, 'feed', '{address}', 'active', '[]', false, 0, 0, 3, 'Bad reply: sesame-open')"
        )
        connection.exec_driver_sql(
            "INSERT INTO articles (id, identity, source_id, published, first_seen, text_hash, outlet, title, url, forwarded) "
            f"VALUES (1, 1, 1, 1704100000, 1704100000, 1, 'Hope', 'One', '{SITE}/1?k=sesame-open', false)"
        )
        for key, subject in enumerate([address, f"{address}-too"]):
            connection.exec_driver_sql(
                "INSERT INTO alerts (key, raised, kind, subject, day, text) "
                f"VALUES ('{key}', 1, 'silence', '{subject}', 'never', 'Hope ({subject}) has brought nothing yet.')"
            )
    old.dispose()
    with closing(Database(location, create=False)) as database, database.transaction() as connection:
        alerts = connection.exec_driver_sql("SELECT key, subject, text FROM alerts").all()
        feed = connection.exec_driver_sql("SELECT location, last_error FROM sources").one()
        link = connection.exec_driver_sql("SELECT url FROM articles").scalar()
    assert (feed.location, feed.last_error, link) == (address, "Bad reply: ***", f"{SITE}/1?k=***")
    assert len(alerts) == 2 and "sesame" not in repr(alerts)
    raised_again = Alert("silence", without_password(address), "never", None, None, "")
    assert raised_again.key in [alert.key for alert in alerts]


def test_a_store_that_everyone_may_read_becomes_private_once_it_holds_a_key(server):
    store = Path("tonewatch.db")

    def modes():
        return {stat.S_IMODE(file.stat().st_mode) for file in Path().glob("tonewatch.db*")}

    Monitor().close()
    store.chmod(0o644)
    with Monitor() as monitor:
        monitor.add(server.serve("/feed?topic=oil", rss()))
        assert modes() == {0o644}
        with pytest.warns(TonewatchWarning, match="only its owner"):
            monitor.add(server.serve("/feed?key=sesame", rss()))
        assert modes() == {0o600}
    store.chmod(0o644)
    with pytest.warns(TonewatchWarning, match="only its owner"):
        Monitor().close()
    store.chmod(0o640)
    Monitor().close()
    assert modes() == {0o640}
