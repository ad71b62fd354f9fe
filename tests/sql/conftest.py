import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.support.outside import program
from tests.support.processes import eventually, free_port


class Postgres:
    """A cluster of its own on loopback, which asks for a password."""

    password = "hunter2-secret"

    def __init__(self, folder):
        debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")))
        self._pg_ctl, self._folder, self._port = program(*debian, "pg_ctl"), folder, free_port()
        self._user = None if os.geteuid() else "postgres"  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        (folder / "password").write_text(self.password)
        self._run("init", "-o", "-U monitor -A password --pwfile password -E UTF8 --no-locale -N")
        self.url = f"postgresql://monitor:{self.password}@127.0.0.1:{self._port}/postgres"

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -c fsync=off"
        self._run("start", "-l", "log", "-o", options)

    def stop(self):
        self._run("stop", "-m", "fast")

    def _run(self, *arguments):
        command = [self._pg_ctl, "-s", "-D", "data", *arguments]
        subprocess.run(command, check=True, cwd=self._folder, user=self._user)


@pytest.fixture(scope="session")
def mariadb_url(tmp_path_factory):
    """A server of its own on loopback, in a zone that is not UTC."""
    folder, port = tmp_path_factory.mktemp("mariadb"), free_port()
    (folder / "test").mkdir()
    command = [program("mariadbd", "/usr/sbin/mariadbd"), "--no-defaults", f"--datadir={folder}"]
    command += [
        "--bind-address=127.0.0.1",
        f"--port={port}",
        "--socket=socket",
        "--skip-grant-tables",
    ]
    command += ["--default-time-zone=+05:30", "--innodb-log-file-size=4M"] + ["--user=root"] * (
        not os.geteuid()
    )
    with (folder / "log").open("w") as log, subprocess.Popen(command, stderr=log) as server:
        try:
            eventually(
                lambda: server.poll() or "ready for connections" in (folder / "log").read_text()
            )
            yield f"mysql+pymysql://monitor@127.0.0.1:{port}/test"
        finally:
            server.kill()


class Database:
    def __init__(self, url):
        self.url, self.engine = url, sa.create_engine(url, poolclass=sa.NullPool)
        self.run("DROP TABLE IF EXISTS events")
        self.run("CREATE TABLE events (seq bigint, label int, score float, n int)")

    def run(self, statement):
        with self.engine.begin() as connection:
            connection.exec_driver_sql(statement)

    def add(self, *rows):
        """Each is a cursor value, and a number by which the row is told from the others."""
        values = ", ".join(f"({seq}, 1, 0.9, {n})" for seq, n in rows)
        self.run(f"INSERT INTO events VALUES {values}")


@pytest.fixture(scope="session")
def cluster():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is closed to other users
        cluster = Postgres(Path(folder))
        cluster.start()
        yield cluster
        cluster.stop()


@pytest.fixture
def postgres(cluster):
    return Database(cluster.url)


@pytest.fixture
def sqlite(tmp_path):
    return Database(f"sqlite:///{tmp_path}/events.db")


@pytest.fixture
def mariadb(mariadb_url):
    return Database(mariadb_url)


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def database(request):
    return request.getfixturevalue(request.param)
