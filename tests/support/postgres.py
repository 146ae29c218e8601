"""A throwaway PostgreSQL on loopback."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.support.processes import eventually, free_port

PASSWORD = "pg-secret-5f1c"


def programs():
    """The folder of the server's programs. Debian keeps them off the path."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    return found and Path(found).resolve().parent


class Postgres:
    def __init__(self):
        self.port, self._connection = free_port(), None
        self.url = f"postgresql://roadcast:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self._user = "nobody" if os.geteuid() == 0 else None  # it will not run as root
        self._folder = Path(tempfile.mkdtemp(prefix="roadcast-postgres-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        (self._folder / "password").write_text(PASSWORD)
        login = ["-U", "roadcast", "-A", "scram-sha-256", "--pwfile", "password"]
        initdb = self._spawn("initdb", "-D", "data", "-E", "UTF8", "--no-locale", "-N", *login)
        assert initdb.wait() == 0, self.log

    def start(self):
        where = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self._process = self._spawn("postgres", "-D", "data", *where)
        eventually(lambda: self._process.poll() is not None or self._answers())
        assert self._process.poll() is None, self.log
        return self

    def stop(self):
        """As in a crash: no checkpoint is written, and the next start recovers from the log."""
        if self._connection is not None:
            self._connection.close()
            self._connection = None
        self._spawn("pg_ctl", "stop", "-D", "data", "-m", "immediate").wait()
        self._process.wait()

    def fresh_settings(self):
        """Settings for a service with a schema that nothing else uses."""
        return {"database_url": self.url, "deployment": f"test_{uuid.uuid4().hex[:8]}"}

    def execute(self, statement):
        if self._connection is None:
            self._connection = psycopg.connect(self.url, autocommit=True)
        cursor = self._connection.execute(statement)
        return cursor.description and cursor.fetchall()

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self._folder)

    def _answers(self):
        try:
            return self.execute("SELECT 1")
        except psycopg.OperationalError:
            return False

    def _spawn(self, program, *arguments):
        with (self._folder / "log").open("a") as log:
            command = [programs() / program, *arguments]
            return subprocess.Popen(
                command, user=self._user, cwd=self._folder, stdout=log, stderr=log
            )
