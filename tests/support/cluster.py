"""The deployment of docs/cluster.md on loopback: PostgreSQL, Redis, MLflow, Caddy, `mmm ui` and workers."""

import os
import re
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from textwrap import dedent
from urllib.parse import quote

import psutil
import requests

from mmm_pipeline.tracking.addresses import QUIET
from tests.support.deployment import MMM, Served, wait_for

HOST = "127.0.0.1"
PATIENCE = 600
DOCS = Path(__file__).resolve().parents[2] / "docs" / "cluster.md"
USUAL_PORTS = (5432, 6379, 3000, 5000, 3443, 5443)


def program(name):
    """Debian keeps PostgreSQL's server off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = shutil.which(name) or (debian and str(debian[-1]))
    assert found, f"{name} is not installed. On Debian: apt-get install postgresql redis-server caddy"
    return found


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def documented(start):
    """The block of docs/cluster.md that starts with these words."""
    blocks = re.findall(r"```\w*\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.DOTALL)
    (found,) = (block for block in map(dedent, blocks) if block.startswith(start))
    return found


class Cluster:
    def __init__(self, folder, scratch):
        self.folder, self.scratch = folder, scratch
        # As a generator of passwords makes them, with every character that ends a part of a URL.
        self.secrets = [secrets.token_hex(6) for _ in range(5)]
        self.password = "{}/{}@{}#{}?{};".format(*self.secrets)
        self.ports = dict(zip(USUAL_PORTS, free_ports(len(USUAL_PORTS)), strict=True))
        self.started, self.workers, self.certificate = {}, {}, scratch / "cert.pem"
        lines = shlex.split(self.adapted(documented("MMM_BROKER_URL")))
        self.env = dict(line.split("=", 1) for line in lines) | {"OPENBLAS_NUM_THREADS": "1"}
        self.http = requests.Session()
        self.http.auth, self.http.verify, self.http.trust_env = (
            ("mmm", self.password),
            self.certificate,
            False,
        )

    def adapted(self, text, password=None):
        """With this deployment's paths, hosts, ports and password. Only a browser uses a host's name."""
        text = re.sub(r"\b[3-6]\d{3}\b", lambda port: str(self.ports.get(int(port[0]), port[0])), text)
        text = text.replace("DNS:db.internal", f"IP:{HOST}")
        text = re.sub(r"(?<!DNS:)(?<!CN=)\b(main|db)\.internal", HOST, text)
        text = text.replace("/etc/ssl/certs/ca-certificates.crt", str(self.certificate))
        text = re.sub(r"/(etc|srv)/mmm/", f"{self.scratch}/", text)
        return text.replace("PASSWORD", password or self.password)

    def url(self, usual_port, host=HOST):
        return f"https://{host}:{self.ports[usual_port]}"

    def postgres(self, command, database, *options):
        address = ["-h", HOST, "-p", str(self.ports[5432]), "-U", "mmm", "-d", database]
        environment = os.environ | {"PGPASSWORD": self.password}
        done = subprocess.run([program(command), *address, *options], env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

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
            for path in (data, password, self.scratch / "key.pem"):
                shutil.chown(path, **user)
        login = ["--username=mmm", f"--pwfile={password}", "--auth=scram-sha-256"]
        create = [program("initdb"), data, *login, "--encoding=UTF8", "--locale=C", "--no-sync"]
        assert self.start("initdb", create, **user).wait() == 0, self.log("initdb").read_text()
        password.unlink()
        with (data / "postgresql.conf").open("a") as settings:
            settings.write(self.adapted(documented("listen_addresses")))
        address = ["-p", str(self.ports[5432]), "-k", ""]
        self.start("postgres", [program("postgres"), "-D", data, *address, "-F"], **user)
        self.wait_until("postgres", "ready to accept connections")
        for name in ("dagster", "mlflow"):
            self.sql("postgres", f"CREATE DATABASE {name}")

    def sql(self, database, query):
        return self.postgres("psql", database, "-XAtc", query).strip()

    def make_certificate(self):
        subprocess.run(self.adapted(documented("openssl")), shell=True, check=True, capture_output=True)

    def start_redis(self):
        (self.scratch / "redis.conf").write_text(self.adapted(documented("bind")))
        self.start("redis", [program("redis-server"), self.scratch / "redis.conf"])
        self.wait_until("redis", "Ready to accept connections")

    def start_mlflow(self):
        *exports, command = self.adapted(documented("export"), quote(self.password, safe="")).splitlines()
        env = dict(word.split("=", 1) for line in exports for word in shlex.split(line)[1:])
        self.start("mlflow", [sys.executable, "-m", *shlex.split(command), "--workers", "1"], QUIET | env)

    def start_caddy(self):
        caddy, typed = program("caddy"), f"{self.password}\n"
        hashed = subprocess.run([caddy, "hash-password"], input=typed, text=True, capture_output=True).stdout
        settings = self.adapted(documented("{")).replace("HASH", hashed.strip())
        (self.scratch / "Caddyfile").write_text(
            settings.replace("admin off", f"admin off\ndefault_bind {HOST}")
        )
        self.start("caddy", [caddy, "run"], dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME"), self.scratch))
        self.wait_until("caddy", "serving initial configuration")

    def start_ui(self):
        (line,) = (line for line in documented("set -a").splitlines() if line.startswith("mmm ui"))
        self.start(
            "ui", [MMM, "ui", self.folder, *shlex.split(self.adapted(line), comments=True)[3:]], self.env
        )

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
        answer = self.http.get(f"{self.url(5443)}/api/2.0/mlflow/{path}", params=query, timeout=60)
        answer.raise_for_status()
        return answer.json()

    @property
    def ui(self):
        return Served(self.started["ui"], self.url(3443), self.url(5443), self.http)

    def family(self, name):
        process = self.started[name]
        return [] if process.poll() is not None else [process, *process.children(recursive=True)]

    def stop(self):
        """PostgreSQL is asked, since it would leave shared memory behind if it were killed."""
        for name, process in reversed(self.started.items()):
            if process.poll() is not None:
                continue
            family = self.family(name)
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
            cluster.make_certificate()
            cluster.start_postgres()
            cluster.start_redis()
            cluster.start_mlflow()
            cluster.start_caddy()
            cluster.start_ui()
            names = [cluster.add_worker() for _ in range(workers)]
            cluster.wait_until("mlflow", "Application startup complete")
            cluster.wait_until("ui", "Ctrl-C stops everything")
            for name in names:
                cluster.wait_until(name, " ready.")
            yield cluster
        finally:
            cluster.stop()
