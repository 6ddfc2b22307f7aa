"""A PostgreSQL server of our own, on a loopback port, for tests, benchmarks and campaigns."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

PASSWORD = "hunter2-Secret"
_SESSIONS = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'onceward'"


def programs():
    """The folder of the server's programs, or None. Debian keeps them off the PATH."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    return next((Path(path).resolve().parent for path in found if path), None)


def free_port():
    """Below the range of outgoing connections, one of which could take the port during a restart."""
    while True:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port := 15_000 + secrets.randbelow(15_000)))
            except OSError:
                continue
            return port


class Postgres:
    def __init__(self, parent=None, standby_of=None):
        self._primary = standby_of
        self.folder = Path(tempfile.mkdtemp(prefix="onceward-postgres-", dir=parent))
        self.port = free_port()
        self.database = "postgres"
        self._user = "postgres" if os.geteuid() == 0 else None  # The server refuses to run as root.

    def __enter__(self):
        if self._user:
            shutil.chown(self.folder, self._user)
        if self._primary:
            self._run("pg_basebackup", "--no-sync", "-R", "--checkpoint=fast", "-d", self._primary.url())
        else:
            (self.folder / "password").write_text(PASSWORD)
            self._run(
                "initdb", "--no-sync", "-U", "tester", "-A", "password", "--pwfile=password", "-E", "UTF8"
            )
        with (self.folder / "data/postgresql.conf").open("a") as settings:
            settings.write(
                f"port = {self.port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n"
                "wal_retrieve_retry_interval = 50ms\n"
            )
        self.start()
        return self

    def __exit__(self, *error):
        if (self.folder / "data/postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", "data", *arguments]
        done = subprocess.run(command, cwd=self.folder, user=self._user, capture_output=True, text=True)
        log = self.folder / "log"
        assert done.returncode == 0, done.stderr + (log.read_text()[-2000:] if log.exists() else "")

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log=log")

    def stop(self, mode):
        """`immediate` is a crash: the next start recovers from the write-ahead log."""
        self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def restart(self, mode="immediate"):
        self.stop(mode)
        self.start()

    def promote(self):
        self._run("pg_ctl", "promote", "--wait")

    def dump(self):
        """The database, as statements that `execute` can run."""
        command = [programs() / "pg_dump", "--no-owner", "--inserts", self.url()]
        lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
        return "".join(f"{line}\n" for line in lines if line and not line.startswith(("--", "\\", "SET ")))

    def url(self, database=None):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{database or self.database}"

    def empty_database(self):
        """A new one in place of the last, so that no object left over from an earlier test can reconnect."""
        last, self.database = self.database, f"test_{secrets.token_hex(4)}"
        execute(self.url("postgres"), f"CREATE DATABASE {self.database}")
        if last != "postgres":
            execute(self.url("postgres"), f"DROP DATABASE {last} WITH (FORCE)")
        return self.url()


def execute(url, statement, parameters=None):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else None


def elsewhere(url):
    """The same database, on connections of its own, as in another process."""
    return f"{url}?application_name=elsewhere"


def cut_connections(url):
    """End every session that onceward has with this database. Returns how many there were."""
    return len(execute(url, f"SELECT pg_terminate_backend(pid, 30000) {_SESSIONS}"))


def sessions(url, condition="true"):
    """The server's process for each session of onceward's."""
    return [pid for (pid,) in execute(url, f"SELECT pid {_SESSIONS} AND {condition}")]


def advisory_locks(url):
    return execute(url, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'")[0][0]
