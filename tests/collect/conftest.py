import time

import pytest

from feed_server import FeedServer
from tonewatch import Monitor


@pytest.fixture
def server():
    with FeedServer() as server:
        yield server


@pytest.fixture
def monitor():
    with Monitor(timeout=1) as monitor:
        yield monitor


@pytest.fixture
def skip_ahead(monkeypatch):
    """Move the wall clock forward by some seconds."""

    def skip(seconds):
        earlier = time.time
        monkeypatch.setattr(time, "time", lambda: earlier() + seconds)

    return skip
