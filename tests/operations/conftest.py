import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from mmm_assets import launch

from tests.support.deployment import QUICK, Company


@pytest.fixture(scope="session")
def refit():
    """A whole refit, outside Dagster's history."""
    return lambda company, as_of=None: launch.refit(company.project, as_of)


@pytest.fixture(scope="session")
def unrun(tmp_path_factory):
    """100 weeks of three channels, two of them tested, and four more weeks to come."""
    company = Company.found(tmp_path_factory.mktemp("unrun"), 3, weeks=104, channels=3)
    tests = [
        company.business.test("affiliates", first_week=8),
        company.business.test("display", first_week=70),
    ]
    return company.export(100, tests).configure(model=QUICK, tracking={"mlflow": False})


@pytest.fixture(scope="session")
def ran_once(unrun, refit, made_once):
    def make(folder):
        company = unrun.copy_to(folder / "project")
        assert refit(company).action == "published"
        return company

    return made_once("once", make)


@pytest.fixture(scope="session")
def ran_twice(ran_once, made_once):
    """Two weeks later, through the real command. MLflow is switched on, and catches up with the first run."""

    def make(folder):
        company = ran_once.copy_to(folder / "project").export(102).configure(tracking={})
        company.printed, _ = company.mmm("run")
        return company

    return made_once("twice", make)


@pytest.fixture
def company(ran_once, tmp_path):
    return ran_once.copy_to(tmp_path / "project")


@pytest.fixture
def webhook():
    """A server on loopback, with the events that were posted to it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.events.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.events, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/s3cret"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
