"""The real `tonewatch serve`, on a free loopback port."""

import subprocess
from contextlib import contextmanager

from helpers import COMMAND

HOSTILE = '=1+1 &lt;/script&gt;&lt;img src=x onerror="document.title=1"&gt; {{7*7}}'


@contextmanager
def serving(*flags):
    with subprocess.Popen(
        [*COMMAND, "serve", "--port", "0", *map(str, flags)], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().split()[-1].rstrip("/")
        finally:
            server.terminate()
