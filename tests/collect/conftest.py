import ssl
import time

import pytest
import trustme

from feed_server import FeedServer
from tonewatch import Monitor


@pytest.fixture
def server():
    with FeedServer() as server:
        yield server


@pytest.fixture
def secure_server():
    """Its authority is in authority.pem, and is trusted once SSL_CERT_FILE names that."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path("authority.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with FeedServer(tls=tls) as server:
        yield server


@pytest.fixture
def monitor(request):
    if "engine" in request.fixturenames:  # it must choose the store before the store is opened
        request.getfixturevalue("engine")
    with Monitor(timeout=1) as monitor:
        yield monitor


@pytest.fixture
def skip_ahead(monkeypatch):
    """Move the wall clock forward by some seconds."""

    def skip(seconds):
        earlier = time.time
        monkeypatch.setattr(time, "time", lambda: earlier() + seconds)

    return skip
