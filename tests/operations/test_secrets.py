"""Secrets are planted, and looked for in all that was written or said. MLflow's stand-in misbehaves meanwhile."""

import random
import string
import traceback
from base64 import b64encode

import dagster as dg
import pandas as pd
import pytest
from mmm_assets import build_definitions
from mmm_assets.deploy import client
from mmm_assets.deploy.instance import dagster_home
from mmm_assets.deploy.servers import Server, ServerStopped
from sqlalchemy import make_url
from typer.testing import CliRunner

from mmm_pipeline.cli.main import app
from mmm_pipeline.config import load_project
from mmm_pipeline.config.cluster import BROKER, DAGSTER, POSTGRES, on_cluster
from mmm_pipeline.config.listening import password_for
from mmm_pipeline.config.secrets import Address, redact, without_login
from mmm_pipeline.errors import InputError
from mmm_pipeline.tracking import Addresses, Tracker, process
from mmm_pipeline.tracking.addresses import chosen_tracking_uri
from mmm_pipeline.tracking.outbox import waiting
from mmm_pipeline.tracking.process import Request
from mmm_pipeline.tracking.study import log_study
from tests.support.deployment import wait_for
from tests.support.mock_server import files_with, mock_server, refusing_place

PARTS = ("Zk3a", "Qw9b", "Xv7c", "Jm5d")
PASSWORD = "{}/{}@{}#{}".format(*PARTS)
BASIC = b64encode(f"me:{PASSWORD}".encode()).decode()


def leaks(text):
    return [part for part in (*PARTS, BASIC) if part in text]


def test_a_password_of_any_characters_is_parted_from_its_host(monkeypatch):
    draw = random.Random(1)
    for _ in range(300):
        password = "".join(draw.choices(string.punctuation.replace("%", "") + "/@#?:é aZ" * 3, k=10))
        place = draw.choice(["127.0.0.1:5432/db", "[::1]/db?application_name=a@b", "db.internal"])
        url = f"postgresql://me:{password}@{place}"
        encoded = Address.parse(url).with_login
        assert without_login(url) == without_login(encoded) == f"postgresql://{place}"
        assert make_url(encoded).password == Address.parse(encoded).password == password
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        assert redact(f"{url} {encoded}").count(f"://***@{place}") == 2


@pytest.mark.parametrize("path", ["sqlite:////srv/a@b/mlflow.db", "file:///srv/a:b@c", "/srv/a:b@c"])
def test_a_path_with_an_at_sign_has_no_login(monkeypatch, path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", path)
    assert chosen_tracking_uri() == path


@pytest.mark.parametrize("cut", [PASSWORD, PARTS[0]])
def test_a_clusters_address_that_ends_inside_its_password_is_refused_unseen(monkeypatch, cut):
    starts = {
        BROKER: "rediss",
        POSTGRES: "postgresql+psycopg2",
        DAGSTER: "https",
        "MLFLOW_TRACKING_URI": "https",
    }
    for name, scheme in starts.items():
        monkeypatch.setenv(name, f"{scheme}://me:{cut}")
    with pytest.raises(InputError) as refusal:
        on_cluster()
    assert all(f"needs {name}" in str(refusal.value) for name in starts) and not leaks(str(refusal.value))


@pytest.mark.parametrize(
    "typed",
    [
        *(f"{start}me:{PASSWORD}@127.0.0.1" for start in ("", "https:/", "https//", "https:")),
        *(f"https://me:{cut}" for cut in (PASSWORD, PARTS[0])),
    ],
)
def test_a_mistyped_tracking_address_is_refused_unseen(monkeypatch, tmp_path, typed):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", typed)
    assert not leaks(Addresses.load(tmp_path).mlflow_page("models"))
    with pytest.raises(InputError, match="MLFLOW_TRACKING_URI") as refusal:
        chosen_tracking_uri()
    assert not leaks(str(refusal.value))


@pytest.mark.parametrize(
    "typed",
    [
        "gate:\n  webhook: hooks.example/{}",
        "gate:\n  webhook: {}",
        "gate:\n  webhook: [https://hooks.example/{}]",
        "gate:\n  webhook: {{url: {}}}",
        "gate:\n  webhook:https://hooks.example/{}",
        "gate:\n  webhook = https://hooks.example/{}",
        "gate: hooks.example/{}",
        "gate: {{webhook:https://hooks.example/{}}}",
        "gate:\n  webhok: https://hooks.example/{}",
        "gate:\n  max_week_ratio: 3\n    webhook:https://hooks.example/{}",
        "gate:\n  - webhook: https://hooks.example/{}",
        "webhook: https://hooks.example/{}",
        "schedule:\n  timezone: https://hooks.example/{}",
        "schedule:\n  day: https://hooks.example/{}",
        'gate:\n  webhook: "https://hooks.example/{}',
        "gate:\n\twebhook: https://a.example/{}",
        "gate:\n  webhook: https://a.example/{}: x",
    ],
)
def test_a_mistyped_webhook_is_in_neither_the_message_nor_the_traceback(unrun, tmp_path, typed):
    (tmp_path / "mmm.yaml").write_text(f"{(unrun.folder / 'mmm.yaml').read_text()}{typed.format(PARTS[0])}\n")
    with pytest.raises(InputError, match=r"mmm\.yaml, line \d") as refusal:
        load_project(tmp_path)
    assert not leaks("".join(traceback.format_exception(refusal.value)))


def test_dagsters_history_of_a_run_with_a_mistyped_webhook_lacks_it(company, capfd):
    home = dagster_home(company.project)
    job = build_definitions(company.folder).resolve_job_def("refit")
    company.configure(gate={"webhook": f"hooks.example/{PARTS[0]}"})
    with dg.DagsterInstance.from_config(str(home)) as instance:
        assert not job.execute_in_process(instance=instance, raise_on_error=False).success
    assert files_with(home, "gate.webhook should be")
    assert files_with(company.folder, *PARTS) == [company.folder / "mmm.yaml"]
    assert not leaks("".join(capfd.readouterr()))


@pytest.mark.parametrize("last", ["hang", "trickle"])
def test_a_tracking_server_that_fails_redirects_or_stalls_gets_the_login_and_shows_it_nowhere(
    company, monkeypatch, last
):
    project, said = company.configure(tracking={}).project, []
    with mock_server() as server:
        if last == "hang":
            monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:{PASSWORD}@{server.place}")
        else:
            monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{server.place}")
            monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", PASSWORD)
        with Tracker(project, said.append) as tracker:
            server.by_path = {"/login": 200}
            for server.behaviour in (401, 500, (302, "/login"), (301, "/again"), "hang up"):
                said.append(tracker.ask(Request(project)).notice)
            monkeypatch.setattr(process, "_QUIET_SECONDS", 0.2)
            server.behaviour, tracker._timeout = last, 1
            said.append(tracker.sync().notice)
    assert server.requests[0].headers["Authorization"] in (f"Basic {BASIC}", f"Bearer {PASSWORD}")
    assert "Waiting for MLflow" in said[-2] and "no answer" in said[-1]
    assert not leaks(" ".join(said)) and files_with(company.folder, *PARTS, BASIC) == []
    assert "***" in (project.state / "mlflow.log").read_text() and waiting(project)


def test_a_run_whose_tracking_server_refuses_is_published_with_no_trace_of_the_password(company):
    with refusing_place() as place:
        secrets = {
            "MLFLOW_TRACKING_URI": f"http://me:{PASSWORD}@{place}",
            "MMM_WEBHOOK": f"{place}/{PARTS[0]}",
        }
        printed = "".join(company.export(101).configure(tracking={}).mmm("run", env=secrets))
    assert "Published" in printed and "MLflow is not up to date" in printed
    assert not leaks(printed) and files_with(company.folder, *PARTS, BASIC) == []


def test_a_study_outlasts_a_store_whose_error_quotes_its_address(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"postgres://me:{PASSWORD}@127.0.0.1/db?password={PARTS[0]}")
    said = []
    log_study(tmp_path, pd.DataFrame({"world": ["a"], "model": "b", "tests": 1}), ["world"], said.append)
    assert "The study is not in MLflow" in said[-1] and not leaks(said[-1])
    assert "postgres://***@" in (tmp_path / "mlflow.log").read_text() and files_with(tmp_path, *PARTS) == []


def test_what_a_server_prints_is_cleared_before_it_is_logged_or_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("MMM_POSTGRES_URL", f"postgresql://me:{PASSWORD}@127.0.0.1/db")
    server = Server("Echo", ["printenv", "MMM_POSTGRES_URL"], tmp_path, "", {})
    server.start()
    with pytest.raises(ServerStopped, match=r"postgresql://\*\*\*@127") as stop:
        wait_for(server.check, 60, "it to stop")
    assert not leaks(str(stop.value)) and files_with(tmp_path, *PARTS) == []


@pytest.mark.parametrize("behaviour", [401, 500, 200, (302, "/login"), "hang", "trickle"])
def test_a_dagster_that_misbehaves_gives_a_message_without_its_password(monkeypatch, behaviour):
    with mock_server() as server, pytest.raises(client.DagsterError, match="MMM_DAGSTER_URL") as refusal:
        monkeypatch.setenv("MMM_DAGSTER_URL", f"http://me:{PASSWORD}@{server.place}")
        server.behaviour, server.by_path = behaviour, {"/login": 200}
        client.reload("mmm", 0.4)
    assert not leaks("".join(traceback.format_exception(refusal.value)))
    assert ("refused the login" in str(refusal.value)) == (behaviour == 401)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "10.1.2.3", "main.internal"])
def test_no_host_but_loopback_goes_without_a_password(monkeypatch, host):
    monkeypatch.setenv("MMM_PASSWORD", " ")
    with pytest.raises(InputError, match="MMM_PASSWORD"):
        password_for(host)
    assert [password_for(own) for own in ("127.0.0.1", "localhost", "::1")] == [None] * 3


def test_the_ui_asks_for_the_password_before_it_opens_anything(tmp_path):
    refusal = CliRunner().invoke(app, ["ui", str(tmp_path / "none"), "--host", "0.0.0.0"]).exception
    assert isinstance(refusal, InputError) and "MMM_PASSWORD" in str(refusal)
