"""The real `tonewatch serve`, on a free loopback port."""

import subprocess
import time
from contextlib import contextmanager

from helpers import COMMAND

HOSTILE = '=1+1 &lt;/script&gt;&lt;img src=x onerror="document.title=1"&gt; {{7*7}}'
POLL = {"Tonewatch-Poll": "1"}


@contextmanager
def server_process(*flags):
    command = [*COMMAND, "serve", "--port", "0", *map(str, flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, server.stdout.readline().split()[-1].rstrip("/")
        finally:
            server.terminate()


@contextmanager
def serving(*flags):
    with server_process(*flags) as (_, address):
        yield address


def is_working(page):
    return '<body data-state="working"' in page.text


def settled(client, address):
    """The page as it is once it has filled in."""
    for _ in range(1200):
        page = client.get(address)
        if '<body data-state="settled"' in page.text:
            return page
        time.sleep(0.05)
    raise TimeoutError(address)
