"""A real PostgreSQL of our own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, programs, home):
        self._programs, self._home, self._port = programs, home, free_port()
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(home, self._user)
        self._run("initdb", "-U", "agenttest", "-A", "trust", "-E", "UTF8", "--no-sync")

    def _run(self, program, *args):
        command = [self._programs / program, "-D", self._home / "data", *args]
        subprocess.run(command, user=self._user, cwd=self._home, check=True, capture_output=True)

    def start(self):
        self._run("pg_ctl", "-l", "log", "-o", f"-p {self._port} -h 127.0.0.1 -k {self._home} -N 200 -F", "start")

    def stop(self):
        self._run("pg_ctl", "-m", "immediate", "stop")

    def new_database(self):
        import psycopg

        server, name = f"postgresql://agenttest@127.0.0.1:{self._port}", f"d{os.urandom(6).hex()}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"


@contextmanager
def postgres():
    pytest.importorskip("dbos", reason="The team extra is not installed.")
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    if not found:
        pytest.skip("PostgreSQL's initdb is not installed.")
    with tempfile.TemporaryDirectory() as home:
        server = Postgres(Path(found[0]).resolve().parent, Path(home))
        server.start()
        try:
            yield server
        finally:
            server.stop()
