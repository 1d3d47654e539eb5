"""A real PostgreSQL server of the tests' own, on loopback."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    def __init__(self, programs, folder):
        self.programs, self.folder, self.port, self.numbers = programs, folder, free_port(), itertools.count()
        self.user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root

    def run(self, program, *arguments):
        subprocess.run(
            [self.programs / program, "-D", self.folder / "data", *arguments],
            check=True,
            user=self.user,
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
        )

    def control(self, action):
        """An immediate stop is a crash: the next start replays the log."""
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        self.run("pg_ctl", action, "-w", "-m", "immediate", "-o", options, "-l", self.folder / "log")

    def new_database(self):
        address, name = f"postgresql://tonewatch@127.0.0.1:{self.port}", f"store{next(self.numbers)}"
        with psycopg.connect(f"{address}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{address}/{name}"


@contextmanager
def running_postgres():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as name:
        server = Server(Path(found).parent, Path(name))
        if server.user:
            shutil.chown(name, server.user)
        server.run("initdb", "-U", "tonewatch", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        server.control("start")
        try:
            yield server
        finally:
            server.control("stop")
