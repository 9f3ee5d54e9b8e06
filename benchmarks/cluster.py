"""The deployment of docs/cluster.md on loopback: PostgreSQL, Redis, MLflow's server, `mmm ui` and workers."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import requests

from mmm_pipeline.tracking.addresses import QUIET

from .deployment import MMM, Served, wait_for

HOST = "127.0.0.1"
PATIENCE = 600


def program(name):
    """Debian keeps PostgreSQL's server off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = shutil.which(name) or (debian and str(debian[-1]))
    assert found, f"{name} is not installed. On Debian: apt-get install postgresql redis-server"
    return found


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


class Cluster:
    def __init__(self, folder, scratch):
        self.folder, self.scratch, self.password = folder, scratch, secrets.token_hex(12)
        self.ports = dict(zip(("postgres", "redis", "mlflow", "dagster"), free_ports(4), strict=True))
        self.started, self.workers = {}, {}
        self.env = {
            "MMM_BROKER_URL": f"redis://:{self.password}@{HOST}:{self.ports['redis']}/0",
            "MMM_POSTGRES_URL": self.database("dagster"),
            "MLFLOW_TRACKING_URI": f"http://{HOST}:{self.ports['mlflow']}",
            "MMM_DAGSTER_URL": f"http://{HOST}:{self.ports['dagster']}",
            "OPENBLAS_NUM_THREADS": "1",
        }

    def database(self, name, driver="+psycopg2"):
        return f"postgresql{driver}://mmm:{self.password}@{HOST}:{self.ports['postgres']}/{name}"

    def start(self, name, command, env=None, **popen):
        with self.log(name).open("wb") as log:
            self.started[name] = psutil.Popen(
                command,
                env=os.environ | {"TMPDIR": str(self.scratch)} | (env or {}),
                cwd=self.scratch,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                **popen,
            )
        return self.started[name]

    def log(self, name):
        return self.scratch / f"{name}.log"

    def wait_until(self, name, says):
        def said():
            text = self.log(name).read_text()
            assert self.started[name].poll() is None, f"{name} stopped:\n{text}"
            return says in text

        wait_for(said, PATIENCE, f"{name} to start")

    def start_postgres(self):
        data, password = self.scratch / "postgres", self.scratch / "password"
        data.mkdir(mode=0o700)
        password.write_text(self.password)
        # PostgreSQL refuses to run as root.
        user = {"user": "nobody"} if os.geteuid() == 0 else {}
        if user:
            self.scratch.chmod(0o711)
            for path in (data, password):
                shutil.chown(path, **user)
        login = ["--username=mmm", f"--pwfile={password}", "--auth=scram-sha-256"]
        create = [program("initdb"), data, *login, "--encoding=UTF8", "--locale=C", "--no-sync"]
        assert self.start("initdb", create, **user).wait() == 0, self.log("initdb").read_text()
        password.unlink()
        address = ["-h", HOST, "-p", str(self.ports["postgres"]), "-k", ""]
        self.start("postgres", [program("postgres"), "-D", data, *address, "-F"], **user)
        self.wait_until("postgres", "ready to accept connections")
        for name in ("dagster", "mlflow"):
            self.sql("postgres", f"CREATE DATABASE {name}")

    def sql(self, database, query):
        command = [program("psql"), "-XAtc", query, self.database(database, "")]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def start_redis(self):
        options = ["--bind", HOST, "--port", str(self.ports["redis"]), "--requirepass", self.password]
        self.start("redis", [program("redis-server"), *options, "--appendonly", "yes"])
        self.wait_until("redis", "Ready to accept connections")

    def start_mlflow(self):
        env = QUIET | {
            "MLFLOW_BACKEND_STORE_URI": self.database("mlflow"),
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        options = ["--host", HOST, "--port", str(self.ports["mlflow"]), "--workers", "1"]
        artifacts = ["--artifacts-destination", self.scratch / "artifacts"]
        self.start("mlflow", [sys.executable, "-m", "mlflow", "server", *options, *artifacts], env)

    def add_worker(self):
        name = f"worker-{len(self.workers) + 1}"
        self.workers[name] = self.start(name, [MMM, "worker", self.folder, "--slots", "1"], self.env)
        return name

    def kill_worker(self, celery_name):
        """With all that it started, as if its host had lost power."""
        (process,) = (each for each in self.workers.values() if celery_name.startswith(f"mmm{each.pid}@"))
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def mlflow(self, path, **query):
        answer = requests.get(f"{self.env['MLFLOW_TRACKING_URI']}/api/2.0/mlflow/{path}", query, timeout=60)
        answer.raise_for_status()
        return answer.json()

    @property
    def ui(self):
        return Served(self.started["ui"], self.env["MMM_DAGSTER_URL"], self.env["MLFLOW_TRACKING_URI"])

    def stop(self):
        """PostgreSQL is asked, since it would leave shared memory behind if it were killed."""
        for name, process in reversed(self.started.items()):
            if process.poll() is not None:
                continue
            family = [process, *process.children(recursive=True)]
            if name == "postgres":
                process.send_signal(signal.SIGQUIT)
                psutil.wait_procs([process], 20)
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()


@contextmanager
def cluster_on(folder, workers=2):
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that a timeout leaves no server behind.
    with tempfile.TemporaryDirectory() as scratch:
        cluster = Cluster(folder, Path(scratch))
        try:
            cluster.start_postgres()
            cluster.start_redis()
            cluster.start_mlflow()
            cluster.start("ui", [MMM, "ui", folder], cluster.env)
            names = [cluster.add_worker() for _ in range(workers)]
            cluster.wait_until("mlflow", "Application startup complete")
            cluster.wait_until("ui", "Ctrl-C stops everything")
            for name in names:
                cluster.wait_until(name, " ready.")
            yield cluster
        finally:
            cluster.stop()
