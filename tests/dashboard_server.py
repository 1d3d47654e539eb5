"""The real `tonewatch serve`, on a free loopback port."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from helpers import COMMAND

HOSTILE = '=1+1 &lt;/script&gt;&lt;img src=x onerror="document.title=1"&gt; {{7*7}}'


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


@contextmanager
def behind_nginx(address, directives=""):
    """A proxy on a free loopback port, with its files in the working folder."""
    if not (program := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("nginx is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folders = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    server = f"server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {address}; {directives} }} }}"
    process = "daemon off; master_process off; pid nginx.pid; events {}"
    Path("nginx.conf").write_text(f"{process} http {{ access_log off; {folders} {server} }}")
    with subprocess.Popen([program, "-e", "stderr", "-p", Path.cwd(), "-c", "nginx.conf"]) as proxy:
        try:
            until(Path("nginx.pid").exists)  # which it writes once it listens
            yield f"http://127.0.0.1:{port}"
        finally:
            proxy.terminate()


def until(condition):
    """Its first true value."""
    for _ in range(1200):
        if value := condition():
            return value
        time.sleep(0.05)
    raise TimeoutError


def visit(page, path):
    """Go there in a browser, and wait until it has filled in and drawn its charts."""
    until(lambda: '<body data-state="settled"' in page.request.get(path).text())
    page.goto(path)
    expect(page.locator("body[data-state=settled]:not(:has(.chart:empty))")).to_have_count(1)
    expect(page.locator(".chart:not(:has(svg))")).to_have_count(0)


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
