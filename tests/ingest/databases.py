"""SQLite files, and a PostgreSQL server that the tests start on loopback."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pytest
import sqlalchemy as sa

from tests.support.cluster import HOST, free_ports, program

VARIABLE = "WAREHOUSE_URL"


class Warehouse:
    """`typed` is the URL as a user would paste it, and `url` the same as SQLAlchemy needs it."""

    def __init__(self, typed, url=None, password=None):
        self.typed, self.password = typed, password
        self.engine = sa.create_engine(url or typed, poolclass=sa.NullPool)

    def write(self, **frames):
        for name, frame in frames.items():
            frame.to_sql(name, self.engine, index=False, if_exists="replace")
        return self

    def run(self, statement):
        with self.engine.begin() as connection:
            result = connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
            return result.all() if result.returns_rows else None


@contextmanager
def postgres_server():
    pytest.importorskip("psycopg2")
    try:
        initdb, control = program("initdb"), program("pg_ctl")
    except AssertionError:
        pytest.skip("PostgreSQL is not installed")
    password, [port] = f"{secrets.token_hex(4)}/@#?{secrets.token_hex(4)}", free_ports(1)
    user = {"user": "nobody"} if os.geteuid() == 0 else {}  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "password").write_text(password)
        if user:
            shutil.chown(scratch, **user)

        def run(*command):
            subprocess.run([*command, "-D", "data"], cwd=scratch, check=True, capture_output=True, **user)

        run(initdb, "-Ummm", "--pwfile=password", "--auth=scram-sha-256", "-EUTF8", "--locale=C", "--no-sync")
        run(control, "start", "-l", "log", "-o", f"-h {HOST} -p {port} -k '' -F -c timezone=Europe/Berlin")
        try:
            place = f"{HOST}:{port}/postgres"
            url = f"postgresql+psycopg2://mmm:{quote(password, safe='')}@{place}"
            yield Warehouse(f"postgres://mmm:{password}@{place}", url, password)
        finally:
            run(control, "stop", "-m", "immediate")
